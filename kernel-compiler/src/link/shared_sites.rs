//! Gives each `shared!` one identity, as the simulator does by its `TypeId`.
//!
//! A site is a generic function, and each crate that instantiates it gets a copy with a symbol of
//! its own. The debug info names the type by a hash that all crates agree on.

use crate::error::{Error, Result};
use crate::llvm::{self, Module};
use crate::names;
use kernel_image::contract::symbol;
use std::collections::HashMap;

pub fn merge(module: &Module) -> Result<()> {
    let mut first = HashMap::new();
    let is_site = names::matcher(symbol::SHARED_SITE);
    for site in module.functions().filter(|function| is_site(&function.name())) {
        let identity = site.first_parameter_type().and_then(|ty| ty.identifier());
        let identity = identity.ok_or_else(|| {
            Error::environment(format!(
                "this rustc's bitcode describes a `shared!` in an unknown way\n{}",
                llvm::versions()
            ))
        })?;
        let first = *first.entry(identity).or_insert(site);
        if first != site {
            site.replace_uses(first);
        }
    }
    Ok(())
}
