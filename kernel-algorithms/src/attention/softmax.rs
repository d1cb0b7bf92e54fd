//! Online softmax: each row's running maximum and sum, over one tile of scores after another.

use kernel_runtime::tile::{Fragment, PerRow};
use kernel_runtime::{math, ptx, warp};
use std::hint::select_unpredictable;

/// The largest exponent at which a fused multiply-add can subtract the maximum. Above it, the rounding
/// of the maximum's own product would show in the result.
const FUSED_LIMIT: f32 = 1024.0;

/// A row keeps its maximum until a weight would pass 2 to this power, so most tiles need neither a
/// reduction across lanes nor a correction. Weights of that size are as exact as any, even in `f16`.
const HEADROOM: f32 = 8.0;

/// What makes a score into an exponent of 2, and the limits above as scores.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    pub value: f32,
    headroom: f32,
    fused_limit: f32,
}

impl Factor {
    /// For scores that `scale` makes into exponents of e.
    pub fn new(scale: f32) -> Self {
        let value = scale * std::f32::consts::LOG2_E;
        let [headroom, fused_limit] =
            [HEADROOM, FUSED_LIMIT].map(|limit| (limit / value).min(f32::MAX));
        Self { value, headroom, fused_limit }
    }
}

/// What the results of earlier weights must be multiplied by.
#[derive(Clone, Copy)]
pub(super) struct Correction {
    /// The same in the whole warp.
    is_needed: bool,
    factors: PerRow<f32>,
}

impl Correction {
    #[inline(always)]
    pub fn apply<const COLUMNS: usize>(
        self,
        output: Fragment<f32, COLUMNS>,
    ) -> Fragment<f32, COLUMNS> {
        if self.is_needed { output.zip_rows(self.factors, multiply) } else { output }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Softmax {
    /// The score whose weight is 1. No score is more than the headroom above it.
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
    /// the correction that each row's earlier weights need, if any do.
    #[inline(always)]
    pub fn advance<const COLUMNS: usize>(
        &mut self,
        mut scores: Fragment<f32, COLUMNS>,
        factor: Factor,
    ) -> (Fragment<f32, COLUMNS>, Correction) {
        let mut is_needed = false;
        // Against a limit that is not negative, floats compare as their bits do, and sm_90 takes the
        // maximum of three integers in one instruction.
        let greatest = scores.reduce_rows_in_lane(
            #[inline(always)]
            |x, y| f32::from_bits((x.to_bits() as i32).max(y.to_bits() as i32) as u32),
        );
        self.max.zip(
            greatest,
            #[inline(always)]
            |max, greatest| {
                let limit = (max + factor.headroom).to_bits();
                is_needed |= (limit > factor.fused_limit.to_bits())
                    | (greatest.to_bits() as i32 > limit as i32);
            },
        );
        let mut correction =
            Correction { is_needed: warp::any(is_needed), factors: PerRow::splat(1.0) };
        let mut base = self.max;
        if correction.is_needed {
            correction.factors = self.raise(scores.reduce_rows(f32::max), factor.value);
            base = self.max.map(finite);
            let mut is_large = false;
            base.map(
                #[inline(always)]
                |base| is_large |= base.abs() > factor.fused_limit,
            );
            if warp::any(is_large) {
                scores = scores.zip_rows(
                    base,
                    #[inline(always)]
                    |score, base| score - base,
                );
                base = PerRow::splat(0.0);
            }
        }
        let offset = base.map(
            #[inline(always)]
            |base| -base * factor.value,
        );
        let weights = scores.zip_rows(
            offset,
            #[inline(always)]
            |score, offset| exp2(score.mul_add(factor.value, offset)),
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
