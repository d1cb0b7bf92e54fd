//! The persistent kernel's stores: a warp writes 16 rows of results to a staging buffer, which TMA
//! stores while the warp goes on.

use crate::gemm::element::Scalar;
use crate::gemm::epilogue::deref_unchecked;
use kernel_runtime::prelude::*;
use kernel_runtime::{TensorMap, Tile, mma, tma};

/// Staging buffers per consumer warp.
pub const STAGING_BUFFERS: usize = 2;
/// The size of one.
pub const STAGING_BYTES: usize = 2048;

/// C's matrices. `WIDTH` is the number of results in a row of a staging buffer.
pub type ResultMap<O, const WIDTH: usize> = TensorMap<Slot<O>, 16, WIDTH, 3>;

/// One lane's packed results for one staging buffer, and their position in C.
pub struct Fragment {
    words: [u32; 16],
    /// The matrix, row and column.
    origin: [u32; 3],
    is_pending: bool,
}

impl Fragment {
    pub const NONE: Self = Self { words: [0; 16], origin: [0; 3], is_pending: false };

    /// Converts and packs as many `values` as fill 16 registers.
    #[inline(always)]
    pub fn new<O: Scalar>(values: &[f32], origin: [u32; 3]) -> Self {
        let mut words = [0; 16];
        for at in 0..16 {
            unroll!();
            words[at] = if const { size_of::<O>() == 4 } {
                values[at].to_bits()
            } else {
                O::pack(values.as_chunks().0[at])
            };
        }
        Self { words, origin, is_pending: true }
    }

    /// Writes the warp's fragments to a staging buffer and starts its TMA store. Calls must use the
    /// buffers in rotation.
    #[inline(always)]
    pub fn store<O: Scalar, const WIDTH: usize>(
        &self,
        buffer: &Tile<O, 16, WIDTH>,
        c: &ResultMap<O, WIDTH>,
    ) {
        tma::wait_stores::<{ STAGING_BUFFERS - 1 }>();
        warp::sync();
        assert!(size_of_val(buffer) == STAGING_BYTES);
        // SAFETY: both tiles are 16 rows of 128 bytes, and any bytes make either's elements.
        let words: &Tile<u32, 16, 32> = unsafe { deref_unchecked(buffer.as_ptr().cast()) };
        let lane = warp::lane() as usize % 32;
        if const { size_of::<O>() == 4 } {
            for pair in 0..8 {
                unroll!();
                let (row, column) = mma::position(2 * pair);
                words.run(row, column).set(self.words.as_chunks::<2>().0[pair]);
            }
        } else {
            for matrices in 0..4 {
                unroll!();
                let row = words.run::<4>(lane % 16, 8 * matrices + lane / 16 * 4);
                mma::store_matrices(row, self.words.as_chunks::<4>().0[matrices]);
            }
        }
        tma::fence();
        warp::sync();
        if lane == 0 {
            // The masks change no value, but let the compiler drop the store's checks.
            let [batch, top, left] = self.origin;
            c.store(
                [batch as i32 & i32::MAX, top as i32 & 0x7FFF_FFF0, left as i32 & 0x7FFF_FFF0],
                buffer,
            );
        }
    }
}

#[inline(always)]
pub fn store_deferred<O: Scalar, const WIDTH: usize>(
    deferred: &[Fragment; STAGING_BUFFERS],
    staging: &[Tile<O, 16, WIDTH>],
    c: &ResultMap<O, WIDTH>,
) {
    for buffer in 0..STAGING_BUFFERS {
        unroll!();
        if deferred[buffer].is_pending {
            deferred[buffer].store(&staging[buffer], c)
        } else {
            tma::wait_stores::<0>()
        }
    }
}
