//! Whether a thread can exit between two instructions that its warp or warpgroup must run together.

use crate::llvm::{Block, Opcode, Value};
use kernel_image::contract::ptx::MBARRIER_WAIT;
use std::collections::HashSet;

/// The text of a call of inline assembly.
pub fn text_of(instruction: Value) -> Option<String> {
    instruction.callee()?.assembly()
}

pub struct Exits {
    /// Any other block panics.
    returning: HashSet<Block>,
}

/// What can have happened to the other threads since the last sync point.
#[derive(PartialEq)]
pub enum Liveness {
    /// None has exited.
    AllAlive,
    /// None has panicked, but there is a path from the function's start with no sync point.
    FromEntry,
    MayHaveExited,
}

impl Exits {
    pub fn of(function: Value) -> Self {
        let returns = |block: &Block| block.terminator().opcode() == Opcode::Ret;
        let (mut returning, mut pending) =
            (HashSet::new(), Vec::from_iter(function.blocks().filter(returns)));
        while let Some(block) = pending.pop() {
            if returning.insert(block) {
                pending.extend(block.predecessors());
            }
        }
        Self { returning }
    }

    /// Walks back from `call` to the sync points before it.
    pub fn before(&self, call: Value, is_sync_point: impl Fn(Value) -> bool) -> Liveness {
        let (mut seen, mut pending, mut liveness) =
            (HashSet::new(), vec![call], Liveness::AllAlive);
        while let Some(end) = pending.pop() {
            let block = end.block();
            let before: Vec<_> = block.instructions().take_while(|&other| other != end).collect();
            let last_sync_point = before.iter().rposition(|&other| is_sync_point(other));
            // A wait gives up only on an mbarrier that never completes. So if every thread must
            // pass the wait, they all give up together.
            let together = end == call;
            let ends = |&other: &Value| match text_of(other) {
                Some(text) => {
                    text.contains("exit;") && !(together && text.starts_with(MBARRIER_WAIT))
                }
                None => other.callee().is_some_and(|callee| {
                    let is_marker = callee.is_declaration() && callee.name().starts_with("kernel.");
                    !is_marker && !callee.name().starts_with("llvm.")
                }),
            };
            if before[last_sync_point.map_or(0, |at| at + 1)..].iter().any(ends) {
                return Liveness::MayHaveExited;
            } else if last_sync_point.is_some() {
                continue;
            } else if block.predecessors().is_empty() {
                liveness = Liveness::FromEntry;
            }
            for earlier in block.predecessors() {
                if earlier.successors().iter().any(|next| !self.returning.contains(next)) {
                    return Liveness::MayHaveExited;
                }
                pending.extend(seen.insert(earlier).then(|| earlier.terminator()));
            }
        }
        liveness
    }
}
