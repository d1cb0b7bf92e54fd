//! Ones, and diagonal and triangular matrices.

use crate::array::{Array, Array2, ArrayBase};
use crate::bits::Item;
use crate::elementwise::accessor::{Offset, Read};
use crate::elementwise::{Launch, OperandInfo, Role, layout_for};
use crate::error::Result;
use crate::layout::{Layout, MAX_AXES};
use crate::number::Cast;
use crate::raw::allocate;
use crate::storage::Data;
use kernel_runtime::Stream;
use ndarray::{Dimension, Ix1, ShapeBuilder};
use std::ops::RangeInclusive;

impl<T: Item, D: Dimension> Array<T, D> {
    /// An array of ones.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros).
    pub fn ones(stream: &Stream, shape: impl ShapeBuilder<Dim = D>) -> Result<Self>
    where
        bool: Cast<T>,
    {
        Self::from_elem(stream, shape, true.cast())
    }
}

impl<T: Item + Send> Array2<T> {
    /// The identity matrix of `len` rows.
    ///
    /// # Errors
    ///
    /// If the size overflows.
    #[doc(alias = "identity")]
    pub fn eye(stream: &Stream, len: usize) -> Result<Self>
    where
        bool: Cast<T>,
    {
        Self::from_diag_elem(stream, len, true.cast())
    }

    /// A square matrix of `len` rows, with `value` on its diagonal and zeros elsewhere.
    ///
    /// # Errors
    ///
    /// If the size overflows.
    pub fn from_diag_elem(stream: &Stream, len: usize, value: T) -> Result<Self> {
        let mut matrix = Self::zeros(stream, (len, len))?;
        // Unlike `fill`, this takes only one launch for elements with gaps.
        matrix.view_mut().into_diag().mapv_inplace(move |_| value)?;
        Ok(matrix)
    }

    /// A square matrix with this diagonal and zeros elsewhere, on the diagonal's stream.
    ///
    /// # Errors
    ///
    /// If the size overflows.
    #[doc(alias = "diagflat")]
    pub fn from_diag(diagonal: &ArrayBase<T, Ix1, impl Data>) -> Result<Self> {
        let mut matrix = Self::zeros(diagonal.stream(), (diagonal.len(), diagonal.len()))?;
        matrix.view_mut().into_diag().assign(diagonal)?;
        Ok(matrix)
    }
}

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// A copy with zeros below diagonal `k` of the last two axes. Diagonal 0 is the main one, and
    /// those above it are positive. An array of fewer axes is only copied.
    pub fn triu(&self, k: isize) -> Result<Array<T, D>> {
        self.band(k..=isize::MAX)
    }

    /// Like [`triu`](Self::triu), with zeros above diagonal `k`.
    pub fn tril(&self, k: isize) -> Result<Array<T, D>> {
        self.band(isize::MIN..=k)
    }

    fn band(&self, kept: RangeInclusive<isize>) -> Result<Array<T, D>> {
        let Some(rows) = self.ndim().checked_sub(2) else { return self.to_owned() };
        // With these strides, an element's offset is the number of its diagonal.
        let mut strides = [0; MAX_AXES];
        (strides[rows], strides[rows + 1]) = (-1, 1);
        let from = self.raw();
        let diagonal =
            OperandInfo::plain(from.with(Layout::new(self.shape(), &strides, 1)?), Role::Counter);
        let from =
            OperandInfo { raw: from, role: Role::Input, core_ndim: 0, allocate: allocate::<T> };
        let mut result = Array::for_output(self.stream(), layout_for(&[from], size_of::<T>())?)?;
        let operands = [from, diagonal, OperandInfo::plain(result.raw_mut(), Role::Output)];
        // SAFETY: each operand matches its accessor, and the only output is the result.
        unsafe {
            Launch::<(Read<T>, Offset)>::collect(&operands, within(*kept.start(), *kept.end()))?
        };
        Ok(result)
    }
}

/// A free function, so that the kernel depends on neither rank nor storage.
fn within<T: Item>(first: isize, last: isize) -> impl Fn(T, u64) -> T + Copy + Send + 'static {
    move |element, diagonal| {
        if (first <= diagonal as isize) & (diagonal as isize <= last) {
            element
        } else {
            T::zeroed()
        }
    }
}
