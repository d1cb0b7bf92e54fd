//! `mbarrier` operations. A TMA load completes as late as it can: when a thread waits for its
//! phase.

use crate::sim::hardware::Mbarrier;
use crate::sim::race::VectorClock;
use crate::sim::schedule::{ParkReason, State, current, suspend};
use crate::sim::violation::{Outcome, Violation, ViolationKind};
use std::panic::Location;

/// `mbarrier.init`.
pub(crate) fn mbarrier_init(address: usize, arrivals: u32) {
    current().worker().with(|state| {
        state.check_no_pending_loads(state.current, Some(address))?;
        let barrier = Mbarrier { arrivals, pending: arrivals, ..Mbarrier::default() };
        state.blocks[state.current].async_state.mbarriers.insert(address, barrier);
        Ok(())
    });
}

/// Arrives, and adds `bytes` to those that the phase expects. `address` may be in another block of
/// the cluster.
#[track_caller]
pub(crate) fn mbarrier_arrive(address: usize, bytes: u32) {
    let at = Location::caller();
    current().worker().with(|state| {
        let (rank, is_own) = (state.id().rank(), state.mbarrier(address).0 == state.current);
        let [clock, fenced] = match state.checker.as_deref_mut().filter(|_| !is_own) {
            Some(checker) => checker.order.release_to_peer(rank)?,
            None => [state.release()?, VectorClock::default()],
        };
        let (block, barrier) = state.mbarrier(address);
        if barrier.pending == 0 {
            let advice = format!(
                "it comes before the phase is known to have ended: {}",
                barrier.describe_phase()
            );
            let thread = state.describe_running("arrives at an mbarrier", at);
            return Err(Violation::new(ViolationKind::BarrierMismatch, [thread], advice));
        }
        barrier.pending -= 1;
        barrier.expected += bytes as usize;
        barrier.released.join(&clock);
        barrier.fenced[0].join(&fenced);
        if barrier.pending == 0 {
            if barrier.expected == 0 {
                barrier.end_phase();
            }
            state.wake(block, ParkReason::Mbarrier(address));
        }
        Ok(())
    });
}

/// Waits until the phase with the parity of `phase` has ended.
#[track_caller]
pub(crate) fn mbarrier_wait(address: usize, phase: u32) {
    let (worker, at) = (current().worker(), Location::caller());
    while worker.with(|state| state.try_wait(address, phase)) == Some(false) {
        suspend(worker.arrive(|state| {
            state.park(ParkReason::Mbarrier(address), "Mbarrier::wait", at);
            Ok(())
        }));
    }
}

impl State<'_> {
    /// The index in `blocks` of the block that has an mbarrier at `address`, and that mbarrier.
    pub fn mbarrier(&mut self, address: usize) -> (usize, &mut Mbarrier) {
        let mut blocks = self.blocks.iter_mut().enumerate();
        let found = blocks
            .find_map(|(at, block)| Some((at, block.async_state.mbarriers.get_mut(&address)?)));
        found.expect("every block of a cluster must reach `mbarriers!`")
    }

    /// Whether the phase has ended. If it lacks only its loads, this completes them and ends it.
    fn try_wait(&mut self, address: usize, phase: u32) -> Outcome<bool> {
        let (_, barrier) = self.mbarrier(address);
        if (barrier.phase ^ phase) & 1 == 0 {
            if barrier.pending > 0 || barrier.sent() != barrier.expected {
                return Ok(false);
            }
            let (loads, released) = (std::mem::take(&mut barrier.loads), barrier.released.clone());
            self.acquire(&released);
            loads.into_iter().try_for_each(|load| self.complete_write(load))?;
            // The loads now count as this thread's writes, which the other waiters must see.
            let clock = self.release()?;
            let (_, barrier) = self.mbarrier(address);
            barrier.released.join(&clock);
            barrier.end_phase();
        }
        let (rank, (_, barrier)) = (self.id().rank(), self.mbarrier(address));
        let (published, fenced) = (barrier.published.clone(), barrier.fenced[1].clone());
        self.acquire(&published);
        self.checker
            .iter_mut()
            .for_each(|checker| checker.order.acquire_at_next_fence(rank, &fenced));
        Ok(true)
    }
}
