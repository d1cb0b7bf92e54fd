//! Online softmax: each row's running maximum and sum, over one tile of scores after another.

use kernel_runtime::tile::{Fragment, PerRow};
use kernel_runtime::{math, ptx, warp};
use std::hint::select_unpredictable;

/// The largest exponent at which a fused multiply-add can subtract the maximum. Above it, the rounding
/// of the maximum's own product would show in the result.
const FUSED_LIMIT: f32 = 1024.0;

#[derive(Clone, Copy)]
pub(super) struct Softmax {
    pub max: PerRow<f32>,
    /// Of this lane's weights, relative to `max`.
    lane_sum: PerRow<f32>,
}

impl Softmax {
    #[inline(always)]
    pub fn new() -> Self {
        Self { max: PerRow::splat(f32::NEG_INFINITY), lane_sum: PerRow::splat(0.0) }
    }

    /// Takes in a tile of scores, which `factor` makes into exponents of 2. Returns their weights, and
    /// the correction that each row's earlier weights need.
    #[inline(always)]
    pub fn advance<const COLUMNS: usize>(
        &mut self,
        mut scores: Fragment<f32, COLUMNS>,
        factor: f32,
    ) -> (Fragment<f32, COLUMNS>, PerRow<f32>) {
        let correction = self.raise(scores.reduce_rows(f32::max), factor);
        let base = self.max.map(finite);
        let mut offset = base.map(
            #[inline(always)]
            |base| -base * factor,
        );
        let mut is_large = false;
        offset.map(
            #[inline(always)]
            |offset| is_large |= offset.abs() > FUSED_LIMIT,
        );
        if warp::any(is_large) {
            scores = scores.zip_rows(
                base,
                #[inline(always)]
                |score, base| score - base,
            );
            offset = PerRow::splat(0.0);
        }
        let weights = scores.zip_rows(
            offset,
            #[inline(always)]
            |score, offset| exp2(score.mul_add(factor, offset)),
        );
        self.lane_sum = self.lane_sum.zip(weights.reduce_rows_in_lane(add), add);
        (weights, correction)
    }

    /// Makes each row's maximum at least `max`, and returns the correction of its weights.
    #[inline(always)]
    pub fn raise(&mut self, max: PerRow<f32>, factor: f32) -> PerRow<f32> {
        let max = self.max.zip(max, f32::max);
        let correction = self.max.zip(
            max,
            #[inline(always)]
            |old, new| weight(old, new, factor),
        );
        (self.max, self.lane_sum) = (max, self.lane_sum.zip(correction, multiply));
        correction
    }

    /// True, as no sum is negative. Whatever takes it has to come after the last weights are computed.
    #[inline(always)]
    pub fn true_after_weights(&self) -> bool {
        let mut is_negative = false;
        self.lane_sum.map(|sum| is_negative |= sum < 0.0);
        !is_negative
    }

    /// The sum of each row's weights.
    #[inline(always)]
    pub fn sum(&self) -> PerRow<f32> {
        self.lane_sum.reduce_lanes(add)
    }
}

/// Divides each row by its sum of weights.
#[inline(always)]
pub(super) fn normalise<const COLUMNS: usize>(
    output: &Fragment<f32, COLUMNS>,
    sum: PerRow<f32>,
) -> Fragment<f32, COLUMNS> {
    output.zip_rows(sum.map(reciprocal), multiply)
}

/// 1 / `sum`, or 0 for a row that has seen no key. Any other sum is about 1 or more.
#[inline(always)]
pub(super) fn reciprocal(sum: f32) -> f32 {
    select_unpredictable(sum == 0.0, 0.0, math::fast_fdividef(1.0, sum))
}

/// The weight of `score` in a row whose maximum is `max`.
#[inline(always)]
pub(super) fn weight(score: f32, max: f32, factor: f32) -> f32 {
    exp2((score - finite(max)) * factor)
}

/// A row that has seen no key has no maximum to subtract.
#[inline(always)]
fn finite(max: f32) -> f32 {
    if max == f32::NEG_INFINITY { 0.0 } else { max }
}

#[inline(always)]
pub(super) fn multiply(x: f32, y: f32) -> f32 {
    x * y
}

#[inline(always)]
fn add(x: f32, y: f32) -> f32 {
    x + y
}

/// One instruction, which flushes subnormal results to zero.
#[inline(always)]
fn exp2(x: f32) -> f32 {
    let power;
    // It is not declared `pure`, or LLVM could move it past the wait for the product that it overlaps.
    // SAFETY: it only computes.
    unsafe {
        ptx!(
            "ex2.approx.ftz.f32 {}, {};", out(reg) power, in(reg) x, options(nomem),
            simulator { power = x.exp2() },
        );
    }
    power
}
