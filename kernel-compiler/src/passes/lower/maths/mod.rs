//! Applies `fma` and `fast_math`, and links libdevice or the portable maths functions.

pub mod denormals;
mod scopes;

use crate::cuda::libdevice::Libdevice;
use crate::error::Result;
use crate::ir::operations;
use crate::link::shims::maths::{IN_PORTABLE, MATH, fast_form};
use crate::llvm::{Builder, FastMath, Machine, Module, Opcode, Value};
use kernel_image::contract::abi::Options;
use kernel_image::contract::operation;

/// Returns the path of libdevice if it was used.
pub fn link(
    module: &Module,
    machine: &Machine,
    options: &Options,
    libdevice: Option<&Libdevice>,
    portable_bitcode: Option<&[u8]>,
) -> Result<Option<String>> {
    scopes::apply(module, machine)?;
    if options.fma || options.fast_math {
        module.instructions().for_each(|instruction| relax(instruction, options.fast_math));
    }

    let portable = operations::find(module, operation::PORTABLE_MATHS).next().is_some();
    let libdevice = libdevice.filter(|_| !portable);
    let (mut uses_libdevice, mut uses_portable) = (false, false);
    for function in module.functions() {
        let symbol = function.name();
        let Some(name) = symbol.strip_prefix(MATH) else { continue };
        let name = fast_form(name).filter(|_| options.fast_math).unwrap_or_else(|| name.into());
        let is_nvidias = libdevice.is_some_and(|it| it.has(&name));
        let name = format!("{}{name}", if is_nvidias { "__nv_" } else { MATH });
        uses_libdevice |= is_nvidias;
        uses_portable |= !is_nvidias;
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
    if let Some(bitcode) = portable_bitcode.filter(|_| uses_portable) {
        module.link_needed(module.context.open(bitcode)?)?;
        adapt_portable(module, options);
    }
    if let Some(libdevice) = libdevice.filter(|_| uses_libdevice) {
        module.link_needed(module.context.open(&libdevice.bitcode)?)?;
        let is_libdevice = |function: &Value| {
            ["__nv_", "__internal_"].iter().any(|start| function.name().starts_with(start))
        };
        for instruction in module.functions().filter(is_libdevice).flat_map(Value::instructions) {
            define_as_ptx_does(module, instruction);
        }
    }
    Ok(libdevice.map(|it| it.path.clone()))
}

/// Lets LLVM fuse `instruction`, and also approximate it if it is `f32` and `is_fast`.
fn relax(instruction: Value, is_fast: bool) {
    let single = is_fast && instruction.ty().to_string() == "float";
    // The flags that assume finite values would make a NaN undefined behaviour in safe code.
    let flags = [FastMath::AllowContract, FastMath::AllowReciprocal, FastMath::ApproxFunc];
    instruction.set_float_flags(&flags[..if single { 3 } else { 1 }]);
}

/// Fits the portable bodies to the kernel's options.
fn adapt_portable(module: &Module, options: &Options) {
    for (call, _) in Vec::from_iter(operations::calls(module, operation::IS_FAST_MATH)) {
        call.replace(call.ty().constant(options.fast_math.into()));
    }
    // ptxas gives up on overlapping `wgmma` in a kernel that has calls, even to a rare slow path.
    let is_slow_path =
        |it: &Value| it.string_attribute(IN_PORTABLE).is_some() && it.name().contains("elementary");
    for function in module.functions().filter(|it| options.exact && is_slow_path(it)) {
        function.remove_attribute("noinline");
        function.add_attribute("alwaysinline");
    }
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
        Opcode::Shl => shift("shl"),
        Opcode::LShr => shift("lshr"),
        Opcode::FPToSI => conversion("fptosi"),
        Opcode::FPToUI => conversion("fptoui"),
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
