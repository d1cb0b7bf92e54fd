//! Lets a kernel that uses Hopper's asynchronous units or its cluster end at any point.
//!
//! Shared memory must outlast the copies and the other blocks that reach into it. So threads count
//! themselves out as they end, and the last one stays until that is safe. The variable
//! `kernel_drain` has that count, then the count of finished blocks, then an mbarrier for each
//! warpgroup's roll call, then a flag for each that has lost a thread. The upper half of each count is of those that ended in a panic.

mod liveness_barrier;
mod wgmma;

pub use liveness_barrier::is_roll_call;

use super::liveness::text_of;
use crate::ir::entry;
use crate::llvm::{Builder, Module, Opcode};
use kernel_image::contract::ptx::{EXIT_STATE, ExitState};
use std::mem::offset_of;

/// The size of the [`ExitState`], with the padding that can follow it.
pub const SHARED_BYTES: u64 = 256;

/// A made-up instruction, for an end that is no failure.
const LEAVE: &str = "kernel.leave;";

const INSTRUCTIONS: [&str; 6] =
    ["mbarrier.", "cp.async.bulk", "mapa.", "barrier.cluster", "wgmma.", "setmaxnreg."];

pub fn is_needed(module: &Module, arch: u32) -> bool {
    let mut texts = module.instructions().filter_map(text_of);
    arch >= 90 && texts.any(|text| INSTRUCTIONS.iter().any(|name| text.contains(name)))
}

/// Adds the beginning, which takes the place of the usual guard, and marks the ordinary ends.
pub fn insert(module: &Module) {
    liveness_barrier::prune(module);
    wgmma::mark(module);
    let (entry, void) = (entry::of(module), module.context.void());
    let first = entry.instructions().find(|instruction| instruction.opcode() != Opcode::Alloca);
    let builder = Builder::before(first.expect("a body has a terminator"));
    builder.assembly(
        void,
        &one_line(include_str!("enter.ptx")),
        "l,~{memory}",
        true,
        &[entry.param(0)],
    );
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

/// Writes out each end of a kernel that has had [`insert`], and says whether it has.
pub fn expand(ptx: String) -> (String, bool) {
    if !ptx.contains(LEAVE) {
        return (ptx, false);
    }
    let (leave, mut count) = (one_line(include_str!("leave.ptx")), 0);
    let (mut expanded, mut first) = (String::new(), "");
    for piece in ptx.split_inclusive(|c: char| c.is_whitespace() || matches!(c, ';' | '{')) {
        let share = match piece {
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
        // A predicate may stand before the instruction. Each end has its own copy, since ptxas
        // would make lanes wait for each other at a shared one.
        count += 1;
        let (go, stay, leave) =
            (format!("k_go{count}"), format!("k_stay{count}"), leave.replace("SHARE", share));
        let first = std::mem::take(&mut first);
        expanded += &format!("bra {go}; bra {stay}; {go}: {first} {leave} {stay}:");
    }
    let header = ".address_size 64";
    let declared =
        format!("{header}\n.shared .align 8 .b8 {EXIT_STATE}[{}];", size_of::<ExitState>());
    (expanded.replacen(header, &declared, 1), true)
}
