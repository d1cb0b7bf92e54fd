//! The barriers of a block and of the grid, and what it means when nothing is left to run.

use super::current::current;
use super::state::{Block, Outcome, State, Wait};
use super::worker::{Arrival, YieldReason, suspend, yield_to_scheduler};
use super::{SourceLocation, Violation, ViolationKind, Witness};

/// The forms of a block's barrier.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Barrier {
    Sync,
    Count,
    And,
    Or,
}

impl Barrier {
    fn name(self) -> &'static str {
        match self {
            Self::Sync => "sync",
            Self::Count => "sync_count",
            Self::And => "sync_and",
            Self::Or => "sync_or",
        }
    }
}

/// Waits for the block, and counts the threads whose `vote` is true.
#[inline(always)]
#[track_caller]
pub(crate) fn barrier(form: Barrier, vote: bool) -> u32 {
    #[inline(never)]
    #[track_caller]
    fn arrive(form: Barrier, vote: bool) -> Arrival {
        let at = std::panic::Location::caller();
        current().worker().arrive(|state| state.reach_barrier(form, vote, at))
    }
    #[inline(never)]
    fn vote_count() -> u32 {
        current().worker().with(|state| Ok(state.blocks[state.current].vote_count)).unwrap_or(0)
    }
    if matches!(form, Barrier::Sync) && current().can_take_fast_path() {
        current().at.set(std::panic::Location::caller());
        yield_to_scheduler(YieldReason::Sync);
        return 0;
    }
    suspend(arrive(form, vote));
    if matches!(form, Barrier::Sync) { 0 } else { vote_count() }
}

/// Waits for every thread of the launch.
#[track_caller]
pub(crate) fn grid_sync() {
    let at = std::panic::Location::caller();
    current().worker().wait(|state| {
        let (id, thread) = (state.id(), state.thread());
        (thread.wait, thread.at) = (Wait::Grid, at);
        state.blocks[state.current].at_grid.push(id);
        Ok(())
    });
}

const SAME_BARRIER: &str = "all the threads that are still running must reach the same barrier; \
                            move it out of the branch or loop in which they differ";

impl State<'_> {
    #[inline(always)]
    pub(super) fn reach_barrier(
        &mut self,
        form: Barrier,
        vote: bool,
        at: SourceLocation,
    ) -> Outcome {
        let id = self.id();
        let block = &mut self.blocks[self.current];
        if block.at_barrier.is_empty() {
            block.barrier = (form, at);
        }
        block.votes += u32::from(vote);
        block.at_barrier.push(id);
        if block.barrier.0 != form || !std::ptr::eq(block.barrier.1, at) {
            self.compare_barriers(form, at)?;
        }
        let block = &self.blocks[self.current];
        if block.at_barrier.len() == block.live { self.open_barrier() } else { Ok(()) }
    }

    #[cold]
    fn compare_barriers(&self, form: Barrier, at: SourceLocation) -> Outcome {
        let block = &self.blocks[self.current];
        if !self.launch.settings.checks || block.barrier == (form, at) {
            return Ok(());
        }
        let first = self.at_barrier(block, block.at_barrier[0].rank(), block.barrier);
        let threads = [first, self.at_barrier(block, self.id().rank(), (form, at))];
        Err(Violation::new(ViolationKind::BarrierMismatch, threads, SAME_BARRIER))
    }

    pub(super) fn at_barrier(
        &self,
        block: &Block,
        rank: usize,
        (form, at): (Barrier, SourceLocation),
    ) -> Witness {
        self.launch.witness(
            block.rank,
            rank,
            &format!("waits in `block::{}`", form.name()),
            Some(at),
        )
    }

    #[inline(never)]
    pub(super) fn open_barrier(&mut self) -> Outcome {
        let block = &mut self.blocks[self.current];
        block.vote_count = std::mem::take(&mut block.votes);
        if self.checker.is_none() {
            // The last to arrive still have their stacks in the cache.
            block.at_barrier.reverse();
        }
        self.rng.shuffle(&mut block.at_barrier);
        self.ready.extend(&block.at_barrier);
        block.at_barrier.clear();
        self.order(|order| order.block_barrier())
    }

    /// No thread is ready: that is the grid's barrier, or a bug.
    pub(super) fn resolve_stall(&mut self) -> Outcome {
        if let Some((read, global)) =
            self.checker.as_ref().and_then(|checker| checker.unwritten_read.as_ref())
        {
            self.next_cluster = global.then(|| self.launch.claim_extra_cluster()).flatten();
            return self.next_cluster.map(drop).ok_or_else(|| read.clone());
        }
        if (0..self.blocks.len()).any(|block| self.open_cluster(block)) {
            return Ok(());
        }
        self.diagnose_parked()?;
        let resident = || self.blocks.iter().filter(|block| block.live > 0);
        for block in resident() {
            self.diagnose(block)?;
        }
        self.next_cluster = self.launch.claim_extra_cluster();
        if self.next_cluster.is_some() {
            return Ok(());
        }
        let mut waiting: Vec<_> = resident().flat_map(|block| &block.at_grid).copied().collect();
        let (first, rank) = (&self.blocks[waiting[0].block as usize], waiting[0].rank());
        for (block, other) in waiting.iter().map(|id| (&self.blocks[id.block as usize], id.rank()))
        {
            if self.launch.settings.checks && block.threads[other].at != first.threads[rank].at {
                let threads =
                    [self.describe_thread(first, rank), self.describe_thread(block, other)];
                return Err(Violation::new(ViolationKind::BarrierMismatch, threads, SAME_BARRIER));
            }
        }
        if !self.launch.wait_at_grid_barrier(self.resident()) {
            let advice = if self.launch.all_claimed() {
                "another block has returned or is stuck; every thread must reach `grid::sync`"
                    .into()
            } else {
                let most = self.launch.job.resident;
                format!("not all blocks can start; the largest grid that fits has {most} blocks")
            };
            let threads = [self.describe_thread(first, rank)];
            return Err(Violation::new(ViolationKind::Deadlock, threads, advice));
        }
        self.blocks.iter_mut().for_each(|block| block.at_grid.clear());
        self.rng.shuffle(&mut waiting);
        self.ready.extend(waiting);
        self.progress.ended = true;
        self.order(|order| order.grid_barrier())
    }

    /// Explains a block in which no thread is ready, unless all are at the grid's barrier.
    fn diagnose(&self, block: &Block) -> Outcome {
        self.diagnose_warps(block)?;
        let (kind, ranks, advice) = match (block.at_barrier.first(), block.at_grid.first()) {
            (Some(one), Some(other)) => {
                let ranks = [one.rank(), other.rank()];
                (ViolationKind::BarrierMismatch, ranks, SAME_BARRIER)
            }
            (_, waiting) => {
                let gone = (0..block.threads.len()).find(|&rank| !block.is_live(rank));
                let (Some(gone), Some(waiting)) = (gone, waiting) else { return Ok(()) };
                let advice = "every thread of the launch must reach `grid::sync`";
                (ViolationKind::Deadlock, [gone, waiting.rank()], advice)
            }
        };
        Err(Violation::new(kind, ranks.map(|rank| self.describe_thread(block, rank)), advice))
    }
}
