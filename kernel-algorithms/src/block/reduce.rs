use crate::parts::{LANES, Place};
use crate::warp::reduce::reduce_some;
use crate::warp::scan::scan_while;
use kernel_runtime::prelude::*;

/// The fold of all threads' values, in a block of any size. Every thread gets the same result.
#[inline(always)]
#[track_caller]
pub fn reduce<T: Pod>(value: T, op: impl Fn(T, T) -> T) -> T {
    let (totals, last) = (shared![T; LANES], block::size() - 1);
    // A scan reads only earlier lanes, so it also suits a last warp that is not whole.
    let value = scan_while(true, value, &op);
    if warp::lane() == warp::SIZE - 1 || thread::rank() == last {
        totals[warp::index() as usize].set(value);
    }
    block::sync();
    let mut total = totals[0].get();
    for later in &totals[1..=(last / warp::SIZE) as usize] {
        total = op(total, later.get());
    }
    block::sync();
    total
}

/// The fold of one value, or none, from each of `warps` whole warps. A barrier must come between
/// two calls.
#[inline(always)]
pub(crate) fn reduce_warps<T: Pod>(
    value: Option<T>,
    warps: usize,
    op: impl Fn(T, T) -> T + Copy,
) -> Option<T> {
    let (totals, present, Place { warp, lane, .. }) =
        (shared![T; LANES], shared![u32; LANES], Place::here());
    if lane == 0 {
        totals[warp].set(value.unwrap_or(T::zeroed()));
        present[warp].set(value.is_some().into());
    }
    block::sync();
    reduce_some((lane < warps && present[lane].get() != 0).then(|| totals[lane].get()), op)
}
