//! Buffers as matrices.

use crate::Result;
use kernel_runtime::prelude::*;
use kernel_runtime::storage::Storage;
use kernel_runtime::{Error, Slice};

/// The most rows or columns. A dimension plus a tile's size then still fits an `i32`.
const MAX_DIMENSION: usize = (1 << 31) - 1024;

/// A buffer viewed as a row-major matrix. `B` is `&Buffer`, or `&mut Buffer` for a result.
///
/// A column-major matrix is the transpose of a row-major one: see [`t`](Self::t).
#[derive(Clone, Copy, Debug)]
pub struct Matrix<B, const TRANSPOSED: bool = false> {
    pub(super) buffer: B,
    /// The rows in memory, before any transpose.
    rows: usize,
    columns: usize,
    pub(super) stride: usize,
}

impl<B> Matrix<B> {
    /// The matrix at the start of `buffer`, with no gap between its rows.
    pub fn new(buffer: B, rows: usize, columns: usize) -> Self {
        Self { buffer, rows, columns, stride: columns }
    }

    /// Starts each row this many elements after the one before: BLAS's leading dimension.
    #[doc(alias("lda", "ldb", "ldc"))]
    #[must_use]
    pub fn with_stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    /// The transpose, which moves no data.
    pub fn t(self) -> Matrix<B, true> {
        let Self { buffer, rows, columns, stride } = self;
        Matrix { buffer, rows, columns, stride }
    }
}

impl<B> Matrix<B, true> {
    /// The matrix as it is stored.
    pub fn t(self) -> Matrix<B> {
        Matrix::new(self.buffer, self.rows, self.columns).with_stride(self.stride)
    }
}

impl<B, const TRANSPOSED: bool> Matrix<B, TRANSPOSED> {
    /// The rows and columns after any transpose, or an error if the matrix does not fit `len`
    /// elements.
    pub(super) fn checked(&self, name: &str, len: usize) -> Result<[u32; 2]> {
        let &Self { rows, columns, stride, .. } = self;
        let needed = match rows.min(columns) {
            0 => 0,
            _ => (rows as u128 - 1) * stride as u128 + columns as u128,
        };
        let why = if rows.max(columns) > MAX_DIMENSION {
            format!("it must have at most {MAX_DIMENSION} rows and columns")
        } else if stride < columns {
            format!("its stride of {stride} must be at least the length of a row")
        } else if needed > len as u128 {
            format!("its buffer has {len} elements, but it must have at least {needed}")
        } else {
            return Ok(
                if TRANSPOSED { [columns, rows] } else { [rows, columns] }.map(|it| it as u32)
            );
        };
        Err(Error::Invalid(format!("`{name}` can't be stored as {rows}×{columns}: {why}")))
    }
}

impl<'a, T, S: Storage, const TRANSPOSED: bool> Matrix<&'a Buffer<T, S>, TRANSPOSED> {
    pub(super) fn operand(self) -> Operand<'a, T> {
        let Self { buffer, rows, columns, stride } = self;
        // A single row's stride means nothing, and could be too large for a tensor map.
        let stride = if rows > 1 { stride } else { columns.next_multiple_of(16) };
        let shape = Shape { rows: rows as u32, columns: columns as u32, stride };
        Operand { original: buffer.slice(..), copy: None, shape }
    }
}

/// How a matrix is stored.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub rows: u32,
    pub columns: u32,
    pub stride: usize,
}

/// An operand, A or B, that has been checked against its buffer.
pub(super) struct Operand<'a, T> {
    original: Slice<'a, T>,
    /// A padded copy, if [`Self::align`] made one.
    copy: Option<Buffer<T>>,
    pub shape: Shape,
}

pub(super) fn is_aligned<T>(buffer: &Buffer<T, impl Storage>, bytes: usize) -> bool {
    buffer.access().as_device_ptr::<T>().address().is_multiple_of(bytes as u64)
}

impl<T: Pod> Operand<'_, T> {
    pub fn elements(&self) -> Slice<'_, T> {
        self.copy.as_ref().map_or(self.original, |copy| copy.slice(..))
    }

    /// Makes each row start at a multiple of `run` elements and, if `pad_end`, also end at one. If
    /// the rows do not already, it copies them to a buffer padded with zeros.
    pub fn align(&mut self, stream: &Stream, run: usize, pad_end: bool) -> Result<()> {
        let Shape { rows, columns, stride } = self.shape;
        let (rows, padded) = (rows as usize, (columns as usize).next_multiple_of(run));
        let starts_aligned =
            is_aligned(&self.original, run * size_of::<T>()) && stride.is_multiple_of(run);
        if starts_aligned && !(pad_end && padded != columns as usize) {
            return Ok(());
        }
        let mut copy = stream.uninit(rows * padded)?;
        let grid = (padded.min(1 << 16), rows.min(1 << 14));
        stream.launch(grid, pad_rows(&self.original, self.shape, &mut copy, padded))?;
        self.shape = Shape { columns: padded as u32, stride: padded, ..self.shape };
        self.copy = Some(copy);
        Ok(())
    }
}

#[kernel]
fn pad_rows<T: Pod>(from: &[T], shape: Shape, to: &[Slot<T>], padded: usize) {
    let (mut row, step) = (thread::global_index_2d().1, grid::size_2d().1);
    while row < shape.rows as usize {
        for column in grid::stride(padded) {
            let inside = column < shape.columns as usize;
            let value = if inside { from[row * shape.stride + column] } else { T::zeroed() };
            to[row * padded + column].set(value);
        }
        row += step;
    }
}
