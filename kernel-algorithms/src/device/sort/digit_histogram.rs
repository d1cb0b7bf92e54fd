//! The upfront digit histogram and its exclusive scan. One read of the keys finds where each digit
//! starts in the output of every pass.

use super::{DIGITS, digit_of};
use crate::common::length::{Length, LengthArg};
use crate::common::pack::{Vector, for_each_element};
use crate::common::{LANES, ThreadIds};
use crate::device::histogram::count::clear;
use crate::tuning::{Histogram, Policy, Tuned};
use crate::{Key, Result};
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};

const POLICY: Policy = Histogram::SM80;

/// The most keys for one block, whose counters have 32 bits.
const BLOCK_LIMIT: usize = 1 << 31;

/// Fills `starts`, which has a row of [`DIGITS`] for each pass and must be zeroed.
pub(super) fn queue<K: Key>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    flip: K::Bits,
    starts: &mut Buffer<usize, impl StorageMut>,
    length: impl LengthArg,
) -> Result<()> {
    let tiles = (keys.len() * size_of::<K>()).div_ceil(POLICY.threads * POLICY.bytes);
    let blocks = POLICY.grid_stride_blocks(stream, tiles).max(keys.len().div_ceil(BLOCK_LIMIT));
    let call = digit_histogram::<K, _>(keys, flip, starts, length);
    stream.launch(Grid::new(blocks, POLICY.threads), call)
}

#[kernel(max_threads = POLICY.threads)]
fn digit_histogram<K: Key, L: Length>(
    keys: &[K],
    flip: K::Bits,
    starts: &[Slot<usize>],
    length: L::InKernel<'_>,
) {
    let keys = L::truncate(keys, L::get(&length, keys.len()));
    let (passes, ThreadIds { thread, lane, .. }) = (size_of::<K::Bits>(), ThreadIds::current());
    let (counters, totals) = (shared![u32; DIGITS * LANES], shared![u32; LANES]);
    clear(counters, thread, POLICY.threads);
    block::sync();

    // Column `c` counts for pass `c % passes`. Each lane takes the passes in a different order, so
    // there are no bank conflicts.
    for_each_element(keys, POLICY.bytes / size_of::<Vector>(), |key| {
        let bits = key.to_ordered() ^ flip;
        for round in 0..passes {
            unroll!();
            let column = lane ^ round;
            counters[digit_of(bits, 8 * (column % passes) as u32) * LANES + column].atomic_add(1);
        }
    });
    block::sync();

    // A prefix sum is linear, so each block scans its own counts and adds the result to `starts`.
    let (warp, digit, copies) = (thread / LANES, thread % DIGITS, LANES / passes);
    for first in (0..passes).step_by(POLICY.threads / DIGITS) {
        let (pass, mut count) = (first + thread / DIGITS, 0_u32);
        for copy in 0..if pass < passes { copies } else { 0 } {
            let column = (copy + lane) % copies * passes + pass;
            count = count.wrapping_add(counters[digit * LANES + column].get());
        }
        let inclusive = crate::warp::inclusive_scan(count, u32::wrapping_add);
        if lane == LANES - 1 {
            totals[warp].set(inclusive);
        }
        block::sync();
        if pass < passes {
            let earlier = totals[warp - digit / LANES..warp].iter().map(Slot::get);
            let start = earlier.fold(inclusive.wrapping_sub(count), u32::wrapping_add);
            starts[pass * DIGITS + digit].atomic_add(start as usize);
        }
        block::sync();
    }
}
