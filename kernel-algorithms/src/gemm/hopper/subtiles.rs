//! The persistent kernel's epilogue, which works in registers on pieces that fill a staging buffer.

use crate::gemm::element::Scalar;
use crate::gemm::epilogue::{Epilogue, Output, deref_unchecked};
use crate::gemm::prefetch::prefetch;
use crate::gemm::problem::Params;
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;
use kernel_runtime::{SharedParams, mma};

/// A warp's 16 rows of a tile, in pieces of `WIDTH` columns.
pub struct Subtiles<const WIDTH: usize> {
    pub top: u32,
    pub left: u32,
    /// The columns that a narrow tile lacks, whose subtiles come first.
    pub unused: u32,
    /// The rows and columns of C's tensor map.
    pub mapped: [usize; 2],
}

impl<const WIDTH: usize> Subtiles<WIDTH> {
    /// A subtile's first column, and whether the tile has it.
    #[inline(always)]
    pub fn left(&self, subtile: usize) -> (u32, bool) {
        let offset = (subtile * WIDTH) as u32;
        (self.left.wrapping_add(offset).wrapping_sub(self.unused), offset >= self.unused)
    }

    /// The row and column of this lane's first element, if TMA can store the whole subtile.
    #[inline(always)]
    pub fn first_if_whole(&self, subtile: usize) -> Option<[usize; 2]> {
        let ((left, is_used), (row, column)) = (self.left(subtile), mma::position(0));
        let is_inside =
            (self.top as usize + 16 <= self.mapped[0]) & (left as usize + WIDTH <= self.mapped[1]);
        (is_used & is_inside)
            .then_some([(self.top | row as u32) as usize, (left & !7 | column as u32) as usize])
    }

    /// Loads this lane's elements of a whole subtile of `c`, unless `beta` is zero.
    #[inline(always)]
    pub(in crate::gemm) fn load_old<O: Scalar, X: SharedParams, F: Epilogue<f32, X>>(
        &self,
        subtile: usize,
        params: &Params<f32, F>,
        output: &Output<'_, '_, O, X, F>,
        c: &[Slot<O>],
        to: &mut [u32; 16],
    ) {
        let Some([row, column]) = self.first_if_whole(subtile).filter(|_| params.beta != 0.0)
        else {
            return;
        };
        // A load costs as much for 16 bytes of a row as for 128. So for 16-bit results, a lane takes 16
        // bytes here, and `share_old` gives each its own.
        let (lane, is_narrow) = (warp::lane() as usize % 4, const { size_of::<O>() == 2 });
        let upper = c.as_ptr().wrapping_add(output.index(row, column));
        let upper = upper.wrapping_add(if is_narrow { 6 * lane } else { 0 });
        let rows = [upper, upper.wrapping_add(params.stride.wrapping_mul(8))];
        for at in 0..if is_narrow { 4 } else { 8 } {
            unroll!();
            let first = rows[at % 2].wrapping_add(at / 2 * if is_narrow { 32 } else { 8 });
            // SAFETY: the run is within the subtile, whose rows are aligned, at a multiple of its length.
            unsafe {
                if is_narrow {
                    to.as_chunks_mut().0[at] =
                        deref_unchecked::<Run<Slot<u32>, 4>>(first.cast()).get();
                } else {
                    to.as_chunks_mut().0[at] =
                        deref_unchecked::<Run<Slot<u32>, 2>>(first.cast()).get();
                }
            }
        }
    }

    /// Starts to bring the subtiles' elements of `c` into the L2 cache, unless `beta` is zero.
    #[inline(always)]
    pub(in crate::gemm) fn prefetch_old<O: Scalar, X: SharedParams, F: Epilogue<f32, X>>(
        &self,
        params: &Params<f32, F>,
        output: &Output<'_, '_, O, X, F>,
        c: &[Slot<O>],
    ) {
        let lane = warp::lane() as usize % 32;
        for pair in 0..if params.beta == 0.0 { 0 } else { (256 - self.unused as usize) / WIDTH / 2 }
        {
            unroll!(1);
            let column = (self.left as usize).wrapping_add((2 * pair + lane / 16) * WIDTH);
            if let Some(first) = c.get(output.index(self.top as usize | (lane % 16), column)) {
                prefetch(first);
            }
        }
    }
}

/// Turns the runs that [`Subtiles::load_old`] gave for 16-bit results into this lane's own pairs, in the
/// accumulators' order. That transposes each run's words among four lanes.
#[inline(always)]
fn share_old(runs: &[u32; 16]) -> [u32; 16] {
    let (mut words, mut pairs) = (*runs, [0; 16]);
    // Lanes that have diverged would take a slow path at each shuffle.
    warp::sync();
    for distance in [1, 2] {
        unroll!();
        let (is_high, mut passed) = (warp::lane() as usize & distance != 0, [0; 8]);
        let low = |at: usize| 2 * at - at % distance;
        for at in 0..8 {
            unroll!();
            passed[at] = if is_high { words[low(at)] } else { words[low(at) + distance] };
        }
        passed = warp::shuffle_xor(passed, distance as u32);
        for at in 0..8 {
            unroll!();
            let (x, y) = (words[low(at)], words[low(at) + distance]);
            (words[low(at)], words[low(at) + distance]) =
                if is_high { (passed[at], y) } else { (x, passed[at]) };
        }
    }
    for at in 0..16 {
        unroll!();
        pairs[at / 8 * 8 + at % 4 * 2 + at / 4 % 2] = words[at];
    }
    pairs
}

/// Applies `alpha` and `beta` to the accumulators of one subtile, whose elements of C were `old`.
#[inline(always)]
pub(in crate::gemm) fn scale<O: Scalar, F>(
    params: &Params<f32, F>,
    accumulators: &mut [f32],
    old: &[u32; 16],
) {
    if (params.alpha == 1.0) & (params.beta == 0.0) {
        return;
    }
    let per_word = const { 4 / size_of::<O>() };
    for at in 0..const { 64 / size_of::<O>() } {
        unroll!();
        accumulators[at] *= params.alpha;
    }
    if params.beta == 0.0 {
        return;
    }
    let old = if const { size_of::<O>() == 2 } { share_old(old) } else { *old };
    for at in 0..const { 64 / size_of::<O>() } {
        unroll!();
        // Through a copy, so that each word stays whole until now.
        let word = [old[at / per_word]];
        let old = bytemuck::cast_slice::<_, O>(&word)[at % per_word];
        accumulators[at] = params.beta.mul_add(old.widen(), accumulators[at]);
    }
}

/// Applies the user's closure to the values of one subtile. This lane's first is at `row` and `column`.
#[inline(always)]
pub(in crate::gemm) fn apply_epilogue<
    O: Scalar,
    X: SharedParams,
    F: Epilogue<f32, X>,
    const WIDTH: usize,
>(
    output: &Output<'_, '_, O, X, F>,
    values: &mut [f32],
    row: usize,
    column: usize,
) {
    let row = output.closure_row(row);
    for step in 1..WIDTH / 2 + 1 {
        unroll!();
        // From the last to the first, so that one bounds check in the closure proves the rest.
        let at = WIDTH / 2 - step;
        values[at] = output.apply(values[at], row + (at & 2) * 4, column + (at / 4 * 8 + at % 2));
    }
}
