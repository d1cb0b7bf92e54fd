//! From a finished module to the text of PTX.

use super::entry;
use crate::llvm::{Frame, Machine, Module, Value};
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
    let ptx = generate(module, machine, options)?;
    Ok(ptx
        .lines()
        .map(|line| through_32_bits(line).unwrap_or_else(|| line.into()) + "\n")
        .collect())
}

/// ptxas 13 does not wrap `-i16::MIN` before it sign-extends that, unless it is told to truncate.
/// LLVM picks these instructions too late for a change to the IR to keep them out.
fn through_32_bits(line: &str) -> Option<String> {
    let (instruction, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
    let (operation, to, from) =
        match (instruction, &operands.split(',').map(str::trim).collect::<Vec<_>>()[..]) {
            ("abs.s16", &[to, from]) => ("abs", to, from),
            ("neg.s16", &[to, from]) | ("sub.s16", &[to, "0", from]) => ("neg", to, from),
            _ => return None,
        };
    Some(format!(
        "\t{{ .reg .s32 %wide; cvt.s32.s16 %wide, {from}; {operation}.s32 %wide, %wide; cvt.u16.u32 {to}, %wide; }}"
    ))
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
