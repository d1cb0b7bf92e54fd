//! The same bytes under another shape or element size.

use super::{Layout, fastest_first};
use crate::error::{Error, Result, bail};
use ndarray::Order;

impl Layout {
    /// The elements, read in `order`, under a new shape. `None` if no strides can give that.
    pub(crate) fn reshape(&self, shape: &[usize], order: Order) -> Result<Option<Self>> {
        let mut result = Self::ordered(shape, order, 1)?;
        if result.len() != self.len() {
            return Err(Error::shape("reshape", self.shape(), shape));
        }
        (result.offset, result.size) = (self.offset, self.size);
        if self.is_empty() {
            return Ok(Some(result));
        }
        // Each new axis is split off a run of evenly spaced elements. If its length does not divide
        // the run, the next old axis must continue that run with the same spacing.
        let mut old = fastest_first(self.ndim, order).filter(|&axis| self.shape[axis] > 1);
        let (mut run, mut stride) = (1_usize, 1_isize);
        for axis in fastest_first(shape.len(), order) {
            while !run.is_multiple_of(shape[axis]) {
                let next = old.next().expect("the shapes have as many elements");
                if run == 1 {
                    stride = self.strides[next];
                } else if stride.checked_mul(run as isize) != Some(self.strides[next]) {
                    return Ok(None);
                }
                run *= self.shape[next];
            }
            result.strides[axis] = stride;
            run /= shape[axis];
            stride = stride.wrapping_mul(shape[axis] as isize);
        }
        Ok(Some(result))
    }

    /// The bytes as elements of `name`. If its size differs, the last axis grows or shrinks.
    pub(crate) fn reinterpret(mut self, name: &str, size: usize) -> Result<Self> {
        if size == self.size {
            return Ok(self);
        }
        let (old, empty) = (self, self.is_empty());
        let fail = |why: &str| {
            let (shape, strides) = (old.shape(), old.strides());
            bail!("can't view shape {shape:?} with strides {strides:?} as `{name}`: {why}")
        };
        let Some(last) = self.ndim.checked_sub(1) else {
            return fail("the element sizes differ, so the array must have an axis");
        };
        if !empty && self.shape[last] > 1 && self.strides[last] != 1 {
            return fail("the element sizes differ, so the last axis must be contiguous");
        }
        let bytes = self.shape[last].saturating_mul(self.size);
        if size == 0 || !bytes.is_multiple_of(size) {
            return fail(&format!(
                "the last axis has {bytes} bytes, which must be a multiple of {size}"
            ));
        }
        (self.shape[last], self.strides[last], self.size) = (bytes / size, 1, size);
        for axis in 0..last {
            let bytes = old.byte_stride(axis);
            if !empty && self.shape[axis] > 1 && bytes % size as isize != 0 {
                return fail(&format!(
                    "axis {axis} steps by {bytes} bytes, which must be a multiple of {size}"
                ));
            }
            self.strides[axis] = bytes / size as isize;
        }
        self.check_count()?;
        Ok(self)
    }

    /// The first or second half of each element.
    pub(crate) fn half(mut self, which: usize) -> Self {
        self.size /= 2;
        self.offset = self.offset.wrapping_add(which * self.size);
        self.strides = self.strides.map(|stride| stride.wrapping_mul(2));
        self
    }
}
