//! One host thread's part of a launch.
//!
//! A fiber runs a block's threads one after another. A thread that has to wait keeps the fiber,
//! and another fiber carries on, so threads that never wait share one stack.

use super::barrier::Barrier;
use super::crew::Crew;
use super::here::{Place, here};
use super::stack::Stack;
use super::state::{Next, Outcome, State};
use super::{Failure, Violation, ViolationKind, Witness, cycle, hook};
use crate::{Dim3, Panic};
use corosensei::Coroutine;
use kernel_image::Location;
use kernel_image::contract::abi::STACK_OVERFLOW;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

/// A fiber is told whether to go on, and answers why it has paused.
pub(super) type Yielder = corosensei::Yielder<bool, Pause>;
type Fiber = Coroutine<bool, Pause, (), Stack>;

#[derive(Clone, Copy)]
pub(super) enum Pause {
    /// It has no thread.
    Idle,
    /// Its thread is on the books as waiting.
    Waiting,
    /// Its thread has reached `block::sync`, and leaves the books to the scheduler. That costs less
    /// than a call on the fiber's own stack.
    Sync,
    /// The same, for a warp operation.
    Warp,
    /// Its thread can't unwind, as it ran off the end of its stack or is in a panic that aborts.
    #[cfg_attr(not(unix), expect(dead_code))]
    Abandoned,
}

/// What a signal handler stopped the launch for.
#[derive(Clone, Copy)]
#[cfg_attr(not(unix), expect(dead_code))]
pub(super) enum Fault {
    /// The thread needs more than these bytes of stack.
    Overflow(usize),
    /// It read the unwritten input at this address.
    Unwritten(usize),
}

pub(super) struct Worker<'a> {
    pub crew: &'a Crew<'a>,
    pub state: RefCell<State<'a>>,
    /// The order in which a block's threads start.
    order: Vec<Place>,
    /// The launch has failed. Threads unwind, and nothing that they do has any effect.
    halted: Cell<bool>,
    /// With the thread and its block.
    fault: Cell<Option<(Fault, Dim3, Dim3)>>,
}

/// What a thread unwinds with when the launch has failed.
struct Halt;

/// Marks the host thread as running a kernel, until it is dropped.
struct Shift<'a>(&'a Crew<'a>);

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        here().worker.set(ptr::null());
        here().closely.set(true);
        here().probing.set(false);
        self.0.leave();
    }
}

#[derive(Default)]
struct Fibers {
    all: Vec<Fiber>,
    idle: Vec<u16>,
}

impl Fibers {
    fn spare(&mut self, is_watched: bool) -> Outcome<u16> {
        if let Some(fiber) = self.idle.pop() {
            return Ok(fiber);
        }
        let stack = Stack::take(self.all.len(), is_watched).map_err(|error| {
            let advice = format!("the host has no room for another thread's stack: {error}");
            Violation::new(ViolationKind::Capacity, [], advice)
        })?;
        self.all.push(Fiber::with_stack(stack, |yielder, _| {
            here().yielder.set(yielder);
            here().worker().run_threads();
        }));
        Ok(u16::try_from(self.all.len() - 1).expect("a device holds fewer threads"))
    }

    #[inline(always)]
    fn resume(&mut self, fiber: u16) -> Pause {
        let pause = self.all[usize::from(fiber)].resume(true).as_yield().unwrap_or(Pause::Waiting);
        here().yielder.set(ptr::null());
        pause
    }

    /// Unwinds the threads that still wait, and pools the stacks.
    fn finish(mut self, overflowed: bool) {
        let is_abandoned = |fiber: &mut Fiber| {
            let mut pauses =
                std::iter::from_fn(|| (!fiber.done()).then(|| fiber.resume(false).as_yield()));
            pauses.any(|pause| matches!(pause, Some(Pause::Abandoned)))
        };
        self.all.extract_if(.., is_abandoned).for_each(std::mem::forget);
        here().yielder.set(ptr::null());
        Stack::give_back(self.all.into_iter().map(Fiber::into_stack), overflowed);
    }
}

impl<'a> Worker<'a> {
    pub fn run(crew: &'a Crew<'a>) {
        let state = State::new(crew);
        let order = state.order.clone();
        let worker = Self {
            crew,
            state: RefCell::new(state),
            order,
            halted: Cell::new(false),
            fault: Cell::new(None),
        };
        let (here, _shift) = (here(), Shift(crew));
        here.worker.set(ptr::from_ref(&worker).cast());
        here.block_dim.set(crew.job.threads);
        here.grid_dim.set(crew.job.blocks);
        here.extent.set(crew.job.extent);
        here.closely.set(crew.settings.checks);

        #[cfg(unix)]
        let _signal_stack = super::overflow::install(crew.job.recursion.is_some());
        let mut fibers = Fibers::default();
        if let Err(violation) = worker.schedule(&mut fibers) {
            worker.fail(Failure::Violation(violation));
        }
        if let Some(fault) = worker.fault.get() {
            crew.fail(worker.explain(fault));
        }
        worker.halt();
        fibers.finish(matches!(worker.fault.get(), Some((Fault::Overflow(_), ..))));
    }

    fn explain(&self, (fault, thread, block): (Fault, Dim3, Dim3)) -> Failure {
        match fault {
            Fault::Overflow(bytes) => {
                let (declaration, [start, end]) =
                    (self.crew.job.kernel.declaration, STACK_OVERFLOW);
                let location = Location { file: declaration.file.into(), line: declaration.line };
                let message = format!("{start}{bytes}{end}");
                Failure::Panic(Box::new(Panic::new(
                    declaration.name,
                    message,
                    location,
                    thread,
                    block,
                )))
            }
            Fault::Unwritten(address) => {
                let reader = Witness { thread, block, action: "reads".into(), location: None };
                Failure::Violation(self.crew.job.unwritten_input(address, reader))
            }
        }
    }

    fn schedule(&self, fibers: &mut Fibers) -> Outcome {
        let mut pause = Pause::Waiting;
        while !self.halted.get() {
            let mut state = self.state.borrow_mut();
            match pause {
                Pause::Sync => state.reach_barrier(Barrier::Sync, false, here().at.get())?,
                Pause::Warp => state.reach_collective(here().at.get())?,
                Pause::Idle => fibers.idle.push(state.fiber),
                Pause::Waiting | Pause::Abandoned => {}
            }
            match state.next()? {
                Next::Resume => {}
                Next::Start => state.fiber = fibers.spare(self.crew.job.recursion.is_some())?,
                Next::Finish => break,
            }
            let fiber = state.fiber;
            drop(state);
            pause = fibers.resume(fiber);
            if let Some(stack) = here().paused_stack.get() {
                here().paused_stack.set(None);
                self.state.borrow_mut().progress.observe(fiber, stack);
            }
        }
        if let Pause::Abandoned = pause {
            // Its frames were never dropped, so its stack must not be used again.
            std::mem::forget(fibers.all.swap_remove(self.state.borrow().fiber.into()));
        }
        Ok(())
    }

    /// Returns when the launch has ended or failed.
    fn run_threads(&self) {
        let run = &*self.crew.job.program.0;
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(&self.order)));
        // A panic that our hook did not see has lost its line.
        if let Err(payload) = outcome
            && !self.halted.get()
        {
            let declaration = self.crew.job.kernel.declaration;
            let location = Location { file: declaration.file.into(), line: declaration.line };
            hook::report(self, &*payload, location);
        }
    }

    /// Does something for the running thread. If the launch has failed or fails now, the thread
    /// unwinds. `None` is for the destructors that then run.
    #[inline(always)]
    pub fn with<R>(&self, act: impl FnOnce(&mut State<'a>) -> Outcome<R>) -> Option<R> {
        if !self.halted.get() {
            let outcome = match here().probing.get() {
                false => act(&mut self.state.borrow_mut()),
                true => cycle::off_stack(move || act(&mut self.state.borrow_mut())),
            };
            match outcome {
                Ok(result) => return Some(result),
                Err(violation) => self.fail(Failure::Violation(violation)),
            }
        }
        unwind();
        None
    }

    /// Like [`Self::with`], for a thread that must then [`suspend`].
    #[inline(always)]
    pub fn arrive(&self, arrive: impl FnOnce(&mut State<'a>) -> Outcome) -> Arrival {
        let arrived = self.with(|state| {
            state.introduce()?;
            arrive(state)
        });
        Arrival(arrived.is_some())
    }

    pub fn wait(&self, arrive: impl FnOnce(&mut State<'a>) -> Outcome) {
        suspend(self.arrive(arrive));
    }

    #[cold]
    pub fn fail(&self, mut failure: Failure) {
        // What a thread does between its fault and its next operation is not the cause.
        if self.fault.get().is_some() {
            return;
        }
        let race = matches!(&failure, Failure::Violation(bug) if bug.kind == ViolationKind::Race);
        // Stopping the thread that read unwritten memory may be what caused this failure.
        if let (false, Ok(mut state)) = (race, self.state.try_borrow_mut())
            && let Some((read, _)) =
                state.checker.as_mut().and_then(|checker| checker.suspicion.take())
        {
            failure = Failure::Violation(read);
        }
        self.crew.fail(failure);
        self.halt();
    }

    /// Stops the launch for what the running thread did. A signal handler may call this.
    #[cfg(unix)]
    pub fn stop(&self, fault: Fault) {
        if !self.halted.get() {
            self.fault.set(Some((fault, here().place.get().idx(), here().block.get())));
            self.halt();
        }
    }

    fn halt(&self) {
        self.halted.set(true);
        here().closely.set(true);
        here().probing.set(false);
        here().started.set(usize::MAX);
    }
}

/// Whether the running thread is now on the scheduler's books as waiting.
#[must_use]
pub(super) struct Arrival(bool);

/// Waits until the thread has been made ready and has its turn.
///
/// Inline this into the kernel. The processor mispredicts every return from a call that spans it.
#[inline(always)]
pub(super) fn suspend(Arrival(arrived): Arrival) {
    if arrived {
        hand_over(Pause::Waiting);
    }
}

/// Like [`suspend`], for any reason.
#[inline(always)]
pub(super) fn hand_over(pause: Pause) {
    // A thread that is unwinding never waits, so this one is not, even if an abandoned one was.
    if !switch(pause) {
        panic::resume_unwind(Box::new(Halt));
    }
}

/// Goes back to the scheduler. Says whether to go on.
#[inline(always)]
pub(super) fn switch(pause: Pause) -> bool {
    if here().probing.get() { cycle::switch_in_view(pause) } else { switch_now(pause) }
}

#[inline(always)]
pub(super) fn switch_now(pause: Pause) -> bool {
    let yielder = here().yielder.get();
    // SAFETY: kernels run only on fibers, each of which sets this whenever it resumes.
    let go_on = unsafe { &*yielder }.suspend(pause);
    here().yielder.set(yielder);
    go_on
}

/// The running thread, which the scheduler knows of, has returned.
pub(super) fn end_thread() {
    here().known.set(false);
    here().worker().with(|state| {
        if !state.blocks[state.current].units.in_flight.is_empty() {
            state.finish_stores()?;
        }
        state.end_thread(state.id().rank())
    });
}

#[cold]
fn unwind() {
    if !std::thread::panicking() {
        panic::resume_unwind(Box::new(Halt));
    }
}
