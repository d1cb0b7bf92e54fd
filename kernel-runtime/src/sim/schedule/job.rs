//! What the host gives the simulator to run, and how that can fail.

use super::current::current;
use super::worker::{YieldReason, end_thread, switch};
use crate::base::Dim3;
use crate::registry::{Body, Kernel};
use crate::report::Panic;
use crate::sim::index::ThreadIndex;
use crate::sim::memory::{Binding, page_size};
use crate::sim::violation::{Violation, ViolationKind, Witness};
use kernel_image::Instance;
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

/// A kernel's body with its type erased.
#[derive(Clone)]
pub(crate) struct Program(pub(super) Arc<RunThreads>);

/// A fiber's main loop: whenever it is resumed, it runs the threads that have not started, in
/// order.
pub(super) type RunThreads = dyn Fn(&[ThreadIndex]) + Send + Sync;

impl Program {
    pub fn new<F: Body>(body: F) -> Self {
        struct Original<F>(F);
        // SAFETY: threads only copy the value, and each may own a copy because it is `Send`.
        unsafe impl<F: Copy + Send> Sync for Original<F> {}

        let original = Original(body);
        // The loop is here so that the body can be inlined into it.
        Self(Arc::new(move |order| {
            let (Original(body), current) = (&original, current());
            let body = *body;
            loop {
                let mut started = current.started.get();
                while let Some(&index) = order.get(started) {
                    started += 1;
                    current.started.set(started);
                    current.thread.set(index);
                    body();
                    if current.is_tracked.get() {
                        end_thread();
                        started = current.started.get();
                    }
                }
                if !switch(YieldReason::Idle) {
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
    /// If the kernel recurses: its frame size on a GPU, and the bytes of stack that it has there.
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
    /// Prints it to stderr, for when the process may be about to abort.
    pub(super) fn print(&self) {
        match self {
            Self::Panic(panic) => eprintln!("{panic}"),
            Self::Violation(violation) => eprintln!("{violation}"),
        }
    }
}

impl Job {
    /// Whether the kernel could read unwritten memory through a plain reference.
    pub fn has_unwritten_input(&self) -> bool {
        self.bindings.iter().any(|it| !it.writable && it.is_partly_unwritten())
    }

    /// The input whose guarded pages include `address`.
    pub fn guarded_input(&self, address: usize) -> Option<&Binding> {
        let holds = |it: &&Binding| {
            let Range { start, end } = it.addresses();
            !it.writable && (start..end.next_multiple_of(page_size())).contains(&address)
        };
        self.bindings.iter().filter(holds).min_by_key(|it| !it.addresses().contains(&address))
    }

    /// The report of `reader`'s page fault at an address in a guarded input.
    pub fn unwritten_input(&self, address: usize, reader: Witness) -> Box<Violation> {
        let (input, declaration) = (self.guarded_input(address), self.kernel.declaration);
        let input = input.expect("the handler found it");
        let advice = format!(
            "the kernel at {}:{} reads it through a slice; write it first, or allocate the buffer \
             with `zeros`",
            declaration.file, declaration.line
        );
        let index = (address - input.addresses().start) / input.element.max(1);
        Violation::new(ViolationKind::Unwritten, [reader], advice).at((input.name.into(), index))
    }
}
