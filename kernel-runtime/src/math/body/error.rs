//! Relatives of the error function.

use super::coefficients::{ERFCX_FAR, ERFINV_CENTRE, ERFINV_FAR, ERFINV_NEAR, ERFINV_TAIL};
use std::f64::consts::SQRT_2;

pub fn erfcx(x: f64) -> f64 {
    if x >= 4.0 {
        return ERFCX_FAR.at(1.0 / (x * x)) / x;
    }
    let square = x * x;
    let product = libm::exp(square) * libm::erfc(x);
    // The exponential magnifies the square's rounding error.
    if product.is_finite() { product.mul_add(x.mul_add(x, -square), product) } else { product }
}

pub fn erfinv(x: f64) -> f64 {
    inverse(x, x.mul_add(-x, 1.0))
}

pub fn erfcinv(x: f64) -> f64 {
    inverse(1.0 - x, 2.0 * x.mul_add(-0.5 * x, x))
}

/// The inverse error function of `x`, given 1 - `x`² to full precision.
fn inverse(x: f64, gap: f64) -> f64 {
    let depth = -libm::log(gap);
    if depth < 6.25 {
        return x * ERFINV_CENTRE.at(depth);
    }
    let root = depth.sqrt();
    x * if root < 4.0 {
        ERFINV_NEAR.at(root)
    } else if root < 8.0 {
        ERFINV_TAIL.at(root)
    } else {
        root * ERFINV_FAR.at(1.0 / root)
    }
}

pub fn normcdfinv(x: f64) -> f64 {
    // Adding zero makes the median +0.
    erfcinv(2.0 * x).mul_add(-SQRT_2, 0.0)
}
