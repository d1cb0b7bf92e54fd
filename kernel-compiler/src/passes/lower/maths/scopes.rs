//! Applies `math::with_fma` and `math::with_fast_math`.
//!
//! An option must not leak into other callers of a function, and LLVM's C API can't clone one. So
//! each callee that computes with floats is inlined into the scope's function, which alone is changed.

use super::relax;
use crate::error::Result;
use crate::ir::operations;
use crate::link::shims::maths::{MATH, fast_form};
use crate::llvm::{Machine, Module, Opcode, Value};
use crate::util::graph;
use kernel_image::contract::operation;
use std::collections::HashSet;

pub fn apply(module: &Module, machine: &Machine) -> Result<()> {
    // The wider option comes first, as an outer scope takes copies of the inner ones.
    let scopes =
        [(operation::WITH_FAST_MATH, true), (operation::WITH_FMA, false)].map(|(name, is_fast)| {
            let markers = Vec::from_iter(operations::calls(module, name).map(|(call, _)| call));
            let functions = Vec::from_iter(markers.iter().map(|marker| marker.function()));
            markers.into_iter().for_each(Value::erase);
            (functions, is_fast)
        });
    for (functions, is_fast) in scopes.into_iter().filter(|scope| !scope.0.is_empty()) {
        flatten(module, machine, &functions)?;
        for function in functions {
            function.remove_attribute("noinline");
            for instruction in function.instructions() {
                relax(instruction, is_fast);
                if is_fast {
                    call_fast_form(module, instruction);
                }
            }
        }
    }
    Ok(())
}

fn call_fast_form(module: &Module, call: Value) {
    let Some(callee) = call.callee() else { return };
    if let Some(fast) = callee.name().strip_prefix(MATH).and_then(fast_form) {
        let fast = module.declare(&format!("{MATH}{fast}"), callee.value_type());
        // The callee is a call's last operand.
        call.set_operand(call.arguments().len() as u32, fast);
    }
}

/// Inlines into `scopes` all that is [`inlinable`], and nothing anywhere else.
fn flatten(module: &Module, machine: &Machine, scopes: &[Value]) -> Result<()> {
    let inlinable = inlinable(module);
    // Later passes need these functions whole.
    let forced = Vec::from_iter(module.functions().filter(|it| it.has_attribute("alwaysinline")));
    forced.iter().for_each(|function| function.remove_attribute("alwaysinline"));
    // Without cycles, no chain of calls is longer than this. LLVM may decline a call for good.
    for _ in 0..inlinable.len() {
        let calls = scopes.iter().flat_map(|scope| scope.instructions());
        let calls = calls.filter(|call| call.callee().is_some_and(|it| inlinable.contains(&it)));
        if calls.map(|call| call.add_attribute("alwaysinline")).count() == 0 {
            break;
        }
        machine.run(module, "always-inline")?;
    }
    forced.iter().for_each(|function| function.add_attribute("alwaysinline"));
    Ok(())
}

/// The functions that reach float arithmetic. That leaves out those that recurse, and those that
/// reach an `.aligned` instruction, whose calls `aligned_calls` must see.
fn inlinable(module: &Module) -> HashSet<Value> {
    let callers =
        |function: Value| Vec::from_iter(function.calls().into_iter().map(Value::function));
    let reaching = |wanted: fn(&Value) -> bool| {
        let mut seen = HashSet::new();
        for instruction in module.instructions().filter(wanted) {
            graph::postorder(instruction.function(), &mut seen, callers);
        }
        seen
    };
    let components = graph::components(&Vec::from_iter(module.functions()), callers);
    let mut excluded = reaching(is_aligned);
    excluded.extend(graph::on_cycles(&components, |it| callers(it).contains(&it)));
    &reaching(is_arithmetic) - &excluded
}

fn is_arithmetic(instruction: &Value) -> bool {
    let is_float =
        || ["float", "double", "half", "bfloat"].contains(&&*instruction.ty().scalar().to_string());
    match instruction.callee() {
        Some(callee) => callee.name().starts_with(MATH) || is_float(),
        None => instruction.opcode() != Opcode::Load && is_float(),
    }
}

/// An operation's first two arguments are its spec.
fn is_aligned(call: &Value) -> bool {
    let spec = || call.operand(0).string(call.operand(1).integer()?);
    call.callee().is_some_and(|callee| callee.name() == operations::OPERATION)
        && spec().is_some_and(|spec| spec.contains(".aligned"))
}
