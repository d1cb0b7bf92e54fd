//! The special cases of `pow`, and the functions that need no polynomial.

use super::super::{F, TOP_FRACTION_BITS, huge_fmod, top, with_top};
use super::is_below;

/// `x` to the power `y`, given |`x`| to that power, which need be right only if both are finite
/// and `x` is not zero.
#[inline(always)]
pub fn finish_pow(x: F, y: F, size: F) -> F {
    if x > 0.0 && x + y.abs() < F::INFINITY {
        return size;
    }
    let is_finite = x != 0.0 && x.is_finite() && y.is_finite();
    let growth = (x.abs() - 1.0) * y;
    let limit = if growth < 0.0 { 0.0 } else { growth * F::INFINITY };
    let size = if is_finite { size } else { limit };
    // 0 for an even `y`, 1 for an odd one, and NaN for an infinite one.
    let parity = (0.5 * y).trunc().mul_add(-2.0, y).abs();
    let size = if y == 0.0 || x == 1.0 || (x == -1.0 && y.is_infinite()) { 1.0 } else { size };
    let signed = if parity == 1.0 { size.copysign(x) } else { size };
    if is_finite && x < 0.0 && y != y.trunc() { F::NAN } else { signed }
}

#[inline]
pub fn hypot(x: F, y: F) -> F {
    // Two normal powers of 2 whose product is 1, and which bring the larger side near 1.
    let step = 1 << TOP_FRACTION_BITS;
    let mask = top(F::INFINITY) & !(3 * step);
    let exponent = (top(x) & mask).max(top(y) & mask);
    let (down, up) = (with_top(0.0, (mask + step).wrapping_sub(exponent)), exponent | step);
    let (a, b) = (x * down, y * down);
    let length = a.mul_add(a, b * b).sqrt() * with_top(0.0, up);
    if x.is_infinite() || y.is_infinite() { F::INFINITY } else { length }
}

#[inline]
pub fn fmod(x: F, y: F) -> F {
    let (size, step) = (x.abs(), y.abs());
    let quotient = (size / step).trunc();
    if !(is_below(quotient, 1.0 / F::EPSILON) && y.is_finite()) {
        return huge_fmod(x, y);
    }
    // The quotient may have been rounded up to the next integer. Either way the rest is exact.
    let rest = quotient.mul_add(-step, size);
    (if rest < 0.0 { rest + step } else { rest }).copysign(x)
}
