//! Exact operations on floats: their signs, integer parts, remainders, exponents and classes.

#[doc(hidden)]
#[cfg_attr(feature = "testing", macro_export)]
macro_rules! __maths_parts {
    ($then:ident) => {
        $then! {
            /// The magnitude.
            fabs(x: f64) -> f64 [exact] = x.abs();
            /// The magnitude.
            fabsf(x: f32) -> f32 [exact] = x.abs();
            /// The magnitude of `x` with the sign of `y`.
            copysign(x: f64, y: f64) -> f64 [exact] = x.copysign(y);
            /// The magnitude of `x` with the sign of `y`.
            copysignf(x: f32, y: f32) -> f32 [exact] = x.copysign(y);
            /// The lesser of `x` and `y`. It ignores a NaN, and -0 is less than +0.
            fmin(x: f64, y: f64) -> f64 [exact] = parts::min(x, y);
            /// The lesser of `x` and `y`. It ignores a NaN, and -0 is less than +0.
            fminf(x: f32, y: f32) -> f32 [exact] = parts::min(x, y);
            /// The greater of `x` and `y`. It ignores a NaN, and +0 is greater than -0.
            fmax(x: f64, y: f64) -> f64 [exact] = parts::max(x, y);
            /// The greater of `x` and `y`. It ignores a NaN, and +0 is greater than -0.
            fmaxf(x: f32, y: f32) -> f32 [exact] = parts::max(x, y);
            /// `x` - `y`, or +0 if that is not positive.
            fdim(x: f64, y: f64) -> f64 [exact] = if x <= y { 0.0 } else { x - y };
            /// `x` - `y`, or +0 if that is not positive.
            fdimf(x: f32, y: f32) -> f32 [exact] = if x <= y { 0.0 } else { x - y };
            /// `x` clamped to between +0 and 1. NaN gives +0.
            #[doc(alias = "__saturatef")]
            saturatef(x: f32) -> f32 [exact] =
                if x >= 1.0 { 1.0 } else if x > 0.0 { x } else { 0.0 };
            /// `x` × `y` + `z`, rounded once.
            fma(x: f64, y: f64, z: f64) -> f64 [exact] = x.mul_add(y, z);
            /// `x` × `y` + `z`, rounded once.
            fmaf(x: f32, y: f32, z: f32) -> f32 [exact] = x.mul_add(y, z);
            /// The greatest integer that is not above `x`.
            floor(x: f64) -> f64 [exact] = x.floor();
            /// The greatest integer that is not above `x`.
            floorf(x: f32) -> f32 [exact] = x.floor();
            /// The least integer that is not below `x`.
            ceil(x: f64) -> f64 [exact] = x.ceil();
            /// The least integer that is not below `x`.
            ceilf(x: f32) -> f32 [exact] = x.ceil();
            /// The integer part of `x`.
            trunc(x: f64) -> f64 [exact] = x.trunc();
            /// The integer part of `x`.
            truncf(x: f32) -> f32 [exact] = x.trunc();
            /// The nearest integer, with ties away from zero.
            round(x: f64) -> f64 [exact] = libm::round(x);
            /// The nearest integer, with ties away from zero.
            roundf(x: f32) -> f32 [exact] = libm::roundf(x);
            /// The nearest integer, with ties to even.
            rint(x: f64) -> f64 [exact] = x.round_ties_even();
            /// The nearest integer, with ties to even.
            rintf(x: f32) -> f32 [exact] = x.round_ties_even();
            /// The nearest integer, with ties to even.
            nearbyint(x: f64) -> f64 [exact] = x.round_ties_even();
            /// The nearest integer, with ties to even.
            nearbyintf(x: f32) -> f32 [exact] = x.round_ties_even();
            /// The nearest integer, with ties away from zero. It saturates, and NaN gives
            /// `i64::MIN`.
            llround(x: f64) -> i64 [exact] = double2ll_rz(round(x));
            /// The nearest integer, with ties away from zero. It saturates, and NaN gives
            /// `i64::MIN`.
            llroundf(x: f32) -> i64 [exact] = float2ll_rz(roundf(x));
            /// The nearest integer, with ties to even. It saturates, and NaN gives `i64::MIN`.
            llrint(x: f64) -> i64 [exact] = double2ll_rn(x);
            /// The nearest integer, with ties to even. It saturates, and NaN gives `i64::MIN`.
            llrintf(x: f32) -> i64 [exact] = float2ll_rn(x);
            /// The fractional part and the integer part, each with the sign of `x`.
            modf(x: f64) -> (f64, *f64) [exact] = libm::modf(x);
            /// The fractional part and the integer part, each with the sign of `x`.
            modff(x: f32) -> (f32, *f32) [exact] = libm::modff(x);
            /// The remainder of `x` / `y` with the sign of `x`, as `%` gives.
            fmod(x: f64, y: f64) -> f64 [exact] = double::fmod(x, y);
            /// The remainder of `x` / `y` with the sign of `x`, as `%` gives.
            fmodf(x: f32, y: f32) -> f32 [exact] = single::fmod(x, y);
            /// `x` less the nearest multiple of `y`, with ties to the even multiple.
            remainder(x: f64, y: f64) -> f64 [exact] = parts::remquo(x, y).0;
            /// `x` less the nearest multiple of `y`, with ties to the even multiple.
            remainderf(x: f32, y: f32) -> f32 [exact] = parts::remquo(x as f64, y as f64).0 as f32;
            /// `x` less the nearest multiple of `y`, and which multiple that is: its sign and the
            /// low three bits of its magnitude.
            remquo(x: f64, y: f64) -> (f64, *i32) [exact] = parts::remquo(x, y);
            /// `x` less the nearest multiple of `y`, and which multiple that is: its sign and the
            /// low three bits of its magnitude.
            remquof(x: f32, y: f32) -> (f32, *i32) [exact] = {
                let (remainder, multiple) = parts::remquo(x as f64, y as f64);
                (remainder as f32, multiple)
            };
            /// A fraction of magnitude from 0.5 to below 1, and the power of 2 that scales it to
            /// `x`. Zero, ∞ and NaN come back with the power 0.
            frexp(x: f64) -> (f64, *i32) [exact] = libm::frexp(x);
            /// A fraction of magnitude from 0.5 to below 1, and the power of 2 that scales it to
            /// `x`. Zero, ∞ and NaN come back with the power 0.
            frexpf(x: f32) -> (f32, *i32) [exact] = libm::frexpf(x);
            /// `x` times 2 to the power `n`.
            ldexp(x: f64, n: i32) -> f64 [exact] = libm::ldexp(x, n);
            /// `x` times 2 to the power `n`.
            ldexpf(x: f32, n: i32) -> f32 [exact] = libm::ldexpf(x, n);
            /// `x` times 2 to the power `n`.
            scalbn(x: f64, n: i32) -> f64 [exact] = libm::scalbn(x, n);
            /// `x` times 2 to the power `n`.
            scalbnf(x: f32, n: i32) -> f32 [exact] = libm::scalbnf(x, n);
            /// The binary exponent. Zero and NaN give `i32::MIN`, and ∞ gives `i32::MAX`.
            ilogb(x: f64) -> i32 [exact] = libm::ilogb(x);
            /// The binary exponent. Zero and NaN give `i32::MIN`, and ∞ gives `i32::MAX`.
            ilogbf(x: f32) -> i32 [exact] = libm::ilogbf(x);
            /// The binary exponent, as a float. Zero gives -∞.
            logb(x: f64) -> f64 [exact] = parts::logb(x);
            /// The binary exponent, as a float. Zero gives -∞.
            logbf(x: f32) -> f32 [exact] = parts::logb(x as f64) as f32;
            /// The float next to `x` in the direction of `y`, or `y` if they are equal.
            nextafter(x: f64, y: f64) -> f64 [exact] = libm::nextafter(x, y);
            /// The float next to `x` in the direction of `y`, or `y` if they are equal.
            nextafterf(x: f32, y: f32) -> f32 [exact] = libm::nextafterf(x, y);
            /// Whether `x` is neither infinite nor NaN.
            #[doc(alias = "isfinite")]
            isfinited(x: f64) -> bool [exact] = x.is_finite();
            /// Whether `x` is neither infinite nor NaN.
            #[doc(alias = "isfinite")]
            finitef(x: f32) -> bool [exact] = x.is_finite();
            /// Whether `x` is infinite.
            #[doc(alias = "isinf")]
            isinfd(x: f64) -> bool [exact] = x.is_infinite();
            /// Whether `x` is infinite.
            #[doc(alias = "isinf")]
            isinff(x: f32) -> bool [exact] = x.is_infinite();
            /// Whether `x` is NaN.
            #[doc(alias = "isnan")]
            isnand(x: f64) -> bool [exact] = x.is_nan();
            /// Whether `x` is NaN.
            #[doc(alias = "isnan")]
            isnanf(x: f32) -> bool [exact] = x.is_nan();
            /// Whether the sign bit is set, as it is in -0.
            #[doc(alias = "signbit")]
            signbitd(x: f64) -> bool [exact] = x.is_sign_negative();
            /// Whether the sign bit is set, as it is in -0.
            #[doc(alias = "signbit")]
            signbitf(x: f32) -> bool [exact] = x.is_sign_negative();
        }
    };
}
