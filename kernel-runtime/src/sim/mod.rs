//! The simulator's engine: memory, and one launch at a time. Streams are the host side's job.

#[cfg(unix)]
mod abort;
mod access;
mod barrier;
pub(crate) mod bulk;
mod check;
mod cluster;
mod copy;
mod current;
mod cycle;
mod hook;
mod launch;
pub(crate) mod mbarrier;
mod memory;
mod multiprocessor;
#[cfg(unix)]
mod overflow;
mod progress;
mod region;
mod rendezvous;
mod stack;
mod state;
mod unwritten;
mod violation;
mod warp;
mod worker;

pub(crate) use access::*;
pub(crate) use access::{AtomicOp as Atomically, mark_borrowed_mut as hand_out};
pub(crate) use barrier::{Barrier, barrier, grid_sync};
pub(crate) use cluster::{
    cluster_block_rank as cluster_member, cluster_dim, cluster_size, cluster_sync,
    map_shared_rank as peer,
};
pub(crate) use copy::{complete_async_copies as settle_copies, start_async_copy as start_copy};
pub(crate) use current::current_thread as inside;
pub(crate) use launch::execute;
pub(crate) use memory::Memory;
pub(crate) use multiprocessor::Multiprocessor;
pub(crate) use progress::{clock, pause, sleep};
pub(crate) use region::{dynamic_shared, is_shared, shared};
pub(crate) use rendezvous::{Operands as Gift, rendezvous as gather, set_registers};
pub(crate) use unwritten::page_size;
pub use violation::{Violation, ViolationKind, Witness};
pub(crate) use warp::{Collective, Reduction, Shuffle, active_mask, collective};

use crate::registry::{Body, Kernel};
use crate::{Dim3, Panic};
use kernel_image::{Instance, Key};
use std::ops::Range;
use std::sync::Arc;

/// How a simulated device runs its kernels.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// Look for races, unwritten reads and misuse of warps.
    pub checks: bool,
    /// Varies the schedule.
    pub seed: u64,
    /// The most host threads for one launch.
    pub workers: usize,
    /// What `arch::at_least` compares with, such as 90.
    pub arch: u32,
}

/// The simulated GPU is a small one, because each waiting thread needs a stack on the host.
pub(crate) const MULTIPROCESSORS: u32 = 4;

/// A place in a kernel's source.
pub(crate) type SourceLocation = &'static std::panic::Location<'static>;

/// A reference parameter or a device static that a launch can reach.
pub(crate) struct Binding {
    /// The parameter's or the static's name.
    pub name: &'static str,
    /// The key, for a static.
    pub symbol: Option<Key>,
    pub memory: Arc<Memory>,
    pub bytes: Range<usize>,
    /// The size of one element, to turn addresses into indices.
    pub element: usize,
    /// If false, the kernel may read it unseen.
    pub writable: bool,
}

/// A kernel's body with its type erased.
#[derive(Clone)]
pub(crate) struct Program(Arc<RunThreads>);

/// A fiber's life: whenever it is resumed, it runs the threads that have not started, in order.
type RunThreads = dyn Fn(&[current::ThreadIndex]) + Send + Sync;

impl Program {
    pub fn new<F: Body>(body: F) -> Self {
        struct Original<F>(F);
        // SAFETY: threads only copy the value, and each may own a copy because it is `Send`.
        unsafe impl<F: Copy + Send> Sync for Original<F> {}

        let original = Original(body);
        // The loop is here so that the body can be inlined into it.
        Self(Arc::new(move |order| {
            let (Original(body), current) = (&original, current::current());
            let body = *body;
            loop {
                let mut started = current.started.get();
                while let Some(&index) = order.get(started) {
                    started += 1;
                    current.started.set(started);
                    current.place.set(index);
                    body();
                    if current.is_tracked.get() {
                        worker::end_thread();
                        started = current.started.get();
                    }
                }
                if !worker::switch(worker::YieldReason::Idle) {
                    return;
                }
            }
        }))
    }
}

/// A launch whose shape has passed the device's limits and is not empty.
pub(crate) struct Job {
    pub kernel: Kernel,
    /// `None` where the build could not compile kernels.
    pub instance: Option<&'static Instance>,
    /// If it recurses on a GPU: its frames there, and the bytes that they may take.
    pub recursion: Option<(kernel_image::Stack, usize)>,
    pub program: Program,
    pub blocks: Dim3,
    pub threads: Dim3,
    pub extent: kernel_image::contract::abi::Extent,
    pub dynamic_shared: u32,
    /// How many of its blocks fit on the device at once.
    pub resident: u32,
    /// The blocks of one cluster.
    pub cluster: Dim3,
    pub bindings: Vec<Binding>,
}

/// Why a launch stopped.
pub(crate) enum Failure {
    Panic(Box<Panic>),
    Violation(Box<Violation>),
}

impl Failure {
    /// For a process that may be about to abort.
    fn print(&self) {
        match self {
            Self::Panic(panic) => eprintln!("{panic}"),
            Self::Violation(violation) => eprintln!("{violation}"),
        }
    }
}

/// Inside a simulated kernel, the memory of the binding whose `symbol` is `key`.
pub(crate) fn symbol_address(key: Key) -> Option<*mut u8> {
    let job = current::current().try_worker()?.launch.job;
    let binding = job.bindings.iter().find(|binding| binding.symbol == Some(key))?;
    Some(binding.memory.as_ptr().wrapping_add(binding.bytes.start))
}

/// Inside a simulated kernel, the architecture that it runs on.
#[track_caller]
pub(crate) fn arch() -> u32 {
    current::current().worker().launch.settings.arch
}
