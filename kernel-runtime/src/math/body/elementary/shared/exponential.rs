//! The exponential's reduction and polynomials, and `expm1`.

use super::super::F;
use super::constants::{EXP, EXP2, EXPM1, LN_2, LOG2_E};
use super::{TINY, is_abs_below, nearest, polynomial, shift_exponent};

/// A little beyond where half the exponential overflows.
pub const OVERFLOW: F = (F::MAX_EXP as F + 1.25) * LN_2[0];

/// `x` - `whole` × ln 2.
#[inline(always)]
pub fn reduce_by_ln_2(x: F, whole: F) -> F {
    whole.mul_add(-LN_2[1], whole.mul_add(-LN_2[0], x))
}

/// exp `reduced`, for a `reduced` up to ln 2 / 2 in magnitude.
#[inline(always)]
pub fn exp_reduced(reduced: F) -> F {
    polynomial(reduced, EXP).mul_add(reduced, 1.0).mul_add(reduced, 1.0)
}

/// 2^`reduced`, for a `reduced` up to 1/2 in magnitude.
#[inline(always)]
pub fn exp2_reduced(reduced: F) -> F {
    polynomial(reduced, EXP2).mul_add(reduced, 1.0)
}

#[inline]
pub fn expm1(x: F) -> F {
    // Up to 0.41, a power of 2 would only make the sum cancel.
    let (whole, power) = nearest(if is_abs_below(x, 0.41) { 0.0 } else { x }, LOG2_E[0]);
    let reduced = reduce_by_ln_2(x, whole);
    let part = polynomial(reduced, EXPM1).mul_add(reduced * reduced, reduced);
    // Half of it, since the power of 2 can overflow where the result does not.
    let scale = shift_exponent(0.5, power);
    let half = part.mul_add(scale, scale - 0.5);
    let result = if x > OVERFLOW - LN_2[0] { F::INFINITY } else { half + half };
    let result = if x < -40.0 { -1.0 } else { result };
    if is_abs_below(x, TINY) { x } else { result }
}
