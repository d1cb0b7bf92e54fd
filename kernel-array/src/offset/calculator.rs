//! From a linear index to an address in each array.

use super::{IntDivider, IterAxis, advance};
use crate::layout::MAX_AXES;
use kernel_runtime::unroll;

/// Maps a linear index over up to [`MAX_AXES`] axes to an address in each of `K` arrays, like
/// PyTorch's class of this name. The first axis varies fastest.
#[derive(Clone, Copy)]
pub(crate) struct OffsetCalculator<const K: usize> {
    /// The product of the lengths.
    pub len: u64,
    /// How many of `inner` are in use.
    depth: usize,
    inner: [(IntDivider, [i64; K]); MAX_AXES - 1],
    /// The slowest axis needs no division.
    last: [i64; K],
}

impl<const K: usize> OffsetCalculator<K> {
    pub fn new(axes: &[IterAxis<K>]) -> Self {
        let (last, rest) = axes.split_last().unwrap_or((&IterAxis::SINGLE, &[]));
        let mut inner = [(IntDivider::ONE, [0; K]); MAX_AXES - 1];
        for (at, axis) in rest.iter().enumerate() {
            inner[at] = (IntDivider::new(axis.len), axis.strides);
        }
        let len = axes.iter().map(|axis| axis.len).product();
        Self { len, depth: rest.len(), inner, last: last.strides }
    }

    /// `addresses`, advanced to the element at the linear `index`.
    #[inline(always)]
    pub fn locate(&self, mut addresses: [u64; K], mut index: u64) -> [u64; K] {
        let mut axis = 0;
        while axis < MAX_AXES - 1 {
            unroll!();
            if axis >= self.depth {
                break;
            }
            let (rest, own) = self.inner[axis].0.divide(index);
            addresses = advance(addresses, &self.inner[axis].1, own);
            (index, axis) = (rest, axis.wrapping_add(1));
        }
        advance(addresses, &self.last, index)
    }
}
