//! Real numbers as sort keys in NumPy's order, which has all NaNs last.

use crate::number::Real;
use bytemuck::{Pod, Zeroable};
use kernel_algorithms::Key;

/// A key whose `==` holds between both zeros, and between any NaNs. With `CANONICAL` those also tie
/// in a sort, which then does not keep their bits.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct SortKey<T, const CANONICAL: bool>(T);

/// For a sort whose keys are the result.
pub type NansLast<T> = SortKey<T, false>;

/// For a sort whose keys are thrown away.
pub type Canonical<T> = SortKey<T, true>;

// SAFETY: it is a transparent wrapper of a `Pod` type.
unsafe impl<T: Pod, const CANONICAL: bool> Zeroable for SortKey<T, CANONICAL> {}
// SAFETY: as above.
unsafe impl<T: Pod, const CANONICAL: bool> Pod for SortKey<T, CANONICAL> {}

impl<T: Real, const CANONICAL: bool> Key for SortKey<T, CANONICAL> {
    type Bits = T::SortKey;

    #[inline(always)]
    fn to_ordered(self) -> T::SortKey {
        if CANONICAL { self.0.canonical() } else { self.0 }.to_sort_key()
    }

    #[inline(always)]
    fn from_ordered(bits: T::SortKey) -> Self {
        Self(T::from_sort_key(bits))
    }
}

impl<T: Real, const CANONICAL: bool> PartialEq for SortKey<T, CANONICAL> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0.canonical().to_sort_key() == other.0.canonical().to_sort_key()
    }
}
