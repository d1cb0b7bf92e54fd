//! Operations that the threads of a block do together, inside a kernel.
//!
//! Every thread must make the same call, and each call is a barrier. Threads count in the order of
//! [`thread::rank`](kernel_runtime::thread::rank). An operator need only be associative: it is
//! given neighbouring runs of threads, the earlier on the left.
//!
//! This module also holds all of [`kernel_runtime::block`], so importing it takes that one's place.

pub(crate) mod reduce;
mod scan;
mod sort;
mod tile;

#[doc(no_inline)]
pub use kernel_runtime::block::*;
pub use reduce::reduce;
pub use scan::{exclusive_scan, inclusive_scan};
pub use sort::{sort, sort_pairs};
pub use tile::{load, store};

/// The block's threads, for an operation that needs whole warps.
#[inline(always)]
#[track_caller]
fn full_warp_threads() -> usize {
    let threads = size();
    assert!(threads.is_multiple_of(32), "this needs whole warps, not a block of {threads} threads");
    threads as usize
}
