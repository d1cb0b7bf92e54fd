//! The reduction for logarithms, and the functions that are built on ln(1 + x).

use super::super::{
    F, HIGH_FRACTION_BITS, LN_LEAST, approx_sqrt, high_word, ln_of_parts, ln_of_special, recip,
    with_high_word,
};
use super::{TINY, is_abs_below, shift_exponent};
use std::hint::select_unpredictable as select;

/// Writes a positive normal `x` as m × 2^e, with m from `least` to twice that. Gives m and e.
#[inline(always)]
pub fn split(x: F, least: F) -> (F, i32) {
    let power = high_word(x).wrapping_sub(high_word(least)) >> HIGH_FRACTION_BITS;
    (with_high_word(x, high_word(x).wrapping_sub(power << HIGH_FRACTION_BITS)), power)
}

/// Whether `x` is positive, finite and normal.
#[inline(always)]
pub fn is_positive_normal(x: F) -> bool {
    let least = high_word(F::MIN_POSITIVE);
    (high_word(x).wrapping_sub(least) as u32) < high_word(F::INFINITY).wrapping_sub(least) as u32
}

/// ln(1 + `x`) + `doublings` × ln 2, for a finite `x` above -1.
#[inline(always)]
fn ln_1p_plus(x: F, doublings: i32) -> F {
    let (_, power) = split(1.0 + x, LN_LEAST);
    // (1 + x) / 2^power - 1, without the rounding of that first sum.
    let down = power.wrapping_neg();
    let reduced = shift_exponent(x, down) + shift_exponent(2.0, down).mul_add(0.5, -1.0);
    ln_of_parts(reduced, power.wrapping_add(doublings) as F)
}

#[inline]
pub fn log1p(x: F) -> F {
    let result = select(is_positive_normal(1.0 + x), ln_1p_plus(x, 0), ln_of_special(1.0 + x));
    select(is_abs_below(x, TINY), x, result)
}

/// From here up, asinh x and acosh x round to ln 2x.
const LARGE: F = 1.0 / F::EPSILON;

#[inline]
pub fn asinh(x: F) -> F {
    let (magnitude, is_moderate) = (x.abs(), is_abs_below(x, LARGE));
    let excess = (magnitude * recip(1.0 + approx_sqrt(magnitude.mul_add(magnitude, 1.0))))
        .mul_add(magnitude, magnitude);
    let log = ln_1p_plus(if is_moderate { excess } else { magnitude }, (!is_moderate).into());
    select((magnitude < F::INFINITY) & !is_abs_below(x, TINY), log.copysign(x), x)
}

#[inline]
pub fn acosh(x: F) -> F {
    let (gap, is_moderate) = (x - 1.0, is_abs_below(x, LARGE));
    let excess = gap + approx_sqrt(gap.mul_add(x, gap));
    let log = ln_1p_plus(if is_moderate { excess } else { gap }, (!is_moderate).into());
    select(x < 1.0, F::NAN, select(x < F::INFINITY, log, x))
}

#[inline]
pub fn atanh(x: F) -> F {
    let (magnitude, twice) = (x.abs(), 2.0 * x.abs());
    let half = 0.5 * ln_1p_plus((twice * recip(1.0 - magnitude)).mul_add(magnitude, twice), 0);
    let special = if magnitude == 1.0 { F::INFINITY } else { F::NAN };
    let result = select(is_abs_below(x, 1.0), half, special).copysign(x);
    select(size_of::<F>() == 8 && is_abs_below(x, TINY), x, result)
}
