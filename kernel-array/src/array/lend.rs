//! Arrays of any layout as the buffers and matrices that `kernel_algorithms` takes.

use super::ArrayBase;
use crate::bits::Item;
use crate::error::{Error, Result, bail};
use crate::layout::Layout;
use crate::storage::{DataMut, Unaliased};
use kernel_algorithms::gemm::Matrix;
use kernel_runtime::{Slice, SliceMut};
use ndarray::{Dimension, Order};

const STANDARD: &str = "a new array in C order is a slice";
const ROW_MAJOR: &str = "the layout is row-major";

impl<T: Item, D: Dimension, S: Unaliased> ArrayBase<T, D, S> {
    /// Calls `work` with the elements as a buffer, in C order. They are copied only if the array is
    /// not in the [standard layout](Self::is_standard_layout).
    ///
    /// ```
    /// use kernel_array::prelude::*;
    ///
    /// fn histogram(a: &Array2<f32>) -> Result<Array1<u32>, kernel_array::Error> {
    ///     let mut counts = Array::zeros(a.stream(), 10)?;
    ///     counts.with_slice_mut(|counts| {
    ///         a.with_slice(|x| kernel_algorithms::histogram_even(a.stream(), x, 0.0..1.0, counts))
    ///     })?;
    ///     Ok(counts)
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `work`, which may return this crate's error or the runtime's.
    pub fn with_slice<R, E: Into<Error>>(
        &self,
        work: impl FnOnce(&Slice<'_, T>) -> std::result::Result<R, E>,
    ) -> Result<R> {
        match self.as_slice() {
            Some(slice) => work(&slice),
            None => work(&self.copied_in_c_order()?.as_slice().expect(STANDARD)),
        }
        .map_err(Into::into)
    }

    /// Like [`with_slice`](Self::with_slice), to write. If the elements were copied, they are copied
    /// back when `work` succeeds.
    ///
    /// # Errors
    ///
    /// Those of `work`.
    pub fn with_slice_mut<R, E: Into<Error>>(
        &mut self,
        work: impl FnOnce(&mut SliceMut<'_, T>) -> std::result::Result<R, E>,
    ) -> Result<R>
    where
        S: DataMut,
    {
        if let Some(mut slice) = self.as_slice_mut() {
            return work(&mut slice).map_err(Into::into);
        }
        let mut copy = self.copied_in_c_order()?;
        let result = work(&mut copy.as_slice_mut().expect(STANDARD)).map_err(Into::into)?;
        self.assign(&copy)?;
        Ok(result)
    }
}

impl<T: Item, D: Dimension, S: Unaliased> ArrayBase<T, D, S> {
    /// Calls `work` with a matrix, or a batch of them along the first of three axes, as an operand of
    /// [`gemm`](kernel_algorithms::gemm::gemm). To multiply by a transpose with no copy, call
    /// [`Matrix::t`] inside `work`.
    ///
    /// It is not copied if its rows are contiguous and follow each other, even with gaps. A part from
    /// [`split_at`](Self::split_at) must have no gaps, as the other part could write them.
    ///
    /// # Errors
    ///
    /// Unless there are two or three axes, and those of `work`.
    pub fn with_matrix<R, E: Into<Error>>(
        &self,
        work: impl FnOnce(Matrix<&Slice<'_, T>>) -> std::result::Result<R, E>,
    ) -> Result<R> {
        let layout = self.layout;
        if !self.lends_rows()? {
            let packed = Layout::ordered(layout.shape(), Order::C, layout.size)?;
            return self.with_slice(|all| work(packed.as_gemm_matrix(all).expect(ROW_MAJOR)));
        }
        // SAFETY: the storage was never split, so nothing writes the span. A `Matrix` does not give
        // its buffer away, and GEMM takes only types for which any bits in the gaps are valid.
        let span = unsafe { self.raw().access().as_slice() };
        work(layout.as_gemm_matrix(&span).expect(ROW_MAJOR)).map_err(Into::into)
    }

    /// Like [`with_matrix`](Self::with_matrix), as the result of
    /// [`gemm`](kernel_algorithms::gemm::gemm). If it was copied, it is copied back when `work`
    /// succeeds.
    ///
    /// # Errors
    ///
    /// Unless there are two or three axes, and those of `work`.
    pub fn with_matrix_mut<R, E: Into<Error>>(
        &mut self,
        work: impl FnOnce(Matrix<&mut SliceMut<'_, T>>) -> std::result::Result<R, E>,
    ) -> Result<R>
    where
        S: DataMut,
    {
        let layout = self.layout;
        if !self.lends_rows()? || !are_nested(&layout) {
            let packed = Layout::ordered(layout.shape(), Order::C, layout.size)?;
            return self.with_slice_mut(|all| work(packed.as_gemm_matrix(all).expect(ROW_MAJOR)));
        }
        // SAFETY: as in `with_matrix`. The span is borrowed exclusively, and GEMM writes no gap.
        let mut span = unsafe { self.raw_mut().access().as_slice_mut() };
        work(layout.as_gemm_matrix(&mut span).expect(ROW_MAJOR)).map_err(Into::into)
    }

    /// Whether the whole span, with its gaps, can be lent as row-major matrices.
    fn lends_rows(&self) -> Result<bool> {
        if !matches!(self.ndim(), 2 | 3) {
            bail!("shape {:?} must have two axes for a matrix, or three for a batch", self.shape());
        }
        let is_row_major = !self.is_empty() && self.layout.leading_dimension().is_some();
        Ok(is_row_major && !self.raw().storage.is_split)
    }
}

/// Whether row-major matrices follow each other or lie side by side, as GEMM's results must.
fn are_nested(layout: &Layout) -> bool {
    let (&[count, rows, _], &[apart, down, _]) = (layout.shape(), layout.strides()) else {
        return true;
    };
    count == 1 || rows == 1 || apart / down >= rows as isize || down / apart >= count as isize
}
