//! The simulator's engine: memory, and one launch at a time. Streams are the host side's job.

use crate::call::{Body, Kernel};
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

/// The shared memory that one block may opt in to.
pub(crate) const MAX_SHARED: u32 = 227 * 1024;

/// The most blocks of this size that one cooperative launch can have.
pub(crate) fn resident_blocks(_threads: u32) -> u32 {
    todo!()
}

/// One allocation, aligned to 256 at least. It knows which bytes have been written.
pub(crate) struct Memory {}

impl Memory {
    /// `len` zero bytes that count as unwritten, or `None` if the host has no room.
    pub fn new(_len: usize, _align: usize) -> Option<Self> {
        todo!()
    }

    /// The first byte, which is also the device address. Its provenance is exposed.
    pub fn as_ptr(&self) -> *mut u8 {
        todo!()
    }

    /// Notes that the host, a fill or a copy wrote these bytes.
    pub fn mark_written(&self, _bytes: Range<usize>) {
        todo!()
    }

    /// Notes a copy of `len` bytes from `source`, which leaves unwritten bytes unwritten.
    pub fn mark_copied(&self, _at: usize, _source: &Memory, _from: usize, _len: usize) {
        todo!()
    }

    /// The offset of the first byte in `bytes` that nothing wrote.
    pub fn first_unwritten(&self, _bytes: Range<usize>) -> Option<usize> {
        todo!()
    }
}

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
    /// If false, the kernel reads it unseen, so it must be wholly written at launch.
    pub writable: bool,
}

/// A kernel's body with its type erased.
#[derive(Clone)]
pub(crate) struct Program {}

impl Program {
    pub fn new<F: Body>(_body: F) -> Self {
        todo!()
    }
}

/// A launch whose shape has passed the device's limits and is not empty.
pub(crate) struct Job {
    pub kernel: Kernel,
    /// `None` where the build could not compile kernels.
    pub instance: Option<&'static Instance>,
    pub program: Program,
    pub blocks: Dim3,
    pub threads: Dim3,
    pub dynamic_shared: u32,
    pub bindings: Vec<Binding>,
}

/// A bug that the simulator's checks found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Violation {}

impl Violation {
    /// The host tried to read element `index` of a buffer, which nothing wrote.
    pub(crate) fn unwritten_download(
        _index: usize,
        _at: &'static std::panic::Location<'static>,
    ) -> Self {
        todo!()
    }
}

impl std::fmt::Display for Violation {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

/// Why a launch stopped.
pub(crate) enum Failure {
    Panic(Box<Panic>),
    Violation(Box<Violation>),
}

/// Runs the job to its end. Several host threads may each run one at the same time.
pub(crate) fn execute(_job: &Job, _settings: &Settings) -> Result<(), Failure> {
    todo!()
}

/// Inside a simulated kernel, the memory of the binding whose `symbol` is `key`.
pub(crate) fn symbol_address(_key: Key) -> Option<*mut u8> {
    todo!()
}
