//! What the three kernels share: the order of the tiles, and the way from sums to results.

use super::Scalar;
use kernel_runtime::prelude::*;
use kernel_runtime::{Tile, mma};

/// The user's closure.
pub trait Epilogue<X>: Fn(f32, usize, usize, &[X]) -> f32 + Copy + Send + 'static {}

impl<X, F: Fn(f32, usize, usize, &[X]) -> f32 + Copy + Send + 'static> Epilogue<X> for F {}

/// Where a warp leaves some sums times `alpha`, so that one short loop can finish them row by row.
pub(super) type Stash = Tile<f32, 16, 32>;

/// How many rows of tiles make a band.
const BAND: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Job<F> {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    /// The result's.
    pub stride: usize,
    pub alpha: f32,
    pub beta: f32,
    pub epilogue: F,
}

impl<F> Job<F> {
    /// How many tiles of this size cover the result. A buffer's size keeps that far below 2³¹.
    #[inline(always)]
    pub fn tiles(&self, [rows, columns]: [u32; 2]) -> u32 {
        self.m.div_ceil(rows).wrapping_mul(self.n.div_ceil(columns))
    }

    /// The first row and column of a tile. Tiles go down the columns of a band of rows, so that
    /// those in work together share their factors in the cache.
    #[inline(always)]
    pub fn corner(&self, tile: u32, [rows, columns]: [u32; 2]) -> [u32; 2] {
        let (down, across) = (self.m.div_ceil(rows), self.n.div_ceil(columns));
        let in_band = across.wrapping_mul(BAND).max(1);
        let (band, at) = (tile / in_band, tile % in_band);
        let top = band.wrapping_mul(BAND);
        let height = down.wrapping_sub(top).clamp(1, BAND);
        // Every other band runs backward, and so starts on columns that are still in the cache.
        let left = if band % 2 == 0 {
            at / height
        } else {
            across.wrapping_sub(1).wrapping_sub(at / height)
        };
        [top.wrapping_add(at % height).wrapping_mul(rows), left.wrapping_mul(columns)]
    }

    #[inline(always)]
    pub fn index(&self, row: usize, column: usize) -> usize {
        row.wrapping_mul(self.stride).wrapping_add(column)
    }

    /// Stashes 16 sums of each lane, from `first` on, that lie as the tensor cores leave them.
    #[inline(always)]
    pub fn stash<const N: usize>(&self, stash: &Stash, sums: &[f32; N], first: usize) {
        for pair in 0..8 {
            unroll!();
            let ((row, column), at) = (mma::position(2 * pair), first + 2 * pair);
            stash.run::<2>(row, column).set([self.alpha * sums[at], self.alpha * sums[at + 1]]);
        }
    }

    /// Has the warp finish the sums that it has stashed, which belong from `top` and `left` on.
    #[inline(always)]
    pub fn finish<O: Scalar, X>(
        &self,
        stash: &Stash,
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
        for below in 0..rows as usize {
            unroll!(1);
            let row = top as usize + below;
            // The host has checked the size. A panic here would only add code to each copy.
            let Some(to) = c.get(self.index(row, column)) else { break };
            let mut value = stash.at(below, lane).get();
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
pub(super) unsafe fn lend<'a, P>(place: *const P) -> &'a P {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute(place) }
}
