//! Preempts threads that spin, and tells a long wait from a deadlock. The [parent module](super)
//! describes the states.

use super::cycle::{Cycles, fingerprint};
use crate::sim::schedule::current::current;
use crate::sim::schedule::state::{State, Wait};
use crate::sim::violation::{Outcome, SourceLocation, Violation, ViolationKind};
use std::collections::HashSet;
use std::time::{Duration, Instant};

/// The fuel for one turn. A plain read burns one unit.
const TIME_SLICE: i32 = 4096;
/// The same during a probe.
const PROBE_TIME_SLICE: i32 = 64;
/// What an atomic operation burns if it changes nothing.
pub(crate) const POLL_FUEL: i32 = TIME_SLICE / 16;
/// The rounds in the first probe.
const PROBE_ROUNDS: usize = 32;
/// A worker that reads more addresses than this is working, not waiting. The first limit is for
/// plain reads, and the second for atomic ones.
const MAX_POLLED_ADDRESSES: [usize; 2] = [4, 1 << 14];
/// After this many turns in which no thread ends, another block starts however busy they look.
const MAX_TURNS_WITHOUT_EXIT: usize = 4096;
/// A loop that polls for this long gets a note, as one that counts its polls may never end either.
const NOTE_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Progress {
    /// A thread has ended, or the grid's barrier has opened, since the last turn.
    pub ended: bool,
    /// The turns since that last happened, and the turns since the last progress.
    age: usize,
    quiet: usize,
    /// The probes that proved nothing since a thread last ended, and when the first of them did.
    inconclusive: u32,
    first_inconclusive: Option<Instant>,
    watch: Option<Watch>,
    /// Simulated nanoseconds.
    pub now: u64,
}

/// The state of a worker that is watching, probing or stuck.
#[derive(Default)]
struct Watch {
    epoch: u64,
    turns: usize,
    /// The addresses read plainly, and those read atomically.
    addresses: [HashSet<usize>; 2],
    last_address: usize,
    cycles: Option<Cycles>,
    /// The fingerprint of memory from when all threads had closed their first cycle.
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
        current().probing.set(false);
    }
}

/// Charges the running thread, and preempts it if its fuel has run out.
#[inline]
pub(crate) fn burn_fuel(fuel: i32, at: SourceLocation) {
    current().fuel.set(current().fuel.get().wrapping_sub(fuel));
    if current().fuel.get() <= 0 {
        end_turn(at);
    }
}

/// Preempts the running thread.
#[cold]
pub(crate) fn end_turn(at: SourceLocation) {
    let worker = current().worker();
    worker.with(|state| state.check_progress(at));
    worker.wait(|state| {
        state.requeue(at);
        Ok(())
    });
}

impl State<'_> {
    pub fn refuel(&mut self) {
        current().fuel.set(TIME_SLICE >> self.rng.below(13).unwrap_or(0));
    }

    /// Sends the running thread to the back of the queue.
    pub fn requeue(&mut self, at: SourceLocation) {
        let (id, thread) = (self.id(), self.thread());
        (thread.wait, thread.at) = (Wait::Preempted, at);
        self.ready.push_back(id);
    }

    #[inline]
    pub fn watching(&self) -> bool {
        self.progress.watch.is_some()
    }

    /// Ends the watch, if there is one.
    #[inline]
    pub fn note_progress(&mut self) {
        if self.watching() {
            self.progress.set_watch(None);
            self.progress.quiet = 0;
            current().slow_path.set(self.launch.settings.checks);
            self.launch.bump_epoch();
        }
    }

    #[inline]
    pub fn note_read(&mut self, address: usize, atomic: bool) {
        let Some(watch) = &mut self.progress.watch else { return };
        if std::mem::replace(&mut watch.last_address, address) != address {
            let addresses = &mut watch.addresses[usize::from(atomic)];
            addresses.insert(address);
            if addresses.len() > MAX_POLLED_ADDRESSES[usize::from(atomic)] {
                self.note_progress();
            }
        }
    }

    /// Steps the state machine, at the end of a turn.
    fn check_progress(&mut self, at: SourceLocation) -> Outcome {
        self.track_thread()?;
        self.refuel();
        if std::mem::take(&mut self.progress.ended) {
            self.note_progress();
            let Progress { age, quiet, inconclusive, first_inconclusive, .. } = &mut self.progress;
            (*age, *quiet, *inconclusive, *first_inconclusive) = (0, 0, 0, None);
        }
        if self.starting || self.next_cluster.is_some() || self.launch.failed() {
            // The scheduler looks at the launch's failure only when it is about to start a block.
            self.next_cluster = self.next_cluster.or(self.launch.failed().then_some(0));
            return Ok(());
        }
        let (round, progress) = (self.ready.len() + 2, &mut self.progress);
        progress.age += 1;
        progress.quiet += 1;
        let stalled = progress.watch.as_ref().is_some_and(|watch| watch.turns > round);
        if stalled || progress.age > MAX_TURNS_WITHOUT_EXIT + round {
            progress.age = 0;
            self.next_cluster = self.launch.claim_extra_cluster();
            if self.next_cluster.is_some() {
                self.note_progress();
                return Ok(());
            }
        }
        let max_turns = (PROBE_ROUNDS * round) << progress.inconclusive;
        let Some(watch) = &mut progress.watch else {
            if progress.quiet > if progress.inconclusive == 0 { round } else { max_turns } {
                progress
                    .set_watch(Some(Watch { epoch: self.launch.bump_epoch(), ..Watch::default() }));
                current().slow_path.set(true);
            }
            return Ok(());
        };
        watch.turns += 1;
        let epoch = self.launch.epoch();
        if watch.epoch != epoch {
            progress.set_watch(Some(Watch { epoch, ..Watch::default() }));
        } else if watch.stuck {
        } else if watch.turns > max_turns {
            self.end_inconclusive_probe(at);
        } else if stalled {
            self.probe(at)?;
        }
        Ok(())
    }

    fn probe(&mut self, at: SourceLocation) -> Outcome {
        let watch = self.progress.watch.as_mut().expect("a probe is part of a watch");
        current().probing.set(true);
        current().fuel.set(PROBE_TIME_SLICE);
        let fibers = self.ready.iter().map(|id| id.fiber).chain([self.fiber]);
        if !watch.cycles.get_or_insert_default().are_closed(fibers) {
            return Ok(());
        }
        let outputs = self.launch.job.bindings.iter().filter(|binding| binding.writable);
        let shared = self.blocks.iter().flat_map(|block| &block.shared);
        let regions =
            outputs.map(|it| it.addresses()).chain(shared.map(|it| it.start..it.start + it.len));
        let memory = fingerprint(regions);
        match watch.memory.replace(memory) {
            None => watch.cycles = None,
            Some(before) if before != memory => self.end_inconclusive_probe(at),
            Some(_) => {
                watch.stuck = true;
                current().probing.set(false);
                let address = watch.last_address;
                if self.launch.report_stuck(watch.epoch) {
                    return Err(self.report_endless_spin(at, address));
                }
            }
        }
        Ok(())
    }

    /// Ends a probe that did not show a deadlock.
    fn end_inconclusive_probe(&mut self, at: SourceLocation) {
        self.note_progress();
        self.progress.inconclusive += 1;
        let waited = self.progress.first_inconclusive.get_or_insert_with(Instant::now).elapsed();
        if waited > NOTE_AFTER {
            let (name, seconds) = (self.launch.job.kernel.declaration.name, waited.as_secs());
            eprintln!(
                "note: kernel `{name}` is still polling at {at} after {seconds} s; it may never end"
            );
        }
    }

    fn report_endless_spin(&mut self, at: SourceLocation, address: usize) -> Box<Violation> {
        self.requeue(at);
        let spinner = self.describe_thread(&self.blocks[self.current], self.id().rank());
        let blocks = self.blocks.iter().filter(|block| block.live > 0);
        let threads = blocks.flat_map(|block| (0..block.threads.len()).map(move |t| (block, t)));
        let elsewhere = threads
            .map(|(block, rank)| self.describe_thread(block, rank))
            .find(|other| other.location.is_some() && other.location != spinner.location);
        let advice = if self.launch.all_claimed() {
            "no thread that could end this wait is able to run".into()
        } else {
            let most = self.launch.job.resident;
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
