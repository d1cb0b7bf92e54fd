//! The support library: the IR of every shim, and of the `gpu!` operations that have a body.

use super::{half, libdevice, neon, stdlib, x86};
use crate::error::Result;
use crate::llvm::Module;
use std::sync::LazyLock;

static TEXT: LazyLock<String> = LazyLock::new(|| {
    [
        include_str!("support.ll"),
        x86::DEFINITIONS,
        &stdlib::float_definitions(),
        &neon::definitions(),
        &libdevice::definitions(),
        &half::definitions(),
    ]
    .concat()
});

/// Defines those that `module` calls.
pub fn link(module: &Module) -> Result<()> {
    module.link_text(&TEXT)
}
