//! Which simulated thread this host thread is running.

use super::worker::{Worker, Yielder};
use crate::base::Dim3;
use crate::sim::hardware::CollectiveOperands;
use crate::sim::index::ThreadIndex;
use crate::sim::violation::SourceLocation;
use kernel_image::contract::abi::Extent;
use std::cell::Cell;
use std::ptr;

/// The running thread's context: all that the fast paths need, kept flat so that each use is one
/// load.
pub(crate) struct Current {
    pub thread: Cell<ThreadIndex>,
    pub block: Cell<Dim3>,
    pub block_dim: Cell<Dim3>,
    pub grid_dim: Cell<Dim3>,
    pub extent: Cell<Extent>,
    /// The reads left until the running thread is preempted.
    pub(in crate::sim) fuel: Cell<i32>,
    /// Whether every access must go through the worker: to check it, to watch for progress, or to
    /// unwind.
    pub(in crate::sim) slow_path: Cell<bool>,
    /// Whether the worker is probing for [cycles](super::deadlock::cycle), and the part of its
    /// stack that the last thread to yield was using.
    pub(in crate::sim) probing: Cell<bool>,
    pub(in crate::sim) paused_stack: Cell<Option<[usize; 2]>>,
    /// How many threads of the newest block have started.
    pub(in crate::sim) started: Cell<usize>,
    /// Whether the scheduler has a record of the running thread. One that never waits needs none.
    pub(in crate::sim) is_tracked: Cell<bool>,
    /// The arguments that a thread passes to the scheduler as it yields, and a warp collective's
    /// result.
    pub(in crate::sim) at: Cell<SourceLocation>,
    pub(in crate::sim) operands: Cell<CollectiveOperands>,
    pub(in crate::sim) result: Cell<u32>,
    pub(in crate::sim) worker: Cell<*const Worker<'static>>,
    pub(in crate::sim) yielder: Cell<*const Yielder>,
}

thread_local! {
    static CURRENT: Current = const {
        Current {
            thread: Cell::new(ThreadIndex { x: 0, y: 0, z: 0, rank: 0 }),
            block: Cell::new(Dim3::new(0, 0, 0)),
            block_dim: Cell::new(Dim3::new(0, 0, 0)),
            grid_dim: Cell::new(Dim3::new(0, 0, 0)),
            extent: Cell::new([0; 4]),
            probing: Cell::new(false),
            paused_stack: Cell::new(None),
            fuel: Cell::new(0),
            slow_path: Cell::new(true),
            started: Cell::new(0),
            is_tracked: Cell::new(false),
            at: Cell::new(std::panic::Location::caller()),
            operands: Cell::new(CollectiveOperands::NONE),
            result: Cell::new(0),
            worker: Cell::new(ptr::null()),
            yielder: Cell::new(ptr::null()),
        }
    };
}

#[inline(always)]
pub(crate) fn current() -> &'static Current {
    // SAFETY: the value has no destructor and is not `Sync`, so it outlives the reference's uses.
    unsafe { &*CURRENT.with(ptr::from_ref) }
}

/// The running thread. Panics outside a kernel.
#[inline(always)]
#[track_caller]
pub(crate) fn current_thread() -> &'static Current {
    let current = current();
    if current.worker.get().is_null() {
        panic_outside_kernel();
    }
    current
}

#[cold]
#[track_caller]
pub(crate) fn panic_outside_kernel() -> ! {
    panic!(
        "this works only inside a kernel: call it from a `#[kernel]` function that a device \
         launches, and not from the host or from a thread that a kernel spawned"
    )
}

impl Current {
    /// Whether the running thread may leave its arrival at a barrier or collective to the
    /// scheduler.
    #[inline(always)]
    pub(in crate::sim) fn can_take_fast_path(&self) -> bool {
        self.is_tracked.get() && !self.slow_path.get()
    }

    /// This host thread's worker, if it has one. The caller must not keep the reference after it
    /// returns.
    #[inline(always)]
    pub(in crate::sim) fn try_worker(&self) -> Option<&Worker<'_>> {
        // SAFETY: a worker clears the pointer before it ends, and outlives all that it runs.
        unsafe { self.worker.get().cast::<Worker<'_>>().as_ref() }
    }

    #[inline(always)]
    #[track_caller]
    pub(in crate::sim) fn worker(&self) -> &Worker<'_> {
        match self.try_worker() {
            Some(worker) => worker,
            None => panic_outside_kernel(),
        }
    }
}
