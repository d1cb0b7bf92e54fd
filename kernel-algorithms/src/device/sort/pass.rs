//! One pass of the sort: a stable partition by one byte, with one read and one write of the data.
//!
//! It differs from Onesweep in how a warp ranks a row of 32 keys: each lane takes its rank with an
//! atomic add on its digit's counter. That is stable only if the hardware serves conflicting lanes
//! in lane order, which nothing guarantees. So the scatter checks the order, and repairs it if
//! needed.
//!
//! Two cases rank with `match_any` instead. One is a tile that a single digit dominates, where the
//! atomics would serialise. The other is a partial last warp, whose padding must stay last.

use super::look_back::DigitLookBack;
use super::output::SortedTile;
use super::{DIGITS, digit_of};
use crate::Key;
use crate::common::length::Length;
use crate::common::pack::clamped;
use crate::common::{LANES, ThreadIds};
use crate::device::histogram::count::clear;
use crate::key::sealed::Unsigned;
use crate::tuning::{Policy, Tuned};
use kernel_runtime::prelude::*;

/// The most keys per thread.
pub(super) const MAX_ROWS: usize = 40;
/// How many rows a key's store trails the atomic add that ranks it.
const STORE_DELAY: usize = 3;

/// An upper bound on a pass's static shared memory.
pub(super) const STATIC_BYTES: usize = 3 << 10;

/// Larger values are gathered straight from global memory.
const MAX_STAGED_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub threads: usize,
    /// Rows of 32 keys per warp.
    pub rows: usize,
    /// Keys per tile.
    pub len: usize,
    /// The length of [`SortedTile::sources`].
    sources: usize,
    /// How many values are staged in shared memory: the whole tile's, or none.
    pub staged: usize,
    pub shared_bytes: usize,
}

impl Shape {
    #[inline(always)]
    pub fn new<K: Key, V: Pod, const PAIRS: bool>(policy: Policy) -> Self {
        let is_staged = PAIRS && size_of::<V>() <= MAX_STAGED_BYTES;
        let (key, value) = (size_of::<K::Bits>(), if is_staged { size_of::<V>() } else { 0 });
        // A key takes a whole register.
        let rows = (policy.bytes / key.max(value).max(4)).clamp(1, MAX_ROWS);
        let len = policy.threads * rows;
        let (sources, staged) = (if PAIRS { len } else { 0 }, if is_staged { len } else { 0 });
        let counters = policy.threads / LANES * DIGITS * size_of::<u32>();
        let shared_bytes = sources * size_of::<u16>() + (counters + len * key).max(staged * value);
        Self { threads: policy.threads, rows, len, sources, staged, shared_bytes }
    }
}

/// The scalar arguments of one launch.
#[derive(Clone, Copy)]
pub(super) struct PassParams<B> {
    pub pass: u32,
    /// The bits to flip in each key: all for a descending sort, and otherwise none.
    pub flip: B,
    /// The index of the launch's first key in the whole input.
    pub first: usize,
}

/// Partitions one portion of the keys by one digit. With `PAIRS` and empty `values`, each key's
/// value is its index.
///
/// `digit_starts` says where this portion's keys of each digit go. The kernel fills in
/// `digit_ends`, which is the next portion's `digit_starts`, unless the length ends before the
/// last tile and so leaves the next portion no keys.
#[kernel(max_threads = U::SM80.threads, min_blocks = U::SM80.blocks)]
pub(super) fn sort_pass<U: Tuned, K: Key, V: Pod, const PAIRS: bool, L: Length>(
    keys: &[K],
    values: &[V],
    keys_out: &[Slot<K>],
    values_out: &[Slot<V>],
    digit_starts: &[usize],
    digit_ends: &[Slot<usize>],
    status_words: &[Slot<u32>],
    params: PassParams<K::Bits>,
    length: L::InKernel<'_>,
) {
    let (policy, ids) = (Policy::current::<U>(), ThreadIds::current());
    let (shape, ThreadIds { block, thread, warp, lane }) = (Shape::new::<K, V, PAIRS>(policy), ids);
    let len = L::get(&length, keys_out.len());
    let keys = L::truncate(keys, len.saturating_sub(params.first));
    let values = L::truncate(values, keys.len());
    if L::is_idle(block, shape.len, keys.len()) {
        return;
    }
    let (memory, warps, per_warp) = (dynamic_shared!(), shape.threads / LANES, shape.rows * LANES);
    let (sources, counters) = (memory.take(shape.sources), memory.take::<u32>(warps * DIGITS));
    let sorted = SortedTile::<K, V> {
        keys: memory.take(shape.len),
        sources,
        offsets: shared![[u32; DIGITS]; 2],
        shape,
        len: clamped(keys, block * shape.len, shape.len).len(),
        values: clamped(values, block * shape.len, shape.len),
        keys_out,
        values_out,
        params: PassParams { first: params.first + block * shape.len, ..params },
    };
    let keys = clamped(keys, block * shape.len, shape.len);
    let (own_len, first) = (clamped(keys, warp * per_warp, per_warp).len(), warp * per_warp + lane);

    // The warp in which the keys end is padded with keys that sort last. Later warps have no keys.
    let mut bits = [K::Bits::ZERO; MAX_ROWS];
    if own_len == per_warp {
        let own = &keys[first..][..=per_warp - LANES];
        for row in 0..shape.rows {
            unroll!();
            bits[row] = own[row * LANES].to_ordered();
        }
    } else if let Some(last) = (keys.len() as u32).checked_sub(1) {
        for row in 0..shape.rows {
            unroll!();
            let at = (first + row * LANES) as u32;
            let key = keys[at.min(last) as usize].to_ordered();
            bits[row] = if at <= last { key } else { !params.flip };
        }
    }
    let own_counters = &counters[warp * DIGITS..][..DIGITS];
    clear(own_counters, lane, LANES);
    warp::sync();
    if own_len > 0 {
        for row in 0..shape.rows {
            unroll!();
            bits[row] = bits[row] ^ params.flip;
            own_counters[digit_of(bits[row], 8 * params.pass)].atomic_add(1);
        }
    }
    block::sync();

    let look_back = DigitLookBack { status_words, pass: params.pass, tile: block, digit: thread };
    let (count, start, is_skewed) = scan_digit_counts(counters, look_back, ids, shape.len as u32);
    let out_start = if thread < DIGITS { digit_starts[thread] } else { 0 };

    // The shuffle hides the value from the compiler, which would otherwise keep every counter's
    // address from the loop above in a register.
    let shift = warp::shuffle(8 * params.pass, 0);
    let put = |row: usize, at: u32| {
        let at = at.min(shape.len as u32 - 1) as usize;
        sorted.keys[at].set(bits[row]);
        if PAIRS {
            sorted.sources[at].set((first + row * LANES) as u16);
        }
    };
    if own_len == per_warp && !is_skewed {
        // Each store depends on its atomic add, so delaying it hides that latency.
        let mut ranks = [0; MAX_ROWS];
        for row in 0..shape.rows + STORE_DELAY {
            unroll!();
            if row < shape.rows {
                ranks[row] = own_counters[digit_of(bits[row], shift)].atomic_add(1);
                warp::sync();
            }
            if let Some(row) = row.checked_sub(STORE_DELAY) {
                put(row, ranks[row]);
            }
        }
    } else if own_len > 0 {
        for row in 0..shape.rows {
            unroll!();
            let digit = digit_of(bits[row], shift);
            put(row, rank_by_match(&own_counters[digit], digit));
        }
    }

    if thread < DIGITS {
        let out_start = out_start
            + look_back.exclusive_prefix(count, policy.look_back_span, policy.backoff_ns) as usize;
        let offset = out_start.wrapping_sub(start as usize);
        sorted.offsets[0][thread].set(offset as u32);
        sorted.offsets[1][thread].set((offset >> u32::BITS) as u32);
        if block + 1 == grid::dim().x as usize {
            digit_ends[thread].set(out_start + count as usize);
        }
    }
    block::sync();
    sorted.write_all(ids);
}

/// Turns each warp's digit counts into the offsets in the tile at which its keys start, and
/// publishes the tile's counts. Returns the count and start of this thread's digit, and whether one
/// digit has more than half of the keys.
#[inline(always)]
fn scan_digit_counts(
    counters: &[Slot<u32>],
    look_back: DigitLookBack<'_>,
    ids: ThreadIds,
    len: u32,
) -> (u32, u32, bool) {
    let (totals, ThreadIds { thread, warp, lane, .. }) = (shared![u32; DIGITS / LANES], ids);
    let (warps, mut count, mut start) = (counters.len() / DIGITS, 0_u32, 0);
    if thread < DIGITS {
        for other in 0..warps {
            unroll!();
            count = count.wrapping_add(counters[other * DIGITS + thread].get());
        }
        look_back.publish_count(count);
        let inclusive = crate::warp::inclusive_scan(count, u32::wrapping_add);
        start = inclusive.wrapping_sub(count);
        if lane == LANES - 1 {
            totals[warp].set(inclusive);
        }
    }
    let is_skewed = block::sync_or(count > len / 2);
    if thread < DIGITS {
        for other in 0..totals.len() {
            unroll!();
            start = start.wrapping_add(if other < warp { totals[other].get() } else { 0 });
        }
        let mut next = start;
        for other in 0..warps {
            unroll!();
            let counter = &counters[other * DIGITS + thread];
            let count = counter.get();
            counter.set(next);
            next = next.wrapping_add(count);
        }
    }
    block::sync();
    (count, start, is_skewed)
}

/// Takes ranks from `counter` in lane order. One lane does the atomic add for all lanes with its
/// digit.
#[inline(always)]
fn rank_by_match(counter: &Slot<u32>, digit: usize) -> u32 {
    let peers = warp::match_any(digit as u32);
    let earlier = (peers & warp::lane_mask_lt()).count_ones();
    let first = if earlier == 0 { counter.atomic_add(peers.count_ones()) } else { 0 };
    warp::sync();
    warp::shuffle(first, peers.trailing_zeros()).wrapping_add(earlier)
}
