//! A worker's blocks and threads, and the choice of which thread runs next.

use super::current::current;
use super::deadlock::progress::Progress;
use super::launch::LaunchState;
use super::park::AsyncState;
use crate::base::Dim3;
use crate::sim::hardware::{Barrier, Collective, PendingCopy, Warp};
use crate::sim::index::{ThreadIndex, unflatten};
use crate::sim::race::{Checker, Region, VectorClock};
use crate::sim::rng::ScheduleRng;
use crate::sim::violation::{Outcome, SourceLocation, Witness, Witnesses};
use std::collections::VecDeque;
use std::ops::Range;

/// What a thread last waited for, other than its block's barrier.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wait {
    /// Nothing: it was preempted, and is ready.
    Preempted,
    Warp(Collective),
    Grid,
    /// It is parked in the operation of this name.
    Parked(&'static str),
}

/// The scheduler's record of a thread. It is valid only once the thread has waited.
#[derive(Clone)]
pub(crate) struct Thread {
    pub wait: Wait,
    pub at: SourceLocation,
    /// Its fiber and operands in a warp operation, and what it gets back.
    pub fiber: u16,
    pub mask: u32,
    pub value: u64,
    pub source: u8,
    pub result: u32,
}

/// A block that has started. Its allocations serve one block after another.
pub(crate) struct Block {
    pub rank: u64,
    idx: Dim3,
    /// How many threads have not ended.
    pub live: usize,
    pub threads: Vec<Thread>,
    pub warps: Vec<Warp>,
    pub at_barrier: Vec<ThreadId>,
    /// The barrier that the first thread in `at_barrier` reached.
    pub barrier: (Barrier, SourceLocation),
    pub at_grid: Vec<ThreadId>,
    /// The true predicates at the barrier so far, and the count that the last one ended with.
    pub votes: u32,
    pub vote_count: u32,
    pub shared: Vec<Region>,
    /// The copies in flight, for as many threads as have started one.
    pub copies: Vec<Vec<PendingCopy>>,
    pub async_state: AsyncState,
    /// Its cluster's rank, and what its threads have released at the cluster's barrier.
    pub cluster: u64,
    pub cluster_clock: VectorClock,
}

/// Identifies a thread: its block's index in [`State::blocks`], and its own index in that block.
#[derive(Clone, Copy)]
pub(crate) struct ThreadId {
    pub block: u16,
    pub index: ThreadIndex,
    /// The fiber that it runs on.
    pub fiber: u16,
    /// What it gets back from the warp operation that it waited in.
    pub result: u32,
}

impl ThreadId {
    #[inline(always)]
    pub fn rank(self) -> usize {
        self.index.rank.into()
    }
}

/// What the worker is to do next.
pub(crate) enum Next {
    /// Start the current block's remaining threads on a spare fiber.
    Start,
    /// Resume [`State::fiber`].
    Resume,
    Finish,
}

/// One worker's scheduling state.
pub(crate) struct State<'a> {
    pub launch: &'a LaunchState<'a>,
    pub blocks: Vec<Block>,
    /// The running thread's block.
    pub current: usize,
    /// The running thread's fiber.
    pub fiber: u16,
    /// The indices in `blocks` that a new block may reuse.
    pub vacant: Vec<usize>,
    pub ready: VecDeque<ThreadId>,
    /// The order in which a block's threads start.
    pub order: Vec<ThreadIndex>,
    /// Whether the current block has threads that have not started. They go first.
    pub starting: bool,
    /// How many of the started threads are accounted for. The rest ended without waiting.
    accounted: usize,
    /// A cluster to start next, because the others are waiting.
    pub next_cluster: Option<u64>,
    /// The blocks of the newest cluster that have yet to start.
    pub unstarted_members: Range<u64>,
    pub progress: Progress,
    pub rng: ScheduleRng,
    pub checker: Option<Box<Checker>>,
}

impl<'a> State<'a> {
    pub fn new(launch: &'a LaunchState<'a>) -> Self {
        let (mut rng, mut order) =
            (ScheduleRng::new(launch.settings.seed), launch.thread_indices.clone());
        rng.shuffle(&mut order);
        Self {
            launch,
            blocks: Vec::new(),
            current: 0,
            fiber: 0,
            vacant: Vec::new(),
            ready: VecDeque::new(),
            order,
            starting: false,
            accounted: 0,
            next_cluster: None,
            unstarted_members: 0..0,
            progress: Progress::default(),
            rng,
            checker: launch.settings.checks.then(|| Box::new(Checker::new(&launch.job.bindings))),
        }
    }

    /// The running thread.
    #[inline(always)]
    pub fn id(&self) -> ThreadId {
        ThreadId {
            block: self.current as u16,
            index: current().thread.get(),
            fiber: self.fiber,
            result: 0,
        }
    }

    #[inline(always)]
    pub fn thread(&mut self) -> &mut Thread {
        &mut self.blocks[self.current].threads[usize::from(current().thread.get().rank)]
    }

    pub fn resident(&self) -> usize {
        self.blocks.len() - self.vacant.len()
    }

    /// Makes the next thread the running one.
    #[inline(always)]
    pub fn next(&mut self) -> Outcome<Next> {
        if !self.starting
            && self.next_cluster.is_none()
            && let Some(id) = self.ready.pop_front()
        {
            return self.resume(id);
        }
        self.find_work()
    }

    #[inline(always)]
    fn resume(&mut self, id: ThreadId) -> Outcome<Next> {
        if self.current != id.block as usize {
            self.switch_to(id.block as usize)?;
        }
        current().thread.set(id.index);
        current().result.set(id.result);
        current().is_tracked.set(true);
        self.fiber = id.fiber;
        Ok(Next::Resume)
    }

    #[inline(never)]
    fn find_work(&mut self) -> Outcome<Next> {
        loop {
            if self.launch.failed() {
                return Ok(Next::Finish);
            } else if self.starting && current().started.get() < self.order.len() {
                current().is_tracked.set(false);
                return Ok(Next::Start);
            } else if self.starting {
                self.starting = false;
                self.retire_untracked(self.order.len())?;
            } else if let Some(member) = self.unstarted_members.next() {
                let cluster = self.blocks[self.current].cluster;
                self.start_block(cluster, self.launch.member(cluster, member))?;
            } else if let Some(cluster) = self.next_cluster.take() {
                self.start_cluster(cluster)?;
            } else if let Some(id) = self.ready.pop_front() {
                return self.resume(id);
            } else if self.resident() > 0 {
                self.resolve_stall()?;
            } else if let Some(cluster) = self.launch.claim_cluster() {
                self.start_cluster(cluster)?;
            } else {
                return Ok(Next::Finish);
            }
        }
    }

    fn start_cluster(&mut self, cluster: u64) -> Outcome {
        if self.launch.clusters == self.launch.blocks {
            return self.start_block(cluster, cluster);
        }
        self.unstarted_members = 1..self.launch.cluster_size();
        self.start_block(cluster, self.launch.member(cluster, 0))
    }

    fn start_block(&mut self, cluster: u64, rank: u64) -> Outcome {
        let threads = self.order.len();
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.blocks.push(Block::new(threads));
            self.blocks.len() - 1
        });
        let block = &mut self.blocks[slot];
        (block.rank, block.idx) = (rank, unflatten(rank, self.launch.job.blocks));
        block.live = threads;
        for (index, warp) in block.warps.iter_mut().enumerate() {
            *warp = Warp::new(threads - index * 32);
        }
        block.copies.clear();
        (block.async_state, block.cluster, block.cluster_clock) =
            (AsyncState::default(), cluster, VectorClock::default());
        if let Some(checker) = &mut self.checker {
            block.shared.iter_mut().for_each(Region::reset);
            checker.order.start_block(slot, rank, block.warps.len());
        }
        (self.starting, self.accounted) = (true, 0);
        current().started.set(0);
        self.refuel();
        self.switch_to(slot)
    }

    #[inline(never)]
    fn switch_to(&mut self, slot: usize) -> Outcome {
        self.current = slot;
        current().block.set(self.blocks[slot].idx);
        self.order(|order| order.switch_to(slot))
    }

    /// Starts to track the running thread. This must come before it first waits.
    #[inline(always)]
    pub fn track_thread(&mut self) -> Outcome {
        if !current().is_tracked.replace(true) {
            let started = current().started.get();
            if self.accounted + 1 < started {
                self.retire_untracked(started - 1)?;
            }
            self.accounted = started;
        }
        Ok(())
    }

    /// Accounts for the threads among the first `started` that ended without waiting.
    #[inline(never)]
    fn retire_untracked(&mut self, started: usize) -> Outcome {
        if started - self.accounted == self.order.len() {
            return self.end_block();
        }
        (self.accounted..started).try_for_each(|turn| self.end_thread(self.order[turn].rank.into()))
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
        if self.launch.clusters == self.launch.blocks {
            self.check_no_pending_loads(self.current, None)?;
            self.vacant.push(self.current);
        } else if !self.end_cluster()? {
            return Ok(());
        }
        if self.resident() > 0 {
            self.launch.release_cluster();
        }
        Ok(())
    }

    /// Describes the running thread for a report.
    pub fn describe_running(&self, action: &str, at: SourceLocation) -> Witness {
        self.launch.witness(self.blocks[self.current].rank, self.id().rank(), action, Some(at))
    }

    /// Describes where a thread that is not running waits, for a report.
    pub fn describe_thread(&self, block: &Block, rank: usize) -> Witness {
        let thread = &block.threads[rank];
        let action = match thread.wait {
            _ if !block.is_live(rank) => {
                return self.launch.witness(block.rank, rank, "has returned", None);
            }
            _ if block.at_barrier.iter().any(|id| id.rank() == rank) => {
                return self.at_barrier(block, rank, block.barrier);
            }
            Wait::Preempted => "spins".into(),
            Wait::Warp(op) => format!("waits in `{}` for lanes {:#010x}", op.name(), thread.mask),
            Wait::Grid => "waits in `grid::sync`".into(),
            Wait::Parked(name) => format!("waits in `{name}`"),
        };
        self.launch.witness(block.rank, rank, &action, Some(thread.at))
    }
}

impl Block {
    fn new(threads: usize) -> Self {
        let at = std::panic::Location::caller();
        let thread =
            Thread { wait: Wait::Preempted, at, fiber: 0, mask: 0, value: 0, source: 0, result: 0 };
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
            vote_count: 0,
            shared: Vec::new(),
            copies: Vec::new(),
            async_state: AsyncState::default(),
            cluster: 0,
            cluster_clock: VectorClock::default(),
        }
    }

    pub fn is_live(&self, rank: usize) -> bool {
        self.warps[rank / 32].live >> (rank % 32) & 1 != 0
    }
}
