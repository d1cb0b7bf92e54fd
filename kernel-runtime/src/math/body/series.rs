//! Functions that are a fitted polynomial, once their argument is reduced.

use super::coefficients::{COSPI, I0_FAR, I0_NEAR, I1_FAR, I1_NEAR, PI_REST, SINPI};
use std::f64::consts::PI;

pub fn sincospi(x: f64) -> (f64, f64) {
    // Every float from 2^53 up is even.
    let turns = if x.abs() < (1_u64 << 53) as f64 { x } else { x * 0.0 };
    let quadrant = (2.0 * turns).round_ties_even();
    let reduced = quadrant.mul_add(-0.5, turns);
    let square = reduced * reduced;
    let sin = reduced.mul_add(PI, reduced * square.mul_add(SINPI.at(square), PI_REST));
    let cos = square.mul_add(COSPI.at(square), 1.0);
    let (sin, cos) = match quadrant as i64 & 3 {
        0 => (sin, cos),
        1 => (cos, -sin),
        2 => (-sin, -cos),
        _ => (-cos, sin),
    };
    // A zero sine has the sign of `x`, and a zero cosine is positive.
    (if sin == 0.0 { 0.0_f64.copysign(x) } else { sin }, cos + 0.0)
}

pub fn bessel_i0(x: f64) -> f64 {
    let magnitude = x.abs();
    if magnitude < 8.0 {
        let square = x * x;
        return square.mul_add(I0_NEAR.at(square), 1.0);
    }
    asymptotic(magnitude, I0_FAR.at(1.0 / magnitude))
}

pub fn bessel_i1(x: f64) -> f64 {
    let magnitude = x.abs();
    if magnitude < 8.0 {
        let square = x * x;
        return x * square.mul_add(I1_NEAR.at(square), 0.5);
    }
    asymptotic(magnitude, I1_FAR.at(1.0 / magnitude)).copysign(x)
}

/// `factor` × exp(`x`) / √`x`, which is finite a little beyond where the exponential is.
fn asymptotic(x: f64, factor: f64) -> f64 {
    if x < 709.0 {
        libm::exp(x) * (factor / x.sqrt())
    } else if x > 720.0 {
        f64::INFINITY
    } else {
        let root = libm::exp(0.5 * x);
        root * (factor / x.sqrt()) * root
    }
}
