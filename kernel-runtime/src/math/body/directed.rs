//! Directed roundings.
//!
//! Each takes the hardware's nearest result, finds exactly on which side of it the true result
//! lies, and steps to the neighbouring float if that is the wrong side.

use super::Float;
use std::cmp::Ordering::{self, Equal, Greater, Less};

/// The direction of a rounding.
#[derive(Clone, Copy, PartialEq)]
pub enum Toward {
    Zero,
    Down,
    Up,
}

/// The magnitude `significand` × 2^`exponent`. It is normalised so that its leading one is bit
/// [`TOP`], and so magnitudes order as their fields do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Magnitude {
    exponent: i32,
    significand: u128,
}

/// Leaves a bit above for a carry, and 20 below the longest product.
const TOP: u32 = 126;

impl Magnitude {
    const ZERO: Self = Self { exponent: -100_000, significand: 0 };
    const INFINITE: Self = Self { exponent: 100_000, significand: 1 << TOP };

    fn new(significand: u128, exponent: i32) -> Self {
        match (127 - TOP) as i32 - significand.leading_zeros() as i32 {
            _ if significand == 0 => Self::ZERO,
            1 => Self { exponent: exponent + 1, significand: shift_sticky(significand, 1) },
            excess => Self { exponent: exponent + excess, significand: significand << -excess },
        }
    }

    fn of(x: impl Float) -> Self {
        let (significand, exponent) = split(x.into());
        if x.is_finite() { Self::new(significand.into(), exponent) } else { Self::INFINITE }
    }

    /// The exact magnitude of a product of finite floats.
    fn of_product<F: Float>(x: F, y: F) -> Self {
        let (x, y) = (split(x.into()), split(y.into()));
        Self::new(u128::from(x.0).wrapping_mul(y.0.into()), x.1 + y.1)
    }

    /// The sum or the difference, exact but for a sticky last bit.
    fn combine(self, other: Self, subtract: bool) -> Self {
        let (large, small) = if self < other { (other, self) } else { (self, other) };
        let aligned = shift_sticky(small.significand, (large.exponent - small.exponent) as u32);
        let significand =
            if subtract { large.significand - aligned } else { large.significand + aligned };
        Self::new(significand, large.exponent)
    }
}

/// The integer and the power of 2 whose product is the magnitude of `x`.
fn split(x: f64) -> (u64, i32) {
    let fraction = x.to_bits() & ((1 << 52) - 1);
    match (x.to_bits() >> 52) as i32 & 0x7ff {
        0 => (fraction, -1074),
        biased => (fraction | (1 << 52), biased - 1075),
    }
}

/// Shifts right, and sets the last bit if a set bit falls off.
fn shift_sticky(significand: u128, by: u32) -> u128 {
    let kept = significand.unbounded_shr(by);
    kept | u128::from(kept.unbounded_shl(by) != significand)
}

/// Rounds a result, given its nearest float and how its magnitude compares with that float's.
fn round<F: Float>(nearest: F, magnitude: Ordering, toward: Toward) -> F {
    let outward = toward == if nearest.is_negative() { Toward::Down } else { Toward::Up };
    match magnitude {
        Greater if outward => nearest.outward(1),
        Less if !outward => nearest.outward(-1),
        _ => nearest,
    }
}

/// The sum of terms that cancel, which is -0 when rounding down unless both are +0.
fn cancelled<F: Float>(x: F, y: F, toward: Toward) -> F {
    let (x, y) = (x.is_negative(), y.is_negative());
    F::from(if (x && y) || (x != y && toward == Toward::Down) { -0.0 } else { 0.0 })
}

pub fn add<F: Float>(x: F, y: F, toward: Toward) -> F {
    let (sum, zero) = (x + y, F::from(0.0));
    if !(x.is_finite() && y.is_finite()) {
        return sum;
    }
    if sum == zero {
        return cancelled(x, y, toward);
    }
    // With the larger term first, both subtractions are exact.
    let (large, small) = if x.abs() < y.abs() { (y, x) } else { (x, y) };
    let lost = small - (sum - large);
    let lost = if sum.is_negative() { -lost } else { lost };
    round(sum, lost.partial_cmp(&zero).unwrap_or(Equal), toward)
}

pub fn mul<F: Float>(x: F, y: F, toward: Toward) -> F {
    let product = x * y;
    if !(x.is_finite() && y.is_finite()) {
        return product;
    }
    round(product, Magnitude::of_product(x, y).cmp(&Magnitude::of(product)), toward)
}

pub fn div<F: Float>(x: F, y: F, toward: Toward) -> F {
    let quotient = x / y;
    if !(x.is_finite() && y.is_finite()) || y == F::from(0.0) {
        return quotient;
    }
    let back =
        if quotient.is_finite() { Magnitude::of_product(quotient, y) } else { Magnitude::INFINITE };
    round(quotient, Magnitude::of(x).cmp(&back), toward)
}

pub fn sqrt<F: Float>(x: F, toward: Toward) -> F {
    let root = x.sqrt();
    if !root.is_finite() {
        return root;
    }
    round(root, Magnitude::of(x).cmp(&Magnitude::of_product(root, root)), toward)
}

pub fn fma<F: Float>(x: F, y: F, z: F, toward: Toward) -> F {
    let nearest = x.mul_add(y, z);
    if !(x.is_finite() && y.is_finite() && z.is_finite()) {
        return nearest;
    }
    let subtract = x.is_negative() ^ y.is_negative() ^ z.is_negative();
    match Magnitude::of_product(x, y).combine(Magnitude::of(z), subtract) {
        Magnitude::ZERO => cancelled(x * y, z, toward),
        magnitude => round(nearest, magnitude.cmp(&Magnitude::of(nearest)), toward),
    }
}

pub fn narrow(x: f64, toward: Toward) -> f32 {
    let nearest = x as f32;
    round(nearest, x.abs().partial_cmp(&nearest.abs().into()).unwrap_or(Equal), toward)
}

/// Rounds an integer, given its nearest float and its magnitude.
pub fn integer<F: Float>(nearest: F, magnitude: u64, toward: Toward) -> F {
    round(nearest, Magnitude::new(magnitude.into(), 0).cmp(&Magnitude::of(nearest)), toward)
}
