//! Buffers cut into rows or tiles, for threads to own.

use super::storage::StorageMut;
use crate::device::{RawMatrix, RawTiles};
use crate::error::{Error, Located, Result};
use crate::{Access, ArgMut, Buffer, Element, Exclusive};
use crate::{ExclusiveBlockRows, ExclusiveRows, ExclusiveTiles};
use std::fmt;

/// A buffer as the rows of a matrix: the argument for [`ExclusiveRows`] and [`ExclusiveBlockRows`].
/// [`Buffer::by_rows`] makes one.
///
/// It borrows the buffer mutably, so one launch can't cut it in two ways:
///
/// ```compile_fail,E0499
/// let mut x = kernel_runtime::Device::simulator().zeros::<f32>(6).unwrap();
/// let (two, three) = (x.by_rows(2), x.by_rows(3));
/// drop((two, three));
/// ```
pub struct ByRows<'a, T: Element> {
    buffer: &'a mut dyn ArgMut<Exclusive<T>>,
    shape: [usize; 2],
}

impl<'a, T: Element> ByRows<'a, T> {
    /// [`Buffer::by_rows`] for any argument that an [`Exclusive`] takes, such as cudarc's slices.
    ///
    /// # Errors
    ///
    /// If the length is not a multiple of `width`.
    #[track_caller]
    pub fn new(buffer: &'a mut dyn ArgMut<Exclusive<T>>, width: usize) -> Result<Self> {
        let ((_, len), _) = buffer.bind_mut();
        if !len.is_multiple_of(width) {
            let why = format!(
                "a buffer's length must be a multiple of its rows' width {width}, not {len}"
            );
            return Err(Error::Invalid(why)).located();
        }
        Ok(Self { buffer, shape: [len.checked_div(width).unwrap_or(0), width] })
    }

    /// The number of rows. A launch of as many threads, or blocks, gives each one row.
    #[inline]
    pub fn extent(&self) -> usize {
        self.shape[0]
    }
}

/// A buffer as the tiles of a matrix: the argument for [`ExclusiveTiles`]. [`Buffer::by_tiles`] makes
/// one.
pub struct ByTiles<'a, T: Element> {
    rows: ByRows<'a, T>,
    tile: [usize; 2],
}

impl<'a, T: Element> ByTiles<'a, T> {
    /// [`Buffer::by_tiles`] for any argument that an [`Exclusive`] takes, such as cudarc's slices.
    ///
    /// # Errors
    ///
    /// If `shape` does not have the buffer's length, or `tile` is empty.
    #[track_caller]
    pub fn new(
        buffer: &'a mut dyn ArgMut<Exclusive<T>>,
        shape: [usize; 2],
        tile: [usize; 2],
    ) -> Result<Self> {
        let (((_, len), _), needed) = (buffer.bind_mut(), shape[0] as u128 * shape[1] as u128);
        let why = if needed != len as u128 {
            format!("a buffer of shape {shape:?} must have {needed} elements, not {len}")
        } else if tile.contains(&0) {
            format!("a tile must have at least one row and one column, not {tile:?}")
        } else {
            return Ok(Self { rows: ByRows { buffer, shape }, tile });
        };
        Err(Error::Invalid(why)).located()
    }

    /// The tiles across and down, which is the launch that gives each thread one.
    #[inline]
    pub fn extent(&self) -> (usize, usize) {
        let [rows, columns] = self.rows.shape;
        (columns.div_ceil(self.tile[1]), rows.div_ceil(self.tile[0]))
    }
}

impl<T: Element, S: StorageMut> Buffer<T, S> {
    /// The buffer as rows of `width` elements, for a kernel's `&mut ExclusiveRows<T>` or
    /// `&mut ExclusiveBlockRows<T>`.
    ///
    /// # Errors
    ///
    /// If the length is not a multiple of `width`.
    #[track_caller]
    pub fn by_rows(&mut self, width: usize) -> Result<ByRows<'_, T>> {
        ByRows::new(self, width)
    }

    /// The buffer as a row-major matrix of `shape`, cut into tiles of shape `tile`, for a kernel's
    /// `&mut ExclusiveTiles<T>`. Both are `[rows, columns]`.
    ///
    /// # Errors
    ///
    /// If `shape` does not have the buffer's length, or `tile` is empty.
    #[track_caller]
    pub fn by_tiles(&mut self, shape: [usize; 2], tile: [usize; 2]) -> Result<ByTiles<'_, T>> {
        ByTiles::new(self, shape, tile)
    }
}

// SAFETY: the rows lie within what the buffer gives an `Exclusive`.
unsafe impl<T: Element> ArgMut<ExclusiveRows<T>> for ByRows<'_, T> {
    #[inline]
    fn bind_mut(&mut self) -> (RawMatrix<T>, Access<'_>) {
        let (elements, access) = self.buffer.bind_mut();
        (RawMatrix::new(elements, self.shape[1]), access)
    }
}

// SAFETY: as above.
unsafe impl<T: Element> ArgMut<ExclusiveBlockRows<T>> for ByRows<'_, T> {
    #[inline]
    fn bind_mut(&mut self) -> (RawMatrix<T>, Access<'_>) {
        ArgMut::<ExclusiveRows<T>>::bind_mut(self)
    }
}

// SAFETY: the tiles lie within the rows.
unsafe impl<T: Element> ArgMut<ExclusiveTiles<T>> for ByTiles<'_, T> {
    #[inline]
    fn bind_mut(&mut self) -> (RawTiles<T>, Access<'_>) {
        let (matrix, access) = ArgMut::<ExclusiveRows<T>>::bind_mut(&mut self.rows);
        (RawTiles::new(matrix, self.tile), access)
    }
}

impl<T: Element> fmt::Debug for ByRows<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ByRows").field("shape", &self.shape).finish_non_exhaustive()
    }
}

impl<T: Element> fmt::Debug for ByTiles<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows: ByRows { shape, .. }, tile } = self;
        f.debug_struct("ByTiles").field("shape", shape).field("tile", tile).finish_non_exhaustive()
    }
}
