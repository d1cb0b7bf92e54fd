//! The exit protocol: lets any thread exit at any point, in a kernel that uses Hopper's
//! asynchronous units (TMA, `wgmma`, mbarriers) or its cluster.
//!
//! A block's shared memory is freed when its last thread exits, but a TMA copy or another block of
//! the cluster may still be accessing it. A panic exits early, so the kernel's own synchronisation
//! can't prevent that. Instead each thread counts itself out in the block's [`ExitState`], and the
//! last one stays resident until the memory is safe to free.
//!
//! [`insert`] adds `enter.ptx` and `start.ptx` to the IR and marks each return. After code generation, [`expand`]
//! replaces those marks, and every `exit`, by `leave.ptx`.
//!
//! # States of a thread
//!
//! | State | Does | Next |
//! |---|---|---|
//! | Entering | Initialises the state, waits for its block and its cluster, runs the kernel's [set-up](dependent_launch), and waits for the previous kernel | Running, or Leaving if the stream has an unreported panic |
//! | Running | The kernel's code | Leaving, on a return, a panic or a wait that gives up |
//! | Leaving | Waits for its bulk stores to read their source, sets its warpgroup's `has_lost_thread`, and adds itself to `threads` | Exits, unless it is the block's last. That one goes to Notifying in a cluster, and otherwise to Grace |
//! | Notifying | Adds its block to `blocks`, in every block of the cluster | Awaiting |
//! | Awaiting | Passes cluster barriers until its own `blocks` counts the whole cluster | Grace |
//! | Grace | Sleeps for a millisecond, if any thread of the cluster exited abnormally | Exits |
//!
//! The low 16 bits of each counter count all exits, and the high 16 bits count the abnormal ones.
//!
//! # Invariants
//!
//! - Every block of the cluster has initialised its state before any thread is Running or Leaving.
//! - Each thread is Leaving exactly once, so exactly one per block sees the full count.
//! - A block stays resident until every thread of its cluster has left the kernel's code, so an
//!   access to distributed shared memory always finds its target.
//! - An Awaiting thread keeps arriving at the cluster barrier, so it blocks no running block.
//! - After an earlier kernel's panic, all of a block's threads skip the kernel's work or none does.
//! - A thread sets `has_lost_thread` before it exits, so no [`liveness_barrier`] waits for ever.
//! - A thread that gives up a wait first waits for its `wgmma` in flight ([`wgmma`]).
//!
//! The grace period is a timeout, not a guarantee. Only its mbarrier shows that a TMA load has
//! landed, and after a panic that barrier's phase may never complete.

mod liveness_barrier;
mod wgmma;

pub use liveness_barrier::is_liveness_barrier;

use super::dependent_launch;
use super::liveness::text_of;
use crate::ir::entry;
use crate::llvm::{Builder, Module, Opcode};
use kernel_image::contract::ptx::{EXIT_STATE, ExitState};
use std::mem::offset_of;

/// The size of the [`ExitState`], with the padding that can follow it.
pub const SHARED_BYTES: u64 = 256;

/// A pseudo-instruction that marks a normal exit.
const LEAVE: &str = "kernel.leave;";

const INSTRUCTIONS: [&str; 6] =
    ["mbarrier.", "cp.async.bulk", "mapa.", "barrier.cluster", "wgmma.", "setmaxnreg."];

pub fn is_needed(module: &Module, arch: u32) -> bool {
    let mut texts = module.instructions().filter_map(text_of);
    arch >= 90 && texts.any(|text| INSTRUCTIONS.iter().any(|name| text.contains(name)))
}

/// Adds the prologue, which replaces `skip_after_panic`, and marks the normal exits.
pub fn insert(module: &Module) {
    liveness_barrier::prune(module);
    wgmma::mark(module);
    let (entry, void) = (entry::of(module), module.context.void());
    let (start, context) = (one_line(include_str!("start.ptx")), [entry.param(0)]);
    Builder::before(dependent_launch::end_set_up(module, entry)).assembly(
        void,
        &start,
        "l,~{memory}",
        true,
        &context,
    );
    let first = entry.instructions().find(|instruction| instruction.opcode() != Opcode::Alloca);
    let builder = Builder::before(first.expect("a body has a terminator"));
    builder.assembly(void, &one_line(include_str!("enter.ptx")), "~{memory}", true, &[]);
    for end in entry.instructions().filter(|end| end.opcode() == Opcode::Ret) {
        Builder::before(end).assembly(void, LEAVE, "~{memory}", true, &[]);
    }
}

/// One of the PTX files, on one line and with the layout of [`ExitState`] filled in.
fn one_line(ptx: &str) -> String {
    let line = ptx.lines().filter(|line| !line.starts_with("//")).collect::<Vec<_>>().join(" ");
    line.replace("STATE", EXIT_STATE)
        .replace("BLOCKS", &offset_of!(ExitState, blocks).to_string())
        .replace("LIVENESS", &offset_of!(ExitState, liveness).to_string())
        .replace("LOST", &offset_of!(ExitState, has_lost_thread).to_string())
}

/// Expands each exit of a kernel that went through [`insert`]. Returns whether the kernel did.
pub fn expand(ptx: String) -> (String, bool) {
    if !ptx.contains(LEAVE) {
        return (ptx, false);
    }
    let (leave, mut count) = (one_line(include_str!("leave.ptx")), 0);
    let (mut expanded, mut first) = (String::new(), "");
    for piece in ptx.split_inclusive(|c: char| c.is_whitespace() || matches!(c, ';' | '{')) {
        let increment = match piece {
            "exit;" => "65537",
            LEAVE => "1",
            wgmma::IN_FLIGHT => {
                first = wgmma::WAIT;
                continue;
            }
            _ => {
                expanded += piece;
                continue;
            }
        };
        // A predicate may stand before the instruction. Each exit has its own copy, since ptxas
        // would make lanes wait for each other at a shared one.
        count += 1;
        let (go, stay, leave) = (
            format!("k_go{count}"),
            format!("k_stay{count}"),
            leave.replace("INCREMENT", increment),
        );
        let first = std::mem::take(&mut first);
        expanded += &format!("bra {go}; bra {stay}; {go}: {first} {leave} {stay}:");
    }
    let header = ".address_size 64";
    let declared =
        format!("{header}\n.shared .align 8 .b8 {EXIT_STATE}[{}];", size_of::<ExitState>());
    (expanded.replacen(header, &declared, 1), true)
}
