//! Asynchronous operations that have started and have not been waited for: `cp.async`, TMA and
//! `wgmma`.

use crate::sim::race::GlobalRead;
use crate::sim::violation::{SourceLocation, Witness};
use std::collections::VecDeque;
use std::ops::Range;

/// A `cp.async` that has not completed.
pub(crate) struct PendingCopy {
    pub to: *mut u8,
    pub bytes: Box<[u8]>,
    pub source: Option<GlobalRead>,
    pub at: SourceLocation,
    /// How many groups the thread has committed since it began. It is in the first of them.
    pub commits: u32,
}

/// The write of a TMA load or store that has not completed.
pub(crate) struct TmaWrite {
    pub to: usize,
    pub bytes: Vec<u8>,
    /// The parts of a load's source that are writable, and so could change while it is in flight.
    pub sources: Vec<GlobalRead>,
    pub at: SourceLocation,
    pub issuer: Witness,
}

impl TmaWrite {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }
}

/// Shared memory that TMA or `wgmma` is reading, and what it held at the start.
pub(crate) struct SharedRead {
    pub from: Range<usize>,
    pub bytes: Vec<u8>,
    pub at: SourceLocation,
}

/// One thread's TMA stores and `wgmma` groups that have not completed, oldest first.
#[derive(Default)]
pub(crate) struct InFlight {
    /// The operands of each `wgmma` group.
    pub mmas: VecDeque<Vec<SharedRead>>,
    /// The source of each store.
    pub stores: VecDeque<SharedRead>,
    /// The stores' destinations.
    pub writes: Vec<TmaWrite>,
}
