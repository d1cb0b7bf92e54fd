//! What a radix sort can order.

use kernel_runtime::{Pod, bf16, f16};
use std::ops::{BitXor, Not, Shl};

/// The direction of a sort. Equal keys keep their order in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// The least key comes first.
    #[default]
    Ascending,
    /// The greatest key comes first.
    Descending,
}

impl Order {
    /// The bits to flip in each key, so that an ascending sort gives this order.
    #[inline(always)]
    pub(crate) fn flip<B: Bits>(self) -> B {
        if matches!(self, Self::Ascending) { B::ZERO } else { !B::ZERO }
    }
}

/// A type whose order is that of an unsigned integer.
///
/// Integers have their usual order. Floats have that of `total_cmp`: negative NaNs, -∞, the
/// negative numbers, -0, +0, the positive numbers, +∞, positive NaNs.
pub trait Key: Pod + Send {
    /// The unsigned integer. A sort makes one pass for each of its bytes.
    type Bits: Bits;

    /// The integer that sorts as this key does.
    fn to_ordered(self) -> Self::Bits;

    /// The inverse of [`to_ordered`](Self::to_ordered).
    fn from_ordered(bits: Self::Bits) -> Self;
}

/// The unsigned integers, from `u8` to `u128`.
pub trait Bits: sealed::Unsigned {}

pub(crate) mod sealed {
    use super::*;

    pub trait Unsigned:
        Pod + Send + Ord + Not<Output = Self> + BitXor<Output = Self> + Shl<u32, Output = Self>
    {
        const ZERO: Self;
        const BITS: u32;

        /// The low 32 bits of `self >> shift`.
        fn shifted_right(self, shift: u32) -> u32;
        /// The low bits of `value`.
        fn truncated(value: u32) -> Self;
        fn wrapping_add(self, other: Self) -> Self;
        fn wrapping_sub(self, other: Self) -> Self;
        fn leading_zeros(self) -> u32;
    }
}

macro_rules! integers {
    ($($unsigned:ty, $signed:ty;)*) => {$(
        impl Bits for $unsigned {}

        impl sealed::Unsigned for $unsigned {
            const ZERO: Self = 0;
            const BITS: u32 = <$unsigned>::BITS;

            #[inline(always)]
            fn shifted_right(self, shift: u32) -> u32 {
                self.wrapping_shr(shift) as u32
            }

            #[inline(always)]
            fn truncated(value: u32) -> Self {
                value as Self
            }

            #[inline(always)]
            fn wrapping_add(self, other: Self) -> Self {
                <$unsigned>::wrapping_add(self, other)
            }

            #[inline(always)]
            fn wrapping_sub(self, other: Self) -> Self {
                <$unsigned>::wrapping_sub(self, other)
            }

            #[inline(always)]
            fn leading_zeros(self) -> u32 {
                <$unsigned>::leading_zeros(self)
            }
        }

        keys! {
            $unsigned: $unsigned, |key| key, |bits| bits;
            $signed: $unsigned, |key| (key ^ <$signed>::MIN) as _, |bits| bits as $signed ^ <$signed>::MIN;
        }
    )*};
}

/// A negative float has all its bits flipped, and a positive one only its sign.
macro_rules! floats {
    ($($float:ty: $unsigned:ty, $signed:ty;)*) => {
        keys! {$(
            $float: $unsigned,
            |key| key.to_bits() ^ (key.to_bits() as $signed >> (<$signed>::BITS - 1) | <$signed>::MIN) as $unsigned,
            |bits| <$float>::from_bits(bits ^ (!bits as $signed >> (<$signed>::BITS - 1) | <$signed>::MIN) as $unsigned);
        )*}
    };
}

macro_rules! keys {
    ($($type:ty: $unsigned:ty, |$key:ident| $to:expr, |$bits:ident| $from:expr;)*) => {$(
        impl Key for $type {
            type Bits = $unsigned;

            #[inline(always)]
            fn to_ordered(self) -> $unsigned {
                let $key = self;
                $to
            }

            #[inline(always)]
            fn from_ordered($bits: $unsigned) -> Self {
                $from
            }
        }
    )*};
}

integers! {
    u8, i8;
    u16, i16;
    u32, i32;
    u64, i64;
    u128, i128;
    usize, isize;
}

floats! {
    f16: u16, i16;
    bf16: u16, i16;
    f32: u32, i32;
    f64: u64, i64;
}
