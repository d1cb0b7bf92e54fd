//! Finds the waits that can give up while a `wgmma` is in flight.
//!
//! Such an exit must first wait for the MMA. If ptxas has to add that wait, it serialises every
//! `wgmma` of the kernel.

use super::text_of;
use crate::ir::entry;
use crate::llvm::{Builder, Module};
use kernel_image::contract::ptx::{LIVENESS_BARRIER, MBARRIER_WAIT};
use std::collections::HashSet;

/// A pseudo-instruction, which says that the next exit must begin with [`WAIT`].
pub const IN_FLIGHT: &str = "kernel.in_flight;";
pub const WAIT: &str = "wgmma.wait_group.sync.aligned 0;";

pub fn mark(module: &Module) {
    let mut pending = Vec::from_iter(entry::of(module).blocks().map(|block| (block, false)));
    let (mut seen, mut waits) = (HashSet::new(), HashSet::new());
    while let Some((block, mut in_flight)) = pending.pop() {
        for (call, text) in block.instructions().filter_map(|call| Some((call, text_of(call)?))) {
            let gives_up = text.starts_with(MBARRIER_WAIT) || text.starts_with(LIVENESS_BARRIER);
            if in_flight && gives_up {
                waits.insert(call);
            }
            in_flight = (in_flight || text.contains("wgmma.mma_async")) && !text.contains(WAIT);
        }
        let onward = block.successors().into_iter().filter(|&next| in_flight && seen.insert(next));
        pending.extend(onward.map(|next| (next, true)));
    }
    for wait in waits {
        Builder::before(wait).assembly(module.context.void(), IN_FLIGHT, "~{memory}", true, &[]);
    }
}
