//! The types that atomic operations work on, and their arithmetic.

use super::instruction::op;
use crate::{Pod, sim};
use half::{bf16, f16};

/// What can be added atomically: the [`Number`]s, `f16` and `bf16`.
pub trait Summable: Pod + sealed::Value {}

/// What has an atomic minimum and maximum: the [`Integer`]s, `f32` and `f64`.
pub trait Number: Summable {}

/// The integers of 32 and 64 bits.
pub trait Integer: Number {}

/// The unsigned integers of 32 and 64 bits.
pub trait Unsigned: Integer {}

pub(super) mod class {
    pub const UNSIGNED: u8 = 0;
    pub const SIGNED: u8 = 1;
    pub const FLOAT: u8 = 2;
    pub const BFLOAT: u8 = 3;
}

mod sealed {
    pub trait Value: Sized {
        const CLASS: u8;
        fn plus(self, other: Self) -> Self;
        fn negated(self) -> Self;
        fn less_than(self, other: Self) -> bool;
        fn nan(self) -> bool;
    }
}

macro_rules! values {
    ($($($type:ty),+: $class:ident $traits:tt |$a:ident, $b:ident| $plus:expr, $negated:expr, $less:expr, $nan:expr;)*) => {$($(
        values!(@traits $type $traits);

        impl sealed::Value for $type {
            const CLASS: u8 = class::$class;

            #[inline(always)]
            fn plus(self, $b: Self) -> Self {
                let $a = self;
                $plus
            }

            #[inline(always)]
            fn negated(self) -> Self {
                let $a = self;
                $negated
            }

            #[inline(always)]
            fn less_than(self, $b: Self) -> bool {
                let $a = self;
                $less
            }

            #[inline(always)]
            fn nan(self) -> bool {
                ($nan)(self)
            }
        }
    )+)*};
    (@traits $type:ty [$($trait:ident)*]) => {$(impl $trait for $type {})*};
}

values! {
    u32, u64, usize: UNSIGNED [Summable Number Integer Unsigned]
        |a, b| a.wrapping_add(b), a.wrapping_neg(), a < b, |_| false;
    i32, i64, isize: SIGNED [Summable Number Integer]
        |a, b| a.wrapping_add(b), a.wrapping_neg(), a < b, |_| false;
    f32, f64: FLOAT [Summable Number] |a, b| a + b, -a, a.total_cmp(&b).is_lt(), Self::is_nan;
    f16: FLOAT [Summable] |a, b| a + b, -a, a < b, Self::is_nan;
    bf16: BFLOAT [Summable] |a, b| a + b, -a, a < b, Self::is_nan;
}

/// The bits of a value of at most 8 bytes.
#[inline(always)]
pub(super) fn bits<T: Pod>(value: T) -> u64 {
    #[repr(C)]
    union Bits<T: Copy> {
        value: T,
        bits: u64,
    }
    let mut both = Bits { bits: 0 };
    both.value = value;
    // SAFETY: every byte is initialised, since `T` has no padding.
    unsafe { both.bits }
}

/// The inverse of [`bits`].
#[inline(always)]
pub(super) fn from_bits<T: Pod>(bits: u64) -> T {
    const { assert!(size_of::<T>() <= 8, "an atomic value must be at most 8 bytes") };
    // SAFETY: there are enough bytes, and any make a `T`.
    unsafe { (&raw const bits).cast::<T>().read_unaligned() }
}

/// What the operation leaves in a slot that held `old`.
#[inline]
pub(super) fn apply<T: Summable, const OP: u8>(old: T, value: T) -> T {
    let (a, b) = (bits(old), bits(value));
    let pick = |take_value| if take_value { value } else { old };
    match OP {
        op::ADD => old.plus(value),
        op::MIN | op::MAX if old.nan() || value.nan() => pick(!old.nan()),
        op::MIN_NUMBER | op::MAX_NUMBER if old.nan() || value.nan() => pick(!value.nan()),
        op::MIN | op::MIN_NUMBER => pick(value.less_than(old)),
        op::MAX | op::MAX_NUMBER => pick(old.less_than(value)),
        op::AND => from_bits(a & b),
        op::OR => from_bits(a | b),
        op::XOR => from_bits(a ^ b),
        op::INC => from_bits(if a >= b { 0 } else { a.wrapping_add(1) }),
        _ => from_bits(if a == 0 || a > b { b } else { a.wrapping_sub(1) }),
    }
}

/// Like [`apply`], and flushes to zero as the `f32` adder in a GPU's global memory does.
#[inline]
pub(super) fn simulate<T: Summable, const OP: u8>(address: usize, old: T, value: T) -> T {
    if const { OP == op::ADD && T::CLASS == class::FLOAT && size_of::<T>() == 4 } {
        from_bits(bits(add_f32(address, from_bits(bits(old)), from_bits(bits(value)))))
    } else {
        apply::<T, OP>(old, value)
    }
}

fn add_f32(address: usize, a: f32, b: f32) -> f32 {
    let flush =
        |x: f32| if x.is_subnormal() && !sim::is_shared(address) { 0_f32.copysign(x) } else { x };
    flush(flush(a) + flush(b))
}
