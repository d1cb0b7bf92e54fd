use crate::common::{LANES, append};
use crate::warp::scan::scan_active;
use kernel_runtime::PodFields;
use kernel_runtime::prelude::*;

/// Combines the values of all earlier threads and this one with `op`, in a block of any size.
#[doc(alias = "BlockScan")]
#[inline(always)]
#[track_caller]
pub fn inclusive_scan<T: PodFields<M>, M>(value: T, op: impl Fn(T, T) -> T) -> T {
    let own = scan_active(true, value, &op);
    append(earlier_warps(None, own, &op), own, &op)
}

/// Combines `init` and the values of all earlier threads with `op`, in a block of any size.
#[doc(alias = "BlockScan")]
#[inline(always)]
#[track_caller]
pub fn exclusive_scan<T: PodFields<M>, M>(value: T, init: T, op: impl Fn(T, T) -> T) -> T {
    let own = scan_active(thread::rank() + 1 < block::size(), value, &op);
    let lanes = warp::shuffle_up(own, 1);
    let warps = earlier_warps(Some(init), own, &op).unwrap_or(init);
    if warp::lane() == 0 { warps } else { op(warps, lanes) }
}

/// This warp's prefix: `first`, combined with the `total` in the last lane of each earlier warp.
#[inline(always)]
#[track_caller]
fn earlier_warps<T: PodFields<M>, M>(
    mut first: Option<T>,
    total: T,
    op: &impl Fn(T, T) -> T,
) -> Option<T> {
    let (totals, warp) = (shared![T; LANES], warp::index() as usize);
    if warp::lane() == warp::SIZE - 1 {
        totals[warp].set_fields(total);
    }
    block::sync();
    for earlier in &totals[..warp] {
        first = Some(append(first, earlier.get_fields(), op));
    }
    block::sync();
    first
}
