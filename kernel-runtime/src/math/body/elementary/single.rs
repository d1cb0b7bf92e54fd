//! The `f32` functions.

#[path = "shared/mod.rs"]
mod shared;

pub use shared::circular::{cos, sin, sincos, tan};
pub use shared::error::{erf, erfc, normcdf};
pub use shared::exponential::expm1;
pub use shared::inverse::{acos, asin, atan, atan2};
pub use shared::logarithm::{acosh, asinh, atanh, log1p};
pub use shared::power::{fmod, hypot};

use super::super::hardware::{self, recip_ftz as recip};
use super::coefficients::single as constants;
use constants::{
    COS, LN, LN_2, LOG2, LOG2_10, LOG2_E, LOG10, LOG10_2, LOG10_E, PI, POW_LOG2, SIN, SINH, TAN,
    TANH,
};
// The instruction is right for zero, infinity, NaN and negative numbers.
use hardware::log2_ftz as ln_of_special;
use hardware::sqrt_ftz as approx_sqrt;
use shared::circular::{cody_waite as cody_waite_for_tan, sincos_reduced};
use shared::exponential::exp2_reduced;
use shared::logarithm::{is_positive_normal, split};
use shared::power::finish_pow;
use shared::{SHIFT, is_abs_below, polynomial, scale, xor_sign};
use std::f32::consts::FRAC_1_SQRT_2;
use std::hint::select_unpredictable;

type F = f32;

const HIGH_FRACTION_BITS: u32 = 23;
/// Below this, Cody and Waite's reduction with three terms of π is accurate enough.
const CODY_WAITE_LIMIT: f32 = 131072.0;
/// The least mantissa that [`ln_of_parts`] takes.
const LN_LEAST: f32 = 0.75;

/// The word that has the sign and the exponent.
#[inline(always)]
fn high_word(x: f32) -> i32 {
    x.to_bits() as i32
}

#[inline(always)]
fn with_high_word(_: f32, high_word: i32) -> f32 {
    f32::from_bits(high_word as u32)
}

#[inline(always)]
fn low_word(x: f32) -> i32 {
    high_word(x)
}

/// The square root of zero or of a number that is not tiny, to about half an ULP.
#[inline(always)]
fn sqrt(x: f32) -> f32 {
    let inverse = hardware::rsqrt_ftz(x + 1e-30);
    let estimate = x * inverse;
    estimate.mul_add(-estimate, x).mul_add(0.5 * inverse, estimate)
}

/// 2^(`x` × `log` - `halvings`), where `log` is a sum of two positive terms.
#[inline(always)]
#[expect(clippy::manual_clamp, reason = "`clamp` takes more instructions, to keep a NaN")]
fn exponential(x: f32, log: [f32; 2], halvings: f32) -> f32 {
    // The sum's low bits are the biased exponent of a normal power of 2. Beyond the clamp, the
    // fraction grows until the product overflows or is subnormal. Within it, the fraction runs from
    // 0 to 1, where the instruction is at its best.
    let shift = SHIFT + 127.0 - halvings;
    let sum = hardware::floor_of_product(x, log[0], shift).max(SHIFT + 1.0).min(SHIFT + 254.0);
    let fraction = x.mul_add(log[1], x.mul_add(log[0], shift - sum));
    hardware::fusible_product(hardware::exp2_ftz(fraction), f32::from_bits(sum.to_bits() << 23))
}

#[inline]
pub fn exp(x: f32) -> f32 {
    exponential(x, LOG2_E, 0.0)
}

#[inline]
pub fn exp10(x: f32) -> f32 {
    exponential(x, LOG2_10, 0.0)
}

#[inline(always)]
fn one_minus_exp2(x: f32) -> f32 {
    1.0 - hardware::exp2_ftz(x)
}

#[inline]
pub fn sinh(x: f32) -> f32 {
    let (half, square) = (exponential(x.abs(), LOG2_E, 1.0), x * x);
    let near = (polynomial(square, SINH) * square).mul_add(x, x);
    select_unpredictable(is_abs_below(x, 1.5), near, recip(half).mul_add(-0.25, half).copysign(x))
}

#[inline]
pub fn cosh(x: f32) -> f32 {
    let half = exponential(x.abs(), LOG2_E, 1.0);
    recip(half).mul_add(0.25, half)
}

#[inline]
pub fn tanh(x: f32) -> f32 {
    let (magnitude, square) = (x.abs(), x * x);
    let near = (polynomial(square, TANH) * square).mul_add(magnitude, magnitude);
    let far = recip(hardware::exp2_ftz(magnitude * (2.0 * LOG2_E[0])) + 1.0).mul_add(-2.0, 1.0);
    select_unpredictable(is_abs_below(x, 0.875), near, far).copysign(x)
}

/// `x` made normal, and the power of 2 that undoes that.
#[inline(always)]
fn normalise(x: f32) -> (f32, f32) {
    if x < f32::MIN_POSITIVE { (x * (1 << 23) as f32, -23.0) } else { (x, 0.0) }
}

/// `of_parts(m - 1, e)`, where `x` is m × 2^e and m is at least `least`.
#[inline(always)]
fn logarithm(x: f32, least: f32, of_parts: impl Fn(f32, f32) -> f32) -> f32 {
    let (x, bias) = normalise(x);
    let (mantissa, power) = split(x, least);
    let power = ((power << 23) as f32).mul_add(f32::EPSILON, bias);
    let log = of_parts(mantissa - 1.0, power);
    if is_positive_normal(x) { log } else { ln_of_special(x) }
}

/// ln(1 + `reduced`) + `power` × ln 2.
#[inline(always)]
fn ln_of_parts(reduced: f32, power: f32) -> f32 {
    power.mul_add(LN_2[0], (polynomial(reduced, LN) * reduced).mul_add(reduced, reduced))
}

#[inline]
pub fn log(x: f32) -> f32 {
    logarithm(x, LN_LEAST, ln_of_parts)
}

#[inline]
pub fn log2(x: f32) -> f32 {
    logarithm(x, FRAC_1_SQRT_2, |reduced, power| {
        power + reduced.mul_add(LOG2_E[0], polynomial(reduced, LOG2) * reduced)
    })
}

#[inline]
pub fn log10(x: f32) -> f32 {
    logarithm(x, FRAC_1_SQRT_2, |reduced, power| {
        let small = polynomial(reduced, LOG10).mul_add(reduced, power * LOG10_2[1]);
        power.mul_add(LOG10_2[0], reduced.mul_add(LOG10_E[0], small))
    })
}

#[inline]
pub fn pow(x: f32, y: f32) -> f32 {
    const SLOPE: [f32; 2] = [2.0 * LOG2_E[0], 2.0 * LOG2_E[1]];
    let (magnitude, bias) = normalise(x.abs());
    let (mantissa, power) = split(magnitude, FRAC_1_SQRT_2);
    let power = ((power << 23) as f32).mul_add(f32::EPSILON, bias);

    // log₂ m = 2 log₂ e × atanh s, for s = (m - 1) / (m + 1). Each `low` is a rounding error.
    let (reduced, inverse) = (mantissa - 1.0, recip(mantissa + 1.0));
    let s = reduced * inverse;
    let s_low = s.mul_add(-reduced, s.mul_add(-2.0, reduced)) * inverse;
    let square = s * s;
    let high = s.mul_add(SLOPE[0], power);
    let low = s_low.mul_add(square.mul_add(SLOPE[0], SLOPE[0]), s.mul_add(SLOPE[0], power - high));
    let low = s.mul_add(polynomial(square, POW_LOG2).mul_add(square, SLOPE[1]), low);
    let log = high + low;
    let log_low = low - (log - high);

    let product = log * y;
    let (whole, power) = shared::nearest(product, 1.0);
    let magnitude = scale(exp2_reduced(log_low.mul_add(y, log.mul_add(y, -whole))), power);
    let limit = if product < 0.0 { 0.0 } else { f32::INFINITY };
    finish_pow(x, y, if is_abs_below(product, 200.0) { magnitude } else { limit })
}

#[inline]
pub fn cbrt(x: f32) -> f32 {
    // One step of Newton's method, where `inverse` is 1 / root².
    let inverse = hardware::exp2_ftz(hardware::log2(x.abs()) * (-2.0 / 3.0));
    let estimate = x * inverse;
    let root =
        (estimate * inverse).mul_add(-estimate, 1.0).mul_add(estimate * (1.0 / 3.0), estimate);
    if x + x == x { x } else { root }
}

#[inline(always)]
fn sin_or_cos(reduced: f32, is_cos: bool) -> f32 {
    let (sin, cos) = sincos_reduced(reduced);
    if is_cos { cos } else { sin }
}

/// The tangent of `reduced`, or of `reduced` + π/2.
#[inline(always)]
fn tan_reduced(reduced: f32, _reduced_low: f32, is_odd: bool) -> f32 {
    let square = reduced * reduced;
    let tan = (polynomial(square, TAN) * square).mul_add(reduced, reduced);
    if is_odd { recip(-tan) } else { tan }
}

#[inline(never)]
fn huge_fmod(x: f32, y: f32) -> f32 {
    libm::fmodf(x, y)
}

/// The series of sin πx or cos πx in x², from that of sin x or cos x. `power` is that of its last term.
const fn in_half_turns<const N: usize>(mut series: [f32; N], power: usize) -> [f32; N] {
    let (mut scale, mut done) = (1.0, 0);
    while done < power + 2 * N - 1 {
        if done >= power && (done - power).is_multiple_of(2) {
            let at = N - 1 - (done - power) / 2;
            series[at] = (series[at] as f64 * scale) as f32;
        }
        (scale, done) = (scale * std::f64::consts::PI, done + 1);
    }
    series
}

#[inline]
pub fn sincospi(x: f32) -> (f32, f32) {
    // Every float from 2^24 up is even.
    let turns = if is_abs_below(x, 16_777_216.0) { x } else { x * 0.0 };
    let whole = (turns + turns).round_ties_even();
    let (quadrant, reduced) = (whole as i32, whole.mul_add(-0.5, turns));
    let square = reduced * reduced;
    let low = square.mul_add(polynomial(square, const { in_half_turns(SIN, 3) }), PI[1]);
    let sin = reduced.mul_add(PI[0], reduced * low);
    let cos = square.mul_add(polynomial(square, const { in_half_turns(COS, 2) }), 1.0);
    let (sin, cos) = if quadrant & 1 == 0 { (sin, cos) } else { (cos, sin) };
    let (sin, cos) = (xor_sign(sin, quadrant << 30), xor_sign(cos, quadrant.wrapping_add(1) << 30));
    // A zero sine has the sign of `x`, and a zero cosine is positive.
    (if sin == 0.0 { 0.0_f32.copysign(x) } else { sin }, cos + 0.0)
}
