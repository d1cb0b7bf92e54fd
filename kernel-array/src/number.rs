//! The element types that can be summed, ordered and converted.

use crate::statistic::Statistic;
use kernel_algorithms::Summand;
use kernel_runtime::{Pod, bf16, f16};
use num_complex::Complex;

pub(crate) mod sealed {
    pub trait Accumulate: Sized {
        /// The accumulator type. Its zero is all zero bytes.
        type Total: super::Pod + Send;

        fn widen(self) -> Self::Total;
        fn plus(left: Self::Total, right: Self::Total) -> Self::Total;
        fn narrow(total: Self::Total) -> Self;

        fn check_terms(_: usize) -> Result<(), kernel_runtime::Error> {
            Ok(())
        }
    }

    pub trait Average: Accumulate {
        fn divide(total: Self::Total, count: u64) -> Self;
    }

    pub trait Bounded {
        const LEAST: Self;
        const GREATEST: Self;
    }
}
use sealed::{Accumulate, Average, Bounded};

/// An integer, a float or a complex float. A real one is added as [`Summand`] says.
pub trait Number: Pod + Send + Accumulate + Cast<Self::Mean> {
    /// The type of a mean: `f64` for integers, and otherwise the type itself.
    type Mean: Pod + Send + Average;
}

/// A [`Number`] that is not complex.
pub trait Real: Number + PartialOrd + Bounded + Statistic<Self::Mean> {}

/// Conversion by the rules of `as`, among integers, floats and 16-bit floats.
///
/// A `bool` is 0 or 1, and a number is true unless it is zero. A real number becomes a complex one.
pub trait Cast<U> {
    /// The converted value.
    fn cast(self) -> U;
}

macro_rules! number {
    ($type:ty, $mean:ty) => {
        impl Number for $type {
            type Mean = $mean;
        }
    };
}

/// Real numbers are added as `kernel_algorithms::sum` adds them.
macro_rules! as_summands {
    ($($type:ty)*) => {$(
        impl Accumulate for $type {
            type Total = <Self as Summand>::Total;

            #[inline(always)]
            fn widen(self) -> Self::Total {
                Summand::widen(self)
            }

            #[inline(always)]
            fn plus(left: Self::Total, right: Self::Total) -> Self::Total {
                <Self as Summand>::plus(left, right)
            }

            #[inline(always)]
            fn narrow(total: Self::Total) -> Self {
                Summand::narrow(total)
            }

            fn check_terms(terms: usize) -> Result<(), kernel_runtime::Error> {
                <Self as Summand>::check_terms(terms)
            }
        }
    )*};
}
as_summands!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f16 bf16 f32 f64);

impl<T> Accumulate for Complex<T>
where
    Self: Pod + Send + std::ops::Add<Output = Self>,
{
    type Total = Self;

    #[inline(always)]
    fn widen(self) -> Self {
        self
    }

    #[inline(always)]
    fn plus(left: Self, right: Self) -> Self {
        left + right
    }

    #[inline(always)]
    fn narrow(total: Self) -> Self {
        total
    }
}

macro_rules! real {
    ($type:ty, $least:ident, $greatest:ident) => {
        impl Real for $type {}

        impl Bounded for $type {
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;
        }
    };
}

macro_rules! floats {
    ($($type:ty: $part:ty;)*) => {$(
        number!($type, Self);

        impl Average for $type {
            #[inline(always)]
            fn divide(total: Self::Total, count: u64) -> Self {
                Accumulate::narrow(total / count as $part)
            }
        }
    )*};
}

floats! {
    f16: f32;
    bf16: f32;
    f32: f32;
    f64: f64;
    Complex<f32>: f32;
    Complex<f64>: f64;
}
real!(f16, NEG_INFINITY, INFINITY);
real!(bf16, NEG_INFINITY, INFINITY);
real!(f32, NEG_INFINITY, INFINITY);
real!(f64, NEG_INFINITY, INFINITY);

macro_rules! integers {
    ($($type:ty)*) => {$(
        number!($type, f64);
        real!($type, MIN, MAX);
    )*};
}
integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// Implements `Cast` from each of the types `$from` to each of the types `$to`.
macro_rules! casts {
    ([$($from:ty),*] => $to:tt, |$value:ident| $body:expr) => {
        $(casts!($from => $to, |$value| $body);)*
    };
    ($from:ty => [$($to:ty),*], |$value:ident| $body:expr) => {$(
        #[doc(hidden)]
        impl Cast<$to> for $from {
            #[inline(always)]
            #[allow(clippy::unnecessary_cast)]
            fn cast(self) -> $to {
                #[allow(dead_code)]
                type To = $to;
                let $value = self;
                $body
            }
        }
    )*};
}

macro_rules! all_casts {
    ($($plain:ty),*) => {
        casts!([$($plain),*] => [$($plain),*], |x| x as To);
        casts!([f16, bf16] => [$($plain,)* f16, bf16], |x| Cast::<To>::cast(x.to_f32()));
        casts!([bool] => [$($plain,)* f16, bf16, bool], |x| Cast::<To>::cast(u8::from(x)));
        casts!([$($plain,)* f16, bf16] => [bool], |x| x != Self::default());
        casts!([$($plain,)* f16, bf16, bool] => [Complex<f32>, Complex<f64>], |x| To::new(x.cast(), 0.0));
    };
}
all_casts!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);
casts!([u8, u16, i8, i16, f32] => [f16, bf16], |x| To::from_f32(x as f32));
casts!([u32, u64, usize, i32, i64, isize, f64] => [f16, bf16], |x| To::from_f64(x as f64));
casts!([Complex<f32>, Complex<f64>] => [Complex<f32>, Complex<f64>], |x| To::new(x.re.cast(), x.im.cast()));
