//! Exact operations whose edge cases libdevice defines otherwise than `libm`.

use super::Float;

pub fn min<F: Float>(x: F, y: F) -> F {
    if x < y || y.is_nan() || (x == y && x.is_negative()) { x } else { y }
}

pub fn max<F: Float>(x: F, y: F) -> F {
    if x > y || y.is_nan() || (x == y && y.is_negative()) { x } else { y }
}

pub fn powi<F: Float>(mut square: F, n: i32) -> F {
    let (mut power, mut bits) = (F::from(1.0), n.unsigned_abs());
    while bits != 0 {
        if bits & 1 != 0 {
            power = power * square;
        }
        square = square * square;
        bits >>= 1;
    }
    if n < 0 { F::from(1.0) / power } else { power }
}

pub fn logb(x: f64) -> f64 {
    if x == 0.0 {
        f64::NEG_INFINITY
    } else if x.is_finite() {
        libm::ilogb(x).into()
    } else {
        x.abs()
    }
}

pub fn remquo(x: f64, y: f64) -> (f64, i32) {
    if !x.is_finite() || y.is_nan() || y == 0.0 {
        return (f64::NAN, 0);
    }
    // Whole multiples of 8 `y` change neither result. If that overflows, `x` holds none.
    let step = y.abs();
    let mut remainder = libm::fmod(x.abs(), 8.0 * step);
    let mut multiple = 0;
    for bit in [4, 2, 1] {
        if remainder >= f64::from(bit) * step {
            remainder -= f64::from(bit) * step;
            multiple |= bit;
        }
    }
    if 2.0 * remainder > step || (2.0 * remainder == step && step.is_finite() && multiple & 1 != 0)
    {
        remainder -= step;
        multiple = (multiple + 1) & 7;
    }
    (
        if x.is_sign_negative() { -remainder } else { remainder },
        if x.is_sign_negative() == y.is_sign_negative() { multiple } else { -multiple },
    )
}
