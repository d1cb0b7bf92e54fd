//! Turns each `unroll` operation into a request on the innermost loop around it.

use crate::error::{Error, Result};
use crate::ir::cfg::back_edges;
use crate::ir::markers::UNROLL;
use crate::llvm::{Block, Module, Value};
use std::collections::HashSet;

pub fn apply(module: &Module) -> Result<()> {
    for call in module.calls(UNROLL) {
        let count = call
            .operand(0)
            .integer()
            .ok_or_else(|| Error::kernel("has an `unroll!` whose count is not a constant"))?;
        // A loop that can't repeat is gone by now, and needs no unrolling.
        if let Some(latches) = innermost_loop(call.block(), call.function()) {
            let branches: Vec<_> = latches.into_iter().map(Block::terminator).collect();
            match count {
                0 => Value::set_loop_property(&branches, "llvm.loop.unroll.full", None),
                _ => Value::set_loop_property(
                    &branches,
                    "llvm.loop.unroll.count",
                    Some(call.operand(0)),
                ),
            }
        }
        call.erase();
    }
    Ok(())
}

/// The blocks that jump back to the start of the smallest loop that holds `block`.
fn innermost_loop(block: Block, function: Value) -> Option<Vec<Block>> {
    let loops = back_edges(function).into_iter().map(|(header, latches)| {
        let (mut body, mut pending) = (HashSet::from([header]), latches.clone());
        while let Some(next) = pending.pop() {
            if body.insert(next) {
                pending.extend(next.predecessors());
            }
        }
        (body, latches)
    });
    loops
        .filter(|(body, _)| body.contains(&block))
        .min_by_key(|(body, _)| body.len())
        .map(|(_, latches)| latches)
}
