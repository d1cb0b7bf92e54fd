//! The two precisions, and their roots of unity.

use kernel_runtime::{Lane, Vector2, math, unroll};
use num_complex::Complex;
use std::f64::consts::FRAC_PI_2;
use std::ops::Neg;

/// The precision of a transform: `f32` or `f64`.
pub trait Float: Sealed {}

pub trait Sealed: Lane + num_traits::Num + Neg<Output = Self> + Send {
    /// The most threads in a block that leave each the registers for 16 complex numbers.
    const MAX_THREADS: usize;
    /// How many terms of the Taylor series give the sine and the cosine of up to π/4.
    const TERMS: usize;

    fn nearest(value: f64) -> Self;

    /// In radians, `fraction` / 2⁶⁴ of a right angle.
    fn angle(fraction: i64) -> Self;
}

impl Float for f32 {}

impl Sealed for f32 {
    const MAX_THREADS: usize = 1024;
    const TERMS: usize = 5;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn angle(fraction: i64) -> Self {
        (fraction >> 32) as i32 as f32 * const { (FRAC_PI_2 / (1_u64 << 32) as f64) as f32 }
    }
}

impl Float for f64 {}

impl Sealed for f64 {
    const MAX_THREADS: usize = 512;
    const TERMS: usize = 9;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn angle(fraction: i64) -> Self {
        fraction as f64 * const { FRAC_PI_2 / (1_u128 << 64) as f64 }
    }
}

/// A complex number as memory holds it, aligned to move in one instruction.
pub(super) type Packed<T> = Vector2<T>;

#[inline(always)]
pub(super) fn pack<T: Float>(z: Complex<T>) -> Packed<T> {
    Vector2::new(z.re, z.im)
}

#[inline(always)]
pub(super) fn unpack<T: Float>(z: Packed<T>) -> Complex<T> {
    Complex { re: z.x, im: z.y }
}

#[inline(always)]
pub(super) fn zero<T: Float>() -> Complex<T> {
    Complex { re: T::zero(), im: T::zero() }
}

#[inline(always)]
pub(super) fn nearest<T: Float>(z: Complex<f64>) -> Complex<T> {
    Complex { re: T::nearest(z.re), im: T::nearest(z.im) }
}

/// The Taylor coefficients of the cosine at even indices, and of the sine at odd ones.
const TAYLOR: [f64; 20] = {
    let (mut terms, mut factorial, mut power) = ([1.0; 20], 1.0, 1);
    while power < terms.len() {
        factorial *= power as f64;
        terms[power] = if power % 4 < 2 { 1.0 / factorial } else { -1.0 / factorial };
        power += 1;
    }
    terms
};

/// exp(−2πi `k` / `n`), for constants and tables.
pub(super) const fn root_of_unity(k: usize, n: usize) -> Complex<f64> {
    let quarters = 4 * (k % n);
    let quadrant = (quarters + n / 2) / n;
    let angle = (quarters as f64 - (quadrant * n) as f64) / n as f64 * FRAC_PI_2;
    let (square, mut cos, mut sin, mut term) = (angle * angle, 0.0, 0.0, TAYLOR.len() / 2 - 1);
    while term > 0 {
        cos = (cos + TAYLOR[2 * term]) * square;
        sin = (sin + TAYLOR[2 * term + 1]) * square;
        term -= 1;
    }
    let (cos, sin) = (1.0 + cos, angle + angle * sin);
    match quadrant % 4 {
        0 => Complex::new(cos, -sin),
        1 => Complex::new(-sin, -cos),
        2 => Complex::new(-cos, sin),
        _ => Complex::new(sin, cos),
    }
}

/// exp(−2πi `phase` / 2⁶⁴). A phase in fixed point wraps exactly, so the error does not grow with
/// the length of the transform.
#[inline(always)]
pub(super) fn phasor<T: Float>(phase: u64) -> Complex<T> {
    let angle = T::angle((phase << 2) as i64);
    let (square, last) = (angle * angle, T::TERMS - 1);
    let (mut cos, mut sin) = (T::nearest(TAYLOR[2 * last]), T::nearest(TAYLOR[2 * last + 1]));
    for done in 1..T::TERMS {
        unroll!();
        cos = cos * square + T::nearest(TAYLOR[2 * (last - done)]);
        sin = sin * square + T::nearest(TAYLOR[2 * (last - done) + 1]);
    }
    let (sin, quadrant) = (sin * angle, ((phase >> 32) as u32).wrapping_add(1 << 29) >> 30);
    let (re, im) = if quadrant & 1 == 0 { (cos, -sin) } else { (-sin, -cos) };
    if quadrant & 2 == 0 { Complex { re, im } } else { Complex { re: -re, im: -im } }
}

/// One `n`th of a turn, with 128 bits after the point.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    high: u64,
    low: u64,
}

impl Turn {
    /// `n` must be at least two.
    pub fn new(n: usize) -> Self {
        let step = u128::MAX / n as u128 + 1;
        Self { high: (step >> 64) as u64, low: step as u64 }
    }

    /// The argument of [`phasor`] for `k` of these.
    #[inline(always)]
    pub fn times(self, k: u64) -> u64 {
        k.wrapping_mul(self.high).wrapping_add(math::umul64hi(k, self.low))
    }
}
