//! Choosing and rearranging axes.

use super::Layout;
use crate::error::{Result, bail};
use ndarray::{Slice, SliceInfoElem};
use std::ops::Range;

impl Layout {
    pub(crate) fn len_of(&self, axis: usize) -> Result<usize> {
        match self.shape().get(axis) {
            Some(&len) => Ok(len),
            None => bail!("shape {:?} has no axis {axis}", self.shape()),
        }
    }

    fn advance(&mut self, axis: usize, steps: usize) {
        let bytes = self.byte_stride(axis).wrapping_mul(steps as isize);
        self.offset = self.offset.wrapping_add_signed(bytes);
    }

    /// Checks `index`, which counts from the end if it is negative. The result is below the axis's
    /// length plus `slack`, which is 1 for the end of a range.
    fn resolve_index(&self, axis: usize, index: i128, slack: usize) -> Result<usize> {
        let len = self.len_of(axis)?;
        match usize::try_from(if index < 0 { index + len as i128 } else { index }) {
            Ok(index) if index < len + slack => Ok(index),
            _ => {
                bail!("index {index} is out of bounds for axis {axis} of shape {:?}", self.shape())
            }
        }
    }

    pub(crate) fn slice(&self, parts: &[SliceInfoElem]) -> Result<Self> {
        let taken = parts.iter().filter(|part| !part.is_new_axis()).count();
        if taken != self.ndim {
            bail!(
                "a slice must have one entry for each axis of shape {:?}, but has {taken}",
                self.shape()
            );
        }
        let (mut result, mut axis) = (self.without_axes(), 0);
        for &part in parts {
            let cut = match part {
                SliceInfoElem::NewAxis => {
                    result.push(1, 1)?;
                    continue;
                }
                SliceInfoElem::Index(index) => self.index_axis(axis, index as i128)?,
                SliceInfoElem::Slice { start, end, step } => {
                    let cut = self.slice_axis(axis, Slice { start, end, step })?;
                    result.push(cut.shape[axis], cut.strides[axis])?;
                    cut
                }
            };
            result.offset = result.offset.wrapping_add(cut.offset.wrapping_sub(self.offset));
            axis += 1;
        }
        Ok(result)
    }

    /// As in `ndarray`, a negative step walks the range from its end.
    pub(crate) fn slice_axis(mut self, axis: usize, slice: Slice) -> Result<Self> {
        let Slice { start, end, step } = slice;
        if step == 0 {
            bail!("a slice's step must not be zero");
        }
        let start = self.resolve_index(axis, start as i128, 1)?;
        let end =
            end.map_or(Ok(self.shape[axis]), |end| self.resolve_index(axis, end as i128, 1))?;
        let len = end.saturating_sub(start).div_ceil(step.unsigned_abs());
        self.advance(axis, if step < 0 && len > 0 { end - 1 } else { start });
        self.shape[axis] = len;
        if len > 1 {
            self.strides[axis] = self.strides[axis].wrapping_mul(step);
        }
        Ok(self)
    }

    /// Only this `range` of `axis`.
    pub(crate) fn range(self, axis: usize, range: Range<usize>) -> Result<Self> {
        self.slice_axis(axis, range.into())
    }

    pub(crate) fn index_axis(mut self, axis: usize, index: i128) -> Result<Self> {
        self.advance(axis, self.resolve_index(axis, index, 0)?);
        Ok(self.select((0..self.ndim).filter(|&other| other != axis)))
    }

    pub(crate) fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
        let (index, mut low, mut high) = (self.resolve_index(axis, index as i128, 1)?, self, self);
        low.shape[axis] = index;
        high.shape[axis] -= index;
        high.advance(axis, index);
        Ok((low, high))
    }

    /// Only these axes, in this order. The others stay at index zero.
    pub(crate) fn select(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        let mut result = self.without_axes();
        for (to, from) in axes.into_iter().enumerate() {
            (result.shape[to], result.strides[to]) = (self.shape[from], self.strides[from]);
            result.ndim += 1;
        }
        result
    }

    pub(crate) fn reversed(&self) -> Self {
        self.select((0..self.ndim).rev())
    }

    pub(crate) fn permuted(&self, axes: &[usize]) -> Result<Self> {
        if axes.len() != self.ndim || (0..self.ndim).any(|axis| !axes.contains(&axis)) {
            bail!("{axes:?} must name each axis of shape {:?} once", self.shape());
        }
        Ok(self.select(axes.iter().copied()))
    }

    pub(crate) fn swapped(mut self, a: usize, b: usize) -> Result<Self> {
        self.len_of(a.max(b))?;
        self.shape.swap(a, b);
        self.strides.swap(a, b);
        Ok(self)
    }

    pub(crate) fn with_last(&self, axis: usize) -> Result<Self> {
        self.len_of(axis)?;
        Ok(self.select((0..self.ndim).filter(|&other| other != axis).chain([axis])))
    }

    pub(crate) fn insert_axis(mut self, axis: usize) -> Result<Self> {
        if axis > self.ndim {
            bail!("can't insert axis {axis} into shape {:?}", self.shape());
        }
        self.push(1, 1)?;
        self.shape[axis..self.ndim].rotate_right(1);
        self.strides[axis..self.ndim].rotate_right(1);
        Ok(self)
    }

    pub(crate) fn squeezed(&self) -> Self {
        self.select((0..self.ndim).filter(|&axis| self.shape[axis] != 1))
    }

    pub(crate) fn diagonal(&self) -> Self {
        let mut result = Self { ndim: 1, ..self.without_axes() };
        result.shape[0] = self.shape().iter().copied().min().unwrap_or(1);
        result.strides[0] = self.strides().iter().copied().fold(0, isize::wrapping_add);
        result
    }
}
