//! One tile, or several side by side, as one matrix.

use crate::memory::Run;
use crate::{Pod, Slot, Tile};

/// A matrix in shared memory: a [`Tile`], or an array of them side by side.
///
/// Rows of up to 128 bytes are swizzled, so a wider matrix is fastest as an array.
pub trait Tiles<T>: Sealed<T> {
    /// Its rows.
    const ROWS: usize;
    /// The columns of all its tiles.
    const COLUMNS: usize;
}

pub trait Sealed<T> {
    /// The 16 bytes from `column` on. It panics if they are outside, or not aligned.
    #[track_caller]
    fn chunk(&self, row: usize, column: usize) -> &Run<Slot<u32>, 4>;
}

impl<T: Pod, const R: usize, const C: usize> Tiles<T> for Tile<T, R, C> {
    const ROWS: usize = R;
    const COLUMNS: usize = C;
}

impl<T: Pod, const R: usize, const C: usize> Sealed<T> for Tile<T, R, C> {
    #[inline(always)]
    fn chunk(&self, row: usize, column: usize) -> &Run<Slot<u32>, 4> {
        Tile::chunk(self, row, column)
    }
}

impl<T: Pod, const R: usize, const C: usize, const N: usize> Tiles<T> for [Tile<T, R, C>; N] {
    const ROWS: usize = R;
    const COLUMNS: usize = N * C;
}

impl<T: Pod, const R: usize, const C: usize, const N: usize> Sealed<T> for [Tile<T, R, C>; N] {
    #[inline(always)]
    fn chunk(&self, row: usize, column: usize) -> &Run<Slot<u32>, 4> {
        assert!(column / C < N, "column {column} is outside the tiles");
        Tile::chunk(&self[column / C], row, column % C)
    }
}
