//! The inverse circular functions.

use super::super::{F, recip, sqrt};
use super::constants::{ASIN, ATAN, PI};
use super::{either, is_abs_below, polynomial};

/// asin |`x`| for a small `x`, and otherwise asin √((1 - |`x`|) / 2), which is half of acos |`x`|.
#[inline(always)]
fn reduced_asin(x: F) -> (F, bool) {
    let is_small = is_abs_below(x, 0.5625);
    let square = either(is_small, || x * x, || x.abs().mul_add(-0.5, 0.5));
    let sine = either(is_small, || x.abs(), || sqrt(square));
    ((polynomial(square, ASIN) * square).mul_add(sine, sine), is_small)
}

#[inline]
pub fn asin(x: F) -> F {
    let (angle, is_small) = reduced_asin(x);
    (if is_small { angle } else { angle.mul_add(-2.0, 0.5 * PI[0]) + 0.5 * PI[1] }).copysign(x)
}

#[inline]
pub fn acos(x: F) -> F {
    let (angle, is_small) = reduced_asin(x);
    let angle = if is_small { 0.5 * PI[0] - angle } else { angle + angle };
    if x.is_sign_negative() { PI[0] - angle } else { angle }
}

/// atan `ratio` for a `ratio` from 0 to 1, or its complement.
#[inline(always)]
fn octant(ratio: F, complement: bool) -> F {
    let square = ratio * ratio;
    let angle = (polynomial(square, ATAN) * square).mul_add(ratio, ratio);
    if complement { 0.5 * PI[0] - angle } else { angle }
}

#[inline]
pub fn atan(x: F) -> F {
    let is_steep = x.abs() > 1.0;
    let inverse = if size_of::<F>() == 8 && x.is_infinite() { 0.0 } else { recip(x.abs()) };
    octant(if is_steep { inverse } else { x.abs() }, is_steep).copysign(x)
}

#[inline]
pub fn atan2(y: F, x: F) -> F {
    let is_steep = y.abs() > x.abs();
    let (smaller, larger) = if is_steep { (x, y) } else { (y, x) };
    let mut ratio = smaller.abs() / larger.abs();
    // Two zeros or two infinities have no quotient.
    if x.abs() == y.abs() {
        ratio = if x == 0.0 { 0.0 } else { 1.0 };
    }
    let angle = octant(ratio, is_steep);
    (if x.is_sign_negative() { PI[0] - angle } else { angle }).copysign(y)
}
