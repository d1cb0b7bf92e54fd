//! Keeps a thread that spins from holding up the rest, and tells spinning from deadlock.
//!
//! Reads burn fuel. When it runs out, the running thread goes to the back of the queue. If a whole
//! round passes in which no thread ends, the worker watches every access for a sign of life. If
//! another round shows none, it starts one more block. When none is left to start, it probes: a
//! deadlock is reported only if every thread goes round a [cycle](super::cycle) twice, with memory the
//! same after both. A probe that shows nothing is followed by a rest, and the next is twice as long.

use super::cycle::{Cycles, fingerprint};
use super::here::here;
use super::state::{Outcome, State, Wait};
use super::{Line, Violation, ViolationKind};
use std::collections::HashSet;
use std::time::{Duration, Instant};

/// The fuel for one turn. A plain read burns one unit.
const TURN: i32 = 4096;
/// The same during a probe.
const SHORT_TURN: i32 = 64;
/// What an atomic operation burns if it changes nothing.
pub(super) const POLL: i32 = TURN / 16;
/// The rounds in the first probe.
const PROBE: usize = 32;
/// Reading more addresses than these is work and not waiting: plainly, and atomically.
const FEW_ADDRESSES: [usize; 2] = [4, 1 << 14];
/// After this many turns in which no thread ends, another block starts however busy they look.
const LONG_WAIT: usize = 4096;
/// A loop that polls for this long gets a note, as one that counts its polls may never end either.
const SUSPICIOUS: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Progress {
    /// A thread has ended, or the grid has met, since the last turn.
    pub ended: bool,
    /// The turns since then, and since the last sign of life.
    age: usize,
    quiet: usize,
    /// The probes since then that showed nothing, and when the first did.
    misses: u32,
    first_miss: Option<Instant>,
    watch: Option<Watch>,
    /// Simulated nanoseconds.
    now: u64,
}

#[derive(Default)]
struct Watch {
    era: u64,
    turns: usize,
    addresses: [HashSet<usize>; 2],
    last_address: usize,
    cycles: Option<Cycles>,
    /// As it was when all threads had first gone round.
    memory: Option<u64>,
    stuck: bool,
}

impl Progress {
    #[cold]
    pub fn observe(&mut self, fiber: u16, stack: [usize; 2]) {
        if let Some(cycles) = self.watch.as_mut().and_then(|watch| watch.cycles.as_mut()) {
            cycles.observe(fiber, stack);
        }
    }

    fn set_watch(&mut self, watch: Option<Watch>) {
        self.watch = watch;
        here().probing.set(false);
    }
}

/// Lets other threads run. `pause` is the simulated time that passes.
#[track_caller]
pub(crate) fn sleep(pause: u32) {
    here().worker().with(|state| {
        state.progress.now += u64::from(pause);
        Ok(())
    });
    end_turn(std::panic::Location::caller());
}

/// One fruitless round of a wait.
#[track_caller]
pub(crate) fn pause() {
    end_turn(std::panic::Location::caller());
}

/// Simulated nanoseconds, which pass only while threads sleep or look at the clock.
#[track_caller]
pub(crate) fn clock() -> u64 {
    let at = std::panic::Location::caller();
    let now = here().worker().with(|state| {
        // A thread that watches the clock may be about to give up waiting.
        state.sign_of_life();
        state.progress.now += 32;
        Ok(state.progress.now)
    });
    burn(POLL, at);
    now.unwrap_or(u64::MAX)
}

#[inline]
pub(super) fn burn(fuel: i32, at: Line) {
    here().fuel.set(here().fuel.get().wrapping_sub(fuel));
    if here().fuel.get() <= 0 {
        end_turn(at);
    }
}

#[cold]
fn end_turn(at: Line) {
    let worker = here().worker();
    worker.with(|state| state.take_stock(at));
    worker.wait(|state| {
        state.requeue(at);
        Ok(())
    });
}

impl State<'_> {
    pub(super) fn refuel(&mut self) {
        here().fuel.set(TURN >> self.dice.roll(13).unwrap_or(0));
    }

    /// Sends the running thread to the back of the queue.
    pub(super) fn requeue(&mut self, at: Line) {
        let (id, thread) = (self.id(), self.thread());
        (thread.wait, thread.at) = (Wait::Turn, at);
        self.ready.push_back(id);
    }

    #[inline]
    pub(super) fn watching(&self) -> bool {
        self.progress.watch.is_some()
    }

    #[inline]
    pub(super) fn sign_of_life(&mut self) {
        if self.watching() {
            self.progress.set_watch(None);
            self.progress.quiet = 0;
            here().closely.set(self.crew.settings.checks);
            self.crew.stir();
        }
    }

    #[inline]
    pub(super) fn note_read(&mut self, address: usize, atomic: bool) {
        let Some(watch) = &mut self.progress.watch else { return };
        if std::mem::replace(&mut watch.last_address, address) != address {
            let addresses = &mut watch.addresses[usize::from(atomic)];
            addresses.insert(address);
            if addresses.len() > FEW_ADDRESSES[usize::from(atomic)] {
                self.sign_of_life();
            }
        }
    }

    /// Looks at the launch's progress, at the end of a turn.
    fn take_stock(&mut self, at: Line) -> Outcome {
        self.introduce()?;
        self.refuel();
        if std::mem::take(&mut self.progress.ended) {
            self.sign_of_life();
            let Progress { age, quiet, misses, first_miss, .. } = &mut self.progress;
            (*age, *quiet, *misses, *first_miss) = (0, 0, 0, None);
        }
        if self.starting || self.admitted.is_some() || self.crew.failed() {
            // The scheduler looks at the launch's failure only when it is about to start a block.
            self.admitted = self.admitted.or(self.crew.failed().then_some(0));
            return Ok(());
        }
        let (round, progress) = (self.ready.len() + 2, &mut self.progress);
        progress.age += 1;
        progress.quiet += 1;
        let stalled = progress.watch.as_ref().is_some_and(|watch| watch.turns > round);
        if stalled || progress.age > LONG_WAIT + round {
            progress.age = 0;
            self.admitted = self.crew.claim_further();
            if self.admitted.is_some() {
                self.sign_of_life();
                return Ok(());
            }
        }
        let patience = (PROBE * round) << progress.misses;
        let Some(watch) = &mut progress.watch else {
            if progress.quiet > if progress.misses == 0 { round } else { patience } {
                progress.set_watch(Some(Watch { era: self.crew.stir(), ..Watch::default() }));
                here().closely.set(true);
            }
            return Ok(());
        };
        watch.turns += 1;
        let era = self.crew.era();
        if watch.era != era {
            progress.set_watch(Some(Watch { era, ..Watch::default() }));
        } else if watch.stuck {
        } else if watch.turns > patience {
            self.miss(at);
        } else if stalled {
            self.probe(at)?;
        }
        Ok(())
    }

    fn probe(&mut self, at: Line) -> Outcome {
        let watch = self.progress.watch.as_mut().expect("a probe is part of a watch");
        here().probing.set(true);
        here().fuel.set(SHORT_TURN);
        let fibers = self.ready.iter().map(|id| id.fiber).chain([self.fiber]);
        if !watch.cycles.get_or_insert_default().are_closed(fibers) {
            return Ok(());
        }
        let outputs = self.crew.job.bindings.iter().filter(|binding| binding.writable);
        let shared = self.blocks.iter().flat_map(|block| &block.shared);
        let regions =
            outputs.map(|it| it.addresses()).chain(shared.map(|it| it.start..it.start + it.len));
        let memory = fingerprint(regions);
        match watch.memory.replace(memory) {
            None => watch.cycles = None,
            Some(before) if before != memory => self.miss(at),
            Some(_) => {
                watch.stuck = true;
                here().probing.set(false);
                let address = watch.last_address;
                if self.crew.stick(watch.era) {
                    return Err(self.endless_spin(at, address));
                }
            }
        }
        Ok(())
    }

    /// Ends a probe that did not show a deadlock.
    fn miss(&mut self, at: Line) {
        self.sign_of_life();
        self.progress.misses += 1;
        let waited = self.progress.first_miss.get_or_insert_with(Instant::now).elapsed();
        if waited > SUSPICIOUS {
            let (name, seconds) = (self.crew.job.kernel.declaration.name, waited.as_secs());
            eprintln!(
                "note: kernel `{name}` is still polling at {at} after {seconds} s; it may never end"
            );
        }
    }

    fn endless_spin(&mut self, at: Line, address: usize) -> Box<Violation> {
        self.requeue(at);
        let spinner = self.whereabouts(&self.blocks[self.current], self.id().rank());
        let blocks = self.blocks.iter().filter(|block| block.live > 0);
        let threads = blocks.flat_map(|block| (0..block.threads.len()).map(move |t| (block, t)));
        let elsewhere = threads
            .map(|(block, rank)| self.whereabouts(block, rank))
            .find(|other| other.location.is_some() && other.location != spinner.location);
        let advice = if self.crew.all_claimed() {
            "no thread that could end this wait is able to run".into()
        } else {
            let most = self.crew.job.resident;
            format!("{most} blocks fill the device, and later ones start only when these end")
        };
        let threads = [spinner].into_iter().chain(elsewhere);
        let violation = Violation::new(ViolationKind::Deadlock, threads, advice);
        match self.element_at(address) {
            Some(element) => violation.at(element),
            None => violation,
        }
    }
}
