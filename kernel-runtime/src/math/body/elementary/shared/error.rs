//! The error function, its complement, and the normal distribution.

use super::super::{F, one_minus_exp2, recip};
use super::constants::{ERF, ERF_LIMIT, ERF_TAIL, ERFC, ERFC_LIMIT, LN_2_SHORT, LOG2_E};
use super::exponential::exp_reduced;
use super::{TINY, either, is_abs_below, nearest, polynomial, scale};
use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

#[inline]
pub fn erf(x: F) -> F {
    let far = || {
        let magnitude = if x.abs() > ERF_LIMIT { ERF_LIMIT } else { x.abs() };
        one_minus_exp2(polynomial(magnitude - 1.0, ERF_TAIL)).copysign(x)
    };
    either(is_abs_below(x, 1.0), || polynomial(x * x, ERF).mul_add(x, x), far)
}

#[inline]
pub fn erfc(x: F) -> F {
    let magnitude = if is_abs_below(x, ERFC_LIMIT) { x.abs() } else { ERFC_LIMIT };
    let tail = tail(magnitude, [magnitude, magnitude], 0);
    let result = if x.is_sign_negative() { 2.0 - tail } else { tail };
    if x.is_nan() { x } else { result }
}

/// erfc(-x / √2) / 2.
#[inline]
pub fn normcdf(x: F) -> F {
    const LIMIT: F = ERFC_LIMIT * SQRT_2 as F;
    let magnitude = if is_abs_below(x, LIMIT) { x.abs() } else { LIMIT };
    let tail = tail(magnitude * FRAC_1_SQRT_2 as F, [0.5 * magnitude, magnitude], -1);
    let result = if x.is_sign_negative() { tail } else { 1.0 - tail };
    if x.is_nan() { x } else { result }
}

/// erfc(`magnitude`) × 2^`shift`. `a` × `b` is the square of the magnitude before it was rounded.
///
/// Shepherd and Laframboise's form: (1 + 2x) exp(x²) erfc x is nearly flat in x / (x + c).
#[inline(always)]
fn tail(magnitude: F, [a, b]: [F; 2], shift: i32) -> F {
    let excess = polynomial(magnitude.mul_add(recip(magnitude + 3.0), -0.5), ERFC);
    // The fit is not exact at 0, where the result must be.
    let excess = if is_abs_below(magnitude, TINY) { 0.0 } else { excess };
    // (1 + excess) / (1 + 2 magnitude), with one correction from the residual.
    let inverse = recip(magnitude.mul_add(2.0, 1.0));
    let estimate = excess.mul_add(inverse, inverse);
    let residual = ((-2.0 * magnitude).mul_add(estimate, 1.0) - estimate) + excess;
    let scaled = residual.mul_add(inverse, estimate);

    // The square is never rounded, as the exponential would magnify that.
    let (whole, power) = nearest(a * b, -LOG2_E[0]);
    let reduced = whole.mul_add(-LN_2_SHORT[1], (-a).mul_add(b, whole * -LN_2_SHORT[0]));
    scale(scaled * exp_reduced(reduced), power.wrapping_add(shift))
}
