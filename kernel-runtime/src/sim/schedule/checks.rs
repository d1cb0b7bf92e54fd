//! Passes the running thread's accesses and synchronisation to the race checker, if checks are on.

use super::state::State;
use crate::sim::race::{Access, AccessKind, GlobalRead, HappensBefore, Region, VectorClock};
use crate::sim::violation::{Outcome, SourceLocation};

impl State<'_> {
    /// Checks the running thread's access, if checks are on. False means that it `reads` unwritten
    /// memory, and must stop.
    #[inline(always)]
    pub fn check(
        &mut self,
        address: usize,
        size: usize,
        kind: AccessKind,
        reads: bool,
        at: SourceLocation,
    ) -> Outcome<bool> {
        let rank = self.id().rank();
        match self
            .checker
            .as_deref_mut()
            .and_then(|it| it.check_own_word(rank, address, size, kind, at))
        {
            Some(()) => Ok(true),
            None => self.check_in_full(address, size, kind, reads, at),
        }
    }

    #[inline(never)]
    fn check_in_full(
        &mut self,
        address: usize,
        size: usize,
        kind: AccessKind,
        reads: bool,
        at: SourceLocation,
    ) -> Outcome<bool> {
        let rank = self.id().rank();
        let Some(checker) = self.checker.as_deref_mut().filter(|_| size > 0) else {
            return Ok(true);
        };
        let (block, alone) =
            (self.blocks[self.current].rank, self.launch.clusters == self.launch.blocks);
        let reach =
            if alone { &mut self.blocks[self.current..=self.current] } else { &mut self.blocks };
        let shared =
            reach.iter_mut().find_map(|it| it.shared.iter_mut().find(|it| it.holds(address)));
        let access = Access { block, rank, address, size, kind, reads, at };
        checker.check(access, shared, alone, self.launch)
    }

    /// Notes that a copy from these bytes begins. `None` if there will be nothing to check.
    pub fn start_global_read(
        &mut self,
        address: usize,
        size: usize,
    ) -> Outcome<Option<GlobalRead>> {
        self.checker.as_deref_mut().map_or(Ok(None), |it| it.start_global_read(address, size))
    }

    /// Checks that nothing has written a copy's source since it began, and records a read of it.
    pub fn finish_global_read(&mut self, read: GlobalRead, at: SourceLocation) -> Outcome {
        let reader = || self.describe_running(AccessKind::AsyncGlobalRead.action(), at);
        let checker = self.checker.as_deref().expect("only a checker makes a `GlobalRead`");
        checker.check_source_unchanged(&read, reader, self.launch)?;
        self.check(read.bytes.start, read.bytes.len(), AccessKind::AsyncGlobalRead, false, at)
            .map(drop)
    }

    /// All that happens before the running thread's next step, for another to [`Self::acquire`].
    pub fn release(&mut self) -> Outcome<VectorClock> {
        let rank = self.id().rank();
        self.checker.as_deref_mut().map_or(Ok(VectorClock::default()), |it| it.order.release(rank))
    }

    pub fn acquire(&mut self, clock: &VectorClock) {
        let rank = self.id().rank();
        self.checker.iter_mut().for_each(|checker| checker.order.acquire(rank, clock));
    }

    /// Tells the checker, if there is one, how the threads are ordered.
    #[inline(always)]
    pub fn order(&mut self, event: impl FnOnce(&mut HappensBefore) -> Outcome) -> Outcome {
        self.checker.as_deref_mut().map_or(Ok(()), |checker| event(&mut checker.order))
    }

    /// The buffer's name and the element's index for `address`, for a report.
    pub fn element_at(&self, address: usize) -> Option<(String, usize)> {
        let bound: Vec<_> = self.launch.job.bindings.iter().map(Region::of_binding).collect();
        let mut regions = self.blocks.iter().flat_map(|block| &block.shared).chain(&bound);
        Some(regions.find(|region| region.holds(address))?.element(address, 4))
    }
}
