//! Programmatic dependent launch: how much of a kernel may run while the previous one still does.
//!
//! That is its set-up: arithmetic on its arguments, shared memory, mbarriers, barriers and prefetches. The wait
//! for the previous kernel goes at the last point that every thread passes once, and that has only such
//! code before it.

use super::liveness::text_of;
use crate::ir::effects::{is_hint, is_pure, is_shared};
use crate::ir::markers::is_panic;
use crate::llvm::{Block, Builder, Module, Opcode, Value};
use crate::passes::lower::parameter_address;
use std::collections::HashSet;

const WAIT: &str = "griddepcontrol.wait;";

/// The starts of the inline PTX that reads and writes no global memory.
const SET_UP: [&str; 6] = [
    "mbarrier.init.",
    "fence.mbarrier_init.",
    "barrier.cluster.arrive.relaxed; barrier.cluster.wait;",
    "{ .reg .pred p; setp.ne.u32 p, $1, 0; barrier.red.",
    "prefetch.tensormap ",
    // The L2 cache is coherent, so the previous kernel's writes still reach what this brings there.
    "prefetch.global.L2 ",
];
const SET_UP_INTRINSICS: [&str; 3] =
    ["llvm.nvvm.read.ptx.sreg.", "llvm.nvvm.barrier.cta.", "llvm.nvvm.shfl."];

fn is_set_up(instruction: Value) -> bool {
    let starts = |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
    is_pure(instruction)
        || match instruction.opcode() {
            Opcode::Load => is_shared(instruction.operand(0)),
            Opcode::Store => is_shared(instruction.operand(1)),
            Opcode::Call => match text_of(instruction) {
                Some(text) => {
                    text.trim().is_empty()
                        || text.contains(parameter_address::TO_GENERIC)
                        || starts(&text, &SET_UP)
                }
                None => {
                    is_hint(instruction) || starts(&instruction.callee_name(), &SET_UP_INTRINSICS)
                }
            },
            Opcode::Alloca | Opcode::Phi | Opcode::Br | Opcode::Unreachable => true,
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => true,
            _ => false,
        }
}

/// Whether all that follows from `start` on is more set-up, and then a panic.
fn only_panics(start: Block) -> bool {
    let (mut seen, mut pending) = (HashSet::from([start]), vec![start]);
    while let Some(block) = pending.pop() {
        let panics = block.terminator().opcode() == Opcode::Unreachable
            && block.instructions().any(is_panic);
        if !panics && !block.instructions().all(is_set_up) {
            return false;
        }
        pending.extend(block.successors().into_iter().filter(|&next| seen.insert(next)));
    }
    true
}

/// Finds the instruction ahead of which the caller must put the wait. A thread that panics before it
/// gets a wait of its own, so that an earlier kernel's panic is still the first.
pub fn end_set_up(module: &Module, entry: Value) -> Value {
    let start = entry.blocks().next().expect("the entry has a body");
    let (mut end, mut frontier, mut passed) = (start.terminator(), vec![start], HashSet::new());
    let mut panics = Vec::new();
    let is_ready = |block: &Block, passed: &HashSet<Block>| {
        block.predecessors().iter().all(|it| passed.contains(it))
    };
    while let Some(at) = frontier.iter().position(|block| is_ready(block, &passed)) {
        let block = frontier.remove(at);
        let work = block.instructions().find(|&it| !is_set_up(it));
        if frontier.is_empty() {
            end = work.unwrap_or(block.terminator());
        }
        if work.is_some() {
            break;
        }
        passed.insert(block);
        for next in block.successors() {
            let list = if only_panics(next) { &mut panics } else { &mut frontier };
            if !list.contains(&next) {
                list.push(next);
            }
        }
    }
    for first in
        panics.iter().filter_map(|block| block.instructions().find(|it| it.opcode() != Opcode::Phi))
    {
        Builder::before(first).assembly(module.context.void(), WAIT, "~{memory}", true, &[]);
    }
    end
}
