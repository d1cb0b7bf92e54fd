//! Matches up the lanes of a warp collective, and computes their results.

use super::current::current;
use super::state::{Block, State, Thread, ThreadId, Wait};
use crate::sim::hardware::{Collective, CollectiveOperands, Warp};
use crate::sim::index::lanes;
use crate::sim::violation::{Outcome, SourceLocation, Violation, ViolationKind, Witnesses};

impl Collective {
    /// Gives each of the `members` its result.
    fn finish(self, threads: &mut [Thread], members: u32) {
        let holding = |threads: &[Thread], value: u64| {
            lanes(members).filter(|&lane| threads[lane].value == value).fold(0, |m, l| m | 1 << l)
        };
        let common = match self {
            Self::Sync => return,
            Self::Shuffle(_) => {
                return lanes(members).for_each(|lane| {
                    let source = usize::from(threads[lane].source);
                    let source = if members >> source & 1 == 0 { lane } else { source };
                    threads[lane].result = threads[source].value as u32;
                });
            }
            Self::MatchAny => {
                return lanes(members)
                    .for_each(|lane| threads[lane].result = holding(threads, threads[lane].value));
            }
            Self::Ballot => holding(threads, 1),
            Self::Any => u32::from(holding(threads, 1) != 0),
            Self::All => u32::from(holding(threads, 1) == members),
            Self::MatchAll => {
                let first = threads[members.trailing_zeros() as usize].value;
                u32::from(holding(threads, first) == members)
            }
            Self::Reduce(reduction) => {
                let values = lanes(members).map(|lane| threads[lane].value as u32);
                values.reduce(|a, b| reduction.apply(a, b)).unwrap_or(0)
            }
        };
        lanes(members).for_each(|lane| threads[lane].result = common);
    }
}

impl Block {
    /// A thread that the waiting thread `rank` needs, and that is not in the same operation.
    pub fn missing_lane(&self, rank: usize) -> Option<usize> {
        let (warp, waiter, first) = (&self.warps[rank / 32], &self.threads[rank], rank & !31);
        let differs = |&lane: &usize| {
            let other = &self.threads[first + lane];
            warp.waiting >> lane & 1 == 0 || other.wait != waiter.wait || other.mask != waiter.mask
        };
        lanes(waiter.mask & warp.live).find(differs).map(|lane| first + lane)
    }
}

impl State<'_> {
    /// Records the running thread's arrival at a collective, and completes that if it is the last
    /// lane.
    #[inline(always)]
    pub fn reach_collective(&mut self, at: SourceLocation) -> Outcome {
        let CollectiveOperands { op, mask, value, source } = current().operands.get();
        let (rank, fiber, thread) = (self.id().rank(), self.fiber, self.thread());
        (thread.wait, thread.at, thread.mask) = (Wait::Warp(op), at, mask);
        (thread.fiber, thread.value, thread.source) = (fiber, value, source);
        let warp = &mut self.blocks[self.current].warps[rank / 32];
        warp.waiting |= 1 << (rank % 32);
        if mask & warp.live & !warp.waiting == 0 {
            self.try_complete_collective(rank)
        } else {
            Ok(())
        }
    }

    /// Completes the operation that thread `rank` waits in, if all its lanes are there.
    #[inline(never)]
    fn try_complete_collective(&mut self, rank: usize) -> Outcome {
        let (block, first) = (&self.blocks[self.current], rank & !31);
        let (Wait::Warp(op), None) = (block.threads[rank].wait, block.missing_lane(rank)) else {
            return Ok(());
        };
        let members = block.threads[rank].mask & block.warps[rank / 32].live;
        if self.launch.settings.checks && matches!(op, Collective::Shuffle(_)) {
            lanes(members).try_for_each(|lane| self.check_source(block, first + lane, members))?;
        }
        let block = &mut self.blocks[self.current];
        op.finish(&mut block.threads[first..], members);
        block.warps[rank / 32].waiting &= !members;
        let id = |rank: usize| ThreadId {
            block: self.current as u16,
            index: self.launch.thread_indices[rank],
            fiber: block.threads[rank].fiber,
            result: block.threads[rank].result,
        };
        let turn = self.rng.below(32).unwrap_or(0);
        let rotated = lanes(members.rotate_right(turn as u32)).map(|lane| (lane + turn) % 32);
        if self.checker.is_none() {
            // The warp goes on while its stacks are in the cache.
            rotated.for_each(|lane| self.ready.push_front(id(first + lane)));
        } else {
            rotated.for_each(|lane| self.ready.push_back(id(first + lane)));
        }
        if op == Collective::Sync {
            let mask = self.blocks[self.current].threads[rank].mask;
            self.order(|order| order.warp_barrier(rank / 32, mask))?;
        }
        Ok(())
    }

    /// Checks that the lane which thread `rank` reads takes part in the shuffle.
    fn check_source(&self, block: &Block, rank: usize, members: u32) -> Outcome {
        let Thread { source, mask, at, .. } = block.threads[rank];
        if members >> source & 1 != 0 {
            return Ok(());
        }
        let other = (rank & !31) + usize::from(source);
        let absent = (other < block.threads.len()).then(|| {
            let why = if mask >> source & 1 == 0 { "is not in the group" } else { "has returned" };
            self.launch.witness(block.rank, other, why, None)
        });
        let advice = match absent {
            Some(_) => "keep that lane in the shuffle, or read one that is",
            None => "the block ends before that lane; use whole warps, or read a lane that exists",
        };
        let reader =
            self.launch.witness(block.rank, rank, &format!("reads lane {source}"), Some(at));
        Err(Violation::new(ViolationKind::AbsentLane, absent.into_iter().chain([reader]), advice))
    }

    /// A lane has ended, so the others may no longer have to wait.
    pub fn retry_warp(&mut self, warp: usize) -> Outcome {
        for lane in lanes(self.blocks[self.current].warps[warp].waiting) {
            let (block, rank) = (&self.blocks[self.current], warp * 32 + lane);
            let Warp { live, waiting, .. } = block.warps[warp];
            if waiting >> lane & 1 != 0 && block.threads[rank].mask & live & !waiting == 0 {
                self.try_complete_collective(rank)?;
            }
        }
        Ok(())
    }
}
