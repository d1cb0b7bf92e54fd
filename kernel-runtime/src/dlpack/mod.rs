//! Tensors to and from other libraries, with no copy, by DLPack.
//!
//! On a GPU a tensor is that GPU's memory. On a simulator it is the host's, such as NumPy's.

mod claims;
mod dtype;
mod exchange;
mod managed;
pub mod sys;

pub use dtype::Dtype;
pub use managed::Managed;

use crate::error::{Error, Result};
use crate::host::{Buffer, Slice, SliceMut};
use claims::Claim;
use std::ops::Range;
use std::sync::Arc;

/// A buffer with a shape and strides.
///
/// Element `[i, j]` is the one at `offset + i * strides[0] + j * strides[1]` in its
/// [`memory`](Self::memory). Dropping an imported tensor waits for its last use, and then hands it
/// back to its producer. One that is [borrowed](Self::borrow) goes back with no wait.
pub struct Tensor<T> {
    /// For an import. Its allocation holds the claim too, and is dropped after this.
    claim: Option<Arc<Claim>>,
    memory: Buffer<T>,
    shape: Vec<usize>,
    strides: Vec<isize>,
    offset: usize,
    /// Why it can't be written.
    read_only: Option<&'static str>,
}

fn bad_layout(shape: &[usize], strides: &[isize], why: std::fmt::Arguments<'_>) -> Error {
    Error::Invalid(format!("wrong layout: shape {shape:?} with strides {strides:?} {why}"))
}

/// The strides of C order. They saturate, which [`span_of`] then refuses.
fn c_strides(shape: &[usize]) -> Vec<isize> {
    let mut strides = vec![1_isize; shape.len()];
    for axis in (1..shape.len()).rev() {
        let len = isize::try_from(shape[axis]).unwrap_or(isize::MAX);
        strides[axis - 1] = strides[axis].saturating_mul(len);
    }
    strides
}

/// The elements that a layout spans, counted from the one whose indices are all zero.
fn span_of<T>(shape: &[usize], strides: &[isize]) -> Result<Range<isize>> {
    if shape.len() != strides.len() {
        return Err(bad_layout(shape, strides, format_args!("must have one stride for each axis")));
    }
    let measure = || {
        let (mut low, mut high, mut count) = (0_isize, 1_isize, 1_isize);
        for (&len, &stride) in shape.iter().zip(strides) {
            let len = isize::try_from(len).ok()?;
            let step = stride.checked_mul(len.max(1) - 1)?;
            (low, high) = (low.checked_add(step.min(0))?, high.checked_add(step.max(0))?);
            count = count.checked_mul(len.max(1))?;
        }
        high.checked_sub(low)?.checked_mul(size_of::<T>() as isize)?;
        Some(if shape.contains(&0) { 0..0 } else { low..high })
    };
    measure().ok_or_else(|| bad_layout(shape, strides, format_args!("overflows an address")))
}

impl<T> Tensor<T> {
    /// A tensor in C order.
    ///
    /// # Errors
    ///
    /// If the shape does not have as many elements as the buffer.
    pub fn new(memory: Buffer<T>, shape: &[usize]) -> Result<Self> {
        let (strides, len) = (c_strides(shape), memory.len());
        if span_of::<T>(shape, &strides)?.len() != len {
            return Err(bad_layout(shape, &strides, format_args!("does not have {len} elements")));
        }
        Self::strided(memory, shape, &strides, 0)
    }

    /// A tensor with any strides.
    ///
    /// # Errors
    ///
    /// If an element would be outside the buffer, or the axes and strides differ in number.
    pub fn strided(
        memory: Buffer<T>,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let (Range { start, end }, len) = (span_of::<T>(shape, strides)?, memory.len());
        let inside = |by| offset.checked_add_signed(by).is_some_and(|at| at <= len);
        if !(inside(start) && inside(end)) {
            let why = format_args!("at offset {offset} leaves a buffer of {len}");
            return Err(bad_layout(shape, strides, why));
        }
        let (shape, strides) = (shape.into(), strides.into());
        Ok(Self { memory, shape, strides, offset, read_only: None, claim: None })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The step along each axis, in elements. It may be negative or zero.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// Where in [`memory`](Self::memory) the element is whose indices are all zero.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Whether its producer forbade writing, or handed over a copy in which writes would be lost.
    pub fn is_read_only(&self) -> bool {
        self.read_only.is_some()
    }

    /// The memory. For an import, that runs from its lowest element to its highest, gaps included.
    pub fn memory(&self) -> Slice<'_, T> {
        self.memory.slice(..)
    }

    /// The memory, to write.
    ///
    /// # Errors
    ///
    /// If the tensor is read-only, or overlaps another import.
    pub fn memory_mut(&mut self) -> Result<SliceMut<'_, T>> {
        self.check_writable().map(|()| self.memory.slice_mut(..))
    }

    /// The memory as a buffer that owns it.
    ///
    /// # Errors
    ///
    /// As for [`memory_mut`](Self::memory_mut).
    pub fn into_memory(self) -> Result<Buffer<T>> {
        self.check_writable().map(|()| self.memory)
    }

    /// The elements in C order.
    ///
    /// # Errors
    ///
    /// If they are not laid out in that order with no gaps.
    pub fn contiguous(&self) -> Result<Slice<'_, T>> {
        Ok(self.memory.slice(self.run()?))
    }

    /// Like [`contiguous`](Self::contiguous), to write.
    ///
    /// # Errors
    ///
    /// As for `contiguous` and [`memory_mut`](Self::memory_mut).
    pub fn contiguous_mut(&mut self) -> Result<SliceMut<'_, T>> {
        let run = self.run()?;
        self.check_writable().map(|()| self.memory.slice_mut(run))
    }

    fn run(&self) -> Result<Range<usize>> {
        let Self { shape, strides, offset, .. } = self;
        let (len, wanted) = (shape.iter().product::<usize>(), c_strides(shape));
        // The stride of an axis that has one element is never used.
        if len > 0 && (0..shape.len()).any(|axis| shape[axis] > 1 && strides[axis] != wanted[axis])
        {
            let why = format_args!("is not contiguous in C order, which has strides {wanted:?}");
            return Err(bad_layout(shape, strides, why));
        }
        Ok(*offset..offset + len)
    }

    fn check_writable(&self) -> Result<()> {
        match self.read_only {
            Some(why) => Err(Error::Invalid(format!("can't write the tensor: {why}"))),
            None => self.claim.as_deref().map_or(Ok(()), Claim::make_exclusive),
        }
    }
}

/// A tensor with one axis.
impl<T> From<Buffer<T>> for Tensor<T> {
    fn from(memory: Buffer<T>) -> Self {
        let (shape, strides) = (vec![memory.len()], vec![1]);
        Self { memory, shape, strides, offset: 0, read_only: None, claim: None }
    }
}

impl<T> std::fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { memory, shape, strides, offset, .. } = self;
        write!(f, "Tensor(shape {shape:?}, strides {strides:?}, offset {offset} in {memory:?})")
    }
}
