//! The `f64` functions. `x_low` is the rounding error of `x`: together they are a double-double.

#[path = "shared/mod.rs"]
mod shared;

pub use shared::circular::{cos, sin, sincos, tan};
pub use shared::error::{erf, erfc, normcdf};
pub use shared::exponential::expm1;
pub use shared::inverse::{acos, asin, atan, atan2};
pub use shared::logarithm::{acosh, asinh, atanh, log1p};
pub use shared::power::{fmod, hypot};

use super::super::hardware;
use super::coefficients::double as constants;
use crate::compiler_abi::{gpu, on_device};
use constants::{
    ATANH, COSH, ERF_EXP2, EXP, EXP10, LN_2_SHORT, LOG2_10, LOG2_E, LOG10_2, LOG10_2_SHORT,
    LOG10_E, SINH,
};
use constants::{COS, LN_2, PI, POW_ATANH, SIN, TAN, TANH, THIRD};
use shared::exponential::{OVERFLOW, exp_reduced, exp2_reduced, reduce_by_ln_2};
use shared::logarithm::{is_positive_normal, split};
use shared::power::finish_pow;
use shared::{TINY, is_abs_below, nearest, polynomial, scale, shift_exponent};
use sqrt as approx_sqrt;

type F = f64;

const HIGH_FRACTION_BITS: u32 = 20;
/// Below this, Cody and Waite's reduction with three terms of π is accurate enough.
const CODY_WAITE_LIMIT: f64 = (1_u64 << 31) as f64;
/// The least mantissa that [`ln_of_parts`] takes.
const LN_LEAST: f64 = std::f64::consts::FRAC_1_SQRT_2;

/// The word that has the sign and the exponent.
#[inline(always)]
fn high_word(x: f64) -> i32 {
    (x.to_bits() >> 32) as i32
}

/// An intrinsic keeps LLVM from widening the word's arithmetic to 64 bits.
#[inline(always)]
fn with_high_word(x: f64, high_word: i32) -> f64 {
    if on_device() {
        // SAFETY: the intrinsic takes two words and gives an `f64`.
        return unsafe { gpu!(f64; "call llvm.nvvm.lohi.i2d", low_word(x), high_word) };
    }
    f64::from_bits(((high_word as u64) << 32) | u64::from(low_word(x) as u32))
}

#[inline(always)]
fn low_word(x: f64) -> i32 {
    x.to_bits() as i32
}

/// The reciprocal of a normal number, to about half an ULP. It is zero where it would be subnormal.
#[inline(always)]
fn recip(x: f64) -> f64 {
    let seed = hardware::recip_seed(x);
    let error = x.mul_add(-seed, 1.0);
    error.mul_add(error, error).mul_add(seed, seed)
}

/// The square root of zero or of a number that is not tiny, to about half an ULP.
#[inline(always)]
fn sqrt(x: f64) -> f64 {
    // Setting the least bit of a zero's exponent keeps the seed finite.
    let least = high_word(f64::MIN_POSITIVE) as u32;
    let seed = hardware::rsqrt_seed(with_high_word(x, (high_word(x) as u32).max(least) as i32));
    let (estimate, half) = (x * seed, 0.5 * seed);
    let near = estimate.mul_add(-estimate, x).mul_add(half, estimate);
    near.mul_add(-near, x).mul_add(half, near)
}

/// `unscaled` × 2^`power`, which is an exponential of `x`. The result is a normal number while |`x`|
/// is below `normal`, and is zero or infinite from 1.1 times that.
#[inline(always)]
fn finish_exp(x: f64, normal: f64, unscaled: f64, power: i32) -> f64 {
    if is_abs_below(x, normal) {
        shift_exponent(unscaled, power)
    } else if is_abs_below(x, 1.1 * normal) {
        scale(unscaled, power)
    } else if x < 0.0 {
        0.0
    } else {
        x + f64::INFINITY
    }
}

#[inline]
pub fn exp(x: f64) -> f64 {
    let (whole, power) = nearest(x, LOG2_E[0]);
    finish_exp(x, 707.0, exp_reduced(reduce_by_ln_2(x, whole)), power)
}

#[inline]
pub fn exp2(x: f64) -> f64 {
    let (whole, power) = nearest(x, 1.0);
    finish_exp(x, 1020.0, exp2_reduced(x - whole), power)
}

#[inline]
pub fn exp10(x: f64) -> f64 {
    let (whole, power) = nearest(x, LOG2_10[0]);
    let reduced = whole.mul_add(-LOG10_2[1], whole.mul_add(-LOG10_2[0], x));
    finish_exp(x, 307.0, polynomial(reduced, EXP10).mul_add(reduced, 1.0), power)
}

/// 1 - 2^`x`, for an `x` from -64 to -2, or NaN.
#[inline(always)]
fn one_minus_exp2(x: f64) -> f64 {
    let (whole, power) = nearest(x, 1.0);
    let unscaled = polynomial(x - whole, ERF_EXP2).mul_add(x - whole, 1.0);
    unscaled.mul_add(-shift_exponent(1.0, power), 1.0)
}

/// For |`x`| = n ln 2 + r: 2ⁿ / 4, 2⁻ⁿ / 4, r², (cosh r - 1) / r² and sinh r.
#[inline(always)]
fn hyperbolic_parts(x: f64) -> [f64; 5] {
    let (whole, power) = nearest(x.abs(), LOG2_E[0]);
    let reduced = reduce_by_ln_2(x.abs(), whole);
    let square = reduced * reduced;
    [
        shift_exponent(0.25, power),
        shift_exponent(0.25, power.min(100).wrapping_neg()),
        square,
        polynomial(square, COSH),
        (polynomial(square, SINH) * square).mul_add(reduced, reduced),
    ]
}

#[inline]
pub fn sinh(x: f64) -> f64 {
    let [up, down, square, even, odd] = hyperbolic_parts(x);
    let half = (up + down).mul_add(odd, (up - down) * (even * square)) + (up - down);
    let magnitude = if is_abs_below(x, OVERFLOW) { half + half } else { x * f64::MAX };
    if is_abs_below(x, TINY) { x } else { magnitude.copysign(x) }
}

#[inline]
pub fn cosh(x: f64) -> f64 {
    let [up, down, square, even, odd] = hyperbolic_parts(x);
    let (rising, falling) = (even.mul_add(square, odd), even.mul_add(square, -odd));
    let half = up.mul_add(rising, down.mul_add(falling, down)) + up;
    if is_abs_below(x, OVERFLOW) { half + half } else { x.abs() * f64::MAX }
}

#[inline]
pub fn tanh(x: f64) -> f64 {
    let magnitude = if is_abs_below(x, 0.625) {
        let square = x * x;
        (polynomial(square, TANH) * square).mul_add(x.abs(), x.abs())
    } else {
        let (whole, power) = nearest(x.abs(), 2.0 * LOG2_E[0]);
        let reduced = reduce_by_ln_2(2.0 * x.abs(), whole);
        let (part, scale) = (
            polynomial(reduced, EXP).mul_add(reduced * reduced, reduced),
            shift_exponent(1.0, power),
        );
        let magnitude = recip(part.mul_add(scale, scale + 1.0)).mul_add(-2.0, 1.0);
        if x.abs() > 20.0 { 1.0 } else { magnitude }
    };
    magnitude.copysign(x)
}

/// s = `reduced` / (`reduced` + 2) and its low part. ln(1 + `reduced`) is 2 atanh s.
#[inline(always)]
fn atanh_argument(reduced: f64) -> (f64, f64) {
    let inverse = recip(reduced + 2.0);
    let s = reduced * inverse;
    (s, s.mul_add(-reduced, s.mul_add(-2.0, reduced)) * inverse)
}

/// The logarithm of (1 + `reduced`) × 2^`power`, given those of e and of 2 as sums of two terms. The
/// first term for 2 has so few digits that its product with `power` is exact.
#[inline(always)]
fn log_of_parts(reduced: f64, power: f64, of_e: [f64; 2], of_2: [f64; 2]) -> f64 {
    let (s, s_low) = atanh_argument(reduced);
    let (square, slope) = (s * s, 2.0 * of_e[0]);
    let tail = (polynomial(square, ATANH) * square).mul_add(s, s_low);
    let high = s.mul_add(slope, power * of_2[0]);
    let mut low = tail.mul_add(slope, s.mul_add(slope, power * of_2[0] - high));
    if of_e[1] != 0.0 {
        low = s.mul_add(2.0 * of_e[1], low);
    }
    if of_2[1] != 0.0 {
        low = power.mul_add(of_2[1], low);
    }
    high + low
}

#[inline(always)]
fn ln_of_parts(reduced: f64, power: f64) -> f64 {
    log_of_parts(reduced, power, [1.0, 0.0], LN_2_SHORT)
}

/// (m - 1, e), where a positive finite `x` is m × 2^e.
#[inline(always)]
fn parts(x: f64) -> (f64, f64) {
    let is_subnormal = high_word(x) < high_word(f64::MIN_POSITIVE);
    let (x, bias) = if is_subnormal { (x * (1_u64 << 54) as f64, -54) } else { (x, 0) };
    let (factor, power) = split(x, LN_LEAST);
    (factor - 1.0, power.wrapping_add(bias).into())
}

#[inline(always)]
fn logarithm(x: f64, of_e: [f64; 2], of_2: [f64; 2]) -> f64 {
    let (reduced, power) = parts(x);
    if is_positive_normal(x) || (x > 0.0 && x < 1.0) {
        log_of_parts(reduced, power, of_e, of_2)
    } else {
        ln_of_special(x)
    }
}

/// The logarithm of zero, infinity, NaN or a negative number.
#[inline(always)]
fn ln_of_special(x: f64) -> f64 {
    if x == 0.0 {
        f64::NEG_INFINITY
    } else if x < 0.0 {
        f64::NAN
    } else {
        x
    }
}

#[inline]
pub fn log(x: f64) -> f64 {
    logarithm(x, [1.0, 0.0], LN_2_SHORT)
}

#[inline]
pub fn log2(x: f64) -> f64 {
    logarithm(x, LOG2_E, [1.0, 0.0])
}

#[inline]
pub fn log10(x: f64) -> f64 {
    logarithm(x, LOG10_E, LOG10_2_SHORT)
}

/// The sum and its low part, if `large` is zero or no smaller than `small`.
#[inline(always)]
fn fast_two_sum(large: f64, small: f64) -> (f64, f64) {
    let sum = large + small;
    (sum, small - (sum - large))
}

#[inline]
pub fn pow(x: f64, y: f64) -> f64 {
    // Half of ln |x| to 64 bits, from atanh s = s + s³ (1/3 + s² P(s²)).
    let (reduced, power) = parts(x.abs());
    let (s, s_low) = atanh_argument(reduced);
    let square = s * s;
    let cube = s * square;
    let cube_low = s.mul_add(s.mul_add(s, -square), s.mul_add(square, -cube));
    let series = polynomial(square, POW_ATANH);
    let factor = series.mul_add(square, THIRD[0]);
    let factor_low = series.mul_add(square, THIRD[0] - factor) + THIRD[1];
    let tail = factor * cube;
    let low = factor.mul_add(cube_low, factor_low.mul_add(cube, factor.mul_add(cube, -tail)));
    let low = s_low.mul_add(square.mul_add(square, square), s_low) + low;
    let (head, head_low) = fast_two_sum(power * (0.5 * LN_2_SHORT[0]), s);
    let (high, high_low) = fast_two_sum(head, tail);
    let low = power.mul_add(0.5 * LN_2_SHORT[1], low) + (head_low + high_low);
    let (log, log_low) = fast_two_sum(high, low);

    let half = log * y;
    let half_low = log_low.mul_add(y, log.mul_add(y, -half));
    let product = half + half;
    let (whole, power) = nearest(product, LOG2_E[0]);
    let reduced =
        whole.mul_add(-0.5 * LN_2[1], half_low).mul_add(2.0, whole.mul_add(-LN_2[0], product));
    finish_pow(x, y, finish_exp(product, 707.0, exp_reduced(reduced), power))
}

#[inline]
pub fn rsqrt(x: f64) -> f64 {
    if on_device() {
        // SAFETY: the instruction takes one `f64` and gives one. ptxas refines it to full precision.
        return unsafe { gpu!(f64; "pure rsqrt.approx.f64 $0, $1;", x) };
    }
    1.0 / x.sqrt()
}

#[inline]
pub fn cbrt(x: f64) -> f64 {
    let is_subnormal = high_word(x) & i32::MAX < high_word(f64::MIN_POSITIVE);
    let (normal, bias) = if is_subnormal { (x * (1_u64 << 54) as f64, -18) } else { (x, 0) };
    // A third of the exponent, which leaves a factor from 1 to 8.
    let third = (((high_word(normal) as u32 >> 20) & 0x7ff) / 3) as i32;
    let factor = shift_exponent(normal, third.wrapping_mul(-3).wrapping_add(1023));
    // One step of third order from an `f32` estimate of 1 / root.
    let log = hardware::log2_ftz(factor.abs() as f32);
    let inverse = f64::from(hardware::exp2_ftz(log * (-1.0 / 3.0)));
    let estimate = factor * (inverse * inverse);
    let error = estimate.abs().mul_add(-inverse, 1.0);
    let root = (error.mul_add(5.0 / 9.0, 2.0 / 3.0) * error).mul_add(estimate, estimate);
    let root = shift_exponent(root, third.wrapping_sub(341).wrapping_add(bias));
    if is_positive_normal(normal.abs()) { root } else { x }
}

/// Loads the coefficients of one polynomial, which is quicker than evaluating both.
#[inline(always)]
fn sin_or_cos(reduced: f64, is_cos: bool) -> f64 {
    #[derive(Clone, Copy)]
    #[repr(align(16))]
    struct Pair([f64; 2]);
    const fn pairs([a, b, c, d, e, f]: [f64; 6]) -> [Pair; 3] {
        [Pair([a, b]), Pair([c, d]), Pair([e, f])]
    }
    static BOTH: [[Pair; 3]; 2] = [pairs(SIN), pairs(COS)];

    let [Pair([a, b]), Pair([c, d]), Pair([e, f])] = BOTH[usize::from(is_cos)];
    let square = reduced * reduced;
    let first = if is_cos { 1.0 } else { reduced };
    polynomial(square, [a, b, c, d, e, f]).mul_add(square * first, first)
}

/// `magnitude` - `quadrant` × π/2, and its low part.
#[inline(always)]
fn cody_waite_for_tan(magnitude: f64, quadrant: f64) -> (f64, f64) {
    let second = quadrant * (-0.5 * PI[1]);
    let (reduced, low) = fast_two_sum(quadrant.mul_add(-0.5 * PI[0], magnitude), second);
    (reduced, low + quadrant.mul_add(-0.5 * PI[2], quadrant.mul_add(-0.5 * PI[1], -second)))
}

/// The tangent of `reduced` + `reduced_low`, or of that plus π/2.
#[inline(always)]
fn tan_reduced(reduced: f64, reduced_low: f64, is_odd: bool) -> f64 {
    let square = reduced * reduced;
    let (tan, tan_low) =
        fast_two_sum(reduced, (polynomial(square, TAN) * square).mul_add(reduced, reduced_low));
    if !is_odd {
        return tan;
    }
    let seed = hardware::recip_seed(-tan);
    let error = tan_low.mul_add(seed, tan.mul_add(seed, 1.0));
    error.mul_add(error, error).mul_add(seed, seed)
}

#[inline(never)]
fn huge_fmod(x: f64, y: f64) -> f64 {
    libm::fmod(x, y)
}
