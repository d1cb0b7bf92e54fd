//! Makes a kernel do nothing when its stream has an unreported panic.
//!
//! The error code is loaded first but tested as late as is safe, so that the wait for it overlaps
//! the kernel's own first loads. Up to the test a thread writes no global memory, does not loop,
//! and uses no loaded value as an address or a condition.

use super::dependent_launch;
use crate::ir::effects::{self, is_hint, is_pure, is_shared};
use crate::ir::{cfg, entry};
use crate::llvm::{Block, Builder, Module, Opcode, Value};
use std::collections::HashSet;

/// With `starts_early`, every thread waits after its set-up for the previous kernel, which may set the code.
/// Even one with no work must, or the next kernel could overtake that one.
pub fn insert(module: &Module, starts_early: bool) {
    let (entry, context) = (entry::of(module), module.context);
    let mut start = entry.blocks().next().expect("the entry has a body");
    if starts_early {
        start = cfg::split(dependent_launch::end_set_up(module, entry));
    }
    let mut points = Vec::new();
    find_test_points(start, &mut HashSet::new(), &mut points);
    if points.is_empty() && !starts_early {
        return;
    }
    let first = start.instructions().find(|instruction| instruction.opcode() != Opcode::Alloca);
    let (load, constraints) = if starts_early {
        // After the wait a weak load sees the previous kernel's writes, and the L1 cache can serve it.
        let load = "griddepcontrol.wait; griddepcontrol.launch_dependents; ld.global.u32 $0, [$1];";
        (load, "=r,l,~{memory}")
    } else {
        ("ld.global.nc.u32 $0, [$1];", "=r,l")
    };
    let builder = Builder::before(first.expect("a block has a terminator"));
    let code = builder.assembly(context.int(32), load, constraints, true, &[entry.param(0)]);
    for point in points {
        let test = "{ .reg .pred %failed; setp.ne.u32 %failed, $0, 0; @%failed exit; }";
        Builder::before(point).assembly(context.void(), test, "r", true, &[code]);
    }
}

/// `loaded` holds the values that depend on memory that an earlier kernel may have left unfinished.
fn find_test_points(block: Block, loaded: &mut HashSet<Value>, points: &mut Vec<Value>) {
    if is_harmless_end(block) {
        return;
    }
    for instruction in block.instructions() {
        let depends = instruction.operands().any(|operand| loaded.contains(&operand));
        let must_wait = match instruction.opcode() {
            Opcode::Store => {
                !is_shared(instruction.operand(1)) || loaded.contains(&instruction.operand(1))
            }
            Opcode::Fence | Opcode::AtomicCmpXchg | Opcode::AtomicRMW | Opcode::Unknown => true,
            Opcode::Call => !is_pure(instruction) && !is_hint(instruction),
            Opcode::Load => depends || !instruction.is_plain(),
            _ if instruction == block.terminator() => {
                let joins = |next: &Block| next.predecessors().len() > 1 && !is_harmless_end(*next);
                depends || block.successors().iter().any(joins)
            }
            _ => false,
        };
        if must_wait {
            return points.push(instruction);
        }
        if depends || (instruction.opcode() == Opcode::Load && !is_pure(instruction)) {
            loaded.insert(instruction);
        }
    }
    block.successors().into_iter().for_each(|next| find_test_points(next, loaded, points));
}

/// A block that only returns, or that panics. A later panic never overwrites the first one's
/// record.
fn is_harmless_end(block: Block) -> bool {
    let idle = |part: Value| part == block.terminator() || is_pure(part) || is_hint(part);
    (block.successors().is_empty() && block.instructions().all(idle))
        || effects::panic_region(block).is_some()
}
