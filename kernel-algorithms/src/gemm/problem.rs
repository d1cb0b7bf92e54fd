//! A checked GEMM's arguments, and how blocks share its work.

use super::element::Element;
use super::operand::Operand;
use super::plan::Plan;
use kernel_runtime::{AnyArgs, Buffer, SharedParams, SliceMut, Stream};
use std::fmt;

/// The arguments of a GEMM whose shapes have been checked, and whose result is not empty.
pub struct Problem<'a, T, O: Element, X: SharedParams, F> {
    pub(super) stream: &'a Stream,
    /// The caller's choice, if it made one.
    pub(super) plan: Option<Plan>,
    pub(super) a: Operand<'a, T>,
    pub(super) b: Operand<'a, T>,
    pub(super) c: SliceMut<'a, O>,
    pub(super) extra: AnyArgs<'a, X>,
    pub(super) params: Params<O::Accumulator, F>,
}

impl<T, O: Element, X: SharedParams, F> fmt::Debug for Problem<'_, T, O, X, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Params { m, n, k, .. } = &self.params;
        f.debug_struct("Problem").field("m", m).field("n", n).field("k", k).finish_non_exhaustive()
    }
}

/// The arguments of the kernel that multiplies. K is not zero.
pub(super) struct Launch<'a, T, O: Element, X: SharedParams, F> {
    pub stream: &'a Stream,
    pub a: Operand<'a, T>,
    pub b: Operand<'a, T>,
    pub c: &'a mut SliceMut<'a, O>,
    /// If K is split, the kernel writes here and not to C.
    pub partials: Option<&'a mut Buffer<O::Accumulator>>,
    pub extra: AnyArgs<'a, X>,
    pub params: Params<O::Accumulator, F>,
}

/// Rows of tiles per band. See [`Params::tile_origin`].
const BAND_HEIGHT: u32 = 8;

/// The scalar arguments of a GEMM kernel. A is `m` × `k`, B is `k` × `n`, and C is `m` × `n`.
#[derive(Clone, Copy)]
pub(super) struct Params<A, F> {
    pub batches: u32,
    /// Whether every product takes the same A, and the same B.
    pub is_shared: [bool; 2],
    pub m: u32,
    pub n: u32,
    pub k: u32,
    /// The parts into which K is [split](super::split). None is empty.
    pub splits: u32,
    /// The length of each part but the last, which is a multiple of any kernel's K tile.
    pub split_len: u32,
    /// The distance between C's matrices.
    pub batch_stride: usize,
    /// C's leading dimension.
    pub stride: usize,
    pub alpha: A,
    pub beta: A,
    pub epilogue: F,
}

/// One block's work: a tile of one product, over a part of K.
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub tile_origin: [u32; 2],
    pub batch: u32,
    /// The product's matrices of A and of B.
    pub matrices: [u32; 2],
    pub split: u32,
    pub k_start: u32,
    pub k_len: u32,
}

impl<A, F> Params<A, F> {
    /// How many tiles of this size cover one result. A buffer's size keeps that far below 2³¹.
    #[inline(always)]
    pub fn tiles(&self, [rows, columns]: [u32; 2]) -> u32 {
        self.m.div_ceil(rows).wrapping_mul(self.n.div_ceil(columns))
    }

    /// How many pieces of [`Work`] there are.
    pub fn blocks(&self, tile: [u32; 2]) -> usize {
        self.tiles(tile) as usize * self.batches as usize * self.splits as usize
    }

    /// The piece with this number.
    #[inline(always)]
    pub fn work(&self, index: u32, tile: [u32; 2]) -> Work {
        let (at, batch, split) = self.locate(index, self.tiles(tile));
        self.work_at(self.tile_origin(at, tile), batch, split)
    }

    /// The tile, product and split of piece number `index`, if each result has this many `tiles`.
    #[inline(always)]
    pub fn locate(&self, index: u32, tiles: u32) -> (u32, u32, u32) {
        if index < tiles {
            return (index, 0, 0);
        }
        let (rest, splits) = (index / tiles.max(1), self.splits.max(1));
        (index % tiles.max(1), rest / splits, rest % splits)
    }

    #[inline(always)]
    pub fn work_at(&self, tile_origin: [u32; 2], batch: u32, split: u32) -> Work {
        let k_start = split.wrapping_mul(self.split_len);
        let k_len = self.k.wrapping_sub(k_start).min(self.split_len);
        let matrices =
            [if self.is_shared[0] { 0 } else { batch }, if self.is_shared[1] { 0 } else { batch }];
        Work { tile_origin, batch, matrices, split, k_start, k_len }
    }

    /// The first row and column of tile number `tile`. This is the rasterisation order: tiles go
    /// down each column of a band of rows, so that concurrent blocks share operands in the L2
    /// cache.
    #[inline(always)]
    fn tile_origin(&self, tile: u32, [rows, columns]: [u32; 2]) -> [u32; 2] {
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
}
