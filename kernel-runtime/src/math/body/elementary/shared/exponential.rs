//! Functions of the exponential that cancel near zero, and so need its polynomial.

use super::super::F;
use super::constants::{COSH, EXP, EXP2, EXPM1, LN_2, LOG2_E, SINH};
use super::{TINY, is_below, nearest, polynomial, shift_exponent};

/// A little beyond where half the exponential overflows.
pub const OVERFLOW: F = (F::MAX_EXP as F + 1.25) * LN_2[0];

/// `x` less `whole` × ln 2.
#[inline(always)]
pub fn less_ln_2(x: F, whole: F) -> F {
    whole.mul_add(-LN_2[1], whole.mul_add(-LN_2[0], x))
}

/// exp `rest`, for a `rest` up to ln 2 / 2 in size.
#[inline(always)]
pub fn exp_of_rest(rest: F) -> F {
    polynomial(rest, EXP).mul_add(rest, 1.0).mul_add(rest, 1.0)
}

/// 2^`rest`, for a `rest` up to 1/2 in size.
#[inline(always)]
pub fn exp2_of_rest(rest: F) -> F {
    polynomial(rest, EXP2).mul_add(rest, 1.0)
}

#[inline]
pub fn expm1(x: F) -> F {
    // Up to 0.41, a power of 2 would only make the sum cancel.
    let (whole, power) = nearest(if is_below(x, 0.41) { 0.0 } else { x }, LOG2_E[0]);
    let rest = less_ln_2(x, whole);
    let part = polynomial(rest, EXPM1).mul_add(rest * rest, rest);
    // Half of it, since the power of 2 can overflow where the result does not.
    let scale = shift_exponent(0.5, power);
    let half = part.mul_add(scale, scale - 0.5);
    let result = if x > OVERFLOW - LN_2[0] { F::INFINITY } else { half + half };
    let result = if x < -40.0 { -1.0 } else { result };
    if is_below(x, TINY) { x } else { result }
}

/// For |`x`| = n ln 2 + r: 2ⁿ / 4, 2⁻ⁿ / 4, cosh r - 1 and sinh r.
#[inline(always)]
pub fn hyperbolic_parts(x: F) -> [F; 4] {
    let (whole, power) = nearest(x.abs(), LOG2_E[0]);
    let rest = less_ln_2(x.abs(), whole);
    let square = rest * rest;
    [
        shift_exponent(0.25, power),
        shift_exponent(0.25, power.min(100).wrapping_neg()),
        polynomial(square, COSH) * square,
        (polynomial(square, SINH) * square).mul_add(rest, rest),
    ]
}

#[inline]
pub fn sinh(x: F) -> F {
    let [up, down, even, odd] = hyperbolic_parts(x);
    let half = (up + down).mul_add(odd, (up - down) * even) + (up - down);
    let size = if is_below(x, OVERFLOW) { half + half } else { x * F::MAX };
    if is_below(x, TINY) { x } else { size.copysign(x) }
}
