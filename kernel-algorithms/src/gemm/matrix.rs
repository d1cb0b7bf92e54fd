//! Buffers as matrices.

use super::operand::{Operand, Shape};
use crate::Result;
use crate::common::host::is_one_to_one;
use kernel_runtime::storage::Storage;
use kernel_runtime::{Buffer, Error};

/// The most rows, columns or matrices. A dimension plus a tile's size then still fits an `i32`.
const MAX_DIMENSION: usize = (1 << 31) - 1024;

/// A buffer viewed as a row-major matrix, or as a batch of them. `B` is `&Buffer`, or `&mut Buffer`
/// for a result.
///
/// A column-major matrix is the transpose of a row-major one: see [`t`](Self::t).
#[derive(Clone, Copy, Debug)]
pub struct Matrix<B, const TRANSPOSED: bool = false> {
    pub(super) buffer: B,
    layout: Layout,
}

#[derive(Clone, Copy, Debug)]
struct Layout {
    /// The rows in memory, before any transpose.
    rows: usize,
    columns: usize,
    stride: usize,
    batches: usize,
    /// `None` if each matrix starts where the next row of the one before would.
    batch_stride: Option<usize>,
}

impl Layout {
    fn batch_stride(self) -> u128 {
        self.batch_stride.map_or(self.rows as u128 * self.stride as u128, |stride| stride as u128)
    }

    /// The elements from the first to the last of one matrix, which must not be empty.
    fn span(self) -> u128 {
        (self.rows as u128 - 1) * self.stride as u128 + self.columns as u128
    }
}

impl<B> Matrix<B> {
    /// The matrix at the start of `buffer`, with no gap between its rows.
    pub fn new(buffer: B, rows: usize, columns: usize) -> Self {
        let layout = Layout { rows, columns, stride: columns, batches: 1, batch_stride: None };
        Self { buffer, layout }
    }

    /// Starts each row this many elements after the one before: BLAS's leading dimension.
    #[doc(alias("lda", "ldb", "ldc"))]
    #[must_use]
    pub fn with_stride(mut self, stride: usize) -> Self {
        self.layout.stride = stride;
        self
    }

    /// The transpose of each matrix, which moves no data.
    pub fn t(self) -> Matrix<B, true> {
        Matrix { buffer: self.buffer, layout: self.layout }
    }

    /// The strides between the matrices and between the rows of a result that has been
    /// [checked](Self::checked) and is not empty, or an error if two of its elements are the same.
    pub(super) fn result_strides(&self) -> Result<[usize; 2]> {
        let layout @ Layout { rows, columns, stride, batches, .. } = self.layout;
        let apart = if batches > 1 { layout.batch_stride() as usize } else { 0 };
        if is_one_to_one([(batches, apart), (rows, stride), (columns, 1)]) {
            return Ok([apart, stride]);
        }
        Err(Error::Invalid(format!(
            "the {batches} matrices of `c` must follow each other or lie side by side, but at \
             {rows}×{columns} with a stride of {stride} and a batch stride of {apart} they do neither"
        )))
    }
}

impl<B> Matrix<B, true> {
    /// The matrix as it is stored.
    pub fn t(self) -> Matrix<B> {
        Matrix { buffer: self.buffer, layout: self.layout }
    }
}

impl<B, const TRANSPOSED: bool> Matrix<B, TRANSPOSED> {
    /// A batch of `count` such matrices, one after another. An operand that is one matrix is used for
    /// each product of a batch.
    #[doc(alias("batchCount", "bmm"))]
    #[must_use]
    pub fn batched(mut self, count: usize) -> Self {
        self.layout.batches = count;
        self
    }

    /// Starts each matrix of [a batch](Self::batched) this many elements after the one before.
    #[doc(alias("strideA", "strideB", "strideC"))]
    #[must_use]
    pub fn with_batch_stride(mut self, stride: usize) -> Self {
        self.layout.batch_stride = Some(stride);
        self
    }

    /// The number of matrices, and their rows and columns after any transpose, or an error if they
    /// do not fit `len` elements.
    pub(super) fn checked(&self, name: &str, len: usize) -> Result<[u32; 3]> {
        let layout @ Layout { rows, columns, stride, batches, .. } = self.layout;
        let needed = match rows.min(columns).min(batches) {
            0 => 0,
            _ => layout
                .batch_stride()
                .saturating_mul(batches as u128 - 1)
                .saturating_add(layout.span()),
        };
        let why = if rows.max(columns).max(batches) > MAX_DIMENSION {
            format!("it must have at most {MAX_DIMENSION} rows, columns and matrices")
        } else if stride < columns {
            format!("its stride of {stride} must be at least the length of a row")
        } else if needed > len as u128 {
            format!("its buffer has {len} elements, but it must have at least {needed}")
        } else {
            let [rows, columns] = if TRANSPOSED { [columns, rows] } else { [rows, columns] };
            return Ok([batches, rows, columns].map(|size| size as u32));
        };
        let count = if batches == 1 { String::new() } else { format!("{batches} matrices of ") };
        Err(Error::Invalid(format!("`{name}` can't be stored as {count}{rows}×{columns}: {why}")))
    }
}

impl<'a, T, S: Storage, const TRANSPOSED: bool> Matrix<&'a Buffer<T, S>, TRANSPOSED> {
    pub(super) fn operand(self) -> Operand<'a, T> {
        let layout @ Layout { rows, columns, stride, batches, .. } = self.layout;
        // A stride that is never taken means nothing, and could be too large for a tensor map.
        let stride = if rows > 1 { stride } else { columns.next_multiple_of(16) };
        let batch_stride = if batches > 1 { layout.batch_stride() as usize } else { 0 };
        let shape = Shape { rows: rows as u32, columns: columns as u32, stride, batch_stride };
        Operand::new(self.buffer.slice(..), shape, if batch_stride == 0 { 1 } else { batches })
    }
}

/// The number of products, and M, N and K, from the [checked](Matrix::checked) sizes of the three.
pub(super) fn agree(a: [u32; 3], b: [u32; 3], c: [u32; 3]) -> Result<[u32; 4]> {
    let ([a_count, m, k], [b_count, b_rows, n], [count, rows, columns]) = (a, b, c);
    if (k, m, n) != (b_rows, rows, columns) {
        Err(Error::Invalid(format!("can't multiply {m}×{k} by {b_rows}×{n} into {rows}×{columns}")))
    } else if [a_count, b_count].iter().any(|&it| it != 1 && it != count) {
        Err(Error::Invalid(format!(
            "can't multiply batches of {a_count} and {b_count} into one of {count}: an operand must \
             have as many matrices as the result, or one"
        )))
    } else {
        Ok([count, m, n, k])
    }
}
