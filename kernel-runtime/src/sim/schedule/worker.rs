//! One host thread's part of a launch.
//!
//! A fiber runs a block's threads one after another. A thread that has to wait keeps the fiber,
//! and another fiber carries on, so threads that never wait share one stack.

use super::current::current;
use super::deadlock::cycle;
use super::failure::hook;
use super::job::Failure;
use super::launch::LaunchState;
use super::stack::Stack;
use super::state::{Next, State};
use crate::base::Dim3;
use crate::report::Panic;
use crate::sim::hardware::Barrier;
use crate::sim::index::ThreadIndex;
use crate::sim::violation::{Outcome, Violation, ViolationKind, Witness};
use corosensei::Coroutine;
use kernel_image::Location;
use kernel_image::contract::abi::STACK_OVERFLOW;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

/// A fiber is resumed with whether to continue, and yields with the reason why it has paused.
pub(crate) type Yielder = corosensei::Yielder<bool, YieldReason>;
type Fiber = Coroutine<bool, YieldReason, (), Stack>;

#[derive(Clone, Copy)]
pub(crate) enum YieldReason {
    /// It has no thread.
    Idle,
    /// Its thread is already recorded as waiting.
    Waiting,
    /// Its thread has reached `block::sync`, and the scheduler is to record that. This costs less
    /// than a call on the fiber's own stack.
    Sync,
    /// The same, for a warp operation.
    Warp,
    /// Its thread can't unwind, as it ran off the end of its stack or is in a panic that aborts.
    #[cfg_attr(not(unix), expect(dead_code))]
    Abandoned,
}

/// The page fault for which the signal handler stopped the launch.
#[derive(Clone, Copy)]
#[cfg_attr(not(unix), expect(dead_code))]
pub(crate) enum PageFault {
    /// The thread needs more than these bytes of stack.
    Overflow(usize),
    /// It read the unwritten input at this address.
    Unwritten(usize),
}

pub(crate) struct Worker<'a> {
    pub launch: &'a LaunchState<'a>,
    pub state: RefCell<State<'a>>,
    /// The order in which a block's threads start.
    order: Vec<ThreadIndex>,
    /// The launch has failed. Threads unwind, and nothing that they do has any effect.
    halted: Cell<bool>,
    /// The fault that stopped this worker, with the indices of the thread and its block.
    fault: Cell<Option<(PageFault, Dim3, Dim3)>>,
}

/// What a thread unwinds with when the launch has failed.
struct Halt;

/// Marks the host thread as running a kernel, until it is dropped.
struct WorkerGuard<'a>(&'a LaunchState<'a>);

impl Drop for WorkerGuard<'_> {
    fn drop(&mut self) {
        current().worker.set(ptr::null());
        current().slow_path.set(true);
        current().probing.set(false);
        self.0.remove_worker();
    }
}

#[derive(Default)]
struct Fibers {
    all: Vec<Fiber>,
    idle: Vec<u16>,
}

impl Fibers {
    /// An idle fiber, or else a new one.
    fn spare(&mut self, is_guarded: bool) -> Outcome<u16> {
        if let Some(fiber) = self.idle.pop() {
            return Ok(fiber);
        }
        let stack = Stack::take(self.all.len(), is_guarded).map_err(|error| {
            let advice = format!("the host has no room for another thread's stack: {error}");
            Violation::new(ViolationKind::Capacity, [], advice)
        })?;
        self.all.push(Fiber::with_stack(stack, |yielder, _| {
            current().yielder.set(yielder);
            current().worker().run_threads();
        }));
        Ok(u16::try_from(self.all.len() - 1).expect("a device holds fewer threads"))
    }

    #[inline(always)]
    fn resume(&mut self, fiber: u16) -> YieldReason {
        let reason =
            self.all[usize::from(fiber)].resume(true).as_yield().unwrap_or(YieldReason::Waiting);
        current().yielder.set(ptr::null());
        reason
    }

    /// Unwinds the threads that still wait, and pools the stacks.
    fn finish(mut self, overflowed: bool) {
        let is_abandoned = |fiber: &mut Fiber| {
            let mut reasons =
                std::iter::from_fn(|| (!fiber.done()).then(|| fiber.resume(false).as_yield()));
            reasons.any(|reason| matches!(reason, Some(YieldReason::Abandoned)))
        };
        self.all.extract_if(.., is_abandoned).for_each(std::mem::forget);
        current().yielder.set(ptr::null());
        Stack::give_back(self.all.into_iter().map(Fiber::into_stack), overflowed);
    }
}

impl<'a> Worker<'a> {
    pub fn run(launch: &'a LaunchState<'a>) {
        let state = State::new(launch);
        let order = state.order.clone();
        let worker = Self {
            launch,
            state: RefCell::new(state),
            order,
            halted: Cell::new(false),
            fault: Cell::new(None),
        };
        let (current, _guard) = (current(), WorkerGuard(launch));
        current.worker.set(ptr::from_ref(&worker).cast());
        current.block_dim.set(launch.job.threads);
        current.grid_dim.set(launch.job.blocks);
        current.extent.set(launch.job.extent);
        current.slow_path.set(launch.settings.checks);

        #[cfg(unix)]
        let _signal_stack = super::failure::overflow::install(launch.job.recursion.is_some());
        let mut fibers = Fibers::default();
        if let Err(violation) = worker.schedule(&mut fibers) {
            worker.fail(Failure::Violation(violation));
        }
        if let Some(fault) = worker.fault.get() {
            launch.fail(worker.explain(fault));
        }
        worker.halt();
        fibers.finish(matches!(worker.fault.get(), Some((PageFault::Overflow(_), ..))));
    }

    fn explain(&self, (fault, thread, block): (PageFault, Dim3, Dim3)) -> Failure {
        match fault {
            PageFault::Overflow(bytes) => {
                let (declaration, [start, end]) =
                    (self.launch.job.kernel.declaration, STACK_OVERFLOW);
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
            PageFault::Unwritten(address) => {
                let reader = Witness { thread, block, action: "reads".into(), location: None };
                Failure::Violation(self.launch.job.unwritten_input(address, reader))
            }
        }
    }

    fn schedule(&self, fibers: &mut Fibers) -> Outcome {
        let mut reason = YieldReason::Waiting;
        while !self.halted.get() {
            let mut state = self.state.borrow_mut();
            match reason {
                YieldReason::Sync => {
                    state.reach_barrier(Barrier::Sync, false, current().at.get())?
                }
                YieldReason::Warp => state.reach_collective(current().at.get())?,
                YieldReason::Idle => fibers.idle.push(state.fiber),
                YieldReason::Waiting | YieldReason::Abandoned => {}
            }
            match state.next()? {
                Next::Resume => {}
                Next::Start => state.fiber = fibers.spare(self.launch.job.recursion.is_some())?,
                Next::Finish => break,
            }
            let fiber = state.fiber;
            drop(state);
            reason = fibers.resume(fiber);
            if let Some(stack) = current().paused_stack.get() {
                current().paused_stack.set(None);
                self.state.borrow_mut().progress.observe(fiber, stack);
            }
        }
        if let YieldReason::Abandoned = reason {
            // Its frames were never dropped, so its stack must not be used again.
            std::mem::forget(fibers.all.swap_remove(self.state.borrow().fiber.into()));
        }
        Ok(())
    }

    /// Returns when the launch has ended or failed.
    fn run_threads(&self) {
        let run = &*self.launch.job.program.0;
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(&self.order)));
        // A panic that our hook did not see has lost its line.
        if let Err(payload) = outcome
            && !self.halted.get()
        {
            let declaration = self.launch.job.kernel.declaration;
            let location = Location { file: declaration.file.into(), line: declaration.line };
            hook::report(self, &*payload, location);
        }
    }

    /// Runs `act` on the state for the running thread. If the launch has failed or fails now, the
    /// thread unwinds. Returns `None` to the destructors that then run.
    #[inline(always)]
    pub fn with<R>(&self, act: impl FnOnce(&mut State<'a>) -> Outcome<R>) -> Option<R> {
        if !self.halted.get() {
            let outcome = match current().probing.get() {
                false => act(&mut self.state.borrow_mut()),
                true => cycle::on_scheduler_stack(move || act(&mut self.state.borrow_mut())),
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
            state.track_thread()?;
            arrive(state)
        });
        Arrival(arrived.is_some())
    }

    /// Runs `arrive`, which records what the thread waits for, and suspends the thread.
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
                state.checker.as_mut().and_then(|checker| checker.unwritten_read.take())
        {
            failure = Failure::Violation(read);
        }
        self.launch.fail(failure);
        self.halt();
    }

    /// Stops the launch for the running thread's page fault. A signal handler may call this.
    #[cfg(unix)]
    pub fn stop(&self, fault: PageFault) {
        if !self.halted.get() {
            self.fault.set(Some((fault, current().thread.get().idx(), current().block.get())));
            self.halt();
        }
    }

    fn halt(&self) {
        self.halted.set(true);
        current().slow_path.set(true);
        current().probing.set(false);
        current().started.set(usize::MAX);
    }
}

/// Whether the running thread is now recorded as waiting.
#[must_use]
pub(crate) struct Arrival(bool);

/// Waits until the thread has been made ready and has its turn.
///
/// Inline this into the kernel. The processor mispredicts every return from a call that spans it.
#[inline(always)]
pub(crate) fn suspend(Arrival(arrived): Arrival) {
    if arrived {
        yield_to_scheduler(YieldReason::Waiting);
    }
}

/// Like [`suspend`], for any reason.
#[inline(always)]
pub(crate) fn yield_to_scheduler(reason: YieldReason) {
    // An unwinding thread never waits, so this can't be a second panic. `thread::panicking` can't
    // tell, as it stays true once an unwinding fiber is abandoned.
    if !switch(reason) {
        panic::resume_unwind(Box::new(Halt));
    }
}

/// Switches to the scheduler. Returns false if the fiber is to end.
#[inline(always)]
pub(crate) fn switch(reason: YieldReason) -> bool {
    if current().probing.get() { cycle::switch_probed(reason) } else { switch_now(reason) }
}

#[inline(always)]
pub(crate) fn switch_now(reason: YieldReason) -> bool {
    let yielder = current().yielder.get();
    // SAFETY: kernels run only on fibers, each of which sets this whenever it resumes.
    let go_on = unsafe { &*yielder }.suspend(reason);
    current().yielder.set(yielder);
    go_on
}

/// Records that the running thread, which is tracked, has returned.
pub(crate) fn end_thread() {
    current().is_tracked.set(false);
    current().worker().with(|state| {
        if !state.blocks[state.current].async_state.in_flight.is_empty() {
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
