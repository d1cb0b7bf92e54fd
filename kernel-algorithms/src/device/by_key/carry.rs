//! The segmented scan of the threads' totals, across a tile and then across tiles.
//!
//! A thread *restarts* if a run begins within its values, and its total then covers only that last
//! run. So nothing earlier can change the total of a tile that restarts, which publishes an
//! inclusive status at once. The [look-back](crate::common::look_back) therefore needs no flag in
//! its values, and goes past the previous tile only within a run that is longer than a tile.

use crate::common::look_back::TileState;
use crate::common::{LANES, ThreadIds, append};
use kernel_runtime::prelude::*;

/// One thread's view of the scan. Its steps are [`Self::scan_warp`], [`Self::look_back`] and
/// [`Self::get`], with a block barrier between each two.
pub(super) struct Carry<'a, V> {
    /// The carry into the tile.
    tile: &'a Slot<V>,
    warp_totals: &'a [Slot<V>; LANES],
    /// For each warp, the lanes that restart.
    warp_restarts: &'a [Slot<u32>; LANES],
    restarts: u32,
    /// The total of the earlier lanes, from the last one that restarts.
    earlier_lanes: V,
}

impl<'a, V: Pod> Carry<'a, V> {
    /// Every thread calls it. The three locations are in shared memory.
    #[inline(always)]
    pub fn scan_warp(
        (tile, warp_totals): (&'a Slot<V>, &'a [Slot<V>; LANES]),
        warp_restarts: &'a [Slot<u32>; LANES],
        (mut total, restarts): (V, bool),
        op: impl Fn(V, V) -> V,
    ) -> Self {
        let (ThreadIds { warp, lane, .. }, restarts) =
            (ThreadIds::current(), warp::ballot(restarts));
        let reach = lane as u32 - (restarts & warp::lane_mask_le() | 1).ilog2();
        for step in 0..LANES.ilog2() {
            unroll!();
            let earlier = warp::shuffle_up(total, 1 << step);
            if reach >= 1 << step {
                total = op(earlier, total);
            }
        }
        if lane == LANES - 1 {
            warp_totals[warp].set(total);
            warp_restarts[warp].set(restarts);
        }
        let earlier_lanes = warp::shuffle_up(total, 1);
        Self { tile, warp_totals, warp_restarts, restarts, earlier_lanes }
    }

    /// Publishes the tile's total, and finds the carry into it if it `is_needed`. One warp calls
    /// it. `seed` is the carry into tile 0, if there is one.
    #[inline(always)]
    pub fn look_back(
        &self,
        (tile_state, backoff_ns): (TileState<'_>, u32),
        warps: usize,
        seed: Option<V>,
        is_needed: bool,
        op: impl Fn(V, V) -> V + Copy,
    ) {
        let ThreadIds { block, lane, .. } = ThreadIds::current();
        let seed = seed.filter(|_| block == 0);
        let mut total = self.fold_warps(seed, warps, op);
        if warp::any(lane < warps && self.warp_restarts[lane].get() != 0)
            && let Some(total) = total.take()
            && lane == 0
        {
            tile_state.publish(block, total, true);
        }
        // A tile that needs no carry has restarted, so it has nothing more to publish.
        let carry = if is_needed {
            tile_state.look_back((block, lane), total, backoff_ns, op)
        } else {
            None
        };
        if lane == 0 {
            self.tile.set(carry.or(seed).unwrap_or(V::zeroed()));
        }
    }

    /// The carry into this thread, which must have one.
    #[inline(always)]
    pub fn get(&self, op: impl Fn(V, V) -> V + Copy) -> V {
        let ThreadIds { warp, lane, .. } = ThreadIds::current();
        if self.restarts & warp::lane_mask_lt() != 0 {
            return self.earlier_lanes;
        }
        let tile = self.tile.get();
        let earlier_warps = self.fold_warps(Some(tile), warp, op).unwrap_or(tile);
        if lane == 0 { earlier_warps } else { op(earlier_warps, self.earlier_lanes) }
    }

    #[inline(always)]
    fn fold_warps(
        &self,
        mut total: Option<V>,
        count: usize,
        op: impl Fn(V, V) -> V + Copy,
    ) -> Option<V> {
        for warp in 0..count.min(LANES) {
            let earlier = total.filter(|_| self.warp_restarts[warp].get() == 0);
            total = Some(append(earlier, self.warp_totals[warp].get(), op));
        }
        total
    }
}
