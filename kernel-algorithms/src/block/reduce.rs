use crate::common::{LANES, ThreadIds, Total};
use crate::warp::reduce::reduce_valid;
use crate::warp::scan::scan_active;
use kernel_runtime::PodFields;
use kernel_runtime::prelude::*;

/// Reduces all threads' values with `op`, in a block of any size. Every thread gets the same
/// result.
#[doc(alias = "BlockReduce")]
#[inline(always)]
#[track_caller]
pub fn reduce<T: PodFields<M>, M>(value: T, op: impl Fn(T, T) -> T) -> T {
    let (totals, last) = (shared![T; LANES], block::size() - 1);
    // A scan reads only earlier lanes, so it also works in a partial last warp.
    let value = scan_active(true, value, &op);
    if warp::lane() == warp::SIZE - 1 || thread::rank() == last {
        totals[warp::index() as usize].set_fields(value);
    }
    block::sync();
    let mut total = totals[0].get_fields();
    for later in &totals[1..=(last / warp::SIZE) as usize] {
        total = op(total, later.get_fields());
    }
    block::sync();
    total
}

/// Reduces one value from each of `warps` full warps, and returns the result in warp 0. The warps
/// that have a value must come first. Two calls must have a barrier between them.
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
