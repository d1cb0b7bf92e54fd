//! Finds the kernels whose code differs from one run of rustc to the next.

use super::unit::Unit;
use crate::error::{Diagnostic, Result};
use crate::link;
use crate::llvm::Context;
use crate::toolchain::bitcode::{self, Bitcode};
use crate::toolchain::command::RustcCommand;
use crate::toolchain::dependencies::Dependencies;
use crate::toolchain::units::Run;
use crate::util::jobs;
use kernel_image::Key;
use std::collections::HashMap;

/// The host's code and the GPU's come from different runs of rustc. So a kernel whose code differs
/// between two runs could compute one thing on the simulator and another on a GPU.
pub fn find_varying(
    current: &RustcCommand,
    first: &Bitcode,
    dependencies: &mut Dependencies,
    units: &[Unit],
) -> Result<Vec<Diagnostic>> {
    let second = bitcode::regenerate(current, &current.invocation.work_dir(), first)?;
    let mut crates = Vec::from_iter(dependencies.varying().into_iter().map(String::from));
    crates.extend(second.as_ref().map(|_| current.invocation.crate_name().into()));
    if crates.is_empty() {
        return Ok(Vec::new());
    }
    crates.sort();

    let context = Context::new();
    let program =
        link::gather(&context, second.as_ref().unwrap_or(first), dependencies, Run::Second)?;
    let again = jobs::map(program.split()?, |(entry, bitcode)| Unit::new(entry, &bitcode))?;
    let again = again.into_iter().map(|unit| unit.map(|unit| (unit.entry.key, unit.fingerprint)));
    let again: HashMap<Key, _> = again.collect::<Result<_, _>>()?;
    let differs = |unit: &&Unit| again.get(&unit.entry.key) != Some(&unit.fingerprint);
    let error = |unit: &Unit| Diagnostic {
        kernel: Some(unit.declaration.declared.clone()),
        message: format!(
            "kernel `{}` uses code that a macro in `{}` expands differently from one run of rustc to \
             the next, so the GPU's code would differ from the host's\n\
             pass the value as an argument, or have a build script write it\n\
             if a source file was saved during this build, just build again",
            unit.declaration.declared.name,
            crates.join("` or `")
        ),
    };
    Ok(units.iter().filter(differs).map(error).collect())
}
