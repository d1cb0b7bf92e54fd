//! Stores a fragment to a matrix.

use super::matrix::Window;
use super::{Fragment, Half, Matrix};
use crate::device::hardware::deref_unchecked;
use crate::memory::Run;
use crate::{Pod, Slot, mma, unroll, warp};
use std::hint::select_unpredictable;

impl<const COLUMNS: usize> Fragment<f32, COLUMNS> {
    /// Writes it to `to`, from the row and column `origin` on. What falls outside is left out.
    #[doc(alias = "store_matrix_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, to: Matrix<'_, Slot<f32>>, origin: [usize; 2]) {
        let runs = self.registers().as_chunks::<2>().0;
        // SAFETY: each column is even.
        unsafe {
            store_runs(
                &to.rest(origin),
                COLUMNS,
                runs,
                #[inline(always)]
                |pair| mma::position(pair << 1),
            )
        };
    }
}

impl<T: Half, const COLUMNS: usize> Fragment<T, COLUMNS> {
    /// Writes it to `to`, from the row and column `origin` on. What falls outside is left out.
    #[doc(alias = "store_matrix_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, to: Matrix<'_, Slot<T>>, origin: [usize; 2]) {
        let (lane, mut transposed) = (warp::lane() as usize & 31, *self);
        let blocks = transposed.registers_mut().as_chunks_mut().0;
        for block in &mut *blocks {
            unroll!();
            // A block's four registers hold four runs of 8 elements, each shared among four lanes.
            *block = transpose_in_quad(*block, lane);
        }
        let (row, column) = (lane >> 2 | (lane & 1) << 3, (lane & 2) << 2);
        let runs: &[[T; 8]] = bytemuck::cast_slice(blocks);
        // SAFETY: each column is a multiple of 8.
        unsafe {
            store_runs(
                &to.rest(origin),
                COLUMNS,
                runs,
                #[inline(always)]
                |block| (row, block << 4 | column),
            )
        };
    }
}

/// Transposes 4 × 4 words: lane `l` of four neighbours gets word `l` of each of them.
#[inline(always)]
#[track_caller]
fn transpose_in_quad([a, b, c, d]: [u32; 4], lane: usize) -> [u32; 4] {
    #[inline(always)]
    #[track_caller]
    fn exchange(low: u32, high: u32, lane: usize, bit: u32) -> (u32, u32) {
        let is_high = lane as u32 & bit != 0;
        // With branches, each side would get a shuffle of its own.
        let other = warp::shuffle_xor(select_unpredictable(is_high, low, high), bit);
        (select_unpredictable(is_high, other, low), select_unpredictable(is_high, high, other))
    }
    let ((a, b), (c, d)) = (exchange(a, b, lane, 1), exchange(c, d, lane, 1));
    let ((a, c), (b, d)) = (exchange(a, c, lane, 2), exchange(b, d, lane, 2));
    [a, b, c, d]
}

/// Writes each run at its `position` in a tile of `columns`, leaving out what falls outside.
///
/// # Safety
///
/// `N` elements must be a power of two of at most 16 bytes, and each column a multiple of `N` below
/// `columns`.
#[inline(always)]
#[track_caller]
unsafe fn store_runs<T: Pod, const N: usize>(
    to: &Window<'_, Slot<T>>,
    columns: usize,
    runs: &[[T; N]],
    position: impl Fn(usize) -> (usize, usize),
) {
    if to.has_whole_chunks(columns) {
        for (at, &run) in runs.iter().enumerate() {
            unroll!();
            let (row, column) = position(at);
            if let Some(first) = to.get(row, column) {
                // SAFETY: the run is aligned, and within a chunk that is inside the matrix.
                unsafe { deref_unchecked::<Run<Slot<T>, N>>(first.cast()) }.set(run);
            }
        }
        return;
    }
    for (at, &value) in runs.as_flattened().iter().enumerate() {
        unroll!();
        let (row, column) = position(at / N);
        if let Some(element) = to.get(row, column | (at % N)) {
            // SAFETY: it is inside the matrix.
            unsafe { deref_unchecked(element) }.set(value);
        }
    }
}
