//! TMA loads and stores (`cp.async.bulk.tensor`).
//!
//! No thread may access a copy's destination from its start until a wait completes it. Its source
//! is checked at the start and again at the wait, so that any write between the two is reported.

use super::access::stop_if_unwritten;
use crate::sim::hardware::{SharedRead, TensorTile, TmaWrite};
use crate::sim::memory::read_unchecked;
use crate::sim::race::AccessKind;
use crate::sim::schedule::{ParkReason, State, current};
use crate::sim::violation::{Outcome, SourceLocation};
use std::panic::Location;

/// Starts to load a tile to the shared address `to`. It completes on the mbarrier at `barrier`.
#[track_caller]
pub(crate) fn tma_load(to: usize, from: &TensorTile<'_>, barrier: usize) {
    let (at, mut bytes) = (Location::caller(), vec![0; from.rows * from.row_bytes]);
    stop_if_unwritten(current().worker().with(|state| {
        let is_checked = state
            .checker
            .as_ref()
            .is_some_and(|it| it.regions.iter().any(|it| it.holds(from.first)));
        let mut sources = Vec::new();
        for (piece, offset) in from.pieces() {
            if is_checked && !state.check(piece.start, piece.len(), AccessKind::Read, true, at)? {
                return Ok(false);
            }
            sources.extend(state.start_global_read(piece.start, piece.len())?);
            bytes[offset..][..piece.len()].copy_from_slice(&read_unchecked(piece));
        }
        let (write, clock) = (state.start_write(to, bytes, at)?, state.release()?);
        let (block, mbarrier) = state.mbarrier(barrier);
        mbarrier.loads.push(TmaWrite { sources, ..write });
        mbarrier.released.join(&clock);
        state.wake(block, ParkReason::Mbarrier(barrier));
        Ok(true)
    }));
}

/// Starts to store the tile at the shared address `from`.
#[track_caller]
pub(crate) fn tma_store(to: &TensorTile<'_>, from: usize) {
    let at = Location::caller();
    stop_if_unwritten(current().worker().with(|state| {
        // The thread must be tracked, so that its end completes its stores.
        state.track_thread()?;
        let tile = from..from + to.rows * to.row_bytes;
        state.check(from, tile.len(), AccessKind::AsyncSharedRead, false, at)?;
        let source = SharedRead { bytes: read_unchecked(tile.clone()), from: tile, at };
        for (piece, offset) in to.pieces() {
            if !state.check(from + offset, piece.len(), AccessKind::AsyncSharedRead, true, at)? {
                return Ok(false);
            }
            let write =
                state.start_write(piece.start, source.bytes[offset..][..piece.len()].into(), at)?;
            state.in_flight().writes.push(write);
        }
        state.in_flight().stores.push_back(source);
        Ok(true)
    }));
}

/// Waits until all but the thread's newest `pending` stores have read their sources.
pub(crate) fn tma_wait_stores(pending: usize) {
    current().worker().with(|state| state.wait_stores(pending));
}

/// Waits until all the thread's stores have written their destinations.
pub(crate) fn tma_finish_stores() {
    current().worker().with(State::finish_stores);
}

/// `fence.proxy.async`.
pub(crate) fn proxy_fence() {
    let rank = current().thread.get().rank.into();
    current().worker().with(|state| state.order(|order| order.proxy_fence(rank)));
}

impl State<'_> {
    fn start_write(&mut self, to: usize, bytes: Vec<u8>, at: SourceLocation) -> Outcome<TmaWrite> {
        self.check(to, bytes.len(), AccessKind::AsyncWriteStart, false, at)?;
        let issuer = self.describe_running(AccessKind::AsyncWriteStart.action(), at);
        Ok(TmaWrite { to, bytes, sources: Vec::new(), at, issuer })
    }
}
