//! Keeps a warp that has lost a lane away from the tensor cores' instructions.
//!
//! PTX leaves them undefined once a lane has exited, as one does on a panic. So where that can have
//! happened since the last one, the warp first takes a vote, in which a lane that is gone counts as
//! false. The others then panic too, and the first panic is the one reported.

use super::exit_protocol;
use super::liveness::{Exits, Liveness, text_of};
use crate::ir::cfg;
use crate::llvm::{Builder, Module, Value};
use crate::passes::lower::message::Messages;

const INSTRUCTIONS: [&str; 6] =
    ["mma.sync", "mma.sp", "wmma.", "ldmatrix", "stmatrix", "movmatrix"];

const VOTE: &str = "{ .reg .pred %here; .reg .b32 %lanes; setp.eq.u32 %here, 0, 0; \
                    vote.sync.ballot.b32 %lanes, %here, -1; setp.ne.u32 $0, %lanes, 0xffffffff; }";

const MESSAGE: &str = "all 32 lanes of a warp must reach this instruction, but one has returned, or \
                       the block does not have whole warps";

fn needs_whole_warp(instruction: Value) -> bool {
    text_of(instruction).is_some_and(|text| INSTRUCTIONS.iter().any(|name| text.contains(name)))
}

pub fn insert_votes(module: &Module, messages: &mut Messages) {
    for function in module.functions().collect::<Vec<_>>() {
        let mut calls = Vec::from_iter(function.instructions().filter(|&it| needs_whole_warp(it)));
        if calls.is_empty() {
            continue;
        }
        let (exits, is_sync_point) = (Exits::of(function), |it| {
            needs_whole_warp(it) || exit_protocol::is_liveness_barrier(it)
        });
        calls.retain(|&call| exits.before(call, is_sync_point) != Liveness::AllAlive);
        cfg::after_allocas(function);
        for call in calls {
            let head = call.block();
            let (rest, failure) = (cfg::split(call), function.add_block());
            head.terminator().erase();
            let builder = Builder::at_end(head, call);
            let is_short = builder.assembly(module.context.int(1), VOTE, "=b", true, &[]);
            is_short.add_attribute("convergent");
            builder.branch_if(is_short, failure, rest);
            let builder = Builder::at_end(failure, call);
            messages.panic(module, &builder, MESSAGE);
            builder.unreachable();
        }
    }
}
