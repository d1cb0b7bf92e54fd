//! A worker's blocks and threads, and whose turn is next.

use super::barrier::Barrier;
use super::check::{Checker, Clock};
use super::copy::Parcel;
use super::crew::{Crew, scramble, unflatten};
use super::here::{Place, here};
use super::party::Units;
use super::progress::Progress;
use super::region::Region;
use super::warp::{Collective, Warp};
use super::{Line, Violation, Witness};
use crate::Dim3;
use std::collections::VecDeque;
use std::ops::Range;

pub(super) type Outcome<T = ()> = Result<T, Box<Violation>>;

/// What a thread last waited for, other than its block's barrier.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    /// Only its turn.
    Turn,

    Warp(Collective),
    Grid,
    /// It is parked in the operation of this name.
    Unit(&'static str),
}

/// A thread that has waited.
#[derive(Clone)]
pub(super) struct Thread {
    pub wait: Wait,
    pub at: Line,
    /// Its fiber and operands in a warp operation, and what it gets back.
    pub fiber: u16,
    pub mask: u32,
    pub value: u64,
    pub source: u8,
    pub result: u32,
}

/// A block that has started. Its allocations serve one block after another.
pub(super) struct Block {
    pub rank: u64,
    idx: Dim3,
    /// How many threads have not ended.
    pub live: usize,
    pub threads: Vec<Thread>,
    pub warps: Vec<Warp>,
    pub at_barrier: Vec<Id>,
    /// The barrier that the first of those reached.
    pub barrier: (Barrier, Line),
    pub at_grid: Vec<Id>,
    /// The true predicates at the barrier so far, and the count that the last one ended with.
    pub votes: u32,
    pub tally: u32,
    pub shared: Vec<Region>,
    /// The copies in flight, for as many threads as have started one.
    pub parcels: Vec<Vec<Parcel>>,
    pub units: Units,
    /// Its cluster's rank, and what its threads have brought to that barrier.
    pub cluster: u64,
    pub for_cluster: Clock,
}

/// A thread: its block's place in [`State::blocks`], and its own in that block.
#[derive(Clone, Copy)]
pub(super) struct Id {
    pub block: u16,
    pub place: Place,
    /// The fiber that it runs on.
    pub fiber: u16,
    /// What it gets back from the warp operation that it waited in.
    pub result: u32,
}

impl Id {
    #[inline(always)]
    pub fn rank(self) -> usize {
        self.place.rank.into()
    }
}

pub(super) enum Next {
    Start,
    Resume,
    Finish,
}

pub(super) struct State<'a> {
    pub crew: &'a Crew<'a>,
    pub blocks: Vec<Block>,
    /// The running thread's block.
    pub current: usize,
    /// The running thread's fiber.
    pub fiber: u16,
    pub vacant: Vec<usize>,
    pub ready: VecDeque<Id>,
    pub order: Vec<Place>,
    /// Whether the current block has threads that have not started. They go first.
    pub starting: bool,
    /// How many of the started threads are accounted for. The rest ended without waiting.
    settled: usize,
    /// A cluster to start next, because the others are waiting.
    pub admitted: Option<u64>,
    /// The blocks of the newest cluster that have yet to start.
    pub siblings: Range<u64>,
    pub progress: Progress,
    pub dice: Dice,
    pub checker: Option<Box<Checker>>,
}

/// The seed's choices. Seed 0 makes none.
pub(super) struct Dice(Option<u64>);

impl Dice {
    #[inline]
    pub fn roll(&mut self, sides: usize) -> Option<usize> {
        let state = self.0.as_mut()?;
        *state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        Some((scramble(*state) % sides as u64) as usize)
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            let Some(other) = self.roll(last + 1) else { return };
            items.swap(last, other);
        }
    }
}

impl<'a> State<'a> {
    pub fn new(crew: &'a Crew<'a>) -> Self {
        let seed = crew.settings.seed;
        let (mut dice, mut order) = (Dice((seed != 0).then_some(seed)), crew.places.clone());
        dice.shuffle(&mut order);
        Self {
            crew,
            blocks: Vec::new(),
            current: 0,
            fiber: 0,
            vacant: Vec::new(),
            ready: VecDeque::new(),
            order,
            starting: false,
            settled: 0,
            admitted: None,
            siblings: 0..0,
            progress: Progress::default(),
            dice,
            checker: crew.settings.checks.then(|| Box::new(Checker::new(crew.job))),
        }
    }

    /// The running thread.
    #[inline(always)]
    pub fn id(&self) -> Id {
        Id { block: self.current as u16, place: here().place.get(), fiber: self.fiber, result: 0 }
    }

    #[inline(always)]
    pub fn thread(&mut self) -> &mut Thread {
        &mut self.blocks[self.current].threads[usize::from(here().place.get().rank)]
    }

    pub fn resident(&self) -> usize {
        self.blocks.len() - self.vacant.len()
    }

    /// Makes the next thread the running one.
    #[inline(always)]
    pub fn next(&mut self) -> Outcome<Next> {
        if !self.starting
            && self.admitted.is_none()
            && let Some(id) = self.ready.pop_front()
        {
            return self.resume(id);
        }
        self.find_work()
    }

    #[inline(always)]
    fn resume(&mut self, id: Id) -> Outcome<Next> {
        if self.current != id.block as usize {
            self.switch_to(id.block as usize)?;
        }
        here().place.set(id.place);
        here().result.set(id.result);
        here().known.set(true);
        self.fiber = id.fiber;
        Ok(Next::Resume)
    }

    #[inline(never)]
    fn find_work(&mut self) -> Outcome<Next> {
        loop {
            if self.crew.failed() {
                return Ok(Next::Finish);
            } else if self.starting && here().started.get() < self.order.len() {
                here().known.set(false);
                return Ok(Next::Start);
            } else if self.starting {
                self.starting = false;
                self.settle(self.order.len())?;
            } else if let Some(member) = self.siblings.next() {
                let cluster = self.blocks[self.current].cluster;
                self.start_block(cluster, self.crew.member(cluster, member))?;
            } else if let Some(cluster) = self.admitted.take() {
                self.start_cluster(cluster)?;
            } else if let Some(id) = self.ready.pop_front() {
                return self.resume(id);
            } else if self.resident() > 0 {
                self.all_are_waiting()?;
            } else if let Some(cluster) = self.crew.claim() {
                self.start_cluster(cluster)?;
            } else {
                return Ok(Next::Finish);
            }
        }
    }

    fn start_cluster(&mut self, cluster: u64) -> Outcome {
        if self.crew.clusters == self.crew.blocks {
            return self.start_block(cluster, cluster);
        }
        self.siblings = 1..self.crew.cluster_size();
        self.start_block(cluster, self.crew.member(cluster, 0))
    }

    fn start_block(&mut self, cluster: u64, rank: u64) -> Outcome {
        let threads = self.order.len();
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.blocks.push(Block::new(threads));
            self.blocks.len() - 1
        });
        let block = &mut self.blocks[slot];
        (block.rank, block.idx) = (rank, unflatten(rank, self.crew.job.blocks));
        block.live = threads;
        for (index, warp) in block.warps.iter_mut().enumerate() {
            *warp = Warp::new(threads - index * 32);
        }
        block.parcels.clear();
        (block.units, block.cluster, block.for_cluster) =
            (Units::default(), cluster, Clock::default());
        if let Some(checker) = &mut self.checker {
            block.shared.iter_mut().for_each(Region::reset);
            checker.order.start_block(slot, rank, block.warps.len());
        }
        (self.starting, self.settled) = (true, 0);
        here().started.set(0);
        self.refuel();
        self.switch_to(slot)
    }

    #[inline(never)]
    fn switch_to(&mut self, slot: usize) -> Outcome {
        self.current = slot;
        here().block.set(self.blocks[slot].idx);
        self.order(|order| order.switch_to(slot))
    }

    /// Brings the books up to date before the running thread first waits.
    #[inline(always)]
    pub fn introduce(&mut self) -> Outcome {
        if !here().known.replace(true) {
            let started = here().started.get();
            if self.settled + 1 < started {
                self.settle(started - 1)?;
            }
            self.settled = started;
        }
        Ok(())
    }

    /// Accounts for the threads among the first `started` that ended without waiting.
    #[inline(never)]
    fn settle(&mut self, started: usize) -> Outcome {
        if started - self.settled == self.order.len() {
            return self.end_block();
        }
        (self.settled..started).try_for_each(|turn| self.end_thread(self.order[turn].rank.into()))
    }

    /// As on a GPU, barriers and warp operations stop waiting for a thread that has ended.
    #[inline]
    pub fn end_thread(&mut self, rank: usize) -> Outcome {
        self.progress.ended = true;
        let block = &mut self.blocks[self.current];
        let warp = &mut block.warps[rank / 32];
        warp.live &= !(1 << (rank % 32));
        block.live -= 1;
        if block.live == 0 {
            self.end_block()?;
        } else if warp.waiting != 0 {
            self.retry_warp(rank / 32)?;
        } else if block.at_barrier.len() == block.live {
            self.open_barrier()?;
        }
        Ok(())
    }

    fn end_block(&mut self) -> Outcome {
        self.progress.ended = true;
        self.blocks[self.current].live = 0;
        self.checker.iter_mut().for_each(|checker| checker.order.end_block());
        if self.crew.clusters == self.crew.blocks {
            self.check_landed(self.current, None)?;
            self.vacant.push(self.current);
        } else if !self.end_cluster()? {
            return Ok(());
        }
        if self.resident() > 0 {
            self.crew.make_room();
        }
        Ok(())
    }

    /// The running thread, which does `action`.
    pub fn running(&self, action: &str, at: Line) -> Witness {
        self.crew.witness(self.blocks[self.current].rank, self.id().rank(), action, Some(at))
    }

    /// Says where a thread that is not running has got to.
    pub fn whereabouts(&self, block: &Block, rank: usize) -> Witness {
        let thread = &block.threads[rank];
        let action = match thread.wait {
            _ if !block.is_live(rank) => {
                return self.crew.witness(block.rank, rank, "has returned", None);
            }
            _ if block.at_barrier.iter().any(|id| id.rank() == rank) => {
                return self.at_barrier(block, rank, block.barrier);
            }
            Wait::Turn => "spins".into(),

            Wait::Warp(op) => format!("waits in `{}` for lanes {:#010x}", op.name(), thread.mask),
            Wait::Grid => "waits in `grid::sync`".into(),
            Wait::Unit(name) => format!("waits in `{name}`"),
        };
        self.crew.witness(block.rank, rank, &action, Some(thread.at))
    }
}

impl Block {
    fn new(threads: usize) -> Self {
        let at = std::panic::Location::caller();
        let thread =
            Thread { wait: Wait::Turn, at, fiber: 0, mask: 0, value: 0, source: 0, result: 0 };
        Self {
            rank: 0,
            idx: Dim3::new(0, 0, 0),
            live: 0,
            threads: vec![thread; threads],
            warps: vec![Warp::new(32); threads.div_ceil(32)],
            at_barrier: Vec::new(),
            barrier: (Barrier::Sync, at),
            at_grid: Vec::new(),
            votes: 0,
            tally: 0,
            shared: Vec::new(),
            parcels: Vec::new(),
            units: Units::default(),
            cluster: 0,
            for_cluster: Clock::default(),
        }
    }

    pub fn is_live(&self, rank: usize) -> bool {
        self.warps[rank / 32].live >> (rank % 32) & 1 != 0
    }
}
