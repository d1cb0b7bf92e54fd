//! Arrays of any layout as the buffers and matrices that `kernel_algorithms` takes.

use super::ArrayBase;
use crate::bits::Item;
use crate::error::{Error, Result};
use crate::storage::{DataMut, Unaliased};
use kernel_algorithms::gemm::Matrix;
use kernel_runtime::{Slice, SliceMut};
use ndarray::{Dimension, Ix2};

const STANDARD: &str = "a new array in C order is a slice";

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

impl<T: Item, S: Unaliased> ArrayBase<T, Ix2, S> {
    /// Like [`with_slice`](Self::with_slice), as an operand of
    /// [`gemm`](kernel_algorithms::gemm::gemm). To multiply by a transpose with no copy, call
    /// [`Matrix::t`] inside `work`.
    ///
    /// # Errors
    ///
    /// Those of `work`.
    pub fn with_matrix<R, E: Into<Error>>(
        &self,
        work: impl FnOnce(Matrix<&Slice<'_, T>>) -> std::result::Result<R, E>,
    ) -> Result<R> {
        let (rows, columns) = self.dim();
        self.with_slice(|slice| work(Matrix::new(slice, rows, columns)))
    }

    /// Like [`with_slice_mut`](Self::with_slice_mut), as the result of
    /// [`gemm`](kernel_algorithms::gemm::gemm).
    ///
    /// # Errors
    ///
    /// Those of `work`.
    pub fn with_matrix_mut<R, E: Into<Error>>(
        &mut self,
        work: impl FnOnce(Matrix<&mut SliceMut<'_, T>>) -> std::result::Result<R, E>,
    ) -> Result<R>
    where
        S: DataMut,
    {
        let (rows, columns) = self.dim();
        self.with_slice_mut(|slice| work(Matrix::new(slice, rows, columns)))
    }
}
