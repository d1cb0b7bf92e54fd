use crate::parts::{LANES, join};
use kernel_runtime::prelude::*;

/// The fold of all lanes' values. Every lane gets the same result.
#[inline(always)]
#[track_caller]
pub fn reduce<T: Pod>(value: T, op: impl Fn(T, T) -> T) -> T {
    super::check_whole();
    reduce_whole(value, op)
}

/// [`reduce`] in a warp that is known to be whole.
#[inline(always)]
#[track_caller]
pub(crate) fn reduce_whole<T: Pod>(mut value: T, op: impl Fn(T, T) -> T) -> T {
    let lane = warp::lane();
    for step in 0..LANES.ilog2() {
        unroll!();
        let other = warp::shuffle_xor(value, 1 << step);
        let (left, right) = if lane & 1 << step == 0 { (value, other) } else { (other, value) };
        value = op(left, right);
    }
    value
}

/// [`reduce`], where lanes may have no value.
#[inline(always)]
pub(crate) fn reduce_some<T: Pod>(
    mut value: Option<T>,
    op: impl Fn(T, T) -> T + Copy,
) -> Option<T> {
    let (lane, present) = (warp::lane(), warp::ballot(value.is_some()));
    for step in 0..LANES.ilog2() {
        unroll!();
        let width = 1 << step;
        let others = present >> ((lane ^ width) & !(width - 1)) & ((1 << width) - 1);
        let other = warp::shuffle_xor(value.unwrap_or(T::zeroed()), width);
        let other = (others != 0).then_some(other);
        let (left, right) = if lane & width == 0 { (value, other) } else { (other, value) };
        value = join(left, right, op);
    }
    value
}
