//! From a finished module to the text of PTX.

use super::{conversions, cyclic_statics, llvm_bugs};
use crate::error::{Error, Result};
use crate::ir::entry;
use crate::llvm::{Frame, Machine, Module, Value};
use crate::ptx;
use kernel_image::contract::abi::Options;
use kernel_image::contract::symbol::RUNTIME_PACKAGE;

/// Gives everything its final name, and drops the debug info that was not asked for.
pub fn prepare(module: &Module, machine: &Machine, name: &str, options: &Options) -> Result<()> {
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
        return Err(Error::internal(format!("nothing defines `{}`", global.name())));
    }
    module.verify()
}

pub fn ptx(module: &Module, machine: &Machine, options: &Options) -> Result<String> {
    conversions::lower(module);
    llvm_bugs::avoid(module);
    cyclic_statics::break_in(module);
    let ptx = cyclic_statics::close_in(generate(module, machine, options)?);
    Ok(ptx::finish(&ptx, !options.fast_math))
}

fn generate(module: &Module, machine: &Machine, options: &Options) -> Result<String> {
    if options.debug {
        // ptxas fails on the tables of names that some hosts ask for, if there are several units.
        let unindexed = |unit: &str| match unit.strip_suffix(')') {
            Some(fields) if !unit.contains("nameTableKind:") => {
                format!("{fields}, nameTableKind: None)")
            }
            _ => unit.into(),
        };
        return machine.emit(&with_units(module, unindexed)?);
    } else if !options.line_info {
        return machine.emit(module);
    }

    // A profiler should show the user's line, not the inside of `Slot::get`.
    for instruction in module.instructions() {
        if let Some(frame) = instruction.frames().find(|&frame| is_users(frame)) {
            instruction.set_frame(frame);
        }
    }
    // Any other kind of unit makes ptxas turn optimisation off.
    let directives = |unit: &str| {
        unit.replace("emissionKind: LineTablesOnly", "emissionKind: DebugDirectivesOnly")
    };
    machine.emit(&with_units(module, directives)?)
}

/// A copy with the text of each compile unit edited, which the C API has no other way to do.
fn with_units<'c>(module: &Module<'c>, edit: impl Fn(&str) -> String) -> Result<Module<'c>> {
    let is_unit =
        |line: &str| line.starts_with('!') && line.contains(" = distinct !DICompileUnit(");
    let text = module.text();
    let lines = Vec::from_iter(
        text.lines().map(|line| if is_unit(line) { edit(line) } else { line.into() }),
    );
    module.context.parse(lines.join("\n").as_bytes())
}

fn is_users(frame: Frame) -> bool {
    let location = frame.full_location();
    let in_runtime = |folder: &str| {
        let version = concat!("-", env!("CARGO_PKG_VERSION"));
        folder.strip_suffix(version).unwrap_or(folder) == RUNTIME_PACKAGE
    };
    !location.is_std() && !location.file.split(['/', '\\']).any(in_runtime)
}

/// Whether two variants differ only in their headers.
pub fn same_code(a: &str, b: &str) -> bool {
    let code = |ptx: &str| ptx.split_once(".address_size").map(|(_, code)| code.to_owned());
    code(a) == code(b)
}
