use crate::common::{LANES, ThreadIds, Total};
use crate::warp::reduce::reduce_valid;
use crate::warp::scan::scan_active;
use kernel_runtime::prelude::*;

/// The fold of all threads' values, in a block of any size. Every thread gets the same result.
#[inline(always)]
#[track_caller]
pub fn reduce<T: Pod>(value: T, op: impl Fn(T, T) -> T) -> T {
    let (totals, last) = (shared![T; LANES], block::size() - 1);
    // A scan reads only earlier lanes, so it also suits a last warp that is not whole.
    let value = scan_active(true, value, &op);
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

/// Gives the first warp the fold of one value from each of the first few of `warps` whole warps.
/// A barrier must come between two calls.
#[inline(always)]
pub(crate) fn reduce_warps<T: Pod>(
    own: Total<T>,
    warps: usize,
    op: impl Fn(T, T) -> T,
) -> Total<T> {
    let (totals, ThreadIds { warp, lane, .. }) = (shared![T; LANES], ThreadIds::current());
    if lane == 0 {
        totals[warp].set(own.value);
    }
    let count = warps.min(block::sync_count(lane == 0 && own.is_some) as usize);
    if warp > 0 {
        return Total::none();
    }
    let value = if lane < count { totals[lane].get() } else { T::zeroed() };
    reduce_valid(Total { value, is_some: lane < count }, op)
}
