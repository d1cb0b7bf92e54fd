//! The radix sort of a warp or a block. A digit has five bits, so lane `d` keeps the count of digit
//! `d`.

use super::exclusive_scan;
use super::tile::Exchange;
use crate::common::LANES;
use crate::key::sealed::Unsigned;
use crate::{Key, Order};
use kernel_runtime::prelude::*;

const DIGIT_BITS: u32 = LANES.ilog2();

/// Sorts the warp's keys, of which lane 0 holds the first `N`, lane 1 the next, and so on.
///
/// `stage` is shared memory that only this warp uses. It is free again on return.
///
/// # Panics
///
/// If fewer than 32 lanes are active, or `stage` is shorter than `32 * N`.
#[doc(alias = "WarpMergeSort")]
#[inline(always)]
#[track_caller]
pub fn sort<K: Key, const N: usize>(keys: [K; N], order: Order, stage: &[Slot<K>]) -> [K; N] {
    sort_in_group::<K, u8, N>(OneWarp, keys, order, Exchange::new(stage, LANES), None).0
}

/// Like [`sort`], and each value moves with its key. Equal keys keep their order.
///
/// # Panics
///
/// As [`sort`] does, for either stage.
#[doc(alias = "WarpMergeSort")]
#[inline(always)]
#[track_caller]
pub fn sort_pairs<K: Key, V: Pod, const N: usize>(
    keys: [K; N],
    values: [V; N],
    order: Order,
    key_stage: &[Slot<K>],
    value_stage: &[Slot<V>],
) -> ([K; N], [V; N]) {
    let values = Some((values, Exchange::new(value_stage, LANES)));
    sort_in_group(OneWarp, keys, order, Exchange::new(key_stage, LANES), values)
}

/// The warps that sort together.
pub(crate) trait Group: Copy {
    /// This warp's index in the group.
    fn warp(self) -> usize;

    fn sync(self);

    /// Synchronises the group. Returns the sums of this lane's `count` over the earlier warps and
    /// over all warps.
    fn scan_counts(self, count: u32) -> (u32, u32);
}

#[derive(Clone, Copy)]
struct OneWarp;

impl Group for OneWarp {
    #[inline(always)]
    fn warp(self) -> usize {
        0
    }

    #[inline(always)]
    fn sync(self) {
        warp::sync();
    }

    #[inline(always)]
    fn scan_counts(self, count: u32) -> (u32, u32) {
        warp::sync();
        (0, count)
    }
}

/// Sorts the group's keys, and its values if it has any. If not, the returned values are zeros.
#[inline(always)]
pub(crate) fn sort_in_group<K: Key, V: Pod, const N: usize>(
    group: impl Group,
    keys: [K; N],
    order: Order,
    stage: Exchange<'_, K, N>,
    values: Option<([V; N], Exchange<'_, V, N>)>,
) -> ([K; N], [V; N]) {
    let (warp, lane) = (group.warp(), warp::lane() as usize);
    let (thread, flip) = (warp * LANES + lane, order.flip::<K::Bits>());
    stage.put_blocked(thread, keys);
    let value_stage = values.map(|(values, stage)| {
        stage.put_blocked(thread, values);
        stage
    });
    group.sync();
    for pass in 0..K::Bits::BITS.div_ceil(DIGIT_BITS) {
        unroll!(1);
        let keys = stage.take_striped(warp, lane);
        let values = value_stage.map(|stage| (stage.take_striped(warp, lane), stage));
        let digit =
            |key: K| (key.to_ordered() ^ flip).shifted_right(pass * DIGIT_BITS) % warp::SIZE;
        let (mut ranks, mut count) = ([0; N], 0);
        for row in 0..N {
            unroll!();
            let own = digit(keys[row]);
            let counted = lanes_whose_digit_is_this_lane(own);
            let peers = warp::shuffle(counted, own) & warp::lane_mask_lt();
            ranks[row] = warp::shuffle(count, own) + peers.count_ones();
            count += counted.count_ones();
        }
        let (before, total) = group.scan_counts(count);
        let start = exclusive_scan(total, before, u32::wrapping_add);
        for row in 0..N {
            unroll!();
            let to = (warp::shuffle(start, digit(keys[row])) + ranks[row]) as usize;
            stage.slot(to).set(keys[row]);
            if let Some((values, stage)) = &values {
                stage.slot(to).set(values[row]);
            }
        }
        group.sync();
    }
    let values = value_stage.map_or([V::zeroed(); N], |stage| stage.take_blocked(thread));
    let keys = stage.take_blocked(thread);
    group.sync();
    (keys, values)
}

#[inline(always)]
fn lanes_whose_digit_is_this_lane(digit: u32) -> u32 {
    let (lane, mut lanes) = (warp::lane(), u32::MAX);
    for bit in 0..DIGIT_BITS {
        unroll!();
        let set = warp::ballot(digit & 1 << bit != 0);
        lanes &= if lane & 1 << bit != 0 { set } else { !set };
    }
    lanes
}
