//! The algorithms that serve both widths, and the operations on `F` that they are built from.

pub mod circular;
pub mod error;
pub mod exponential;
pub mod inverse;
pub mod logarithm;
pub mod power;

use super::{F, HIGH_FRACTION_BITS, constants, high_word, low_word, with_high_word};

/// Floats near this are 1 apart, so adding it rounds to an integer, which is in the sum's low bits.
pub const SHIFT: F = (3_u64 << (F::MANTISSA_DIGITS - 2)) as F;
/// Below this magnitude, x² is negligible beside x.
pub const TINY: F = F::EPSILON / 4.0;

/// Horner's rule. The coefficients run from the highest power down.
#[inline(always)]
pub fn polynomial<const N: usize>(x: F, coefficients: [F; N]) -> F {
    let (mut sum, mut next) = (coefficients[0], 1);
    while next < N {
        sum = sum.mul_add(x, coefficients[next]);
        next = next.wrapping_add(1);
    }
    sum
}

/// The integer nearest to `x` × `y`, as a float and wrapped to an `i32`.
#[inline(always)]
pub fn nearest(x: F, y: F) -> (F, i32) {
    let sum = x.mul_add(y, SHIFT);
    (sum - SHIFT, low_word(sum).wrapping_sub(low_word(SHIFT)))
}

/// `x` × 2^`power`, by a change of the exponent. Both `x` and the result must be normal.
#[inline(always)]
pub fn shift_exponent(x: F, power: i32) -> F {
    with_high_word(x, high_word(x).wrapping_add(power << HIGH_FRACTION_BITS))
}

/// `x` × 2^`power` for `x` near 1, in two steps so as to reach subnormals and infinity.
#[inline(always)]
pub fn scale(x: F, power: i32) -> F {
    shift_exponent(x, power >> 1) * shift_exponent(1.0, power.wrapping_sub(power >> 1))
}

/// One of two alternatives that a warp's lanes often differ on. Those of `f32` are so short that
/// computing both beats a branch.
#[inline(always)]
fn either<T>(condition: bool, then: impl FnOnce() -> T, otherwise: impl FnOnce() -> T) -> T {
    match (size_of::<F>(), condition) {
        (4, _) => std::hint::select_unpredictable(condition, then(), otherwise()),
        (_, true) => then(),
        (_, false) => otherwise(),
    }
}

/// `x`, negated if the top bit of `sign` is set.
#[inline(always)]
pub fn xor_sign(x: F, sign: i32) -> F {
    with_high_word(x, high_word(x) ^ (sign & i32::MIN))
}

/// Whether |`x`| is below `limit`, which NaN is not. For `f64` it ignores the low words, and
/// `limit` must be far from subnormal.
#[inline(always)]
pub fn is_abs_below(x: F, limit: F) -> bool {
    // An `f32` comparison takes the absolute value for free, and leaves the `f64` units alone.
    f32::from_bits(high_word(x) as u32).abs() < f32::from_bits(high_word(limit) as u32)
}
