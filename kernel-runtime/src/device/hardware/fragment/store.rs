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
        let to = to.rest(origin);
        let (is_aligned, pairs) = (to.has_whole_chunks(COLUMNS), self.registers.as_chunks::<2>().0);
        for pair in 0..const { Self::LEN / 2 } {
            unroll!();
            // SAFETY: the column is even.
            unsafe { store_run(&to, is_aligned, mma::position(pair << 1), pairs[pair]) };
        }
    }
}

impl<T: Half, const COLUMNS: usize> Fragment<T, COLUMNS> {
    /// Writes it to `to`, from the row and column `origin` on. What falls outside is left out.
    #[doc(alias = "store_matrix_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, to: Matrix<'_, Slot<T>>, origin: [usize; 2]) {
        let (to, lane) = (to.rest(origin), warp::lane() as usize & 31);
        let (is_aligned, blocks) = (to.has_whole_chunks(COLUMNS), self.registers.as_chunks().0);
        for block in 0..const { COLUMNS / 16 } {
            unroll!();
            // A block's four registers hold four runs of 8 elements, each shared among four lanes.
            let run: [T; 8] = bytemuck::cast(transpose_in_quad(blocks[block], lane));
            let position = (lane >> 2 | (lane & 1) << 3, block << 4 | (lane & 2) << 2);
            // SAFETY: the column is a multiple of 8.
            unsafe { store_run(&to, is_aligned, position, run) };
        }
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

/// Writes those of `values` that fall inside.
///
/// # Safety
///
/// `is_aligned` must be the window's `has_whole_chunks`, `column` a multiple of `N`, and `N`
/// elements a power of two of at most 16 bytes.
#[inline(always)]
#[track_caller]
unsafe fn store_run<T: Pod, const N: usize>(
    to: &Window<'_, Slot<T>>,
    is_aligned: bool,
    (row, column): (usize, usize),
    values: [T; N],
) {
    if is_aligned {
        if let Some(first) = to.get(row, column) {
            // SAFETY: the run is aligned, and within a chunk that is inside the matrix.
            unsafe { deref_unchecked::<Run<Slot<T>, N>>(first.cast()) }.set(values);
        }
        return;
    }
    for at in 0..N {
        unroll!();
        if let Some(element) = to.get(row, column | at) {
            // SAFETY: it is inside the matrix.
            unsafe { deref_unchecked(element) }.set(values[at]);
        }
    }
}
