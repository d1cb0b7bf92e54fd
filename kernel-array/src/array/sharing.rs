//! The public overlap tests.

use super::ArrayBase;
use crate::diophantine::bounds_meet;
use crate::error::Result;
use crate::overlap::{self, Effort};
use crate::storage::Data;

/// Whether the arrays' address ranges intersect. `false` means that they share nothing, and `true`
/// only that they might.
pub fn may_share_memory<T, D, U, E>(
    a: &ArrayBase<T, D, impl Data>,
    b: &ArrayBase<U, E, impl Data>,
) -> bool {
    bounds_meet(&a.raw(), &b.raw())
}

/// Whether some byte belongs to an element of each array. Empty arrays share nothing, nor do arrays
/// on different devices.
///
/// Ordinary cases are decided on the host. A hard one runs on the stream of `a`, and waits for it.
///
/// # Errors
///
/// [`Error::TooHard`](crate::Error::TooHard) if the answer needs more than `effort` allows.
pub fn shares_memory<T, D, U, E>(
    a: &ArrayBase<T, D, impl Data>,
    b: &ArrayBase<U, E, impl Data>,
    effort: Effort,
) -> Result<bool> {
    overlap::shares_memory(&a.raw(), &b.raw(), effort)
}

impl<T, D, S: Data> ArrayBase<T, D, S> {
    /// Whether two indices reach the same element, as in a broadcast or a sliding window.
    ///
    /// # Errors
    ///
    /// [`Error::TooHard`](crate::Error::TooHard) if the answer needs more than `effort` allows.
    #[doc(alias = "internal_overlap")]
    pub fn overlaps_itself(&self, effort: Effort) -> Result<bool> {
        overlap::has_internal_overlap(&self.raw(), effort)
    }
}
