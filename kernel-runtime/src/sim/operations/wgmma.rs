//! The asynchronous reads of shared memory that `wgmma` makes. The caller does the arithmetic.
//!
//! The operands are read at the start and again at the wait, so that any write between the two is
//! reported.

use super::access::stop_if_unwritten;
use super::rendezvous::rendezvous;
use crate::sim::hardware::SharedRead;
use crate::sim::memory::read_unchecked;
use crate::sim::race::AccessKind;
use crate::sim::schedule::current;
use std::ops::Range;
use std::panic::Location;

/// Starts a group that reads these operands. Each thread of the warpgroup checks 1/128 of each.
#[track_caller]
pub(crate) fn start_mma(operands: impl Iterator<Item = Range<usize>>) {
    let (at, member) = (Location::caller(), usize::from(current().thread.get().rank) % 128);
    stop_if_unwritten(current().worker().with(|state| {
        let mut group = Vec::new();
        for operand in operands.filter(|_| current().slow_path.get()) {
            let share = operand.len() / 128;
            let from = operand.start + member * share..operand.start + (member + 1) * share;
            if !state.check(from.start, share, AccessKind::AsyncSharedRead, true, at)? {
                return Ok(false);
            }
            group.push(SharedRead { bytes: read_unchecked(from.clone()), from, at });
        }
        state.in_flight().mmas.push_back(group);
        Ok(true)
    }));
}

/// Waits for all but the thread's newest `pending` groups.
#[track_caller]
pub(crate) fn wait_mmas(pending: usize) {
    current().worker().with(|state| {
        while state.in_flight().mmas.len() > pending {
            let group = state.in_flight().mmas.pop_front().unwrap_or_default();
            group.into_iter().try_for_each(|source| state.finish_shared_read(source))?;
        }
        Ok(())
    });
    // The first lane to resume records a warp barrier with the checker, before any other lane runs.
    rendezvous(32, "wgmma::wait", [0; 6]).once(|_| {
        let warp = usize::from(current().thread.get().rank) / 32;
        current().worker().with(|state| state.order(|order| order.warp_barrier(warp, u32::MAX)));
        Vec::new()
    });
}
