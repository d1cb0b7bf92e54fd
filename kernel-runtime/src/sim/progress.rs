//! Keeps a thread that spins from holding up the rest, and tells spinning from deadlock.
//!
//! Reads burn fuel. When it runs out, the running thread goes to the back of the queue. If a whole
//! round passes in which no thread ends, the worker watches every access for a sign of life. If
//! another round shows none, it starts one more block. When none is left to start, it lets one
//! thread at each line spin for a long while, and then calls it a deadlock.

use super::here::here;
use super::state::{Outcome, State, Wait};
use super::{Line, Violation, ViolationKind};
use std::collections::{HashMap, HashSet};

/// The fuel for one turn. A plain read burns one unit.
const TURN: i32 = 4096;
/// What an atomic operation burns if it changes nothing.
pub(super) const POLL: i32 = TURN / 16;
/// How many fruitless reads at one line make a deadlock.
const PATIENCE: u64 = 1 << 20;
/// Reading more addresses than these is work and not waiting: plainly, and atomically.
const FEW_ADDRESSES: [usize; 2] = [4, 1 << 14];
/// After this many turns in which no thread ends, another block starts however busy they look.
const LONG_WAIT: usize = 4096;

#[derive(Default)]
pub(super) struct Progress {
    /// A thread has ended, or the grid has met, since the last turn.
    pub ended: bool,
    /// The turns since then, and since the last sign of life.
    age: usize,
    quiet: usize,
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
    /// The reads in this turn, and in earlier ones by the line where they ended.
    reads: u64,
    spent: HashMap<Line, u64>,
    /// The turns in a row that ended at a line with no patience left.
    hopeless: usize,
    stuck: bool,
}

/// Lets other threads run. `pause` is the simulated time that passes.
#[track_caller]
pub(crate) fn sleep(pause: u32) {
    let worker = here().worker();
    worker.with(|state| {
        state.progress.now += u64::from(pause);
        if let Some(watch) = &mut state.progress.watch {
            watch.reads += 1;
        }
        Ok(())
    });
    end_turn(std::panic::Location::caller());
}

/// One fruitless round of a wait.
#[track_caller]
pub(crate) fn pause() {
    here().worker().with(|state| {
        if let Some(watch) = &mut state.progress.watch {
            // The thread has said that it only waits, so it needs less benefit of the doubt.
            watch.reads += 16;
        }
        Ok(())
    });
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
    if worker.with(|state| state.take_stock(at)) == Some(true) {
        worker.wait(|state| {
            state.requeue(at);
            Ok(())
        });
    }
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
            (self.progress.watch, self.progress.quiet) = (None, 0);
            here().closely.set(self.crew.settings.checks);
            self.crew.stir();
        }
    }

    #[inline]
    pub(super) fn note_read(&mut self, address: usize, atomic: bool) {
        let Some(watch) = &mut self.progress.watch else { return };
        watch.reads += 1;
        if std::mem::replace(&mut watch.last_address, address) != address {
            let addresses = &mut watch.addresses[usize::from(atomic)];
            addresses.insert(address);
            if addresses.len() > FEW_ADDRESSES[usize::from(atomic)] {
                self.sign_of_life();
            }
        }
    }

    /// Decides, at the end of a turn, whether the running thread gives way.
    fn take_stock(&mut self, at: Line) -> Outcome<bool> {
        self.introduce()?;
        self.refuel();
        if std::mem::take(&mut self.progress.ended) {
            self.sign_of_life();
            (self.progress.age, self.progress.quiet) = (0, 0);
        }
        if self.starting || self.admitted.is_some() || self.crew.failed() {
            // The scheduler looks at the launch's failure only when it is about to start a block.
            self.admitted = self.admitted.or(self.crew.failed().then_some(0));
            return Ok(true);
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
                return Ok(true);
            }
        }
        let Some(watch) = &mut progress.watch else {
            if progress.quiet > round {
                progress.watch = Some(Watch { era: self.crew.stir(), ..Watch::default() });
                here().closely.set(true);
            }
            return Ok(true);
        };
        let era = self.crew.era();
        if watch.era != era {
            *watch = Watch { era, ..Watch::default() };
        }
        watch.turns += 1;
        let spent = watch.spent.entry(at).or_default();
        *spent += std::mem::take(&mut watch.reads);
        if *spent < PATIENCE {
            watch.hopeless = 0;
            if stalled {
                here().fuel.set(TURN);
            }
            return Ok(!stalled);
        }
        watch.hopeless += 1;
        if watch.hopeless > round && !std::mem::replace(&mut watch.stuck, true) {
            let address = watch.last_address;
            if self.crew.stick(era) {
                return Err(self.endless_spin(at, address));
            }
        }
        Ok(true)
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
            let most = super::resident_blocks(self.order.len() as u32);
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
