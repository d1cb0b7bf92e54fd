//! From a finished module to the text of PTX.

use super::{cycles, entry, llvm_bugs};
use crate::llvm::{Frame, Machine, Module, Value};
use crate::ptx::exact;
use kernel_image::abi::Options;

/// Gives everything its final name, and drops the debug info that was not asked for.
pub fn prepare(
    module: &Module,
    machine: &Machine,
    name: &str,
    options: &Options,
) -> Result<(), String> {
    machine.run(module, "globaldce")?;
    let entry = entry::of(module);
    for (number, global) in module.globals().filter(|global| !global.is_declaration()).enumerate() {
        if global != entry && (global.name().is_empty() || global.name() == name) {
            global.set_name(&format!("data_{number}"));
        }
    }
    entry.set_name(name);

    if !options.debug && !options.line_info {
        module.strip_debug_info();
    } else {
        module.request_dwarf();
    }
    // The driver would refuse the whole module.
    let is_undefined = |it: &Value| it.is_declaration() && it.name().starts_with("kernel.");
    if let Some(global) = module.globals().find(is_undefined) {
        return Err(format!("nothing defines `{}`", global.name()));
    }
    module.verify()
}

pub fn ptx(module: &Module, machine: &Machine, options: &Options) -> Result<String, String> {
    llvm_bugs::avoid(module);
    cycles::break_in(module);
    let ptx = cycles::close_in(generate(module, machine, options)?);
    Ok(exact::rewrite(&ptx, !options.fast_math))
}

fn generate(module: &Module, machine: &Machine, options: &Options) -> Result<String, String> {
    if options.debug || !options.line_info {
        return machine.emit(module);
    }

    // A profiler should show the user's line, not the inside of `Slot::get`.
    for instruction in module.instructions() {
        if let Some(frame) = instruction.frames().find(|&frame| is_users(frame)) {
            instruction.set_frame(frame);
        }
    }
    // Any other kind of unit makes ptxas turn optimisation off, and the C API can't set the kind.
    let directives = |line: &str| match line.starts_with('!') {
        true => line.replace("emissionKind: LineTablesOnly", "emissionKind: DebugDirectivesOnly"),
        false => line.into(),
    };
    let text: Vec<_> = module.text().lines().map(directives).collect();
    machine.emit(&module.context.parse(text.join("\n").as_bytes())?)
}

fn is_users(frame: Frame) -> bool {
    let location = frame.full_location();
    let in_runtime = |folder: &str| {
        folder == "kernel-runtime"
            || folder == concat!("kernel-runtime-", env!("CARGO_PKG_VERSION"))
    };
    !location.is_std() && !location.file.split(['/', '\\']).any(in_runtime)
}

/// Whether two variants differ only in their headers.
pub fn same_code(a: &str, b: &str) -> bool {
    let code = |ptx: &str| ptx.split_once(".address_size").map(|(_, code)| code.to_owned());
    code(a) == code(b)
}
