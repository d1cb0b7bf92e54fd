//! The epilogue that the three kernels share: from accumulators to elements of C.

use super::Scalar;
use super::problem::Params;
use kernel_runtime::prelude::*;
use kernel_runtime::{SharedParams, Tile, mma};

/// The user's closure.
pub trait Epilogue<X: SharedParams>:
    Fn(f32, usize, usize, X::InKernel<'_>) -> f32 + Copy + Send + 'static
{
}

impl<X: SharedParams, F: Fn(f32, usize, usize, X::InKernel<'_>) -> f32 + Copy + Send + 'static>
    Epilogue<X> for F
{
}

/// Shared memory in which a warp stores accumulators times `alpha`, so that one short loop can run
/// the epilogue on them row by row.
pub(super) type EpilogueScratch = Tile<f32, 16, 32>;

impl<F> Params<F> {
    /// Stores 16 accumulators per lane, from index `first` on, to `scratch`, times `alpha`. They
    /// are in the MMA accumulator layout.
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

    /// Adds `beta × c` to the warp's `scratch`, applies the closure, and stores the results to C
    /// from row `top` and column `left` on.
    #[inline(always)]
    pub fn run_epilogue<O: Scalar, X: SharedParams>(
        &self,
        scratch: &EpilogueScratch,
        [top, left]: [u32; 2],
        c: &[Slot<O>],
        extra: &X::InKernel<'_>,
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
            // The host has checked C's size. A panic here would only add code wherever this is
            // inlined.
            let Some(to) = c.get(self.index(row, column)) else { break };
            let mut value = scratch.at(row_offset, lane).get();
            if self.beta != 0.0 {
                value = self.beta.mul_add(to.get().to_f32(), value);
            }
            to.set(O::from_f32((self.epilogue)(value, row, column, X::copy(extra))));
        }
        warp::sync();
    }
}

/// `&*pointer`, without the checks that a dev build would put at every use.
///
/// # Safety
///
/// `pointer` must be aligned and point to a valid `P`, which may be borrowed for `'a`.
#[inline(always)]
#[allow(clippy::transmute_ptr_to_ref)]
pub(super) unsafe fn deref_unchecked<'a, P>(pointer: *const P) -> &'a P {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute(pointer) }
}
