//! Functions of floats. Those of 16 bits are computed in `f32`, and rounded once.

use super::{binary, unary};
use crate::array::{Array, ArrayBase};
use crate::error::Result;
use crate::number::Float;
use crate::number::sealed::Native;
use crate::storage::Data;
use crate::zip::{ArrayOrScalar, Broadcast};
use ndarray::{DimMax, Dimension};
use num_traits::{Float as _, Zero};

/// Methods that apply the method of `f32` or `f64` with the same name.
macro_rules! forward {
    ($kind:ident: $($name:ident $([$($alias:literal),*])? $doc:literal;)*) => {
        $(forward!(@$kind $name [$($($alias)*)?] $doc);)*
    };
    (@unary $name:ident [$($alias:literal)*] $doc:literal) => {
        unary!(Float; #[doc = $doc] $(#[doc(alias = $alias)])* $name -> T = |x| T::narrow(x.widen().$name()););
    };
    (@binary $name:ident [$($alias:literal)*] $doc:literal) => {
        binary!(Float; #[doc = $doc] $(#[doc(alias = $alias)])* $name -> T = |x, y| T::narrow(x.widen().$name(y.widen())););
    };
}

/// A test of each element, and whether it holds for all of them or for any.
macro_rules! tests {
    ($($name:ident $all:ident $any:ident $alias:literal $what:literal;)*) => {$(
        unary! {
            Float;
            #[doc = concat!("Whether each element is ", $what, ".")]
            #[doc(alias = $alias)]
            $name -> bool = |x| x.widen().$name();
        }

        #[doc = concat!("Whether every element is ", $what, ". It waits for the result.")]
        pub fn $all(&self) -> Result<bool> {
            self.$name()?.all()
        }

        #[doc = concat!("Whether some element is ", $what, ". It waits for the result.")]
        pub fn $any(&self) -> Result<bool> {
            self.$name()?.any()
        }
    )*};
}

impl<T: Float, D: Dimension, S: Data> ArrayBase<T, D, S> {
    tests! {
        is_nan is_all_nan is_any_nan "isnan" "NaN";
        is_infinite is_all_infinite is_any_infinite "isinf" "infinite";
        is_finite is_all_finite is_any_finite "isfinite" "neither infinite nor NaN";
    }

    forward! {
        unary:
        floor "Each element, rounded down.";
        ceil "Each element, rounded up.";
        round "Each element, rounded to the nearest integer. Halves go away from zero.";
        round_ties_even ["rint", "around"] "Each element, rounded as NumPy rounds: halves go to the even integer.";
        trunc ["fix"] "Each element, rounded towards zero.";
        fract "The fractional part of each element.";
        signum "1 or -1, with the sign of each element, or NaN.";
        recip ["reciprocal"] "The reciprocal of each element.";
        sqrt "The square root of each element.";
        cbrt "The cube root of each element.";
        exp "The exponential of each element.";
        exp2 "Two to the power of each element.";
        exp_m1 ["expm1"] "The exponential of each element less one, accurate near zero.";
        ln "The natural logarithm of each element: NumPy's `log`.";
        log2 "The logarithm of each element to base 2.";
        log10 "The logarithm of each element to base 10.";
        ln_1p ["log1p"] "The natural logarithm of one more than each element, accurate near zero.";
        sin "The sine of each element.";
        cos "The cosine of each element.";
        tan "The tangent of each element.";
        asin ["arcsin"] "The inverse sine of each element.";
        acos ["arccos"] "The inverse cosine of each element.";
        atan ["arctan"] "The inverse tangent of each element.";
        sinh "The hyperbolic sine of each element.";
        cosh "The hyperbolic cosine of each element.";
        tanh "The hyperbolic tangent of each element.";
        asinh ["arcsinh"] "The inverse hyperbolic sine of each element.";
        acosh ["arccosh"] "The inverse hyperbolic cosine of each element.";
        atanh ["arctanh"] "The inverse hyperbolic tangent of each element.";
        erf "The error function of each element.";
        erfc "The complementary error function of each element.";
        to_degrees ["degrees", "rad2deg"] "Each element, converted from radians to degrees.";
        to_radians ["radians", "deg2rad"] "Each element, converted from degrees to radians.";
    }

    forward! {
        binary:
        powf ["power", "pow"] "Each element to the power of `other`.";
        log "The logarithm of each element to the base `other`.";
        hypot "The length of the vector of each element and `other`.";
        atan2 ["arctan2"] "The angle of the point whose y is each element, and whose x is `other`.";
        copysign "Each element, with the sign of `other`.";
    }

    unary! {
        Float;
        /// The square of each element.
        #[doc(alias = "square")]
        pow2 -> T = |x| T::narrow(x.widen() * x.widen());
        /// Each element, with zero for NaN, and the nearest finite number for an infinity.
        nan_to_num -> T = |x| match x.widen() {
            wide if wide.is_nan() => T::zeroed(),
            wide if wide.is_infinite() => T::narrow(T::LARGEST.widen().copysign(wide)),
            _ => x,
        };
    }

    binary! {
        Float;
        /// Each element less `other`, or zero if that is negative.
        #[doc(alias = "fdim")]
        abs_sub -> T = |x, y| if x <= y { T::zeroed() } else { T::narrow(x.widen() - y.widen()) };
        /// The lesser of each element and `other`. If one is NaN, it is the other.
        fmin -> T = |x, y| T::narrow(x.widen().min(y.widen()));
        /// The greater of each element and `other`. If one is NaN, it is the other.
        fmax -> T = |x, y| T::narrow(x.widen().max(y.widen()));
        /// The logarithm of the sum of the exponentials of each element and `other`, with no overflow.
        logaddexp -> T = |x, y| {
            let (x, y) = (x.widen(), y.widen());
            // Equal infinities have no difference.
            let gap = if x == y { Zero::zero() } else { (x - y).abs() };
            T::narrow(x.max(y) + (-gap).exp().ln_1p())
        };
    }

    /// Each element to the power of an integer.
    pub fn powi(&self, exponent: i32) -> Result<Array<T, D>> {
        self.mapv(power(exponent))
    }

    /// Whether each element is within `atol + rtol * |other|` of `other`. An infinity is close only
    /// to itself, and a NaN to nothing.
    ///
    /// # Errors
    ///
    /// If `other` is an array, and the shapes don't broadcast.
    pub fn isclose<B: ArrayOrScalar<T>>(
        &self,
        other: B,
        rtol: T,
        atol: T,
    ) -> Result<Broadcast<bool, D, B::Dim>>
    where
        D: DimMax<B::Dim>,
    {
        self.map_with(other, within(rtol, atol))
    }

    /// Whether [`isclose`](Self::isclose) holds for every element. It waits for the result.
    ///
    /// # Errors
    ///
    /// If `other` is an array, and the shapes don't broadcast.
    pub fn allclose<B: ArrayOrScalar<T>>(&self, other: B, rtol: T, atol: T) -> Result<bool>
    where
        D: DimMax<B::Dim>,
    {
        self.isclose(other, rtol, atol)?.all()
    }
}

fn power<T: Float>(exponent: i32) -> impl Fn(T) -> T + Copy + Send + 'static {
    move |x| T::narrow(x.widen().powi(exponent))
}

fn within<T: Float>(rtol: T, atol: T) -> impl Fn(T, T) -> bool + Copy + Send + 'static {
    move |x, y| {
        let (x, y) = (x.widen(), y.widen());
        (x == y) | (y.is_finite() & ((x - y).abs() <= atol.widen() + rtol.widen() * y.abs()))
    }
}
