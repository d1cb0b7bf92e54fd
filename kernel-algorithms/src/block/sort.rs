use super::full_warp_threads;
use crate::common::LANES;
use crate::warp::sort::{Group, sort_in_group};
use crate::warp::tile::Exchange;
use crate::{Key, Order};
use kernel_runtime::prelude::*;

/// Sorts the block's keys, of which thread 0 holds the first `N`, thread 1 the next, and so on.
///
/// `stage` is shared memory, and is free again on return. The sort declares another 4 KiB of its
/// own.
///
/// # Panics
///
/// If the block size is not a multiple of 32, or `stage` has fewer than `N` elements per thread.
#[doc(alias = "BlockRadixSort")]
#[inline(always)]
#[track_caller]
pub fn sort<K: Key, const N: usize>(keys: [K; N], order: Order, stage: &[Slot<K>]) -> [K; N] {
    sort_in_group::<K, u8, N>(
        WholeBlock,
        keys,
        order,
        Exchange::new(stage, full_warp_threads()),
        None,
    )
    .0
}

/// Like [`sort`], and each value moves with its key. Equal keys keep their order.
///
/// # Panics
///
/// As [`sort`] does, for either stage.
#[doc(alias = "BlockRadixSort")]
#[inline(always)]
#[track_caller]
pub fn sort_pairs<K: Key, V: Pod, const N: usize>(
    keys: [K; N],
    values: [V; N],
    order: Order,
    key_stage: &[Slot<K>],
    value_stage: &[Slot<V>],
) -> ([K; N], [V; N]) {
    let threads = full_warp_threads();
    let values = Some((values, Exchange::new(value_stage, threads)));
    sort_in_group(WholeBlock, keys, order, Exchange::new(key_stage, threads), values)
}

#[derive(Clone, Copy)]
struct WholeBlock;

impl Group for WholeBlock {
    #[inline(always)]
    fn warp(self) -> usize {
        warp::index() as usize
    }

    #[inline(always)]
    fn sync(self) {
        block::sync();
    }

    #[inline(always)]
    fn scan_counts(self, count: u32) -> (u32, u32) {
        let (counts, lane) = (shared![[u32; LANES]; LANES], warp::lane() as usize);
        counts[self.warp()][lane].set(count);
        block::sync();
        let (mut before, mut total) = (0, 0_u32);
        for warp in 0..block::size() as usize / LANES {
            if warp == self.warp() {
                before = total;
            }
            total = total.wrapping_add(counts[warp][lane].get());
        }
        (before, total)
    }
}
