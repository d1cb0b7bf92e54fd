//! The reduction for logarithms, and the functions that are built on ln(1 + x).

use super::super::{
    F, LN_LEAST, TOP_FRACTION_BITS, ln_of_parts, ln_of_special, recip, rough_root, top, with_top,
};
use super::{TINY, is_below, shift_exponent};
use std::hint::select_unpredictable as select;

/// Takes out of a positive normal `x` the power of 2 that leaves a factor from `least` to twice
/// that. Gives the factor and the exponent.
#[inline(always)]
pub fn split(x: F, least: F) -> (F, i32) {
    let power = top(x).wrapping_sub(top(least)) >> TOP_FRACTION_BITS;
    (with_top(x, top(x).wrapping_sub(power << TOP_FRACTION_BITS)), power)
}

/// Whether `x` is positive, finite and normal.
#[inline(always)]
pub fn is_ordinary(x: F) -> bool {
    let least = top(F::MIN_POSITIVE);
    (top(x).wrapping_sub(least) as u32) < top(F::INFINITY).wrapping_sub(least) as u32
}

/// ln(1 + `x`) + `doublings` × ln 2, for a finite `x` above -1.
#[inline(always)]
fn ln_1p_plus(x: F, doublings: i32) -> F {
    let (_, power) = split(1.0 + x, LN_LEAST);
    // (1 + x) / 2^power - 1, without the rounding of that first sum.
    let down = power.wrapping_neg();
    let rest = shift_exponent(x, down) + shift_exponent(2.0, down).mul_add(0.5, -1.0);
    ln_of_parts(rest, power.wrapping_add(doublings) as F)
}

#[inline]
pub fn log1p(x: F) -> F {
    let result = select(is_ordinary(1.0 + x), ln_1p_plus(x, 0), ln_of_special(1.0 + x));
    select(is_below(x, TINY), x, result)
}

/// From here up, asinh x and acosh x round to ln 2x.
const LARGE: F = 1.0 / F::EPSILON;

#[inline]
pub fn asinh(x: F) -> F {
    let (size, is_moderate) = (x.abs(), is_below(x, LARGE));
    let excess = (size * recip(1.0 + rough_root(size.mul_add(size, 1.0)))).mul_add(size, size);
    let log = ln_1p_plus(if is_moderate { excess } else { size }, (!is_moderate).into());
    select((size < F::INFINITY) & !is_below(x, TINY), log.copysign(x), x)
}

#[inline]
pub fn acosh(x: F) -> F {
    let (gap, is_moderate) = (x - 1.0, is_below(x, LARGE));
    let excess = gap + rough_root(gap.mul_add(x, gap));
    let log = ln_1p_plus(if is_moderate { excess } else { gap }, (!is_moderate).into());
    select(x < 1.0, F::NAN, select(x < F::INFINITY, log, x))
}

#[inline]
pub fn atanh(x: F) -> F {
    let (size, twice) = (x.abs(), 2.0 * x.abs());
    let half = 0.5 * ln_1p_plus((twice * recip(1.0 - size)).mul_add(size, twice), 0);
    let special = if size == 1.0 { F::INFINITY } else { F::NAN };
    let result = select(is_below(x, 1.0), half, special).copysign(x);
    select(size_of::<F>() == 8 && is_below(x, TINY), x, result)
}
