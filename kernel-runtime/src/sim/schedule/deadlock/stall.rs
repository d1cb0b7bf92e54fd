//! Decides what it means when a worker has no ready thread: a barrier that can now open, or a bug.

use crate::sim::index::lanes;
use crate::sim::schedule::barrier::SAME_BARRIER;
use crate::sim::schedule::park::ParkReason;
use crate::sim::schedule::state::{Block, State, ThreadId};
use crate::sim::violation::{Outcome, Violation, ViolationKind};

pub(crate) const MUST_CONVERGE: &str = "all 32 lanes of a warp, or all 128 threads of a warpgroup, must reach this \
                        instruction together; move it out of the branch, and use whole warps";

impl State<'_> {
    /// Makes some thread ready, or picks a cluster to start, or else reports why neither is
    /// possible.
    pub fn resolve_stall(&mut self) -> Outcome {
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

    /// Reports a lane that waits, in a block where no thread is ready.
    fn diagnose_warps(&self, block: &Block) -> Outcome {
        let waiting = block.warps.iter().enumerate();
        let mut waiting =
            waiting.flat_map(|(i, warp)| lanes(warp.waiting).map(move |l| i * 32 + l));
        let Some(pair) = waiting.find_map(|rank| Some([rank, block.missing_lane(rank)?])) else {
            return Ok(());
        };
        let advice = "every lane in a mask must reach the same operation with that mask; \
                      move it out of the branch, or use a `warp::Group` of the lanes that take part";
        let threads = pair.map(|rank| self.describe_thread(block, rank));
        Err(Violation::new(ViolationKind::WarpMismatch, threads, advice))
    }

    /// Reports a parked thread, when no thread is ready. The likeliest cause comes first.
    fn diagnose_parked(&self) -> Outcome {
        let parked = self.blocks.iter().flat_map(|block| &block.async_state.parked);
        let priority = |(id, reason): &&(ThreadId, ParkReason)| match reason {
            ParkReason::Registers => 0,
            ParkReason::Rendezvous(..)
                if self
                    .missing_thread(*id, *reason)
                    .is_none_or(|rank| !self.is_parked(id.block, rank)) =>
            {
                1
            }
            ParkReason::Mbarrier(at)
                if self.blocks[id.block as usize].async_state.mbarriers[at].has_arrivals() =>
            {
                2
            }
            ParkReason::Mbarrier(_) => 3,
            ParkReason::Rendezvous(..) | ParkReason::Cluster => 4,
        };
        let Some(&(id, reason)) = parked.min_by_key(priority) else { return Ok(()) };
        let block: &Block = &self.blocks[id.block as usize];
        let (kind, advice) = match reason {
            ParkReason::Rendezvous(..) => (ViolationKind::WarpMismatch, MUST_CONVERGE.into()),
            ParkReason::Mbarrier(at) => {
                (ViolationKind::Deadlock, block.async_state.mbarriers[&at].describe_phase())
            }
            ParkReason::Cluster => {
                (ViolationKind::Deadlock, "every thread of the cluster must reach it".into())
            }
            ParkReason::Registers => {
                (ViolationKind::Deadlock, "the other warpgroups gave up too few registers".into())
            }
        };
        let ranks = [id.rank()].into_iter().chain(self.missing_thread(id, reason));
        Err(Violation::new(kind, ranks.map(|rank| self.describe_thread(block, rank)), advice))
    }

    fn is_parked(&self, block: u16, rank: usize) -> bool {
        self.blocks[block as usize].async_state.parked.iter().any(|(id, _)| id.rank() == rank)
    }

    /// A thread that has not reached the rendezvous at which `id` waits.
    fn missing_thread(&self, id: ThreadId, reason: ParkReason) -> Option<usize> {
        let ParkReason::Rendezvous(first, size) = reason else { return None };
        let parked = &self.blocks[id.block as usize].async_state.parked;
        let present = |rank| parked.iter().any(|(id, its)| id.rank() == rank && *its == reason);
        (first..self.order.len().min(first + size)).find(|&rank| !present(rank))
    }
}
