//! Runs a launch on its workers, and holds the state that they share.

use super::current::current;
use super::failure::hook;
use super::job::{Failure, Job, Settings};
use super::stack::{EXTRA_BLOCKS, FIRST_BLOCKS, Grant, lock};
use super::worker::Worker;
use crate::base::Dim3;
use crate::sim::index::{ThreadIndex, unflatten, volume};
use crate::sim::memory::Unwritten;
use crate::sim::rng::splitmix64;
use crate::sim::violation::{SourceLocation, Violation, ViolationKind, Witness, Witnesses};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::thread;

/// A seed reorders at most this many blocks at a time, and no more than fit on the device together.
/// So a block may still wait for an earlier one.
const SHUFFLE_WINDOW: u64 = 8;

/// What a launch's workers share.
pub(crate) struct LaunchState<'a> {
    pub job: &'a Job,
    pub settings: &'a Settings,
    pub blocks: u64,
    pub clusters: u64,
    /// A block's threads, by rank.
    pub thread_indices: Vec<ThreadIndex>,
    /// How many claims of a cluster there have been.
    claimed: AtomicU64,
    /// How many more clusters fit beside the one that each worker has.
    spare_clusters: AtomicUsize,
    extra_stacks: OnceLock<Grant>,
    failed: AtomicBool,
    failure: Mutex<Option<Failure>>,
    liveness: Mutex<Liveness>,
    changed: Condvar,
}

/// Deadlock detection across workers: any progress bumps the epoch, which cancels earlier reports
/// of being stuck.
#[derive(Default)]
struct Liveness {
    epoch: u64,
    /// The workers that have not exited, and how many of them are stuck in this epoch.
    working: usize,
    stuck: usize,
    /// The blocks that have reached the grid's barrier, and how often it has opened.
    arrived: u64,
    generation: u64,
}

/// Runs the job to its end. Several host threads may each run one at the same time, unless
/// the job `is_exclusive`: then nothing else reads the device's memory.
pub(crate) fn execute(job: &Job, settings: &Settings, is_exclusive: bool) -> Result<(), Failure> {
    assert!(current().try_worker().is_none(), "a kernel can't launch or wait for another kernel");
    // A new host thread ends with the launch, and so does any slot that a kernel keeps in a
    // thread-local. Also, the calling thread may be panicking. It could then neither set a panic
    // hook nor tell whether a kernel is unwinding.
    thread::scope(|scope| {
        let first_worker = host_thread()
            .spawn_scoped(scope, || run_launch(job, settings, is_exclusive))
            .map_err(|error| {
                let advice = format!("the host can't start a thread for the launch: {error}");
                Failure::Violation(Violation::new(ViolationKind::Capacity, [], advice))
            })?;
        first_worker.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
    })
}

fn host_thread() -> thread::Builder {
    thread::Builder::new().name("simulator".into())
}

fn run_launch(job: &Job, settings: &Settings, is_exclusive: bool) -> Result<(), Failure> {
    hook::install();

    let (blocks, threads) = (volume(job.blocks), volume(job.threads));
    // Only one host thread gives the same schedule every time.
    let (cluster_size, most) = (volume(job.cluster), settings.workers.max(1) as u64);
    let wanted = if settings.checks { 1 } else { most.min(blocks / cluster_size) };
    let (_stacks, workers) = FIRST_BLOCKS.grant((threads * cluster_size) as usize, wanted as usize);
    let index = |rank| {
        let Dim3 { x, y, z } = unflatten(rank, job.threads);
        ThreadIndex { x: x as u16, y: y as u16, z: z as u16, rank: rank as u16 }
    };
    let launch = LaunchState {
        job,
        settings,
        blocks,
        clusters: blocks / cluster_size,
        thread_indices: (0..threads).map(index).collect(),
        claimed: AtomicU64::new(0),
        spare_clusters: AtomicUsize::new(
            (job.resident as usize / cluster_size as usize).saturating_sub(1),
        ),
        extra_stacks: OnceLock::new(),
        failed: AtomicBool::new(false),
        failure: Mutex::new(None),
        liveness: Mutex::new(Liveness { working: workers, ..Liveness::default() }),
        changed: Condvar::new(),
    };
    let unwritten = Unwritten::before(&job.bindings, settings.checks, is_exclusive);
    thread::scope(|scope| {
        for _ in 1..workers {
            if host_thread().spawn_scoped(scope, || Worker::run(&launch)).is_err() {
                launch.remove_worker();
            }
        }
        Worker::run(&launch);
    });
    unwritten.after();
    lock(&launch.failure).take().map_or(Ok(()), Err)
}

impl LaunchState<'_> {
    /// The rank of a cluster that has not started, for a worker that has none. Most launches have
    /// a cluster for each block.
    pub fn claim_cluster(&self) -> Option<u64> {
        let turn = self.claimed.fetch_add(1, Relaxed);
        let seed = self.settings.seed;
        (turn < self.clusters).then(|| {
            if seed == 0 {
                return turn;
            }
            let window =
                (u64::from(self.job.resident) / self.cluster_size()).clamp(1, SHUFFLE_WINDOW);
            let first = turn - turn % window;
            let (len, random) =
                (window.min(self.clusters - first), splitmix64(splitmix64(seed) ^ first));
            let offset = (turn + (random >> 1) % len) % len;
            first + if random & 1 == 0 { offset } else { len - 1 - offset }
        })
    }

    /// Like [`Self::claim_cluster`], for a worker whose blocks are all waiting.
    pub fn claim_extra_cluster(&self) -> Option<u64> {
        if self.all_claimed() {
            return None;
        }
        self.spare_clusters
            .try_update(Relaxed, Relaxed, |spare_clusters| spare_clusters.checked_sub(1))
            .ok()?;
        self.extra_stacks.get_or_init(|| {
            let blocks = self.blocks.min(self.job.resident.into()) as usize;
            EXTRA_BLOCKS.grant(blocks * self.thread_indices.len(), 1).0
        });
        self.claim_cluster()
    }

    pub fn all_claimed(&self) -> bool {
        self.claimed.load(Relaxed) >= self.clusters
    }

    /// Frees the room of a cluster that has ended and was not its worker's only one.
    pub fn release_cluster(&self) {
        self.spare_clusters.fetch_add(1, Relaxed);
    }

    pub fn failed(&self) -> bool {
        self.failed.load(Relaxed)
    }

    /// Stops the launch. The first failure is the one reported.
    pub fn fail(&self, mut failure: Failure) {
        if let Failure::Violation(violation) = &mut failure {
            violation.kernel = Some(self.job.kernel.declaration.name.into());
        }
        if cfg!(panic = "abort") {
            failure.print();
            eprintln!("the simulator can't return this as an error under `panic = \"abort\"`");
            std::process::abort();
        }
        lock(&self.failure).get_or_insert(failure);
        self.failed.store(true, Relaxed);
        self.bump_epoch();
    }

    #[cfg(not(unix))]
    pub fn print_failure(&self) {
        lock(&self.failure).iter().for_each(Failure::print);
    }

    /// Notes that memory may have changed. Returns the new epoch.
    pub fn bump_epoch(&self) -> u64 {
        self.bump_epoch_locked(&mut lock(&self.liveness))
    }

    fn bump_epoch_locked(&self, liveness: &mut Liveness) -> u64 {
        (liveness.epoch, liveness.stuck) = (liveness.epoch + 1, 0);
        self.changed.notify_all();
        liveness.epoch
    }

    pub fn epoch(&self) -> u64 {
        lock(&self.liveness).epoch
    }

    /// Records that a worker has been stuck throughout `epoch`, and returns whether all now are. A
    /// worker must call this at most once in an epoch.
    pub fn report_stuck(&self, epoch: u64) -> bool {
        let mut liveness = lock(&self.liveness);
        liveness.stuck += usize::from(liveness.epoch == epoch);
        liveness.stuck == liveness.working
    }

    pub fn remove_worker(&self) {
        let mut liveness = lock(&self.liveness);
        liveness.working -= 1;
        self.bump_epoch_locked(&mut liveness);
    }

    /// Waits at the grid's barrier for a worker's `blocks`. Returns false on a deadlock or a
    /// failure.
    pub fn wait_at_grid_barrier(&self, blocks: usize) -> bool {
        let mut liveness = lock(&self.liveness);
        let generation = liveness.generation;
        liveness.arrived += blocks as u64;
        if liveness.arrived == self.blocks {
            (liveness.arrived, liveness.generation) = (0, generation + 1);
        }
        self.bump_epoch_locked(&mut liveness);
        while liveness.generation == generation {
            liveness.stuck += 1;
            if liveness.stuck == liveness.working || self.failed() {
                return false;
            }
            let epoch = liveness.epoch;
            let woken = self.changed.wait_while(liveness, |liveness| liveness.epoch == epoch);
            liveness = woken.unwrap_or_else(PoisonError::into_inner);
        }
        true
    }
}

impl Witnesses for LaunchState<'_> {
    fn witness(
        &self,
        block: u64,
        rank: usize,
        action: &str,
        at: Option<SourceLocation>,
    ) -> Witness {
        Witness {
            thread: self.thread_indices[rank].idx(),
            block: unflatten(block, self.job.blocks),
            action: action.into(),
            location: at.map(|at| (at.file(), at.line())),
        }
    }
}
