//! One read of the keys that finds, for every pass, where each digit starts in the output.

use super::{DIGITS, digit_of};
use crate::device::histogram::count::clear;
use crate::parts::pack::{Vector, visit_all};
use crate::parts::{LANES, Place};
use crate::tuning::{Histogram, Tile, Tuned};
use crate::{Key, Result};
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};

const TILE: Tile = Histogram::SM80;

/// The most keys for one block, whose counters have 32 bits.
const BLOCK_LIMIT: usize = 1 << 31;

/// Adds to `starts`, which holds a row of zeros for each pass.
pub(super) fn queue<K: Key>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    flip: K::Bits,
    starts: &mut Buffer<usize, impl StorageMut>,
) -> Result<()> {
    let tiles = (keys.len() * size_of::<K>()).div_ceil(TILE.threads * TILE.bytes);
    let blocks = TILE.looping_blocks(stream, tiles).max(keys.len().div_ceil(BLOCK_LIMIT));
    stream.launch(Grid::new(blocks, TILE.threads), digit_starts::<K>(keys, flip, starts))
}

#[kernel(max_threads = TILE.threads)]
fn digit_starts<K: Key>(keys: &[K], flip: K::Bits, starts: &[Slot<usize>]) {
    let (passes, Place { thread, lane, .. }) = (size_of::<K::Bits>(), Place::here());
    let (counters, totals) = (shared![u32; DIGITS * LANES], shared![u32; LANES]);
    clear(counters, thread, TILE.threads);
    block::sync();

    // Column `c` counts for pass `c % passes`. Each lane takes the passes in another order, so the
    // lanes are always in different banks.
    visit_all(keys, TILE.bytes / size_of::<Vector>(), |key| {
        let bits = key.to_ordered() ^ flip;
        for turn in 0..passes {
            unroll!();
            let column = lane ^ turn;
            counters[digit_of(bits, 8 * (column % passes) as u32) * LANES + column].atomic_add(1);
        }
    });
    block::sync();

    // A scan of sums is the sum of the scans, so each block scans its own counts.
    let (warp, digit, copies) = (thread / LANES, thread % DIGITS, LANES / passes);
    for first in (0..passes).step_by(TILE.threads / DIGITS) {
        let (pass, mut count) = (first + thread / DIGITS, 0_u32);
        for copy in 0..if pass < passes { copies } else { 0 } {
            let column = (copy + lane) % copies * passes + pass;
            count = count.wrapping_add(counters[digit * LANES + column].get());
        }
        let through = crate::warp::inclusive_scan(count, u32::wrapping_add);
        if lane == LANES - 1 {
            totals[warp].set(through);
        }
        block::sync();
        if pass < passes {
            let earlier = totals[warp - digit / LANES..warp].iter().map(Slot::get);
            let start = earlier.fold(through.wrapping_sub(count), u32::wrapping_add);
            starts[pass * DIGITS + digit].atomic_add(start as usize);
        }
        block::sync();
    }
}
