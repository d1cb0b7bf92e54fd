//! Asks LLVM to unroll loops: those with an `unroll` operation, and those that fill small arrays.

use crate::error::{Error, Result};
use crate::ir::cfg::{back_edges, redirect};
use crate::ir::markers::UNROLL;
use crate::llvm::{Block, Builder, Module, Opcode, Value};
use std::collections::HashSet;

const FULLY: &str = "llvm.loop.unroll.full";
/// A call that does nothing, and that LLVM keeps.
const ANCHOR: &str = "llvm.sideeffect";
/// No larger array fits in registers.
const REGISTER_BYTES: u64 = 1024;

pub fn apply(module: &Module) -> Result<()> {
    module.functions().for_each(unroll_repeat_expressions);
    for call in module.calls(UNROLL) {
        let count = call
            .operand(0)
            .integer()
            .ok_or_else(|| Error::kernel("has an `unroll!` whose count is not a constant"))?;
        // A loop that can't repeat is gone by now, and needs no unrolling.
        if let Some((header, latches)) = innermost_loop(call.block(), call.function()) {
            let (latches, property, count) = match count {
                0 => (anchored(module, header, latches), FULLY, None),
                _ => (latches, "llvm.loop.unroll.count", Some(call.operand(0))),
            };
            let branches: Vec<_> = latches.into_iter().map(Block::terminator).collect();
            Value::set_loop_property(&branches, property, count);
        }
        call.erase();
    }
    Ok(())
}

/// Removes the anchors, once loops have their canonical form.
pub fn finish(module: &Module) {
    module.calls(ANCHOR).into_iter().for_each(Value::erase);
}

/// Gives the loop one latch that is never empty. The request is on the latch's branch, and LLVM drops
/// it if it merges that into an inner loop's, or makes nested loops out of one with two latches.
fn anchored(module: &Module, header: Block, latches: Vec<Block>) -> Vec<Block> {
    let (latch, model) = (header.terminator().function().add_block(), latches[0].terminator());
    let builder = Builder::at_end(latch, model);
    for phi in header.phis().collect::<Vec<_>>() {
        let incoming = phi.incoming().filter(|(_, from)| latches.contains(from));
        phi.add_incoming(builder.phi_of(&incoming.collect::<Vec<_>>()), latch);
    }
    builder.call(module.declare(ANCHOR, module.context.void().function(&[])), &[]);
    builder.branch(header);
    for old in latches {
        header.remove_predecessor(old);
        redirect(old, header, latch);
    }
    vec![latch]
}

/// rustc makes a loop of `[value; N]`. LLVM leaves a long one, whose index keeps the array in local
/// memory.
fn unroll_repeat_expressions(function: Value) {
    for body in function.blocks().filter(|it| it.as_value().name().starts_with("repeat_loop_body"))
    {
        let find = |block: Block, opcode| block.instructions().find(|it| it.opcode() == opcode);
        let len = body.predecessors().first().and_then(|&header| find(header, Opcode::ICmp));
        if let Some((len, element)) =
            len.and_then(|test| test.operand(1).integer()).zip(find(body, Opcode::GetElementPtr))
            && len.saturating_mul(element.stride().max(4)) <= REGISTER_BYTES
        {
            Value::set_loop_property(&[body.terminator()], FULLY, None);
        }
    }
}

/// The header and the latches of the smallest loop that holds `block`.
fn innermost_loop(block: Block, function: Value) -> Option<(Block, Vec<Block>)> {
    let loops = back_edges(function).into_iter().map(|(header, latches)| {
        let (mut body, mut pending) = (HashSet::from([header]), latches.clone());
        while let Some(next) = pending.pop() {
            if body.insert(next) {
                pending.extend(next.predecessors());
            }
        }
        (body, (header, latches))
    });
    loops
        .filter(|(body, _)| body.contains(&block))
        .min_by_key(|(body, _)| body.len())
        .map(|(_, found)| found)
}
