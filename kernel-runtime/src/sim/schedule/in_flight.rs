//! Completes asynchronous operations, at a wait or when their thread or block ends.

use super::state::State;
use crate::sim::hardware::{InFlight, SharedRead, TmaWrite};
use crate::sim::memory::{atomic_copy_to, read_unchecked};
use crate::sim::race::AccessKind;
use crate::sim::violation::{Outcome, Violation, ViolationKind};
use std::ptr::with_exposed_provenance_mut;

impl State<'_> {
    pub fn in_flight(&mut self) -> &mut InFlight {
        let rank = self.id().rank();
        self.blocks[self.current].async_state.in_flight.entry(rank).or_default()
    }

    pub fn complete_write(&mut self, TmaWrite { to, bytes, sources, at, .. }: TmaWrite) -> Outcome {
        sources.into_iter().try_for_each(|source| self.finish_global_read(source, at))?;
        self.check(to, bytes.len(), AccessKind::AsyncWriteEnd, false, at)?;
        // SAFETY: the target is slots, which last as long as the cluster or the launch.
        unsafe { atomic_copy_to(bytes.as_ptr(), with_exposed_provenance_mut(to), bytes.len(), 1) };
        Ok(())
    }

    pub fn finish_shared_read(&mut self, SharedRead { from, bytes, at }: SharedRead) -> Outcome {
        if self.checker.is_some() && read_unchecked(from.clone()) != bytes {
            let advice = "the tile changed while it was being read; `wgmma::wait` or \
                          `tma::wait_stores` must come before the next write";
            let reader = self.describe_running(AccessKind::AsyncSharedRead.action(), at);
            let race = Violation::new(ViolationKind::Race, [reader], advice);
            return Err(race.at(self.element_at(from.start).expect("it is shared memory")));
        }
        self.check(from.start, from.len(), AccessKind::AsyncSharedRead, false, at).map(drop)
    }

    pub fn wait_stores(&mut self, pending: usize) -> Outcome {
        let stores = &mut self.in_flight().stores;
        let done: Vec<_> = stores.drain(..stores.len().saturating_sub(pending)).collect();
        done.into_iter().try_for_each(|source| self.finish_shared_read(source))
    }

    pub fn finish_stores(&mut self) -> Outcome {
        self.wait_stores(0)?;
        std::mem::take(&mut self.in_flight().writes)
            .into_iter()
            .try_for_each(|it| self.complete_write(it))
    }

    /// Reports a load that no thread has waited for, on any of a block's mbarriers or `only` on
    /// one.
    pub fn check_no_pending_loads(&self, block: usize, only: Option<usize>) -> Outcome {
        let barriers = self.blocks[block].async_state.mbarriers.iter();
        let barriers = barriers.filter(|(address, _)| only.is_none_or(|only| only == **address));
        let first =
            barriers.filter(|(_, it)| !it.loads.is_empty()).min_by_key(|(address, _)| **address);
        let Some((_, barrier)) = first else { return Ok(()) };
        let advice = "the load is still in flight when its barrier goes away; wait for it first";
        Err(Violation::new(ViolationKind::Race, [barrier.loads[0].issuer.clone()], advice))
    }
}
