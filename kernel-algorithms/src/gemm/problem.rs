//! A checked GEMM's arguments, and the order in which blocks take its tiles.

use super::matrix::Operand;
use kernel_runtime::{AnyArgs, SharedParams, SliceMut, Stream};
use std::fmt;

/// The arguments of a GEMM whose shapes have been checked, and whose result is not empty.
pub struct Problem<'a, T, O, X: SharedParams, F> {
    pub(super) stream: &'a Stream,
    pub(super) a: Operand<'a, T>,
    pub(super) b: Operand<'a, T>,
    pub(super) c: SliceMut<'a, O>,
    pub(super) extra: AnyArgs<'a, X>,
    pub(super) params: Params<F>,
}

impl<T, O, X: SharedParams, F> fmt::Debug for Problem<'_, T, O, X, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Params { m, n, k, .. } = &self.params;
        f.debug_struct("Problem").field("m", m).field("n", n).field("k", k).finish_non_exhaustive()
    }
}

/// Rows of tiles per band. See [`Params::tile_origin`].
const BAND_HEIGHT: u32 = 8;

/// The scalar arguments of a GEMM kernel. A is `m` × `k`, B is `k` × `n`, and C is `m` × `n`.
#[derive(Clone, Copy)]
pub(super) struct Params<F> {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    /// C's leading dimension.
    pub stride: usize,
    pub alpha: f32,
    pub beta: f32,
    pub epilogue: F,
}

impl<F> Params<F> {
    /// How many tiles of this size cover the result. A buffer's size keeps that far below 2³¹.
    #[inline(always)]
    pub fn tiles(&self, [rows, columns]: [u32; 2]) -> u32 {
        self.m.div_ceil(rows).wrapping_mul(self.n.div_ceil(columns))
    }

    /// The first row and column of tile number `tile`. This is the rasterisation order: tiles go
    /// down each column of a band of rows, so that concurrent blocks share operands in the L2
    /// cache.
    #[inline(always)]
    pub fn tile_origin(&self, tile: u32, [rows, columns]: [u32; 2]) -> [u32; 2] {
        let (tiles_m, tiles_n) = (self.m.div_ceil(rows), self.n.div_ceil(columns));
        let in_band = tiles_n.wrapping_mul(BAND_HEIGHT).max(1);
        let (band, at) = (tile / in_band, tile % in_band);
        let top = band.wrapping_mul(BAND_HEIGHT);
        let height = tiles_m.wrapping_sub(top).clamp(1, BAND_HEIGHT);
        // Every other band runs backward, and so starts on columns that are still in the cache.
        let left = if band % 2 == 0 {
            at / height
        } else {
            tiles_n.wrapping_sub(1).wrapping_sub(at / height)
        };
        [top.wrapping_add(at % height).wrapping_mul(rows), left.wrapping_mul(columns)]
    }

    /// The index of an element of C.
    #[inline(always)]
    pub fn index(&self, row: usize, column: usize) -> usize {
        row.wrapping_mul(self.stride).wrapping_add(column)
    }
}
