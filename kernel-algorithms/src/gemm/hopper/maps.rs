//! An operand's tensor maps, whose loads have 64 indices along M or N and 128 bytes along K.
//!
//! TMA is several times slower at filling rows with zeros than at loading them. So a tile that is
//! wholly past M or N is not loaded, and a K-major operand's last tile has a map with fewer rows. What
//! is left in shared memory only reaches sums that are never stored.

use crate::Result;
use crate::gemm::operand::{Operand, Shape};
use kernel_runtime::prelude::*;
use kernel_runtime::tma::{self, Tiled};
use kernel_runtime::{Arg, Slice, TensorMap, Tile, ptx};

pub type OperandMap<T, const TILE_K: usize> = TensorMap<T, 64, TILE_K, 3>;

pub struct Maps<'a, T, const TILE_K: usize> {
    first: Tiled<'a, T, 64, TILE_K, 3>,
    /// If the last tile has fewer rows than the first.
    last: Option<Tiled<'a, T, 64, TILE_K, 3>>,
}

impl<'a, T: Pod, const TILE_K: usize> Maps<'a, T, TILE_K> {
    /// Describes `elements`, which are those of `operand`. Its rows must start aligned.
    pub(in crate::gemm) fn new(
        operand: &Operand<'_, T>,
        elements: &'a Slice<'_, T>,
        is_mn_major: bool,
    ) -> Result<Self> {
        let Shape { rows, columns, stride, batch_stride } = operand.shape;
        let (rows, batch_stride) =
            (rows as usize, if batch_stride == 0 { stride } else { batch_stride });
        let (shape, strides) =
            ([operand.matrices, rows, columns as usize], [batch_stride, stride, 1]);
        let map = |tile_rows| Tiled::first_rows(elements, shape, strides, tile_rows);
        let [first, last] = if is_mn_major { [64; 2] } else { [rows.min(64), (rows - 1) % 64 + 1] };
        Ok(Self { first: map(first)?, last: (last < first).then(|| map(last)).transpose()? })
    }

    /// The argument from which a kernel makes a [`Loader`].
    pub fn both(&self) -> [&dyn Arg<OperandMap<T, TILE_K>>; 2] {
        [&self.first, self.last.as_ref().unwrap_or(&self.first)]
    }
}

/// An operand in a kernel.
#[derive(Clone, Copy)]
pub struct Loader<'a, T, const TILE_K: usize> {
    pub maps: [&'a OperandMap<T, TILE_K>; 2],
    pub is_mn_major: bool,
    /// M or N.
    pub len: u32,
}

impl<'a, T, const TILE_K: usize> Loader<'a, T, TILE_K> {
    /// The bytes that the loads of `tiles` tiles from `mn` on bring in all.
    #[inline(always)]
    pub fn bytes(&self, mn: u32, tiles: u32) -> u32 {
        let rows = self.len.saturating_sub(mn).min(tiles << 6);
        (if self.is_mn_major { rows.wrapping_add(63) & !63 } else { rows }) << 7
    }

    /// The map for the tile at `mn`, which must be below `len`.
    #[inline(always)]
    pub fn map(&self, mn: u32) -> &'a OperandMap<T, TILE_K> {
        if self.is_mn_major || self.len.wrapping_sub(mn) >= 64 {
            self.maps[0]
        } else {
            self.maps[1]
        }
    }

    /// The coordinates of a tile of one of the operand's matrices.
    #[inline(always)]
    pub fn coordinates(&self, [matrix, mn, k]: [u32; 3]) -> [i32; 3] {
        // The masks change no value, but let the compiler drop the load's check.
        let (matrix, mn, k) = (matrix as i32, mn as i32 & !63, k as i32 & !63);
        if self.is_mn_major { [matrix, k, mn] } else { [matrix, mn, k] }
    }
}

/// Keeps the simulator from reporting the rows that no load writes. The whole block must call it.
#[inline(always)]
pub fn mark_written<T: Pod, const TILE_K: usize>(tiles: &[Tile<T, 64, TILE_K>]) {
    let write = || {
        for at in block::stride(tiles.len() * 64) {
            (0..TILE_K).for_each(|column| tiles[at / 64].at(at % 64, column).set(T::zeroed()));
        }
        tma::fence();
        block::sync();
    };
    // SAFETY: no instruction.
    unsafe { ptx!("", options(nomem), simulator { write() }) };
}
