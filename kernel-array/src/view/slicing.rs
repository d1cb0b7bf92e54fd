//! The shapes and strides of a view's parts. Every element of a result is one of the view's.
//!
//! Arrays are indexed only by unrolled counters, which keeps them in registers.

use super::RawView;
use crate::repeat::repeat;
use ndarray::{Slice, SliceInfoElem};

impl<const N: usize> RawView<N> {
    /// The length and stride of `axis`.
    #[inline(always)]
    #[track_caller]
    fn axis(&self, axis: usize) -> (usize, isize) {
        let shape = self.shape;
        assert!(axis < N, "shape {shape:?} has no axis {axis}");
        let mut found = (0, 0);
        repeat!(at < N => {
            if at == axis {
                found = (self.shape[at], self.strides[at]);
            }
        });
        found
    }

    /// Checks `index`, which counts from the end if it is negative. It may equal the axis's length
    /// if it `is_bound` of a range.
    #[inline(always)]
    #[track_caller]
    fn resolve(&self, axis: usize, index: isize, is_bound: bool) -> usize {
        let len = self.axis(axis).0;
        let resolved = if index < 0 { len.wrapping_add_signed(index) } else { index as usize };
        if if is_bound { resolved > len } else { resolved >= len } {
            out_of_bounds(index, axis, self.shape);
        }
        resolved
    }

    /// The offset of the first element of a range of `axis`, and the range's length and stride.
    #[inline(always)]
    #[track_caller]
    fn range(&self, axis: usize, Slice { start, end, step }: Slice) -> (isize, usize, isize) {
        assert!(step != 0, "a slice's step must not be zero");
        let ((whole, stride), start) = (self.axis(axis), self.resolve(axis, start, true));
        let end = match end {
            Some(end) => self.resolve(axis, end, true),
            None => whole,
        };
        let len = end.saturating_sub(start).div_ceil(step.unsigned_abs());
        let first = if step < 0 { end.wrapping_sub(1) } else { start };
        (stride.wrapping_mul(first as isize), len, stride.wrapping_mul(step))
    }

    /// `M` must be `N - 1`.
    #[inline(always)]
    #[track_caller]
    pub(super) fn index_axis<const M: usize>(&self, axis: usize, index: usize) -> RawView<M> {
        let (len, stride) = self.axis(axis);
        if index >= len {
            out_of_bounds(index, axis, self.shape);
        }
        let mut part = self.point();
        part.offset = part.offset.wrapping_add(stride.wrapping_mul(index as isize));
        repeat!(at < M => {
            let (same, next) = (at, at.wrapping_add(1));
            part.shape[at] = if at < axis { self.shape[same] } else { self.shape[next] };
            part.strides[at] = if at < axis { self.strides[same] } else { self.strides[next] };
        });
        part
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn slice_axis(&self, axis: usize, range: Slice) -> Self {
        let ((offset, len, stride), mut part) = (self.range(axis, range), *self);
        part.offset = part.offset.wrapping_add(offset);
        repeat!(at < N => {
            if at == axis {
                (part.shape[at], part.strides[at]) = (len, stride);
            }
        });
        part
    }

    /// `parts` must take `N` axes and give `M`, as the type of an `s!` ensures.
    #[inline(always)]
    #[track_caller]
    pub(super) fn slice<const K: usize, const M: usize>(
        &self,
        parts: &[SliceInfoElem; K],
    ) -> RawView<M> {
        let (mut part, mut from, mut to) = (self.point::<M>(), 0_usize, 0_usize);
        repeat!(at < K => {
            match parts[at] {
                SliceInfoElem::NewAxis => to = to.wrapping_add(1),
                SliceInfoElem::Index(index) => {
                    let offset = self.axis(from).1.wrapping_mul(self.resolve(from, index, false) as isize);
                    (part.offset, from) = (part.offset.wrapping_add(offset), from.wrapping_add(1));
                }
                SliceInfoElem::Slice { start, end, step } => {
                    let (offset, len, stride) = self.range(from, Slice { start, end, step });
                    (part.offset, part.shape[to], part.strides[to]) = (part.offset.wrapping_add(offset), len, stride);
                    (from, to) = (from.wrapping_add(1), to.wrapping_add(1));
                }
            }
        });
        part
    }

    /// The first element, with `M` axes of length one.
    #[inline(always)]
    fn point<const M: usize>(&self) -> RawView<M> {
        RawView { address: self.address, offset: self.offset, shape: [1; M], strides: [0; M] }
    }
}

#[inline(always)]
#[track_caller]
pub(super) fn out_of_bounds<const N: usize>(
    index: impl std::fmt::Display,
    axis: usize,
    shape: [usize; N],
) -> ! {
    panic!("index {index} is out of bounds for axis {axis} of shape {shape:?}")
}
