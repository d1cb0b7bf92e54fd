//! Block-wide collectives, for use inside a kernel.
//!
//! Every thread must make the same call, and each call is a barrier. Threads are ordered by
//! [`thread::rank`](kernel_runtime::thread::rank). An operator need only be associative: its
//! operands cover adjacent ranges of threads, with the earlier on the left.
//!
//! Reductions and scans take any `Pod` type, and [tuples](kernel_runtime::PodFields) such as a value
//! with its index.
//!
//! This module re-exports all of [`kernel_runtime::block`], so import it instead of that one.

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

/// The block's size. Panics unless it is a multiple of 32.
#[inline(always)]
#[track_caller]
fn full_warp_threads() -> usize {
    let threads = size();
    assert!(threads.is_multiple_of(32), "the block size must be a multiple of 32, not {threads}");
    threads as usize
}
