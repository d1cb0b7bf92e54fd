//! Functions that are a fitted polynomial, once their argument is reduced.

use super::coefficients::{COSPI, I0_FAR, I0_NEAR, I1_FAR, I1_NEAR, PI_REST, SINPI};
use std::f64::consts::PI;

pub fn sincospi(x: f64) -> (f64, f64) {
    // Every float from 2^53 up is even.
    let turns = if x.abs() < (1_u64 << 53) as f64 { x } else { x * 0.0 };
    let quarters = (2.0 * turns).round_ties_even();
    let rest = quarters.mul_add(-0.5, turns);
    let square = rest * rest;
    let sin = rest.mul_add(PI, rest * square.mul_add(SINPI.at(square), PI_REST));
    let cos = square.mul_add(COSPI.at(square), 1.0);
    let (sin, cos) = match quarters as i64 & 3 {
        0 => (sin, cos),
        1 => (cos, -sin),
        2 => (-sin, -cos),
        _ => (-cos, sin),
    };
    // A zero sine has the sign of `x`, and a zero cosine is positive.
    (if sin == 0.0 { 0.0_f64.copysign(x) } else { sin }, cos + 0.0)
}

pub fn bessel_i0(x: f64) -> f64 {
    let size = x.abs();
    if size < 8.0 {
        let square = x * x;
        return square.mul_add(I0_NEAR.at(square), 1.0);
    }
    grow(size, I0_FAR.at(1.0 / size))
}

pub fn bessel_i1(x: f64) -> f64 {
    let size = x.abs();
    if size < 8.0 {
        let square = x * x;
        return x * square.mul_add(I1_NEAR.at(square), 0.5);
    }
    grow(size, I1_FAR.at(1.0 / size)).copysign(x)
}

/// `factor` × exp(`x`) / √`x`, which is finite a little beyond where the exponential is.
fn grow(x: f64, factor: f64) -> f64 {
    if x < 709.0 {
        libm::exp(x) * (factor / x.sqrt())
    } else if x > 720.0 {
        f64::INFINITY
    } else {
        let root = libm::exp(0.5 * x);
        root * (factor / x.sqrt()) * root
    }
}
