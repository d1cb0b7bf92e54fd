use super::full_warp_threads;
use crate::common::LANES;
use crate::common::pack::clamped;
use crate::warp;
use crate::warp::tile::Exchange;
use kernel_runtime::memory::Source;
use kernel_runtime::{Pod, Slot, block};

/// Gives thread `t` the `N` elements from `from[t * N]` on, by coalesced loads. Those past the end
/// of `from` are `fill`.
///
/// `stage` is shared memory, and is free again on return.
///
/// # Panics
///
/// If the block size is not a multiple of 32, or `stage` has fewer than `N` elements per thread.
#[doc(alias = "BlockLoad")]
#[inline(always)]
#[track_caller]
pub fn load<T: Pod, const N: usize>(
    from: &[impl Source<Value = T>],
    fill: T,
    stage: &[Slot<T>],
) -> [T; N] {
    let (Exchange::<T, N>(stage), first) =
        (Exchange::new(stage, full_warp_threads()), first_of_warp(N));
    let items = warp::load(clamped(from, first, LANES * N), fill, &stage[first..]);
    block::sync();
    items
}

/// The inverse of [`load`]. Elements that fall past the end of `to` are dropped.
///
/// # Panics
///
/// As [`load`] does.
#[doc(alias = "BlockStore")]
#[inline(always)]
#[track_caller]
pub fn store<T: Pod, const N: usize>(items: [T; N], to: &[Slot<T>], stage: &[Slot<T>]) {
    let (Exchange::<T, N>(stage), first) =
        (Exchange::new(stage, full_warp_threads()), first_of_warp(N));
    warp::store(items, clamped(to, first, LANES * N), &stage[first..]);
    block::sync();
}

#[inline(always)]
fn first_of_warp(items: usize) -> usize {
    warp::index() as usize * LANES * items
}
