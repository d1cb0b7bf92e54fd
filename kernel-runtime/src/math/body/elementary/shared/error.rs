//! The error function and its complement.

use super::super::{F, one_minus_exp2, recip};
use super::constants::{ERF, ERF_LIMIT, ERF_TAIL, ERFC, ERFC_LIMIT, LN_2_SHORT, LOG2_E};
use super::exponential::exp_reduced;
use super::{either, is_abs_below, nearest, polynomial, scale};

#[inline]
pub fn erf(x: F) -> F {
    let far = || {
        let magnitude = if x.abs() > ERF_LIMIT { ERF_LIMIT } else { x.abs() };
        one_minus_exp2(polynomial(magnitude - 1.0, ERF_TAIL)).copysign(x)
    };
    either(is_abs_below(x, 1.0), || polynomial(x * x, ERF).mul_add(x, x), far)
}

/// Shepherd and Laframboise's form: (1 + 2x) exp(x²) erfc x is nearly flat in x / (x + c).
#[inline]
pub fn erfc(x: F) -> F {
    let magnitude = if is_abs_below(x, ERFC_LIMIT) { x.abs() } else { ERFC_LIMIT };
    let excess = polynomial(magnitude.mul_add(recip(magnitude + 3.0), -0.5), ERFC);
    // (1 + excess) / (1 + 2 magnitude), with one correction from the residual.
    let inverse = recip(magnitude.mul_add(2.0, 1.0));
    let estimate = excess.mul_add(inverse, inverse);
    let residual = ((-2.0 * magnitude).mul_add(estimate, 1.0) - estimate) + excess;
    let scaled = residual.mul_add(inverse, estimate);

    // The square is never rounded, as the exponential would magnify that.
    let (whole, power) = nearest(magnitude * magnitude, -LOG2_E[0]);
    let reduced =
        whole.mul_add(-LN_2_SHORT[1], (-magnitude).mul_add(magnitude, whole * -LN_2_SHORT[0]));
    let tail = scale(scaled * exp_reduced(reduced), power);
    let result = if x.is_sign_negative() { 2.0 - tail } else { tail };
    if x.is_nan() { x } else { result }
}
