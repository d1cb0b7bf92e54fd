//! Warp-wide collectives, for use inside a kernel.
//!
//! All 32 lanes must make the same call. Only the scans also work in a block's partial last warp.
//! An operator need only be associative: its operands cover adjacent ranges of lanes, with the
//! earlier on the left.
//!
//! Reductions and scans take any `Pod` type, and [tuples](kernel_runtime::PodFields) such as a value
//! with its index.
//!
//! This module re-exports all of [`kernel_runtime::warp`], so import it instead of that one.

pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod sort;
pub(crate) mod tile;

#[doc(no_inline)]
pub use kernel_runtime::warp::*;
pub use reduce::reduce;
pub use scan::{exclusive_scan, inclusive_scan};
pub use sort::{sort, sort_pairs};
pub use tile::{load, store};

/// Panics unless all 32 lanes are active, since a shuffle from a missing lane gives junk.
#[inline(always)]
#[track_caller]
fn check_full_warp() {
    let lanes = ballot(true).count_ones();
    assert!(lanes == SIZE, "the warp must have all 32 lanes active, not {lanes}");
}
