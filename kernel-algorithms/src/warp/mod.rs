//! Operations that the lanes of a warp do together, inside a kernel.
//!
//! All 32 lanes must make the same call. Only a scan also works in the short last warp of a block:
//! the rest panic there. An operator need only be associative: it is given neighbouring runs of
//! lanes, the earlier on the left.
//!
//! This module also holds all of [`kernel_runtime::warp`], so importing it takes that one's place.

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

/// A lane that does not exist, or has returned, would give the others junk.
#[inline(always)]
#[track_caller]
fn check_full_warp() {
    let lanes = ballot(true).count_ones();
    assert!(lanes == SIZE, "this needs a whole warp, not one of {lanes} lanes");
}
