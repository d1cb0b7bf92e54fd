//! What variances, sorts, quantiles and sums by group need of a real number.

use kernel_algorithms::{Bits, Key, Summand};
use kernel_runtime::{Pod, atomic, bf16, f16};
use std::ops::{Add, Div, Mul, Sub};

/// `f32` or `f64`.
pub trait Float:
    Pod
    + Send
    + PartialEq
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + From<f32>
    + Into<f64>
{
    fn rounded(value: f64) -> Self;
    fn root(self) -> Self;
}

/// The sealed part of `Real`, for a number whose mean is a `Mean`.
pub trait Statistic<Mean>: Copy {
    /// The type in which a variance is accumulated.
    type Float: Float;
    /// The accumulator of a sum by group. It has 64 bits, and its zero is all zero bytes.
    type Wide: atomic::Summable + Send + PartialEq;
    /// The unsigned integer of the same size.
    type SortKey: Bits;

    fn to_float(self) -> Self::Float;
    fn round_to_mean(value: f64) -> Mean;

    fn to_wide(self) -> Self::Wide;
    fn add_wide(left: Self::Wide, right: Self::Wide) -> Self::Wide;
    /// Panics where a sum of this type would.
    fn from_wide(total: Self::Wide) -> Self;

    /// An integer in the order of the numbers, with NaNs of either sign last.
    fn to_sort_key(self) -> Self::SortKey;
    fn from_sort_key(key: Self::SortKey) -> Self;
    /// The same value for all NaNs, and for both zeros. Any other number is unchanged.
    fn canonical(self) -> Self;
}

/// Writes methods that are always inlined.
macro_rules! methods {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(clippy::unnecessary_cast)]
        fn $name($($argument: $type),*) -> $result {
            $body
        }
    )*};
}

impl Float for f32 {
    methods! {
        rounded(value: f64) -> Self = value as Self;
        root(self: Self) -> Self = self.sqrt();
    }
}

impl Float for f64 {
    methods! {
        rounded(value: f64) -> Self = value;
        root(self: Self) -> Self = self.sqrt();
    }
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Statistic<f64> for $type {
            type Float = f64;
            type Wide = <Self as Summand>::Total;
            type SortKey = <Self as Key>::Bits;

            methods! {
                to_float(self: Self) -> f64 = self as f64;
                round_to_mean(value: f64) -> f64 = value;
                to_wide(self: Self) -> Self::Wide = self.widen();
                add_wide(left: Self::Wide, right: Self::Wide) -> Self::Wide = left.wrapping_add(right);
                from_wide(total: Self::Wide) -> Self = Self::narrow(total);
                to_sort_key(self: Self) -> Self::SortKey = self.to_ordered();
                from_sort_key(key: Self::SortKey) -> Self = Self::from_ordered(key);
                canonical(self: Self) -> Self = self;
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// In the order of [`Key`], only the negative NaNs come before -∞. Subtracting the key of -∞ wraps
/// them around to the end.
macro_rules! floats {
    ($($type:ty: $float:ty, |$value:ident| $round:expr;)*) => {$(
        impl Statistic<$type> for $type {
            type Float = $float;
            type Wide = f64;
            type SortKey = <Self as Key>::Bits;

            methods! {
                to_float(self: Self) -> $float = self.widen();
                round_to_mean($value: f64) -> Self = $round;
                to_wide(self: Self) -> f64 = self.widen() as f64;
                add_wide(left: f64, right: f64) -> f64 = left + right;
                from_wide(total: f64) -> Self = Self::round_to_mean(total);
                to_sort_key(self: Self) -> Self::SortKey =
                    self.to_ordered().wrapping_sub(Self::NEG_INFINITY.to_ordered());
                from_sort_key(key: Self::SortKey) -> Self =
                    Self::from_ordered(key.wrapping_add(Self::NEG_INFINITY.to_ordered()));
                canonical(self: Self) -> Self = {
                    let bits = if self.to_bits() << 1 == 0 { 0 } else { self.to_bits() };
                    Self::from_bits(if self.is_nan() { Self::NAN.to_bits() } else { bits })
                };
            }
        }
    )*};
}

floats! {
    f16: f32, |value| f16::from_f64(value);
    bf16: f32, |value| bf16::from_f64(value);
    f32: f32, |value| value as f32;
    f64: f64, |value| value;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_keep_every_half_and_put_nans_last() {
        let halves: Vec<_> = (0..=u16::MAX).map(f16::from_sort_key).collect();
        assert!(halves.iter().map(|half| half.to_sort_key()).eq(0..=u16::MAX));
        assert!(halves.is_sorted_by(|a, b| a <= b || b.is_nan()));
        for pair in halves.windows(2) {
            let is_tie = pair[0] == pair[1] || pair[0].is_nan();
            assert_eq!(pair[0].canonical().to_bits() == pair[1].canonical().to_bits(), is_tie);
        }
    }
}
