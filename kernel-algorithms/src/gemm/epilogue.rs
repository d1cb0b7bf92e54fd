//! What the three kernels share: the order of the tiles, and the way from sums to results.

use super::Scalar;
use kernel_runtime::prelude::*;
use kernel_runtime::{Tile, mma};

/// The user's closure.
pub trait Epilogue<X>: Fn(f32, usize, usize, &[X]) -> f32 + Copy + Send + 'static {}

impl<X, F: Fn(f32, usize, usize, &[X]) -> f32 + Copy + Send + 'static> Epilogue<X> for F {}

/// Where a warp leaves some sums times `alpha`, so that one short loop can finish them row by row.
pub(super) type EpilogueScratch = Tile<f32, 16, 32>;

/// How many rows of tiles make a band.
const BAND_HEIGHT: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Params<F> {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    /// The result's.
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

    /// The first row and column of a tile. Tiles go down the columns of a band of rows, so that
    /// those in work together share their factors in the cache.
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

    #[inline(always)]
    pub fn index(&self, row: usize, column: usize) -> usize {
        row.wrapping_mul(self.stride).wrapping_add(column)
    }

    /// Stashes 16 sums of each lane, from `first` on, that lie as the tensor cores leave them.
    #[inline(always)]
    pub fn store_scratch<const N: usize>(
        &self,
        scratch: &EpilogueScratch,
        accumulators: &[f32; N],
        first: usize,
    ) {
        for pair in 0..8 {
            unroll!();
            let ((row, column), at) = (mma::position(2 * pair), first + 2 * pair);
            scratch
                .run::<2>(row, column)
                .set([self.alpha * accumulators[at], self.alpha * accumulators[at + 1]]);
        }
    }

    /// Has the warp finish the sums that it has stashed, which belong from `top` and `left` on.
    #[inline(always)]
    pub fn run_epilogue<O: Scalar, X>(
        &self,
        scratch: &EpilogueScratch,
        [top, left]: [u32; 2],
        c: &[Slot<O>],
        extra: &[X],
    ) where
        F: Epilogue<X>,
    {
        warp::sync();
        let lane = warp::lane() as usize % 32;
        let column = left as usize + lane;
        let rows = if column < self.n as usize { self.m.saturating_sub(top).min(16) } else { 0 };
        for row_offset in 0..rows as usize {
            unroll!(1);
            let row = top as usize + row_offset;
            // The host has checked the size. A panic here would only add code to each copy.
            let Some(to) = c.get(self.index(row, column)) else { break };
            let mut value = scratch.at(row_offset, lane).get();
            if self.beta != 0.0 {
                value = self.beta.mul_add(to.get().to_f32(), value);
            }
            to.set(O::from_f32((self.epilogue)(value, row, column, extra)));
        }
        warp::sync();
    }
}

/// `&*place`, without the checks that a dev build would put at every use.
///
/// # Safety
///
/// As for `&*place`.
#[inline(always)]
#[allow(clippy::transmute_ptr_to_ref)]
pub(super) unsafe fn deref_unchecked<'a, P>(pointer: *const P) -> &'a P {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute(pointer) }
}
