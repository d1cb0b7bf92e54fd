//! The sine, cosine and tangent.

use super::super::super::payne_hanek;
use super::super::{CODY_WAITE_LIMIT, F, less_quarters_for_tan, sin_or_cos, tan_of_rest, top};
use super::constants::{COS, FRAC_2_PI, PI, SIN};
use super::{flip, is_below, nearest, polynomial};

/// |`x`| as a number of quarter turns and a rest of up to π/4. `less` takes so many quarter turns
/// off an angle that is not huge, and may give a low part too.
#[inline(always)]
#[allow(clippy::unnecessary_cast)]
fn reduce(x: F, less: impl Fn(F, F) -> (F, F)) -> (i32, (F, F)) {
    let (whole, quarters) = nearest(x.abs(), FRAC_2_PI);
    let near = (quarters, less(x.abs(), whole));
    if is_below(x, CODY_WAITE_LIMIT) {
        return near;
    }
    let (rest, quarters) = payne_hanek::reduce(x.abs() as f64);
    (quarters, (rest as F, 0.0))
}

/// Cody and Waite's reduction, whose first step is exact.
#[inline(always)]
pub fn less_quarters(size: F, quarters: F) -> (F, F) {
    let rest = quarters.mul_add(-0.5 * PI[1], quarters.mul_add(-0.5 * PI[0], size));
    (quarters.mul_add(-0.5 * PI[2], rest), 0.0)
}

/// The sine and the cosine of `rest`, up to π/4 in size.
#[inline(always)]
pub fn sincos_of_rest(rest: F) -> (F, F) {
    let square = rest * rest;
    let sin = polynomial(square, SIN).mul_add(square * rest, rest);
    (sin, polynomial(square, COS).mul_add(square, 1.0))
}

#[inline]
pub fn sin(x: F) -> F {
    let (quarters, (rest, _)) = reduce(x, less_quarters);
    flip(sin_or_cos(rest, quarters & 1 != 0), (quarters << 30) ^ top(x))
}

#[inline]
pub fn cos(x: F) -> F {
    let (quarters, (rest, _)) = reduce(x, less_quarters);
    flip(sin_or_cos(rest, quarters & 1 == 0), quarters.wrapping_add(1) << 30)
}

#[inline]
pub fn sincos(x: F) -> (F, F) {
    let (quarters, (rest, _)) = reduce(x, less_quarters);
    let (sin, cos) = sincos_of_rest(rest);
    let (sin, cos) = if quarters & 1 == 0 { (sin, cos) } else { (cos, sin) };
    (flip(sin, (quarters << 30) ^ top(x)), flip(cos, quarters.wrapping_add(1) << 30))
}

#[inline]
pub fn tan(x: F) -> F {
    let (quarters, (rest, rest_low)) = reduce(x, less_quarters_for_tan);
    flip(tan_of_rest(rest, rest_low, quarters & 1 != 0), top(x))
}
