//! The special cases of `pow`, and the functions that need no polynomial.

use super::super::{F, HIGH_FRACTION_BITS, high_word, huge_fmod, with_high_word};
use super::is_abs_below;

/// `x` to the power `y`, given |`x`| to that power, which need be right only if both are finite
/// and `x` is not zero.
#[inline(always)]
pub fn finish_pow(x: F, y: F, magnitude: F) -> F {
    if x > 0.0 && x + y.abs() < F::INFINITY {
        return magnitude;
    }
    let is_finite = x != 0.0 && x.is_finite() && y.is_finite();
    let growth = (x.abs() - 1.0) * y;
    let limit = if growth < 0.0 { 0.0 } else { growth * F::INFINITY };
    let magnitude = if is_finite { magnitude } else { limit };
    // 0 for an even `y`, 1 for an odd one, and NaN for an infinite one.
    let parity = (0.5 * y).trunc().mul_add(-2.0, y).abs();
    let magnitude =
        if y == 0.0 || x == 1.0 || (x == -1.0 && y.is_infinite()) { 1.0 } else { magnitude };
    let signed = if parity == 1.0 { magnitude.copysign(x) } else { magnitude };
    if is_finite && x < 0.0 && y != y.trunc() { F::NAN } else { signed }
}

#[inline]
pub fn hypot(x: F, y: F) -> F {
    // Two normal powers of 2 whose product is 1, and which bring the larger side near 1.
    let step = 1 << HIGH_FRACTION_BITS;
    let mask = high_word(F::INFINITY) & !(3 * step);
    let exponent = (high_word(x) & mask).max(high_word(y) & mask);
    let (down, up) = (with_high_word(0.0, (mask + step).wrapping_sub(exponent)), exponent | step);
    let (a, b) = (x * down, y * down);
    let length = a.mul_add(a, b * b).sqrt() * with_high_word(0.0, up);
    if x.is_infinite() || y.is_infinite() { F::INFINITY } else { length }
}

#[inline]
pub fn fmod(x: F, y: F) -> F {
    let (magnitude, step) = (x.abs(), y.abs());
    let quotient = (magnitude / step).trunc();
    if !(is_abs_below(quotient, 1.0 / F::EPSILON) && y.is_finite()) {
        return huge_fmod(x, y);
    }
    // The quotient may have been rounded up to the next integer. Either way the remainder is exact.
    let remainder = quotient.mul_add(-step, magnitude);
    (if remainder < 0.0 { remainder + step } else { remainder }).copysign(x)
}
