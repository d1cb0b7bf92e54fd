use crate::common::LANES;
use kernel_runtime::PodFields;
use kernel_runtime::prelude::*;

/// Combines the values of all earlier lanes and this one with `op`.
#[doc(alias = "WarpScan")]
#[inline(always)]
#[track_caller]
pub fn inclusive_scan<T: PodFields<M>, M>(value: T, op: impl Fn(T, T) -> T) -> T {
    scan_active(true, value, op)
}

/// Combines `init` and the values of all earlier lanes with `op`.
#[doc(alias = "WarpScan")]
#[inline(always)]
#[track_caller]
pub fn exclusive_scan<T: PodFields<M>, M>(value: T, init: T, op: impl Fn(T, T) -> T) -> T {
    let lane = warp::lane();
    let before = warp::shuffle_up(scan_active(lane < warp::SIZE - 1, value, &op), 1);
    if lane == 0 { init } else { op(init, before) }
}

/// [`inclusive_scan`] over the `active` lanes, which must be the lowest. The other lanes' values
/// never reach the operator.
#[inline(always)]
#[track_caller]
pub(crate) fn scan_active<T: PodFields<M>, M>(
    active: bool,
    mut value: T,
    op: impl Fn(T, T) -> T,
) -> T {
    let lane = warp::lane();
    for step in 0..LANES.ilog2() {
        unroll!();
        let earlier = warp::shuffle_up(value, 1 << step);
        if active && lane >= 1 << step {
            value = op(earlier, value);
        }
    }
    value
}
