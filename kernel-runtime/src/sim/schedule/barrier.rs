//! Counts the threads at a block's barrier, and releases them.

use super::state::{Block, State};
use crate::sim::hardware::Barrier;
use crate::sim::violation::{
    Outcome, SourceLocation, Violation, ViolationKind, Witness, Witnesses,
};

pub(crate) const SAME_BARRIER: &str = "all the threads that are still running must reach the same barrier; \
                            move it out of the branch or loop in which they differ";

impl State<'_> {
    /// Records the running thread's arrival, and opens the barrier if it is the last.
    #[inline(always)]
    pub fn reach_barrier(&mut self, form: Barrier, vote: bool, at: SourceLocation) -> Outcome {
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

    /// Describes a thread that waits at a barrier, for a report.
    pub fn at_barrier(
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
    pub fn open_barrier(&mut self) -> Outcome {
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
}
