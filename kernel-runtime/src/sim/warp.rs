//! Operations in which the lanes of a warp meet.

use super::current::current;
use super::state::{Block, Outcome, State, Thread, ThreadId, Wait};
use super::worker::{Arrival, YieldReason, suspend, yield_to_scheduler};
use super::{SourceLocation, Violation, ViolationKind};

/// The lanes of a warp, as bit masks.
#[derive(Clone)]
pub(super) struct Warp {
    pub live: u32,
    /// In a [`Collective`].
    pub waiting: u32,
    /// In [`active_mask`].
    in_active_mask: u32,
}

impl Warp {
    pub fn new(threads: usize) -> Self {
        Self { live: u32::MAX >> (32 - threads.min(32)), waiting: 0, in_active_mask: 0 }
    }
}

/// A warp operation. Lanes meet if they give the same one with the same mask, from any line.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Collective {
    Sync,
    Shuffle(Shuffle),
    Ballot,
    Any,
    All,
    MatchAny,
    MatchAll,
    Reduce(Reduction),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reduction {
    Add,
    Min,
    Max,
    SignedMin,
    SignedMax,
    And,
    Or,
    Xor,
}

impl Reduction {
    #[inline(always)]
    pub fn apply(self, a: u32, b: u32) -> u32 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::SignedMin => (a as i32).min(b as i32) as u32,
            Self::SignedMax => (a as i32).max(b as i32) as u32,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

impl Collective {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Sync => "warp::sync",
            Self::Shuffle(Shuffle::Index) => "warp::shuffle",
            Self::Shuffle(Shuffle::Up) => "warp::shuffle_up",
            Self::Shuffle(Shuffle::Down) => "warp::shuffle_down",
            Self::Shuffle(Shuffle::Xor) => "warp::shuffle_xor",
            Self::Ballot => "warp::ballot",
            Self::Any => "warp::any",
            Self::All => "warp::all",
            Self::MatchAny => "warp::match_any",
            Self::MatchAll => "warp::match_all",
            Self::Reduce(_) => "warp::reduce",
        }
    }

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

/// The lanes in a mask, lowest first.
#[inline]
pub(super) fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// Meets the lanes of `mask`, which include this one. Only a shuffle reads lane `source`.
#[inline(always)]
#[track_caller]
pub(crate) fn collective(op: Collective, mask: u32, value: u64, source: u32) -> u32 {
    current().operands.set(CollectiveOperands { op, mask, value, source: source as u8 });
    if current().can_take_fast_path() {
        current().at.set(std::panic::Location::caller());
        yield_to_scheduler(YieldReason::Warp);
    } else {
        // A thread that is unwinding does not wait, and gets its own value.
        current().result.set(value as u32);
        suspend(arrive());
    }
    current().result.get()
}

/// What one lane brings to a [`Collective`].
#[derive(Clone, Copy)]
pub(super) struct CollectiveOperands {
    pub op: Collective,
    pub mask: u32,
    pub value: u64,
    pub source: u8,
}

impl CollectiveOperands {
    pub const NONE: Self = Self { op: Collective::Sync, mask: 0, value: 0, source: 0 };
}

#[inline(never)]
#[track_caller]
fn arrive() -> Arrival {
    let at = std::panic::Location::caller();
    current().worker().arrive(|state| state.reach_collective(at))
}

/// The lanes that reach this line while the others of the warp have one turn each.
#[track_caller]
pub(crate) fn active_mask() -> u32 {
    let (worker, at) = (current().worker(), std::panic::Location::caller());
    let rank = usize::from(current().place.get().rank);
    let own = 1 << (rank % 32);
    worker.wait(|state| {
        state.blocks[state.current].warps[rank / 32].in_active_mask |= own;
        state.requeue(at);
        Ok(())
    });
    let gather = |state: &mut State<'_>| {
        let block = &mut state.blocks[state.current];
        let (warp, threads) = (&mut block.warps[rank / 32], &mut block.threads[rank & !31..]);
        if warp.in_active_mask & own != 0 {
            let together = lanes(warp.in_active_mask).filter(|&lane| threads[lane].at == at);
            let together = together.fold(0, |mask, lane| mask | 1 << lane);
            lanes(together).for_each(|lane| threads[lane].result = together);
            warp.in_active_mask &= !together;
        }
        Ok(threads[rank % 32].result)
    };
    worker.with(gather).unwrap_or(own)
}

impl Block {
    /// A thread that the waiting thread `rank` needs, and that is not in the same operation.
    fn missing_lane(&self, rank: usize) -> Option<usize> {
        let (warp, waiter, first) = (&self.warps[rank / 32], &self.threads[rank], rank & !31);
        let differs = |&lane: &usize| {
            let other = &self.threads[first + lane];
            warp.waiting >> lane & 1 == 0 || other.wait != waiter.wait || other.mask != waiter.mask
        };
        lanes(waiter.mask & warp.live).find(differs).map(|lane| first + lane)
    }
}

impl State<'_> {
    #[inline(always)]
    pub(super) fn reach_collective(&mut self, at: SourceLocation) -> Outcome {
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
    pub(super) fn retry_warp(&mut self, warp: usize) -> Outcome {
        for lane in lanes(self.blocks[self.current].warps[warp].waiting) {
            let (block, rank) = (&self.blocks[self.current], warp * 32 + lane);
            let Warp { live, waiting, .. } = block.warps[warp];
            if waiting >> lane & 1 != 0 && block.threads[rank].mask & live & !waiting == 0 {
                self.try_complete_collective(rank)?;
            }
        }
        Ok(())
    }

    /// Reports a lane that waits, in a block where no thread is ready.
    pub(super) fn diagnose_warps(&self, block: &Block) -> Outcome {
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
}
