//! The commonest `f32` functions, written for a GPU.
//!
//! `libm`'s versions divide, branch often and work in `f64`, which most GPUs do at a small fraction
//! of their speed. These are each a short run of `f32` multiply-adds.

use super::coefficients::{
    COS, EXP, FRAC_2_PI_BITS, FRAC_PI_2_LAST, FRAC_PI_2_REST, LN_2_REST, LOG, SIN,
};
use std::f32::consts::{FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

/// The integer nearest to `x` × `y`, as a float and as an integer, if it is below 2^22 in size.
#[inline(always)]
fn nearest(x: f32, y: f32) -> (f32, i32) {
    // Floats near this are 1 apart, so the sum's low bits are the integer.
    const SHIFT: f32 = (3 << 22) as f32;
    let sum = x.mul_add(y, SHIFT);
    (sum - SHIFT, sum.to_bits().wrapping_sub(SHIFT.to_bits()) as i32)
}

/// exp(`rest`) × 2^`power`, scaled in two steps so as to reach subnormals and infinity.
#[inline(always)]
fn scaled_exp(rest: f32, power: i32) -> f32 {
    let two_to = |power: i32| f32::from_bits((power.wrapping_add(127) as u32) << 23);
    let unscaled = EXP.at(rest).mul_add(rest, 1.0).mul_add(rest, 1.0);
    unscaled * two_to(power >> 1) * two_to(power.wrapping_sub(power >> 1))
}

#[inline]
pub fn exp(x: f32) -> f32 {
    let x = x.clamp(-110.0, 110.0);
    let (whole, power) = nearest(x, LOG2_E);
    scaled_exp(whole.mul_add(-LN_2_REST, whole.mul_add(-LN_2, x)), power)
}

#[inline]
pub fn exp2(x: f32) -> f32 {
    let x = x.clamp(-160.0, 160.0);
    let (whole, power) = nearest(x, 1.0);
    scaled_exp((x - whole) * LN_2, power)
}

#[inline]
pub fn log(x: f32) -> f32 {
    let (normal, bias) =
        if x < f32::MIN_POSITIVE { (x * (1 << 23) as f32, -23.0) } else { (x, 0.0) };
    // Takes out the power of 2 that leaves a factor from 2/3 to 4/3.
    let power = normal.to_bits().wrapping_sub((2.0_f32 / 3.0).to_bits()) as i32 >> 23;
    let rest = f32::from_bits(normal.to_bits().wrapping_sub((power as u32) << 23)) - 1.0;
    let log = (power as f32 + bias).mul_add(LN_2, (LOG.at(rest) * rest).mul_add(rest, rest));
    match x {
        0.0 => f32::NEG_INFINITY,
        f32::INFINITY => x,
        _ if x > 0.0 => log,
        _ => f32::NAN,
    }
}

#[inline]
pub fn sincos(x: f32) -> (f32, f32) {
    let size = x.abs();
    let (rest, quarters) = if size > 1e4 {
        reduce_large(size)
    } else {
        let (whole, quarters) = nearest(size, FRAC_2_PI);
        let rest = whole.mul_add(-FRAC_PI_2_REST, whole.mul_add(-FRAC_PI_2, size));
        (whole.mul_add(-FRAC_PI_2_LAST, rest), quarters)
    };
    let square = rest * rest;
    let sin = (SIN.at(square) * square).mul_add(rest, rest);
    let cos = COS.at(square).mul_add(square, 1.0);
    let (sin, cos) = if quarters & 1 == 0 { (sin, cos) } else { (cos, -sin) };
    let flip = |x: f32, sign: u32| f32::from_bits(x.to_bits() ^ (sign & (1 << 31)));
    let half_turn = (quarters as u32) << 30;
    (flip(sin, half_turn ^ x.to_bits()), flip(cos, half_turn))
}

/// A large positive `x` less its nearest multiple of π/2, and the low two bits of that multiple.
#[inline]
fn reduce_large(x: f32) -> (f32, i32) {
    let (digits, exponent) = ((x.to_bits() & 0x7f_ffff) | 0x80_0000, x.to_bits() >> 23);
    // Only 96 bits of 2/π matter: those above make whole turns, and those below are too small.
    let ((high, low), shift) = (FRAC_2_PI_BITS, 280_u32.wrapping_sub(exponent));
    let window = match shift.checked_sub(128) {
        Some(shift) => high.wrapping_shr(shift),
        None => high.wrapping_shl(shift.wrapping_neg()) | low.wrapping_shr(shift),
    };
    // Quarter turns, with 62 bits after the point.
    let quarters = (window.wrapping_mul(digits.into()) >> 32) as u64;
    let rest =
        (quarters << 2) as i64 as f64 * (std::f64::consts::FRAC_PI_2 / (1_u128 << 64) as f64);
    let rest = if x.is_finite() { rest as f32 } else { f32::NAN };
    (rest, (quarters.wrapping_add(1 << 61) >> 62) as i32)
}
