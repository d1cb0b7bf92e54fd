//! Where an array's elements lie in its memory. Nothing here touches a device.

mod matrix;
mod reshape;
mod slicing;

use crate::error::{Error, Result, bail};
use ndarray::{Dimension, Order, StrideShape};
use std::ops::Range;

/// The most axes that an array can have.
pub const MAX_AXES: usize = 8;

/// A shape, its strides and an offset.
///
/// The strides of an empty layout, or of an axis of length one, are never used and may be anything.
/// So arithmetic on strides wraps.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    ndim: usize,
    shape: [usize; MAX_AXES],
    /// In elements.
    strides: [isize; MAX_AXES],
    /// The bytes from the start of the memory to the element whose indices are all zero.
    pub(crate) offset: usize,
    /// The bytes in an element.
    pub(crate) size: usize,
}

impl Layout {
    /// A layout with this shape and these strides, whose lowest element is at the start of the
    /// memory.
    pub(crate) fn new(shape: &[usize], strides: &[isize], size: usize) -> Result<Self> {
        if size == 0 {
            bail!("an array's element type must not be zero-sized");
        }
        let mut layout = Self::scalar(0, size);
        for (&len, &stride) in shape.iter().zip(strides) {
            layout.push(len, stride)?;
        }
        layout.check_count()?;
        if !layout.is_empty() {
            let reach = |(len, stride): (usize, isize)| {
                (len - 1).saturating_mul(stride.unsigned_abs()).saturating_mul(size)
            };
            if layout.axes().map(reach).fold(size, usize::saturating_add) > isize::MAX as usize {
                bail!("the size of shape {shape:?} with strides {strides:?} overflows");
            }
            layout.offset = layout.axes().filter(|axis| axis.1 < 0).map(reach).sum();
        }
        Ok(layout)
    }

    /// The layout that `ndarray` gives to a shape, which may ask for Fortran order or strides.
    pub(crate) fn of<D: Dimension>(shape: StrideShape<D>, size: usize) -> Result<Self> {
        let lengths = shape.raw_dim().clone();
        match ndarray::ArrayView::from_shape(shape, &[(); usize::MAX]) {
            Ok(model) => Self::new(model.shape(), model.strides(), size),
            Err(cause) => bail!("shape {:?} is invalid: {cause}", lengths.slice()),
        }
    }

    /// A dense layout, given its axes from the fastest-varying to the slowest.
    pub(crate) fn packed(
        shape: &[usize],
        fastest_first: impl IntoIterator<Item = usize>,
        size: usize,
    ) -> Result<Self> {
        check_ndim(shape.len())?;
        let (mut strides, mut next) = ([0; MAX_AXES], 1_isize);
        for axis in fastest_first {
            strides[axis] = next;
            next = next.wrapping_mul(shape[axis] as isize);
        }
        Self::new(shape, &strides[..shape.len()], size)
    }

    pub(crate) fn ordered(shape: &[usize], order: Order, size: usize) -> Result<Self> {
        Self::packed(shape, fastest_first(shape.len(), order), size)
    }

    fn scalar(offset: usize, size: usize) -> Self {
        Self { ndim: 0, shape: [0; MAX_AXES], strides: [0; MAX_AXES], offset, size }
    }

    fn without_axes(&self) -> Self {
        Self::scalar(self.offset, self.size)
    }

    pub(crate) fn push(&mut self, len: usize, stride: isize) -> Result<()> {
        check_ndim(self.ndim + 1)?;
        (self.shape[self.ndim], self.strides[self.ndim]) = (len, stride);
        self.ndim += 1;
        Ok(())
    }

    fn check_count(&self) -> Result<()> {
        let lengths = self.shape().iter().map(|&len| len.max(1));
        if lengths.fold(1, usize::saturating_mul) > isize::MAX as usize {
            bail!("the size of shape {:?} overflows", self.shape());
        }
        Ok(())
    }

    pub(crate) fn ndim(&self) -> usize {
        self.ndim
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape[..self.ndim]
    }

    pub(crate) fn strides(&self) -> &[isize] {
        &self.strides[..self.ndim]
    }

    /// Each axis's length and stride.
    pub(crate) fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + Clone {
        self.shape().iter().copied().zip(self.strides().iter().copied())
    }

    pub(crate) fn byte_stride(&self, axis: usize) -> isize {
        self.strides[axis].wrapping_mul(self.size as isize)
    }

    pub(crate) fn len(&self) -> usize {
        self.shape().iter().product()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// From the lowest byte to just past the highest.
    pub(crate) fn span(&self) -> Range<usize> {
        if self.is_empty() {
            return 0..0;
        }
        let mut span = self.offset..self.offset + self.size;
        for (len, stride) in self.axes() {
            let reach = (len - 1) * stride.unsigned_abs() * self.size;
            if stride < 0 { span.start -= reach } else { span.end += reach }
        }
        span
    }

    /// The axes from the smallest absolute stride to the largest. Ties are broken as in C order.
    pub(crate) fn by_stride(&self) -> impl Iterator<Item = usize> + use<> {
        let mut axes: [usize; MAX_AXES] = std::array::from_fn(|axis| axis);
        axes[..self.ndim].sort_unstable_by_key(|&axis| (self.strides[axis].unsigned_abs(), !axis));
        axes.into_iter().take(self.ndim)
    }

    /// Whether the elements are contiguous in `order`.
    pub(crate) fn is_in(&self, order: Order) -> bool {
        self.has_no_gaps(fastest_first(self.ndim, order), |stride| stride)
    }

    /// Whether the layout has no gaps and no overlap, in any order of axes.
    pub(crate) fn is_dense(&self) -> bool {
        self.has_no_gaps(self.by_stride(), isize::wrapping_abs)
    }

    fn has_no_gaps(&self, axes: impl Iterator<Item = usize>, step: fn(isize) -> isize) -> bool {
        let mut next = 1;
        self.is_empty()
            || axes.filter(|&axis| self.shape[axis] > 1).all(|axis| {
                let fits = step(self.strides[axis]) == next;
                next *= self.shape[axis] as isize;
                fits
            })
    }

    /// Whether a stride of zero repeats an element.
    pub(crate) fn repeats(&self) -> bool {
        !self.is_empty() && self.axes().any(|(len, stride)| len > 1 && stride == 0)
    }

    /// Undoes broadcasting: each axis of stride zero shrinks to one element.
    pub(crate) fn without_repeats(mut self) -> Self {
        for axis in (0..self.ndim).filter(|&axis| self.strides[axis] == 0) {
            self.shape[axis] = self.shape[axis].min(1);
        }
        self
    }

    /// Repeats the elements to fill `shape`, by NumPy's rules.
    pub(crate) fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let mismatch = || Error::shape("broadcast", self.shape(), shape);
        let added = shape.len().checked_sub(self.ndim).ok_or_else(mismatch)?;
        let mut wide = self.without_axes();
        for ((own, stride), &len) in
            std::iter::repeat_n((1, 0), added).chain(self.axes()).zip(shape)
        {
            match own {
                _ if own == len => wide.push(len, stride)?,
                1 => wide.push(len, 0)?,
                _ => return Err(mismatch()),
            }
        }
        wide.check_count()?;
        Ok(wide)
    }
}

fn check_ndim(ndim: usize) -> Result<()> {
    if ndim > MAX_AXES {
        bail!("an array must have at most {MAX_AXES} axes");
    }
    Ok(())
}

fn fastest_first(ndim: usize, order: Order) -> impl Iterator<Item = usize> {
    (0..ndim).map(move |axis| if order.is_row_major() { ndim - 1 - axis } else { axis })
}

/// The shape that both broadcast to.
pub(crate) fn common_shape(left: &[usize], right: &[usize]) -> Result<Vec<usize>> {
    let (long, short) = if left.len() < right.len() { (right, left) } else { (left, right) };
    let mut common = long.to_vec();
    for (len, &other) in common.iter_mut().rev().zip(short.iter().rev()) {
        if *len == 1 {
            *len = other;
        } else if other != 1 && other != *len {
            return Err(Error::shape("broadcast", right, left));
        }
    }
    Ok(common)
}

/// `shape` as one of `ndarray`'s dimension types. `D` must have that many axes, or be `IxDyn`.
pub(crate) fn dimension<D: Dimension>(shape: impl ExactSizeIterator<Item = usize>) -> D {
    let mut dim = D::zeros(shape.len());
    dim.slice_mut().iter_mut().zip(shape).for_each(|(to, len)| *to = len);
    dim
}
