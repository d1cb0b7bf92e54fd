//! The element types.

use super::epilogue::Epilogue;
use super::problem::Problem;
use super::{launch_halves, simt};
use crate::Result;
use kernel_runtime::memory::{Run, copy_async};
use kernel_runtime::{
    Bf16x2, F16x2, Pod, SharedParams, Slot, Tile, bf16, f16, mma, unroll, warp, wgmma,
};

/// An element of a matrix: `f32`, `bf16` or `f16`.
pub trait Scalar: Sealed {}

/// What the kernels need of an element type.
pub trait Sealed: Pod {
    fn to_f32(self) -> f32;

    fn from_f32(value: f32) -> Self;

    /// Converts and packs as many values as fill 16 registers.
    fn pack(values: &[f32]) -> [u32; 16];

    /// Stores a warp's packed fragment, in the MMA accumulator layout, to a staging buffer.
    fn store_fragment<const WIDTH: usize>(staging: &Tile<Self, 16, WIDTH>, words: [u32; 16]);

    /// Copies into shared memory, asynchronously where that needs no conversion.
    #[inline(always)]
    fn stage(to: &Slot<f32>, from: &Self) {
        to.set(from.to_f32());
    }

    #[inline(always)]
    fn stage_run(to: &Run<Slot<f32>, 4>, from: &Run<Self, 4>) {
        let [a, b, c, d] = from.get();
        to.set([a.to_f32(), b.to_f32(), c.to_f32(), d.to_f32()]);
    }

    fn launch<O: Scalar, X: SharedParams, F: Epilogue<X>, const TA: bool, const TB: bool>(
        problem: Problem<'_, Self, O, X, F>,
    ) -> Result<()>;
}

/// A type that the tensor cores multiply.
pub(super) trait Half: Scalar + mma::Element<Sum = f32> + wgmma::Element<Sum = f32> {}

impl Scalar for f32 {}

impl Sealed for f32 {
    #[inline(always)]
    fn to_f32(self) -> f32 {
        self
    }

    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn pack(values: &[f32]) -> [u32; 16] {
        bytemuck::cast(values.as_chunks::<16>().0[0])
    }

    #[inline(always)]
    fn store_fragment<const WIDTH: usize>(staging: &Tile<Self, 16, WIDTH>, words: [u32; 16]) {
        for pair in 0..8 {
            unroll!();
            let (row, column) = mma::position(2 * pair);
            staging.run::<2>(row, column).set(bytemuck::cast(words.as_chunks::<2>().0[pair]));
        }
    }

    #[inline(always)]
    fn stage(to: &Slot<f32>, from: &Self) {
        copy_async(to, from);
    }

    #[inline(always)]
    fn stage_run(to: &Run<Slot<f32>, 4>, from: &Run<Self, 4>) {
        copy_async(to, from);
    }

    fn launch<O: Scalar, X: SharedParams, F: Epilogue<X>, const TA: bool, const TB: bool>(
        problem: Problem<'_, Self, O, X, F>,
    ) -> Result<()> {
        simt::launch::<Self, O, X, F, TA, TB, 4, 2>(problem)
    }
}

macro_rules! halves {
    ($($half:ident $pair:ident;)*) => {$(
        impl Scalar for $half {}

        impl Half for $half {}

        impl Sealed for $half {
            #[inline(always)]
            fn to_f32(self) -> f32 {
                $half::to_f32(self)
            }

            #[inline(always)]
            fn from_f32(value: f32) -> Self {
                $half::from_f32(value)
            }

            #[inline(always)]
            fn pack(values: &[f32]) -> [u32; 16] {
                let mut words = [0; 16];
                for pair in 0..16 {
                    unroll!();
                    words[pair] = $pair::from_f32(values.as_chunks().0[pair]).to_bits();
                }
                words
            }

            #[inline(always)]
            fn store_fragment<const WIDTH: usize>(staging: &Tile<Self, 16, WIDTH>, words: [u32; 16]) {
                let lane = warp::lane() as usize % 32;
                for matrix_group in 0..4 {
                    unroll!();
                    let row = staging.run::<8>(lane % 16, 16 * matrix_group + lane / 16 * 8);
                    mma::store_matrices(row, words.as_chunks::<4>().0[matrix_group]);
                }
            }

            fn launch<O: Scalar, X: SharedParams, F: Epilogue<X>, const TA: bool, const TB: bool>(
                problem: Problem<'_, Self, O, X, F>,
            ) -> Result<()> {
                launch_halves::<Self, O, X, F, TA, TB>(problem)
            }
        }
    )*};
}

halves! {
    bf16 Bf16x2;
    f16 F16x2;
}
