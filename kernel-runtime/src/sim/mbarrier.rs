//! Barriers that count arrivals and bytes. A load lands as late as it can: when a thread waits.

use super::bulk::TmaWrite;
use super::check::VectorClock;
use super::current::current;
use super::rendezvous::ParkReason;
use super::state::{Outcome, State};
use super::worker::suspend;
use super::{Violation, ViolationKind};
use std::panic::Location;

#[derive(Default)]
pub(super) struct Mbarrier {
    arrivals: u32,
    phase: u32,
    pending: u32,
    expected: usize,
    pub loads: Vec<TmaWrite>,
    /// What the current phase has been told, and what the ended ones were.
    pub released: VectorClock,
    published: VectorClock,
    /// The same two for what other blocks have released by a fence.
    fenced: [VectorClock; 2],
}

impl Mbarrier {
    fn sent(&self) -> usize {
        self.loads.iter().map(TmaWrite::len).sum()
    }

    pub fn has_arrivals(&self) -> bool {
        self.pending < self.arrivals
    }

    /// Why the phase has not ended.
    pub fn describe_phase(&self) -> String {
        let Self { arrivals, phase, pending, expected, .. } = self;
        let (came, sent) = (arrivals - pending, self.sent());
        format!(
            "phase {phase} of the mbarrier has {came} of its {arrivals} arrivals, and {sent} of \
             the {expected} bytes that they expect"
        )
    }

    fn end_phase(&mut self) {
        (self.phase, self.pending, self.expected) = (self.phase.wrapping_add(1), self.arrivals, 0);
        self.published = self.released.clone();
        self.fenced[1] = self.fenced[0].clone();
    }
}

pub(crate) fn init(address: usize, arrivals: u32) {
    current().worker().with(|state| {
        state.check_no_pending_loads(state.current, Some(address))?;
        let barrier = Mbarrier { arrivals, pending: arrivals, ..Mbarrier::default() };
        state.blocks[state.current].async_state.mbarriers.insert(address, barrier);
        Ok(())
    });
}

/// `address` may be in another block of the cluster.
#[track_caller]
pub(crate) fn arrive(address: usize, bytes: u32) {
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

#[track_caller]
pub(crate) fn wait(address: usize, phase: u32) {
    let (worker, at) = (current().worker(), Location::caller());
    while worker.with(|state| state.try_wait(address, phase)) == Some(false) {
        suspend(worker.arrive(|state| {
            state.park(ParkReason::Mbarrier(address), "Mbarrier::wait", at);
            Ok(())
        }));
    }
}

impl State<'_> {
    /// The barrier at `address`, and its block's place.
    pub(super) fn mbarrier(&mut self, address: usize) -> (usize, &mut Mbarrier) {
        let mut blocks = self.blocks.iter_mut().enumerate();
        let found = blocks
            .find_map(|(at, block)| Some((at, block.async_state.mbarriers.get_mut(&address)?)));
        found.expect("every block of a cluster must reach `mbarriers!`")
    }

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

    /// Reports a load that no thread has waited for, on one of a block's barriers or on any.
    pub(super) fn check_no_pending_loads(&self, block: usize, only: Option<usize>) -> Outcome {
        let barriers = self.blocks[block].async_state.mbarriers.iter();
        let barriers = barriers.filter(|(address, _)| only.is_none_or(|only| only == **address));
        let first =
            barriers.filter(|(_, it)| !it.loads.is_empty()).min_by_key(|(address, _)| **address);
        let Some((_, barrier)) = first else { return Ok(()) };
        let advice = "the load is still in flight when its barrier goes away; wait for it first";
        Err(Violation::new(ViolationKind::Race, [barrier.loads[0].issuer.clone()], advice))
    }
}

pub(crate) use init as make;
