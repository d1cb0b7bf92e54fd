//! Which simulated thread this host thread is running.

use super::SourceLocation;
use super::warp::CollectiveOperands;
use super::worker::{Worker, Yielder};
use crate::Dim3;
use kernel_image::contract::abi::Extent;
use std::cell::Cell;
use std::ptr;

/// A thread's index in its block, and the same as one number.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
pub(crate) struct ThreadIndex {
    pub x: u16,
    pub y: u16,
    pub z: u16,
    pub rank: u16,
}

impl ThreadIndex {
    #[inline(always)]
    pub fn idx(self) -> Dim3 {
        Dim3::new(self.x as u32, self.y as u32, self.z as u32)
    }
}

/// All that the fast paths need, kept flat so that each use is one load.
pub(crate) struct Current {
    pub place: Cell<ThreadIndex>,
    pub block: Cell<Dim3>,
    pub block_dim: Cell<Dim3>,
    pub grid_dim: Cell<Dim3>,
    pub extent: Cell<Extent>,
    /// The reads left until the scheduler gets a turn.
    pub(super) fuel: Cell<i32>,
    /// Whether the engine must see every access.
    pub(super) slow_path: Cell<bool>,
    /// Whether threads are being watched for [cycles](super::cycle), and the part of its stack that
    /// the last one to pause was using.
    pub(super) probing: Cell<bool>,
    pub(super) paused_stack: Cell<Option<[usize; 2]>>,
    /// How many threads of the newest block have started.
    pub(super) started: Cell<usize>,
    /// Whether the running thread has met the scheduler. One that never does costs it nothing.
    pub(super) is_tracked: Cell<bool>,
    /// What a thread leaves for the scheduler as it pauses, and what a warp operation gives back.
    pub(super) at: Cell<SourceLocation>,
    pub(super) operands: Cell<CollectiveOperands>,
    pub(super) result: Cell<u32>,
    pub(super) worker: Cell<*const Worker<'static>>,
    pub(super) yielder: Cell<*const Yielder>,
}

thread_local! {
    static CURRENT: Current = const {
        Current {
            place: Cell::new(ThreadIndex { x: 0, y: 0, z: 0, rank: 0 }),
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
pub(super) fn current() -> &'static Current {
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
pub(super) fn panic_outside_kernel() -> ! {
    panic!(
        "this works only inside a kernel: call it from a `#[kernel]` function that a device \
         launches, and not from the host or from a thread that a kernel spawned"
    )
}

impl Current {
    /// Whether the running thread has waited before, in a launch that is unchecked and going well.
    #[inline(always)]
    pub(super) fn can_take_fast_path(&self) -> bool {
        self.is_tracked.get() && !self.slow_path.get()
    }

    /// The result must not be kept past the call that asked for it.
    #[inline(always)]
    pub(super) fn try_worker(&self) -> Option<&Worker<'_>> {
        // SAFETY: a worker clears the pointer before it ends, and outlives all that it runs.
        unsafe { self.worker.get().cast::<Worker<'_>>().as_ref() }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn worker(&self) -> &Worker<'_> {
        match self.try_worker() {
            Some(worker) => worker,
            None => panic_outside_kernel(),
        }
    }
}
