//! Retargets host IR to NVPTX.

use super::shims::maths::MATH;
use super::shims::{self, Replacement};
use crate::error::Result;
use crate::llvm::{Builder, CallConv, Linkage, Machine, Module, Opcode, Value};
use crate::names;
use std::collections::HashSet;

/// The name of what stands for host assembly. Nothing defines it.
pub const HOST_ASSEMBLY: &str = "kernel.host_assembly";

const HOST_PROPERTIES: [&str; 7] = [
    "target-cpu",
    "target-features",
    "tune-cpu",
    "probe-stack",
    "frame-pointer",
    "alloc-family",
    "alloc-variant-zeroed",
];
const HOST_FLAGS: [&str; 6] =
    ["uwtable", "nonlazybind", "optsize", "minsize", "allockind", "allocsize"];

/// Afterwards only the `roots` are visible, and only what they reach is left.
pub fn run(
    module: &Module,
    machine: &Machine,
    replacement: Replacement,
    roots: &HashSet<String>,
) -> Result<()> {
    machine.set_target(module);
    module.clear_inline_asm();
    for alias in module.aliases() {
        alias.replace_uses(alias.operand(0));
    }
    for function in module.functions() {
        function.clear_personality();
        if let Some(name) = replacement(&names::path(&function.name())) {
            function.replace_uses(module.declare(&name, function.value_type()));
        }
    }
    module
        .calls("kernel.nothing")
        .into_iter()
        .filter(|call| call.opcode() == Opcode::Call)
        .for_each(Value::erase);
    module.variables().for_each(|variable| retarget_variable(module, variable));
    module.internalise(|global| roots.contains(&global.name()));
    machine.run(module, "globaldce")?;

    for function in module.functions().filter(|function| !function.name().starts_with("llvm.")) {
        retarget_function(function);
        function.instructions().for_each(|instruction| retarget_instruction(module, instruction));
    }
    Ok(())
}

fn retarget_variable(module: &Module, variable: Value) {
    variable.clear_object_format();
    if shims::is_feature_cache(&names::path(&variable.name())) {
        // With no feature found, code takes its portable path.
        module.replace_by_zeros(variable);
    } else if variable.has_linkage(Linkage::Private) {
        // Their numbers depend on the rest of the crate, which would defeat the cache.
        variable.set_name("");
    }
}

fn retarget_function(function: Value) {
    function.clear_object_format();
    function.set_convention(CallConv::C);
    HOST_PROPERTIES.iter().for_each(|key| function.remove_string_attribute(key));
    HOST_FLAGS.iter().for_each(|flag| function.remove_attribute(flag));
    function.add_attribute("nounwind");
    function.add_attribute("convergent");
    // The standard library keeps code out of line to spare a CPU's cache. The user's own
    // `#[inline(never)]` is kept.
    if names::is_std(&names::path(&function.name())) {
        function.remove_attribute("noinline");
    }
}

fn retarget_instruction(module: &Module, instruction: Value) {
    if let Some(callee) = instruction.callee() {
        instruction.set_convention(CallConv::C);
        instruction.remove_attribute("noinline");
        if let Some(text) = callee.assembly() {
            replace_assembly(module, instruction, &text);
        }
    } else if let Some(name) = function_for(instruction) {
        module.replace_by_call(instruction, &name);
    }
}

/// The function for an instruction that the back end lacks or, for `%`, computes inexactly.
fn function_for(instruction: Value) -> Option<String> {
    let conversion = match instruction.opcode() {
        Opcode::FRem => "",
        Opcode::FPToUI => "to_u128",
        Opcode::FPToSI => "to_i128",
        Opcode::UIToFP => "from_u128",
        Opcode::SIToFP => "from_i128",
        _ => return None,
    };
    let (from, to) = (instruction.operand(0).ty().to_string(), instruction.ty().to_string());
    match (from.as_str(), to.as_str()) {
        ("float", "float") => Some(format!("{MATH}fmodf")),
        ("double", "double") => Some(format!("{MATH}fmod")),
        ("i128", "float") | ("float", "i128") => Some(format!("kernel.{conversion}.f32")),
        ("i128", "double") | ("double", "i128") => Some(format!("kernel.{conversion}.f64")),
        _ => None,
    }
}

fn replace_assembly(module: &Module, call: Value, text: &str) {
    let (builder, void, arguments) =
        (Builder::before(call), module.context.void(), call.arguments());
    let is_black_box = text.is_empty()
        && call.ty() == void
        && arguments.iter().all(|argument| argument.ty() == module.context.pointer());
    if is_black_box {
        builder.assembly(void, "", &("l,".repeat(arguments.len()) + "~{memory}"), true, &arguments);
    } else if let Some((name, ty)) = shims::assembly(text)
        && let function = call.ty().function(&Vec::from_iter(arguments.iter().map(|it| it.ty())))
        && function.to_string() == ty
    {
        let function = module.declare(&format!("kernel.{name}"), function);
        call.replace_uses(builder.call(function, &arguments));
    } else {
        builder.call(module.declare(HOST_ASSEMBLY, void.function(&[])), &[]);
        if call.ty() != void {
            call.replace_uses(builder.freeze(call.ty().undefined()));
        }
    }
    call.erase();
}
