//! The phases that take one kernel from retargeted bitcode to PTX.
//!
//! | Phase | Does |
//! |---|---|
//! | 1. Lower | Makes the entry, and lowers FFI calls, maths, atomics, `gpu!` operations, formatting and statics |
//! | 2. Specialise | Folds the tests of the architecture (`target::fold`) |
//! | 3. Optimise | Runs LLVM's `O2` with no target, then alias scopes and versioning, then `O3` |
//! | 4. Validate | Refuses what is left that a GPU can't run |
//! | 5. Optimise late | Splits address offsets, marks read-only loads and merges bounds checks |
//! | 6. Instrument | Adds stack checks, the exit protocol or the skip after a panic, warp votes, and the code that sends messages |
//! | 7. Lay out memory | Lists the device statics, and checks the limits on shared and constant memory |
//! | 8. Emit | Generates PTX, works around LLVM's and ptxas's bugs, and links foreign code |
//!
//! Phase 1 runs once, and the rest once for each target that `variants` chooses.
//!
//! # Orders that matter
//!
//! - FFI calls, the extent and the maths scopes are read before `intrinsics::bind`, which consumes
//!   every `gpu!` operation that is left.
//! - Atomics are lowered before it too, so that the runtime's own get no test for local memory.
//! - Duplicated `.aligned` calls are merged after it, when their PTX is visible, and before any
//!   inlining or optimisation of them hides that they were one call.
//! - The support library is linked after every pass that adds a call of a shim.
//! - Messages are resolved before optimisation, which would take `fmt::Arguments` apart. They are
//!   numbered after it, and after the stack checks and warp votes have added their own panics.
//! - Versioning runs between the two rounds: it needs plain loops, and leaves code for `O3` to clean.
//! - Requirements and validation come after optimisation, so that dead code may need anything.
//! - `addresses::split_offsets` reads the aliasing markers that `aliasing::finish` removes.
//! - Checks are merged while each panic is still one marker call.
//! - The context is passed after the code that sends messages has asked for it, and shared memory is
//!   counted after that, as passing it may add a variable.
//! - No optimisation follows the workarounds for LLVM's bugs, or it would undo them.

mod compiled;
#[cfg(test)]
mod hardware_tests;
mod phases;
#[cfg(test)]
pub mod tests;
mod variants;

pub use compiled::Compiled;

use crate::cuda::libdevice::Libdevice;
use crate::error::{Diagnostic, Error};
use crate::ffi;
use crate::ffi::export::Export;
use crate::ir::declaration::Declaration;
use crate::ir::entry::Entry;
use crate::llvm::{self, Context};
use phases::Job;
use std::collections::BTreeMap;

/// What all the kernels of a build share.
#[derive(Hash)]
pub struct Settings {
    pub libdevice: Option<Libdevice>,
    pub portable: Option<Vec<u8>>,
    pub unresolved: BTreeMap<String, Error>,
    /// The only GPUs to build for.
    pub gpus: Option<Vec<u32>>,
    pub sources: ffi::sources::Sources,
    pub keep_ir: bool,
}

/// Runs the phases. The result has placeholders for the kernel's names until [`Compiled::assign`].
pub fn compile(
    entry: &Entry,
    declaration: &Declaration,
    bitcode: &[u8],
    settings: &Settings,
) -> Result<Compiled, Vec<Diagnostic>> {
    let context = Context::new();
    let unknown = |error: Error| vec![Diagnostic { kernel: None, message: error.to_string() }];
    let module = context.parse(bitcode).map_err(unknown)?;
    let mut declaration = declaration.clone();
    let export = Export::find(&module).map_err(unknown)?;
    // Exports become one module, which has no room for each one's debug info.
    declaration.options.debug &= export.is_none();
    declaration.options.line_info &= export.is_none();
    declaration.options.dependent_launch &= export.is_none();

    let declared = &declaration.declared;
    llvm::SUBJECT.set(format!("kernel `{}` at {}:{}", declared.name, declared.file, declared.line));

    let job = Job { entry, declaration: &declaration, export: export.as_ref(), bitcode, settings };
    job.run(module).map_err(|error| {
        let sentences = match error {
            Error::Kernel(sentences) => sentences,
            error => {
                vec![format!("could not be compiled: {error}\n{}", llvm::versions())]
            }
        };
        let (noun, name) = (export.as_ref().map_or("kernel", Export::noun), &declared.name);
        let diagnostic = |sentence| Diagnostic {
            kernel: Some(declaration.declared.clone()),
            message: format!("{noun} `{name}` {sentence}"),
        };
        sentences.into_iter().map(diagnostic).collect()
    })
}
