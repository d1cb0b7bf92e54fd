//! The axes of an iteration over `K` arrays, and their coalescing.

use crate::repeat::repeat;

/// One axis of an iteration: its length, and each of `K` arrays' stride along it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IterAxis<const K: usize> {
    pub len: u64,
    /// In bytes.
    pub strides: [i64; K],
}

impl<const K: usize> IterAxis<K> {
    pub const SINGLE: Self = Self { len: 1, strides: [0; K] };

    /// The absolute stride of array `which`, less one, to sort by. A broadcast axis wraps to the
    /// largest key.
    pub fn stride_key(&self, which: usize) -> u64 {
        self.strides[which].unsigned_abs().wrapping_sub(1)
    }
}

/// Reorders and merges `axes`, so that fewer of them visit the same tuples of elements.
///
/// Array `primary` ends up with no negative stride, and with its smallest stride first. Flipping an
/// axis moves `starts` to its other end.
pub(crate) fn coalesce<const K: usize>(
    axes: &mut Vec<IterAxis<K>>,
    starts: &mut [u64; K],
    primary: usize,
) {
    axes.retain(|axis| axis.len != 1);
    for axis in axes.iter_mut().filter(|axis| axis.strides[primary] < 0) {
        *starts = advance(*starts, &axis.strides, axis.len.wrapping_sub(1));
        axis.strides = axis.strides.map(i64::wrapping_neg);
    }
    axes.sort_by_key(|axis| axis.stride_key(primary));
    axes.dedup_by(|outer, inner| {
        let continues = outer.strides == inner.strides.map(|s| s.wrapping_mul(inner.len as i64));
        if continues {
            inner.len *= outer.len;
        }
        continues
    });
}

/// `addresses`, each advanced by `steps` times its stride.
#[inline(always)]
pub(crate) fn advance<const K: usize>(
    mut addresses: [u64; K],
    strides: &[i64; K],
    steps: u64,
) -> [u64; K] {
    repeat!(which < K => {
        addresses[which] = addresses[which].wrapping_add(steps.wrapping_mul(strides[which] as u64));
    });
    addresses
}
