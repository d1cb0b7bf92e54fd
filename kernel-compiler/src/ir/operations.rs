//! Finds the runtime's `gpu!` operations, which [`kernel_image::contract::operation`] lists.

use crate::llvm::{Module, Value};

pub const OPERATION: &str = "kernel.operation";

/// Each operation's call, spec and operands.
pub fn all(module: &Module) -> impl Iterator<Item = (Value, Option<String>, Vec<Value>)> + use<> {
    // In the order of the code, so that names are numbered the same in every build.
    let marker = module.function(OPERATION);
    let calls =
        module.instructions().filter(move |call| marker.is_some() && call.callee() == marker);
    calls.map(|call| {
        let mut operands = call.arguments();
        let spec: Vec<_> = operands.drain(..2).collect();
        (call, spec[1].integer().and_then(|len| spec[0].string(len)), operands)
    })
}

/// The call and the operands of each operation whose spec is `name`.
pub fn calls<'n>(
    module: &Module,
    name: &'n str,
) -> impl Iterator<Item = (Value, Vec<Value>)> + use<'n> {
    all(module)
        .filter(move |(_, spec, _)| spec.as_deref() == Some(name))
        .map(|(call, _, operands)| (call, operands))
}

/// Only the operands of [`calls`].
pub fn find<'n>(module: &Module, name: &'n str) -> impl Iterator<Item = Vec<Value>> + use<'n> {
    calls(module, name).map(|(_, operands)| operands)
}
