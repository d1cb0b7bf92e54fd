//! Marks the loads from `&[T]` parameters, so that they go through the read-only cache.

use super::operations::READ_ONLY;
use crate::llvm::{Module, Opcode, Value};
use std::collections::HashSet;

/// A kernel that `starts_early` first waits for its inputs, and a marked load could pass that wait.
pub fn apply(module: &Module, starts_early: bool) {
    let waits = super::entry::of(module).blocks().next().filter(|_| starts_early);
    let Some(marker) = module.function(READ_ONLY) else { return };
    for load in
        module.instructions().filter(|load| load.opcode() == Opcode::Load && load.is_plain())
    {
        if Some(load.block()) != waits && comes_only_from(marker, load.operand(0)) {
            load.set_invariant();
        }
    }
    for call in marker.calls() {
        call.replace(call.operand(0));
    }
}

fn comes_only_from(marker: Value, address: Value) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![address]);
    while let Some(value) = pending.pop() {
        match value.opcode() {
            _ if !seen.insert(value) || value.callee() == Some(marker) => {}
            Opcode::GetElementPtr | Opcode::AddrSpaceCast | Opcode::IntToPtr => {
                pending.push(value.operand(0))
            }
            Opcode::Phi => pending.extend(value.operands()),
            Opcode::Select => pending.extend(value.operands().skip(1)),
            _ => return false,
        }
    }
    true
}
