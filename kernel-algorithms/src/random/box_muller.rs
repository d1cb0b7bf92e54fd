//! The Box-Muller transform, from uniform bits to two normal numbers, at each precision.

use kernel_runtime::{math, unroll};
use std::f32::consts::{FRAC_1_SQRT_2, LN_2, PI};

/// -2 ln(1 + x) / x, from √½ - 1 to √2 - 1, highest power first. Its relative error is 2⁻²⁵.
const MINUS_TWO_LN: [f32; 9] = [
    -0.17480756,
    0.28619593,
    -0.2983355,
    0.33140072,
    -0.39924315,
    0.5000357,
    -0.66667897,
    0.9999998,
    -2.0,
];

/// sin(2πx) / x in x², for x up to ¼, highest power first. Its relative error is 2⁻²⁵.
const SIN_TURNS: [f32; 5] = [40.7314, -76.70998, 81.60795, -41.34176, 2.0 * PI];

/// Near 2³² over the golden ratio. Over 2³², its continued fraction has no term above 3, so the
/// points `(word, word * LATTICE_MULTIPLIER)` cover the square evenly at every scale.
const LATTICE_MULTIPLIER: u32 = 0x9E37_7311;

/// The radius comes from all of `bits`, for long tails. `turns` is in [0, 1).
#[inline(always)]
pub(super) fn double(bits: u64, turns: f64) -> [f64; 2] {
    let above_zero = (bits as f64 + 0.5) * (1.0 / u64::MAX as f64);
    let radius = (-2.0 * math::log(above_zero)).sqrt();
    let (sin, cos) = math::sincospi(2.0 * turns);
    [radius * cos, radius * sin]
}

/// Like [`double`], with the top 24 bits of `angle` as the fraction of a turn.
///
/// The general logarithm and sine spend half of their instructions on arguments that can't occur
/// here. The approximate ones would lose the relative accuracy of results near zero.
#[inline(always)]
pub(super) fn single(bits: u32, angle: u32) -> [f32; 2] {
    const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
    // The number is a mantissa from √½ to √2, times a power of two.
    let bits = above_zero(bits).to_bits();
    let power = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) & u32::MAX << FRACTION_BITS;
    let reduced = f32::from_bits(bits.wrapping_sub(power)) - 1.0;
    let of_mantissa = reduced * polynomial(reduced, MINUS_TWO_LN);
    let square = (power.cast_signed() as f32).mul_add(-2.0 * LN_2 * f32::EPSILON, of_mantissa);
    let radius = math::with_fast_math(|| square.sqrt());

    // The cosine and the sine are both the sine of at most a quarter turn. These steps are exact.
    let signed = (angle & u32::MAX << (u32::BITS - f32::MANTISSA_DIGITS)).cast_signed() as f32;
    let for_cos = signed.abs().mul_add(-1.0 / u32::MAX as f32, 0.25);
    let for_sin = (0.25 - for_cos.abs()).copysign(signed);
    let scaled_sin = |turns: f32| radius * turns * polynomial(turns * turns, SIN_TURNS);
    [scaled_sin(for_cos), scaled_sin(for_sin)]
}

/// The transform of one point of a rank-1 lattice, with approximate functions, for 16-bit floats.
///
/// The radius and the angle each depend on all 32 bits. So the tails reach 6.7, as those of `f32`
/// do, where a radius from half of the bits would end at 4.9.
#[inline(always)]
pub(super) fn coarse(word: u32) -> [f32; 2] {
    // Near 1, the approximate logarithm may be zero or have the wrong sign.
    let square = (-2.0 * LN_2 * math::fast_log2f(above_zero(word))).max(f32::MIN_POSITIVE);
    let radius = square * math::rsqrtf(square);
    let angle = word.wrapping_mul(LATTICE_MULTIPLIER).cast_signed() as f32 * (PI / i32::MAX as f32);
    let (sin, cos) = math::fast_sincosf(angle);
    [radius * cos, radius * sin]
}

/// A number in (0, 1], whose logarithm is finite.
#[inline(always)]
fn above_zero(bits: u32) -> f32 {
    (bits as f32).mul_add(1.0 / u32::MAX as f32, 0.5 / u32::MAX as f32)
}

#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for at in 1..N {
        unroll!();
        sum = sum.mul_add(x, coefficients[at]);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::{double, single};
    use crate::random::Philox;
    use rand_core::Rng;

    #[test]
    fn a_single_is_within_five_ulps_of_the_exact_transform() {
        let rng = &mut Philox::new(5, 0);
        // Words near zero and near each eighth of the range, at every scale.
        let mut word = || {
            let (offset, choice) = (rng.next_u32().cast_signed(), rng.next_u32());
            (choice & 7 << 29).wrapping_add_signed(offset >> (choice % 32))
        };
        for (bits, angle) in (0..200_000).map(|_| (word(), word())) {
            // `single` starts by rounding its first word, and a half, to `f32`.
            let rounded = (f64::from(bits as f32 + 0.5) * 2_f64.powi(32)) as u64;
            let exact = double(rounded, f64::from(angle >> 8) / 2_f64.powi(24));
            for (found, exact) in single(bits, angle).into_iter().zip(exact.map(|it| it as f32)) {
                let ulps = found.to_bits().abs_diff(exact.to_bits());
                assert!(
                    found == exact || ulps <= 5,
                    "{found} is not {exact}, for {bits} and {angle}"
                );
            }
        }
    }
}
