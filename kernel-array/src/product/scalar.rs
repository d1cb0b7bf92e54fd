//! The element types of products.

use super::gemm::{Gemm, NoGemm, WithGemm};
use crate::number::Number;
use crate::number::sealed::Accumulate;
use kernel_runtime::{Pod, bf16, f16};
use num_complex::Complex;

/// A [`Number`] in a matrix product, which any can be.
///
/// `f16` and `bf16` are multiplied and added in `f32`. Integers wrap around, as NumPy's do.
pub trait LinalgScalar: Number + PartialEq + MultiplyAdd {}

pub trait MultiplyAdd: Pod + Send {
    /// The accumulator's type. Its zero is all zero bytes.
    type Sum: Pod + Send + num_traits::One;
    type Gemm: Gemm<Self>;

    fn to_sum(self) -> Self::Sum;
    fn from_sum(sum: Self::Sum) -> Self;
    /// `a × b + c`.
    fn multiply_add(a: Self::Sum, b: Self::Sum, c: Self::Sum) -> Self::Sum;
    fn add_sums(a: Self::Sum, b: Self::Sum) -> Self::Sum;
}

macro_rules! scalars {
    ($($($type:ty),* => $sum:ty, $gemm:ty, $to:expr, $from:expr, $fma:expr, $add:expr;)*) => {$($(
        impl LinalgScalar for $type {}

        #[allow(clippy::redundant_closure_call)]
        impl MultiplyAdd for $type {
            type Sum = $sum;
            type Gemm = $gemm;

            #[inline(always)]
            fn to_sum(self) -> $sum {
                $to(self)
            }

            #[inline(always)]
            fn from_sum(sum: $sum) -> Self {
                $from(sum)
            }

            #[inline(always)]
            fn multiply_add(a: $sum, b: $sum, c: $sum) -> $sum {
                $fma(a, b, c)
            }

            #[inline(always)]
            fn add_sums(a: $sum, b: $sum) -> $sum {
                $add(a, b)
            }
        }
    )*)*};
}

scalars! {
    f16, bf16, f32 => f32, WithGemm, Self::widen, Self::narrow, f32::mul_add, f32::plus;
    f64 => f64, WithGemm, Self::from, Self::from, f64::mul_add, f64::plus;
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => Self, NoGemm, Self::from, Self::from,
        |a: Self, b, c| a.wrapping_mul(b).wrapping_add(c), Self::wrapping_add;
    Complex<f32>, Complex<f64> => Self, NoGemm, Self::widen, Self::narrow,
        |a: Self, b: Self, c: Self| Self::new(
            a.re.mul_add(b.re, (-a.im).mul_add(b.im, c.re)),
            a.re.mul_add(b.im, a.im.mul_add(b.re, c.im)),
        ),
        Self::plus;
}
