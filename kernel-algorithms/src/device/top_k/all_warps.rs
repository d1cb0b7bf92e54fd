//! Collectives over one value from each warp of a cooperative grid. Each is a grid barrier.

use crate::common::{LANES, ThreadIds};
use kernel_runtime::prelude::*;
use std::ops::Range;

/// Lane `w` of every warp gets the `counts` of the block's warp `w`, or zeros if there is none.
#[inline(always)]
fn gather_warps<const N: usize>(counts: [u32; N], threads: usize) -> [u32; N] {
    let (all, ThreadIds { warp, lane, .. }) = (shared![[u32; N]; LANES], ThreadIds::current());
    if lane == 0 {
        for index in 0..N {
            unroll!();
            all[warp][index].set(counts[index]);
        }
    }
    block::sync();
    std::array::from_fn(|index| if lane < threads / LANES { all[lane][index].get() } else { 0 })
}

/// The sums of all warps' `counts`, through `totals`, which must be zeroed.
#[inline(always)]
pub(super) fn sum<const N: usize>(
    counts: [u32; N],
    totals: &[Slot<usize>],
    threads: usize,
) -> [usize; N] {
    let (counts, thread) = (gather_warps(counts, threads), ThreadIds::current().thread);
    for index in 0..N {
        unroll!();
        let sum = warp::reduce_add(counts[index]);
        if thread == 0 && sum > 0 {
            totals[index].atomic_add(sum as usize);
        }
    }
    grid::sync();
    std::array::from_fn(|index| totals[index].get())
}

/// The sums of all earlier warps' `counts`, through two counters per block.
#[inline(always)]
pub(super) fn exclusive_sum(
    counts: [u32; 2],
    block_counts: &[Slot<usize>],
    threads: usize,
) -> [usize; 2] {
    let ThreadIds { block, thread, warp, lane } = ThreadIds::current();
    let (counts, blocks) = (gather_warps(counts, threads), block_counts.as_chunks::<2>().0);
    let mut sums = [0; 2];
    for index in 0..2 {
        unroll!();
        let total = warp::reduce_add(counts[index]);
        if thread == 0 {
            blocks[block][index].set(total as usize);
        }
        sums[index] = if lane < warp { counts[index] as usize } else { 0 };
    }
    grid::sync();
    let add = |a: [usize; 2], b: [usize; 2]| [a[0].wrapping_add(b[0]), a[1].wrapping_add(b[1])];
    let (earlier, mut at) = (&blocks[..block], lane);
    while at < earlier.len() {
        unroll!(4);
        sums = add(sums, [earlier[at][0].get(), earlier[at][1].get()]);
        at += LANES;
    }
    crate::warp::reduce(sums, add)
}

/// The warps from the first that `is_active` to the last, through two counters that must be zeroed.
#[inline(always)]
pub(super) fn extent(is_active: bool, ends: &[Slot<usize>], threads: usize) -> Range<usize> {
    let (warp, warps) = (thread::global_index() / LANES, grid::size() / LANES);
    // Measuring the start from the far end makes both a maximum.
    let own = if is_active { [(warps - warp) as u32, warp as u32 + 1] } else { [0; 2] };
    let own = gather_warps(own, threads);
    for index in 0..2 {
        unroll!();
        let most = warp::reduce_max(own[index]);
        if ThreadIds::current().thread == 0 && most > 0 {
            ends[index].atomic_max(most as usize);
        }
    }
    grid::sync();
    warps - ends[0].get()..ends[1].get()
}
