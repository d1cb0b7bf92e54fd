//! The element types that can be summed, ordered and converted.

use crate::bits::Item;
use crate::statistic::Statistic;
use kernel_algorithms::{Summand, random, sum_as_into};
use kernel_runtime::{Element, Pod, Slice, SliceMut, Stream, bf16, f16, math};
use num_complex::Complex;

pub(crate) mod sealed {
    use kernel_runtime::{Element, Slice, SliceMut, Stream};

    pub trait Accumulate: Sized {
        /// The accumulator type. Its zero is all zero bytes.
        type Total: super::Pod + Send;

        fn widen(self) -> Self::Total;
        fn plus(left: Self::Total, right: Self::Total) -> Self::Total;
        fn narrow(total: Self::Total) -> Self;

        fn check_terms(_: usize) -> Result<(), kernel_runtime::Error> {
            Ok(())
        }

        /// Queues the sum of a whole buffer, if `kernel_algorithms` can add this type.
        fn sum_buffer<T: Element>(
            _: &Stream,
            _: &Slice<'_, T>,
            _: &mut SliceMut<'_, Self>,
        ) -> Option<Result<(), kernel_runtime::Error>>
        where
            Self: From<T>,
        {
            None
        }
    }

    pub trait Average: Accumulate {
        fn divide(total: Self::Total, count: u64) -> Self;
    }

    pub trait Bounded {
        const LEAST: Self;
        const GREATEST: Self;
    }

    /// What differs between integers and floats.
    pub trait Arithmetic: Sized {
        fn magnitude(self) -> Self;
        fn sign(self) -> Self;

        /// How many steps from `start` come before `end`, or `None` if that has no meaning.
        fn steps(start: Self, end: Self, step: Self) -> Option<usize>;
        fn stepped(start: Self, step: Self, steps: usize) -> Self;
    }

    pub trait Rounded: Sized {
        /// The greatest finite number.
        const LARGEST: Self;

        fn from_f64(value: f64) -> Self;
        fn to_f64(self) -> f64;
    }

    /// `f32` or `f64`, with the functions that `num_traits` lacks.
    pub trait Native: num_traits::Float {
        fn round_ties_even(self) -> Self;
        fn erf(self) -> Self;
        fn erfc(self) -> Self;
    }

    pub trait Truth {
        const IS_BOOL: bool;
    }
}
use sealed::{Accumulate, Arithmetic, Average, Bounded, Native, Rounded, Truth};

/// An integer, a float or a complex float. A real one is added as [`Summand`] says.
pub trait Number: Pod + Send + Accumulate + Cast<Self::Mean> {
    /// The type of a mean: `f64` for integers, and otherwise the type itself.
    type Mean: Pod + Send + Average;
}

/// A [`Number`] that is not complex.
pub trait Real: Number + PartialOrd + Bounded + Arithmetic + Statistic<Self::Mean> {}

/// `f16`, `bf16`, `f32` or `f64`.
pub trait Float: Real + Accumulate<Total: Native> + Rounded + random::Float {}

/// A `bool`, or a [`Real`] number, which counts as true unless it is zero.
pub trait Logical: Item + Send + Cast<bool> + Truth {}

impl Logical for bool {}

impl Truth for bool {
    const IS_BOOL: bool = true;
}

/// Whether `value` is not equal to itself.
#[inline(always)]
#[allow(clippy::eq_op)]
pub(crate) fn is_nan<T: PartialEq>(value: &T) -> bool {
    value != value
}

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

            fn sum_buffer<T: Element>(
                stream: &Stream,
                terms: &Slice<'_, T>,
                sum: &mut SliceMut<'_, Self>,
            ) -> Option<Result<(), kernel_runtime::Error>>
            where
                Self: From<T>,
            {
                Some(sum_as_into(stream, terms, sum))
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
        impl Logical for $type {}

        impl Truth for $type {
            const IS_BOOL: bool = false;
        }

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

macro_rules! real_floats {
    ($($type:ty)*) => {$(
        real!($type, NEG_INFINITY, INFINITY);
        impl Float for $type {}

        impl Rounded for $type {
            const LARGEST: Self = Self::MAX;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value.cast()
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.cast()
            }
        }

        impl Arithmetic for $type {
            #[inline(always)]
            fn magnitude(self) -> Self {
                Accumulate::narrow(Accumulate::widen(self).abs())
            }

            #[inline(always)]
            fn sign(self) -> Self {
                let wide = Accumulate::widen(self);
                if wide == 0.0 { self } else { Accumulate::narrow(wide.signum()) }
            }

            fn steps(start: Self, end: Self, step: Self) -> Option<usize> {
                // In the type's own precision, 0 to 0.3 is three steps of 0.1, as in `ndarray`.
                // Only a count that is too large for that precision needs more.
                let [first, last, apart] = [start, end, step].map(Accumulate::widen);
                let near: f64 = ((last - first) / apart).cast();
                let [start, end, step]: [f64; 3] = [start, end, step].map(Cast::cast);
                let steps = if near * f64::from(f32::EPSILON) < 1.0 { near } else { (end - start) / step };
                let is_valid = [start, end, step].iter().all(|it| it.is_finite()) && step != 0.0;
                is_valid.then_some(steps.ceil() as usize)
            }

            #[inline(always)]
            fn stepped(start: Self, step: Self, steps: usize) -> Self {
                (Rounded::to_f64(start) + Rounded::to_f64(step) * steps as f64).cast()
            }
        }
    )*};
}
real_floats!(f16 bf16 f32 f64);

macro_rules! natives {
    ($($type:ty: $erf:ident $erfc:ident;)*) => {$(
        impl Native for $type {
            #[inline(always)]
            fn round_ties_even(self) -> Self {
                <$type>::round_ties_even(self)
            }

            #[inline(always)]
            fn erf(self) -> Self {
                math::$erf(self)
            }

            #[inline(always)]
            fn erfc(self) -> Self {
                math::$erfc(self)
            }
        }
    )*};
}

natives! {
    f32: erff erfcf;
    f64: erf erfc;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        number!($type, f64);
        real!($type, MIN, MAX);

        impl Arithmetic for $type {
            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs_diff(0) as Self
            }

            #[inline(always)]
            fn sign(self) -> Self {
                self.cmp(&0) as Self
            }

            fn steps(start: Self, end: Self, step: Self) -> Option<usize> {
                let (distance, step) = (end as i128 - start as i128, step as i128);
                (step != 0).then(|| num_integer::Integer::div_ceil(&distance, &step).max(0) as usize)
            }

            #[inline(always)]
            fn stepped(start: Self, step: Self, steps: usize) -> Self {
                start.wrapping_add(step.wrapping_mul(steps as Self))
            }
        }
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
