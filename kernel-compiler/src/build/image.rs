//! Gets a crate's kernels, from the last build's snapshot or anew, and packs them for the macros.

use super::kernels::{self, Built};
use super::snapshot::Snapshot;
use super::{Outcome, dump};
use crate::cuda::toolkit::{self, Assembler};
use crate::error::Result;
use crate::ffi::export;
use crate::llvm;
use crate::settings::{SETTINGS, setting};
use crate::toolchain::bitcode::Bitcode;
use crate::toolchain::child;
use crate::toolchain::command::RustcCommand;
use crate::util::store;
use kernel_image::Image;
use std::path::Path;

pub fn build(current: &RustcCommand, first: &Bitcode) -> Result<Outcome> {
    let invocation = &current.invocation;
    let (dir, libdevice, assembler) =
        (invocation.work_dir(), toolkit::libdevice()?, Assembler::requested()?);
    let tools =
        [Some(child::library()?), setting("KERNEL_LLVM").map(Into::into), libdevice.clone()];
    let tools =
        store::hash((tools.map(|file| file.map(|file| store::stamp(&file))), llvm::version()));
    let dependencies = Vec::from_iter(invocation.libraries().map(|library| library.stamp()));
    let seed = store::hash((tools, &assembler, SETTINGS.map(setting), dependencies));

    let (kernels, errors, inputs) = match Snapshot::reuse(&dir, seed, first) {
        Some(kernels) => (kernels, Vec::new(), Vec::new()),
        None => {
            let Built { snapshot, errors, headers } =
                kernels::compile(current, first, libdevice, assembler, tools)?;
            // Foreign code depends on more than the seed covers.
            if errors.is_empty() && headers.is_none() {
                snapshot.save(&dir, seed, first)?;
            }
            (snapshot.kernels, errors, headers.unwrap_or_default())
        }
    };
    if let Some(dir) = setting("KERNEL_DUMP") {
        dump::kernels(&Path::new(&dir).join(invocation.crate_name()), &kernels)?;
    }
    let exports = kernels.iter().filter_map(|(_, it)| Some((&it.instance, it.export.as_ref()?)));
    let exports: Vec<_> = exports.collect();
    let (exported_ptx, header) = export::join(invocation.crate_name(), &exports)?;
    // A test's build has the same name as the crate's own, and may have other exports.
    let is_wanted = !exports.is_empty() && errors.is_empty() && !invocation.is_test();
    if let Some(dir) = setting("KERNEL_EXPORT").filter(|_| is_wanted) {
        dump::exports(&Path::new(&dir).join(invocation.crate_name()), &exported_ptx, &header)?;
    }
    let launched = kernels.into_iter().filter(|(_, kernel)| kernel.export.is_none());
    let image = Image::pack(launched.map(|(key, kernel)| (key, kernel.instance)));
    Ok(Outcome { image, errors, inputs, exported_ptx, header, ..Outcome::default() })
}
