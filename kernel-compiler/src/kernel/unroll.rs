//! Turns each `unroll` operation into a request on the innermost loop around it.

use super::operations::UNROLL;
use crate::llvm::{Block, Module, Value};
use std::collections::{HashMap, HashSet};

pub fn apply(module: &Module) -> Result<(), String> {
    for call in module.calls(UNROLL) {
        let count =
            call.operand(0).integer().ok_or("has an `unroll!` whose count is not a constant")?;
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

/// Each loop's header, with its latches.
pub fn back_edges(function: Value) -> HashMap<Block, Vec<Block>> {
    let mut edges = HashMap::<_, Vec<_>>::new();
    let mut path: Vec<_> =
        function.blocks().take(1).map(|entry| (entry, entry.successors())).collect();
    // True while a block is on the path.
    let mut visited: HashMap<_, _> = path.iter().map(|(entry, _)| (*entry, true)).collect();
    while let Some((block, successors)) = path.last_mut() {
        let block = *block;
        match successors.pop().map(|next| (next, visited.get(&next))) {
            Some((header, Some(true))) => edges.entry(header).or_default().push(block),
            Some((_, Some(false))) => {}
            Some((next, None)) => {
                visited.insert(next, true);
                path.push((next, next.successors()));
            }
            None => {
                visited.insert(block, false);
                path.pop();
            }
        }
    }
    edges
}
