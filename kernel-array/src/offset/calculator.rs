//! From a linear index to an address in each array.

use super::{Divisor, Shared, advance};
use crate::layout::MAX_AXES;
use kernel_runtime::unroll;

/// Up to [`MAX_AXES`] axes, numbered as one with the first varying fastest.
#[derive(Clone, Copy)]
pub(crate) struct Walk<const K: usize> {
    /// The product of the lengths.
    pub len: u64,
    /// How many of `inner` are in use.
    depth: usize,
    inner: [(Divisor, [i64; K]); MAX_AXES - 1],
    /// The slowest axis needs no division.
    last: [i64; K],
}

impl<const K: usize> Walk<K> {
    pub fn new(axes: &[Shared<K>]) -> Self {
        let (last, rest) = axes.split_last().unwrap_or((&Shared::SINGLE, &[]));
        let mut inner = [(Divisor::ONE, [0; K]); MAX_AXES - 1];
        for (at, axis) in rest.iter().enumerate() {
            inner[at] = (Divisor::new(axis.len), axis.strides);
        }
        let len = axes.iter().map(|axis| axis.len).product();
        Self { len, depth: rest.len(), inner, last: last.strides }
    }

    /// `places`, moved to position `index`.
    #[inline(always)]
    pub fn locate(&self, mut places: [u64; K], mut index: u64) -> [u64; K] {
        let mut axis = 0;
        while axis < MAX_AXES - 1 {
            unroll!();
            if axis >= self.depth {
                break;
            }
            let (rest, own) = self.inner[axis].0.divide(index);
            places = advance(places, &self.inner[axis].1, own);
            (index, axis) = (rest, axis.wrapping_add(1));
        }
        advance(places, &self.last, index)
    }
}
