//! Applies `fma` and `fast_math`, and links libdevice or the portable maths functions.

use super::{Settings, operations};
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::program::substitute::MATH;
use kernel_image::abi::Options;

// LLVM's flags. Those that assume finite values are left out: they would make a NaN undefined
// behaviour in safe code.
const RECIPROCAL: u32 = 1 << 4;
const CONTRACT: u32 = 1 << 5;
const APPROXIMATE: u32 = 1 << 6;

/// The functions that have a `fast_` form with the same signature.
const HAS_FAST_FORM: [&str; 11] = [
    "sinf", "cosf", "tanf", "sincosf", "expf", "exp10f", "logf", "log2f", "log10f", "powf", "tanhf",
];

/// Returns the path of libdevice if it was used.
pub fn link(
    module: &Module,
    options: &Options,
    settings: &Settings,
) -> Result<Option<String>, String> {
    if options.fma || options.fast_math {
        for instruction in module.instructions() {
            let single = options.fast_math && instruction.ty().to_string() == "float";
            instruction.set_float_flags(if single {
                CONTRACT | RECIPROCAL | APPROXIMATE
            } else {
                CONTRACT
            });
        }
    }

    let portable = operations::find(module, operations::PORTABLE_MATHS).next().is_some();
    let libdevice = settings.libdevice.as_ref().filter(|_| !portable);
    let mut any = false;
    for function in module.functions() {
        let symbol = function.name();
        let Some(name) = symbol.strip_prefix(MATH) else { continue };
        any = true;
        let speed = if options.fast_math && HAS_FAST_FORM.contains(&name) { "fast_" } else { "" };
        let name = format!("{}{speed}{name}", if libdevice.is_some() { "__nv_" } else { MATH });
        if name != symbol {
            let replacement = module.declare(&name, function.value_type());
            function.replace_uses(replacement);
            function.delete();
            // libdevice is C: an integer result out of range is poison there.
            replacement
                .calls()
                .into_iter()
                .filter(|call| call.ty().to_string().starts_with('i'))
                .for_each(freeze);
        }
    }
    let library = libdevice.map(|(_, bitcode)| bitcode).or(settings.portable.as_ref());
    if let Some(bitcode) = library.filter(|_| any) {
        module.link_needed(module.context.open(bitcode)?)?;
        let is_libdevice = |function: &Value| {
            ["__nv_", "__internal_"].iter().any(|start| function.name().starts_with(start))
        };
        for instruction in module.functions().filter(is_libdevice).flat_map(Value::instructions) {
            define_as_ptx_does(module, instruction);
        }
    }
    Ok(libdevice.map(|(path, _)| path.clone()))
}

/// libdevice counts on PTX, where a long shift gives zero and a conversion saturates. In LLVM both
/// give poison, and a constant argument lets it see that.
fn define_as_ptx_does(module: &Module, instruction: Value) {
    let (opcode, ty) = (instruction.opcode(), instruction.ty());
    let shift = |name| {
        let matters = instruction.operand(1).integer().is_none()
            && ["i32", "i64"].contains(&&*ty.to_string());
        matters.then(|| format!("kernel.{name}.{ty}"))
    };
    let conversion = |name| {
        let single = instruction.operand(0).ty().to_string() == "float";
        Some(match (single, &*ty.to_string()) {
            (true, "i64") => format!("kernel.{name}.i64.float"),
            (false, "i32" | "i64") => format!("kernel.{name}.{ty}.double"),
            _ => format!("llvm.{name}.sat.{ty}.{}", if single { "f32" } else { "f64" }),
        })
    };
    let name = match opcode {
        Opcode::ShiftLeft => shift("shl"),
        Opcode::ShiftRight => shift("lshr"),
        Opcode::FloatToSigned => conversion("fptosi"),
        Opcode::FloatToUnsigned => conversion("fptoui"),
        _ => None,
    };
    if let Some(name) = name {
        module.replace_by_call(instruction, &name);
    }
}

fn freeze(call: Value) {
    let builder = Builder::before(call);
    let again = builder.call(call.callee().expect("it is a call"), &call.arguments());
    call.replace(builder.freeze(again));
}

/// Functions inline into each other only if they agree on this.
pub fn set_denormals(module: &Module, options: &Options) {
    for function in module.functions().filter(|function| !function.is_declaration()) {
        function.remove_property("denormal-fp-math");
        function.remove_property("denormal-fp-math-f32");
        if options.fast_math {
            function.set_property("denormal-fp-math-f32", "preserve-sign,preserve-sign");
        }
    }
}
