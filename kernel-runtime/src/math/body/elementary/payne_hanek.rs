//! Payne and Hanek's reduction of a huge angle, which multiplies by the bits of 1/2π that matter.

use super::coefficients::TURNS_PER_RADIAN;
use super::coefficients::double::PI;

/// `x` minus its nearest multiple of π/2, and the low two bits of that multiple. `x` must be at
/// least 2048, or NaN.
#[inline(never)]
pub fn reduce(x: f64) -> (f64, i32) {
    let significand = (x.to_bits() & (!0 >> 12)) | (1 << 52);
    // The bits ahead of `first` make whole turns. The table starts with a word of zeros.
    let first = ((x.to_bits() >> 52) as u32).wrapping_sub(1075 - 64);
    let (start, shift) = ((first as usize / 64).min(TURNS_PER_RADIAN.len() - 4), first % 64);
    let product = |n: usize| {
        let [high, low] = [n, n.wrapping_add(1)].map(|n| TURNS_PER_RADIAN[start.wrapping_add(n)]);
        let word = (high << shift) | (low >> 1 >> (shift ^ 63));
        u128::from(word).wrapping_mul(significand.into())
    };
    // The fraction of a turn, in 128 bits.
    let turn = (product(0) << 64).wrapping_add(product(1)).wrapping_add(product(2) >> 64);
    let (high, low) = ((turn >> 64) as u64, turn as u64);
    let eighths = high >> 61;
    let quadrant = (eighths as i32).wrapping_add(1) >> 1;

    // The distance from that multiple, normalised to 64 bits.
    let sign = (eighths & 1).wrapping_neg();
    let (high, low) = ((high ^ sign) & (!0 >> 2), low ^ sign);
    let zeros = high.leading_zeros();
    let top = high.wrapping_shl(zeros) | low.wrapping_shr(zeros.wrapping_neg());
    let top = if high == 0 { low } else { top };
    let (head, tail) = ((top & !0x7ff) as f64, f64::from(top as u32 & 0x7ff));
    let reduced = head.mul_add(PI[0], head.mul_add(PI[1], tail * PI[0]));
    let scale = f64::from_bits((u64::from(960_u32.wrapping_sub(zeros)) << 52) | (sign << 63));
    (if x.is_finite() { reduced * scale } else { f64::NAN }, quadrant)
}
