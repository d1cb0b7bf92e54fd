//! One launch, and what the host threads that run it share.

use super::here::{Place, here};
use super::stack::{FIRST_BLOCKS, FURTHER_BLOCKS, Grant, lock};
use super::unwritten::Unwritten;
use super::worker::Worker;
use super::{Failure, Job, Line, Settings, Violation, ViolationKind, Witness, hook};
use crate::Dim3;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::thread;

/// A seed reorders at most this many blocks at a time, and no more than fit on the device together.
/// So a block may still wait for an earlier one.
const WINDOW: u64 = 8;

pub(super) struct Crew<'a> {
    pub job: &'a Job,
    pub settings: &'a Settings,
    pub blocks: u64,
    pub clusters: u64,
    /// A block's threads, by rank.
    pub places: Vec<Place>,
    claimed: AtomicU64,
    /// How many more clusters fit beside the one that each worker has.
    room: AtomicUsize,
    further_stacks: OnceLock<Grant>,
    failed: AtomicBool,
    failure: Mutex<Option<Failure>>,
    roll: Mutex<Roll>,
    changed: Condvar,
}

/// Who can still move. A worker is stuck only as of an era, which any sign of life ends.
#[derive(Default)]
struct Roll {
    era: u64,
    working: usize,
    stuck: usize,
    /// The blocks that have reached the grid's barrier, and how often it has opened.
    arrived: u64,
    openings: u64,
}

/// Runs the job to its end. Several host threads may each run one at the same time, unless
/// the job `is_alone`: then nothing else reads the device's memory.
pub(crate) fn execute(job: &Job, settings: &Settings, is_alone: bool) -> Result<(), Failure> {
    assert!(here().try_worker().is_none(), "a kernel can't launch or wait for another kernel");
    // On a new thread, a slot that a kernel keeps in a thread-local ends with the launch. And this
    // thread may be panicking, when it can neither set a hook nor tell a kernel's unwinding.
    thread::scope(|scope| {
        let leader = host_thread().spawn_scoped(scope, || lead(job, settings, is_alone)).map_err(
            |error| {
                let advice = format!("the host can't start a thread for the launch: {error}");
                Failure::Violation(Violation::new(ViolationKind::Capacity, [], advice))
            },
        )?;
        leader.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
    })
}

fn host_thread() -> thread::Builder {
    thread::Builder::new().name("simulator".into())
}

fn lead(job: &Job, settings: &Settings, is_alone: bool) -> Result<(), Failure> {
    hook::install();

    let (blocks, threads) = (volume(job.blocks), volume(job.threads));
    // Only one host thread gives the same schedule every time.
    let (together, most) = (volume(job.cluster), settings.workers.max(1) as u64);
    let wanted = if settings.checks { 1 } else { most.min(blocks / together) };
    let (_stacks, workers) = FIRST_BLOCKS.grant((threads * together) as usize, wanted as usize);
    let place = |rank| {
        let Dim3 { x, y, z } = unflatten(rank, job.threads);
        Place { x: x as u16, y: y as u16, z: z as u16, rank: rank as u16 }
    };
    let crew = Crew {
        job,
        settings,
        blocks,
        clusters: blocks / together,
        places: (0..threads).map(place).collect(),
        claimed: AtomicU64::new(0),
        room: AtomicUsize::new((job.resident as usize / together as usize).saturating_sub(1)),
        further_stacks: OnceLock::new(),
        failed: AtomicBool::new(false),
        failure: Mutex::new(None),
        roll: Mutex::new(Roll { working: workers, ..Roll::default() }),
        changed: Condvar::new(),
    };
    let unwritten = Unwritten::before(job, settings.checks, is_alone);
    thread::scope(|scope| {
        for _ in 1..workers {
            if host_thread().spawn_scoped(scope, || Worker::run(&crew)).is_err() {
                crew.leave();
            }
        }
        Worker::run(&crew);
    });
    unwritten.after();
    lock(&crew.failure).take().map_or(Ok(()), Err)
}

pub(super) fn volume(size: Dim3) -> u64 {
    u64::from(size.x) * u64::from(size.y) * u64::from(size.z)
}

pub(super) fn unflatten(rank: u64, size: Dim3) -> Dim3 {
    let (x, y) = (u64::from(size.x), u64::from(size.y));
    Dim3::new((rank % x) as u32, (rank / x % y) as u32, (rank / x / y) as u32)
}

/// Scrambles a number. This is SplitMix64's output function.
pub(super) fn scramble(number: u64) -> u64 {
    let number = (number ^ (number >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let number = (number ^ (number >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    number ^ (number >> 31)
}

impl Crew<'_> {
    pub fn witness(&self, block: u64, rank: usize, action: &str, at: Option<Line>) -> Witness {
        Witness {
            thread: self.places[rank].idx(),
            block: unflatten(block, self.job.blocks),
            action: action.into(),
            location: at.map(|at| (at.file(), at.line())),
        }
    }

    /// The rank of a cluster that has not started, for a worker that has none. Most launches have
    /// a cluster for each block.
    pub fn claim(&self) -> Option<u64> {
        let turn = self.claimed.fetch_add(1, Relaxed);
        let seed = self.settings.seed;
        (turn < self.clusters).then(|| {
            if seed == 0 {
                return turn;
            }
            let window = (u64::from(self.job.resident) / self.cluster_size()).clamp(1, WINDOW);
            let first = turn - turn % window;
            let (len, dice) = (window.min(self.clusters - first), scramble(scramble(seed) ^ first));
            let offset = (turn + (dice >> 1) % len) % len;
            first + if dice & 1 == 0 { offset } else { len - 1 - offset }
        })
    }

    /// Like [`Self::claim`], for a worker whose blocks are all waiting.
    pub fn claim_further(&self) -> Option<u64> {
        if self.all_claimed() {
            return None;
        }
        self.room.try_update(Relaxed, Relaxed, |room| room.checked_sub(1)).ok()?;
        self.further_stacks.get_or_init(|| {
            let blocks = self.blocks.min(self.job.resident.into()) as usize;
            FURTHER_BLOCKS.grant(blocks * self.places.len(), 1).0
        });
        self.claim()
    }

    pub fn all_claimed(&self) -> bool {
        self.claimed.load(Relaxed) >= self.clusters
    }

    /// A block has ended that was not its worker's only one.
    pub fn make_room(&self) {
        self.room.fetch_add(1, Relaxed);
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
        self.stir();
    }

    #[cfg(not(unix))]
    pub fn print_failure(&self) {
        lock(&self.failure).iter().for_each(Failure::print);
    }

    /// Notes that memory may have changed, and gives the era that begins.
    pub fn stir(&self) -> u64 {
        self.stir_roll(&mut lock(&self.roll))
    }

    fn stir_roll(&self, roll: &mut Roll) -> u64 {
        (roll.era, roll.stuck) = (roll.era + 1, 0);
        self.changed.notify_all();
        roll.era
    }

    pub fn era(&self) -> u64 {
        lock(&self.roll).era
    }

    /// Notes, once in an era, that a worker has been stuck throughout it. Says whether all have.
    pub fn stick(&self, era: u64) -> bool {
        let mut roll = lock(&self.roll);
        roll.stuck += usize::from(roll.era == era);
        roll.stuck == roll.working
    }

    pub fn leave(&self) {
        let mut roll = lock(&self.roll);
        roll.working -= 1;
        self.stir_roll(&mut roll);
    }

    /// Brings a worker's blocks to the grid's barrier. Says whether it opened.
    pub fn meet(&self, blocks: usize) -> bool {
        let mut roll = lock(&self.roll);
        let openings = roll.openings;
        roll.arrived += blocks as u64;
        if roll.arrived == self.blocks {
            (roll.arrived, roll.openings) = (0, openings + 1);
        }
        self.stir_roll(&mut roll);
        while roll.openings == openings {
            roll.stuck += 1;
            if roll.stuck == roll.working || self.failed() {
                return false;
            }
            let era = roll.era;
            let woken = self.changed.wait_while(roll, |roll| roll.era == era);
            roll = woken.unwrap_or_else(PoisonError::into_inner);
        }
        true
    }
}
