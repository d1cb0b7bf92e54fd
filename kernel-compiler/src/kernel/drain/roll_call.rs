//! Removes the roll calls that no thread can miss.
//!
//! A warpgroup's instruction may wait for ever for a warp that has panicked. So the runtime puts a
//! roll call ahead of each, which no thread passes unless all 128 are there. It is needed only
//! where a thread can end on its way from the last one.

use super::text_of;
use crate::kernel::entry;
use crate::llvm::{Block, Module, Opcode, Value};
use std::collections::HashSet;

fn is_roll_call(instruction: Value) -> bool {
    text_of(instruction).is_some_and(|text| text.starts_with("/* roll call */"))
}

pub fn prune(module: &Module) {
    let entry = entry::of(module);
    let returns = |block: &Block| block.terminator().opcode() == Opcode::Ret;
    let (mut returning, mut pending) =
        (HashSet::new(), Vec::from_iter(entry.blocks().filter(returns)));
    while let Some(block) = pending.pop() {
        if returning.insert(block) {
            pending.extend(block.predecessors());
        }
    }
    let calls = entry.instructions().filter(|&call| is_roll_call(call));
    let needless: Vec<_> = calls.filter(|&call| !can_be_missed(call, &returning)).collect();
    needless.into_iter().for_each(Value::erase);
}

/// Walks back from `call` to the roll calls before it. Any block but the `returning` ones panics.
fn can_be_missed(call: Value, returning: &HashSet<Block>) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![(call.block(), call)]);
    while let Some((block, end)) = pending.pop() {
        let before: Vec<_> = block.instructions().take_while(|&other| other != end).collect();
        let last_call = before.iter().rposition(|&other| is_roll_call(other));
        // A wait gives up only on a barrier that stays shut, so all give up if all must pass it.
        let together = end == call;
        let ends = |&other: &Value| match text_of(other) {
            Some(text) => text.contains("exit;") && !(together && text.starts_with("/* wait */")),
            None => other.callee().is_some_and(|callee| {
                let is_marker = callee.is_declaration() && callee.name().starts_with("kernel.");
                !is_marker && !callee.name().starts_with("llvm.")
            }),
        };
        if before[last_call.map_or(0, |at| at + 1)..].iter().any(ends) {
            return true;
        }
        for earlier in block.predecessors().into_iter().filter(|_| last_call.is_none()) {
            if earlier.successors().iter().any(|next| !returning.contains(next)) {
                return true;
            }
            if seen.insert(earlier) {
                pending.push((earlier, earlier.terminator()));
            }
        }
    }
    false
}
