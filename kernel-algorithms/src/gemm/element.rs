//! The element types.

use super::dispatch;
use super::epilogue::Epilogue;
use super::problem::Problem;
use crate::Result;
use kernel_runtime::memory::{Run, copy_async};
use kernel_runtime::{F8E4M3, F8E5M2, Pod, SharedParams, Slot, bf16, f16, mma, wgmma};
use std::ops::{Add, Mul};

/// An element of a matrix: `f64`, `f32`, `bf16`, `f16`, `F8E4M3` or `F8E5M2`.
pub trait Element: Sealed<<Self as Element>::Accumulator> {
    /// The type of the sums, of `alpha` and `beta`, and of an epilogue's values: `f64` for `f64`, and
    /// otherwise `f32`. The operands and the result must have the same.
    type Accumulator: Real;
}

/// An [`Element`] whose accumulators are `f32`: any but `f64`.
pub trait Scalar: Element<Accumulator = f32> {}

impl<T: Element<Accumulator = f32>> Scalar for T {}

/// `f32` or `f64`.
pub trait Real: Pod + Send + PartialEq + Add<Output = Self> + Mul<Output = Self> {
    const ZERO: Self;

    fn mul_add(self, factor: Self, term: Self) -> Self;
}

/// What the kernels need of an element type whose accumulators are `A`.
pub trait Sealed<A>: Pod + Send {
    fn widen(self) -> A;

    fn narrow(value: A) -> Self;

    /// Rounds two neighbours into one register. For 16-bit types.
    fn pack(_: [A; 2]) -> u32 {
        unreachable!("only 16-bit elements are packed")
    }

    /// `accumulators + a × b` on the tensor cores. For 16-bit types.
    fn mma(_a: [u32; 4], _b: [u32; 2], _accumulators: [A; 4]) -> [A; 4] {
        unreachable!("only 16-bit elements take this instruction")
    }

    /// Copies into shared memory, asynchronously where that needs no conversion.
    #[inline(always)]
    fn stage(to: &Slot<A>, from: &Self)
    where
        A: Pod,
    {
        to.set(from.widen());
    }

    #[inline(always)]
    fn stage_run<const N: usize>(to: &Run<Slot<A>, N>, from: &Run<Self, N>)
    where
        A: Pod,
    {
        to.set(from.get().map(Self::widen));
    }

    fn launch<O, X, F, const TA: bool, const TB: bool>(
        problem: Problem<'_, Self, O, X, F>,
    ) -> Result<()>
    where
        O: Element<Accumulator = A>,
        X: SharedParams,
        F: Epilogue<A, X>;
}

/// A type that `wgmma` multiplies.
pub(super) trait Narrow: Scalar + wgmma::Element<Sum = f32> {}

impl<T: Scalar + wgmma::Element<Sum = f32>> Narrow for T {}

/// One that `mma.sync` multiplies too.
pub(super) trait Half: Narrow + mma::Element<Sum = f32> {}

impl<T: Narrow + mma::Element<Sum = f32>> Half for T {}

macro_rules! reals {
    ($($real:ident)*) => {$(
        impl Real for $real {
            const ZERO: Self = 0.0;

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                $real::mul_add(self, factor, term)
            }
        }
    )*};
}
reals!(f32 f64);

/// Takes rows of `element: accumulator, widen, narrow, dispatch function { more methods }`.
macro_rules! elements {
    ($($type:ty: $wide:ty, $widen:expr, $narrow:expr, $dispatch:ident { $($more:tt)* })*) => {$(
        impl Element for $type {
            type Accumulator = $wide;
        }

        impl Sealed<$wide> for $type {
            #[inline(always)]
            fn widen(self) -> $wide {
                $widen(self)
            }

            #[inline(always)]
            fn narrow(value: $wide) -> Self {
                $narrow(value)
            }

            fn launch<O, X, F, const TA: bool, const TB: bool>(
                problem: Problem<'_, Self, O, X, F>,
            ) -> Result<()>
            where
                O: Element<Accumulator = $wide>,
                X: SharedParams,
                F: Epilogue<$wide, X>,
            {
                dispatch::$dispatch::<Self, O, X, F, TA, TB>(problem)
            }

            $($more)*
        }
    )*};
}

macro_rules! half_methods {
    ($pair:ident) => {
        #[inline(always)]
        fn pack(pair: [f32; 2]) -> u32 {
            kernel_runtime::$pair::from_f32(pair).to_bits()
        }

        #[inline(always)]
        fn mma(a: [u32; 4], b: [u32; 2], accumulators: [f32; 4]) -> [f32; 4] {
            mma::multiply::<Self>(
                mma::A::from_registers(a),
                mma::B::from_registers(b),
                accumulators,
            )
        }
    };
}

elements! {
    f64: f64, f64::from, f64::from, doubles {}
    f32: f32, f32::from, f32::from, singles {
        #[inline(always)]
        fn stage(to: &Slot<f32>, from: &Self) {
            copy_async(to, from);
        }

        #[inline(always)]
        fn stage_run<const N: usize>(to: &Run<Slot<f32>, N>, from: &Run<Self, N>) {
            copy_async(to, from);
        }
    }
    bf16: f32, bf16::to_f32, bf16::from_f32, halves { half_methods!(Bf16x2); }
    f16: f32, f16::to_f32, f16::from_f32, halves { half_methods!(F16x2); }
    F8E4M3: f32, F8E4M3::to_f32, F8E4M3::from_f32, bytes {}
    F8E5M2: f32, F8E5M2::to_f32, F8E5M2::from_f32, bytes {}
}
