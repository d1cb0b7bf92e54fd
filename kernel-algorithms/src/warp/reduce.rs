use crate::common::{LANES, Total};
use kernel_runtime::PodFields;
use kernel_runtime::prelude::*;

/// Reduces all lanes' values with `op`. Every lane gets the same result.
///
/// # Panics
///
/// If fewer than 32 lanes are active.
#[doc(alias = "WarpReduce")]
#[inline(always)]
#[track_caller]
pub fn reduce<T: PodFields<M>, M>(value: T, op: impl Fn(T, T) -> T) -> T {
    super::check_full_warp();
    reduce_full_warp(value, op)
}

/// [`reduce`] without the check that the warp is full.
#[inline(always)]
#[track_caller]
pub(crate) fn reduce_full_warp<T: PodFields<M>, M>(mut value: T, op: impl Fn(T, T) -> T) -> T {
    let lane = warp::lane();
    for step in 0..LANES.ilog2() {
        unroll!();
        let other = warp::shuffle_xor(value, 1 << step);
        let (left, right) = if lane & 1 << step == 0 { (value, other) } else { (other, value) };
        value = op(left, right);
    }
    value
}

/// [`reduce`] over the lanes that have a value, which must be the lowest lanes.
#[inline(always)]
pub(crate) fn reduce_valid<T: Pod>(total: Total<T>, op: impl Fn(T, T) -> T) -> Total<T> {
    let (lane, count, mut value) =
        (warp::lane(), warp::ballot(total.is_some).count_ones(), total.value);
    for step in 0..LANES.ilog2() {
        unroll!();
        let later = warp::shuffle_down(value, 1 << step);
        if lane.is_multiple_of(2 << step) && lane | 1 << step < count {
            value = op(value, later);
        }
    }
    Total { value: warp::shuffle(value, 0), is_some: count > 0 }
}
