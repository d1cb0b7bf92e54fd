//! The sine, cosine and tangent.

use super::super::super::payne_hanek;
use super::super::{CODY_WAITE_LIMIT, F, cody_waite_for_tan, high_word, sin_or_cos, tan_reduced};
use super::constants::{COS, FRAC_2_PI, PI, SIN};
use super::{is_abs_below, nearest, polynomial, xor_sign};

/// Argument reduction: |`x`| as a quadrant and an angle of up to π/4, with its low part. `subtract`
/// takes that many times π/2 from an angle that is small enough for Cody and Waite's method.
#[inline(always)]
#[allow(clippy::unnecessary_cast)]
fn reduce(x: F, subtract: impl Fn(F, F) -> (F, F)) -> (i32, (F, F)) {
    let (whole, quadrant) = nearest(x.abs(), FRAC_2_PI);
    let near = (quadrant, subtract(x.abs(), whole));
    if is_abs_below(x, CODY_WAITE_LIMIT) {
        return near;
    }
    let (reduced, quadrant) = payne_hanek::reduce(x.abs() as f64);
    (quadrant, (reduced as F, 0.0))
}

/// Cody and Waite's reduction, whose first step is exact.
#[inline(always)]
pub fn cody_waite(magnitude: F, quadrant: F) -> (F, F) {
    let reduced = quadrant.mul_add(-0.5 * PI[1], quadrant.mul_add(-0.5 * PI[0], magnitude));
    (quadrant.mul_add(-0.5 * PI[2], reduced), 0.0)
}

/// The sine and the cosine of `reduced`, up to π/4 in magnitude.
#[inline(always)]
pub fn sincos_reduced(reduced: F) -> (F, F) {
    let square = reduced * reduced;
    let sin = polynomial(square, SIN).mul_add(square * reduced, reduced);
    (sin, polynomial(square, COS).mul_add(square, 1.0))
}

#[inline]
pub fn sin(x: F) -> F {
    let (quadrant, (reduced, _)) = reduce(x, cody_waite);
    xor_sign(sin_or_cos(reduced, quadrant & 1 != 0), (quadrant << 30) ^ high_word(x))
}

#[inline]
pub fn cos(x: F) -> F {
    let (quadrant, (reduced, _)) = reduce(x, cody_waite);
    xor_sign(sin_or_cos(reduced, quadrant & 1 == 0), quadrant.wrapping_add(1) << 30)
}

#[inline]
pub fn sincos(x: F) -> (F, F) {
    let (quadrant, (reduced, _)) = reduce(x, cody_waite);
    let (sin, cos) = sincos_reduced(reduced);
    let (sin, cos) = if quadrant & 1 == 0 { (sin, cos) } else { (cos, sin) };
    (xor_sign(sin, (quadrant << 30) ^ high_word(x)), xor_sign(cos, quadrant.wrapping_add(1) << 30))
}

#[inline]
pub fn tan(x: F) -> F {
    let (quadrant, (reduced, reduced_low)) = reduce(x, cody_waite_for_tan);
    xor_sign(tan_reduced(reduced, reduced_low, quadrant & 1 != 0), high_word(x))
}
