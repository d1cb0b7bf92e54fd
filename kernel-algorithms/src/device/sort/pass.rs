//! One pass of the sort: a stable partition by one byte, with one read and one write of the data.
//!
//! This is Adinets and Merrill's Onesweep, but for how a warp ranks a row of 32 keys. Each lane
//! just takes the next place for its digit with an atomic addition. That is stable if lanes with
//! one digit are served in order, which nothing promises. So the order is checked as the tile is
//! written, and mended if it is wrong. A tile that one digit dominates matches lanes instead,
//! since additions to one counter take turns.

use super::links::Chain;
use super::{DIGITS, digit_of};
use crate::Key;
use crate::device::histogram::count::clear;
use crate::key::sealed::Unsigned;
use crate::parts::pack::{part, start_staging, vectors};
use crate::parts::{LANES, Place};
use crate::tuning::{Tile, Tuned};
use kernel_runtime::prelude::*;

const MAX_ROWS: usize = 40;

/// Larger values are gathered straight from global memory.
const MAX_STAGED_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub threads: usize,
    /// For each warp, rows of 32 keys.
    rows: usize,
    /// The keys of a tile.
    pub len: usize,
    sources: usize,
    staged: usize,
    pub shared_bytes: usize,
}

impl Shape {
    #[inline(always)]
    pub fn new<K: Key, V: Pod, const PAIRS: bool>(tile: Tile) -> Self {
        let is_staged = PAIRS && size_of::<V>() <= MAX_STAGED_BYTES;
        // A key takes a whole register, and a source index in shared memory besides.
        let value = if is_staged { size_of::<V>() } else { 0 };
        let rows = (tile.bytes
            / (size_of::<K::Bits>().max(4) + value).max(if PAIRS { 8 } else { 4 }))
        .min(MAX_ROWS);
        let len = tile.threads * rows;
        let (sources, staged) = (if PAIRS { len } else { 0 }, if is_staged { len } else { 0 });
        let counters = tile.threads / LANES * DIGITS * size_of::<u32>();
        let shared_bytes =
            counters + len * size_of::<K::Bits>() + sources * size_of::<u16>() + staged * value;
        Self { threads: tile.threads, rows, len, sources, staged, shared_bytes }
    }
}

/// What a launch is told, apart from its buffers.
#[derive(Clone, Copy)]
pub(super) struct Step<B> {
    pub pass: u32,
    pub flip: B,
    /// The index of the launch's first key among all.
    pub first: usize,
}

/// With `PAIRS` and no values, each key's value is its index.
///
/// `starts` tells where this launch's keys of each digit go, and it fills in `ends` for the next.
#[kernel(max_threads = U::SM80.threads, max_registers = (65536 / (U::SM80.threads * U::SM80.blocks)) / 8 * 8)]
pub(super) fn sort_pass<U: Tuned, K: Key, V: Pod, const PAIRS: bool>(
    keys: &[K],
    values: &[V],
    keys_out: &[Slot<K>],
    values_out: &[Slot<V>],
    starts: &[usize],
    ends: &[Slot<usize>],
    links: &[Slot<u32>],
    step: Step<K::Bits>,
) {
    let (tile, place) = (Tile::here::<U>(), Place::here());
    let (shape, Place { block, thread, warp, lane }) = (Shape::new::<K, V, PAIRS>(tile), place);
    let (memory, warps, per_warp) = (dynamic_shared!(), shape.threads / LANES, shape.rows * LANES);
    let counters = memory.take::<u32>(warps * DIGITS);
    let sorted = Sorted::<K, V> {
        keys: memory.take(shape.len),
        sources: memory.take(shape.sources),
        staged: memory.take(shape.staged),
        offsets: shared![usize; DIGITS],
        values: part(values, block * shape.len, shape.len),
        keys_out,
        values_out,
        step: Step { first: step.first + block * shape.len, ..step },
    };
    let keys = part(keys, block * shape.len, shape.len);
    let (len, first) = (keys.len() as u32, warp * per_warp + lane);

    let mut bits = [K::Bits::ZERO; MAX_ROWS];
    let own_rows = len.saturating_sub(first as u32).div_ceil(warp::SIZE);
    for row in 0..shape.rows {
        unroll!();
        if (row as u32) < own_rows {
            // SAFETY: the rows are counted from this thread's own place and the length.
            bits[row] = unsafe { keys.get_unchecked(first + row * LANES) }.to_ordered();
        }
    }
    if shape.staged > 0 {
        let from = part(sorted.values, warp * per_warp, per_warp);
        start_staging(&sorted.staged[warp * per_warp..][..per_warp], from, vectors(from), lane);
    }
    let own_counters = &counters[warp * DIGITS..][..DIGITS];
    clear(own_counters, lane, LANES);
    warp::sync();
    for row in 0..shape.rows {
        unroll!();
        bits[row] = bits[row] ^ step.flip;
        if (row as u32) < own_rows {
            own_counters[digit_of(bits[row], 8 * step.pass)].atomic_add(1);
        }
    }
    block::sync();

    let chain = Chain { links, pass: step.pass, tile: block, digit: thread };
    let (count, start, is_skewed) = place_digits(counters, chain, place, len);
    let out_start = if thread < DIGITS { starts[thread] } else { 0 };

    // From a shuffle, so that the compiler does not keep every counter's address from above.
    let (shift, own_rows) = (warp::shuffle(8 * step.pass, 0), warp::shuffle(own_rows, lane as u32));
    let put = |row: usize, at: u32| {
        let at = at.min(shape.len as u32 - 1) as usize;
        sorted.keys[at].set(bits[row]);
        if PAIRS {
            sorted.sources[at].set((first + row * LANES) as u16);
        }
    };
    if is_skewed {
        for row in 0..shape.rows {
            unroll!();
            let (digit, is_real) = (digit_of(bits[row], shift), (row as u32) < own_rows);
            let at = take_by_matching(&own_counters[digit], digit, is_real);
            if is_real {
                put(row, at);
            }
        }
    } else {
        for row in 0..shape.rows {
            unroll!();
            if (row as u32) < own_rows {
                put(row, own_counters[digit_of(bits[row], shift)].atomic_add(1));
            }
            warp::sync();
        }
    }

    if thread < DIGITS {
        let out_start = out_start + chain.look_back(count, tile.reach, tile.pause) as usize;
        sorted.offsets[thread].set(out_start.wrapping_sub(start as usize));
        if block + 1 == grid::dim().x as usize {
            ends[thread].set(out_start + count as usize);
        }
    }
    if shape.staged > 0 {
        memory::wait_all_copies();
    }
    block::sync();

    let mut is_misplaced = false;
    let mut write = |at: usize| {
        let entry = sorted.entry(at);
        is_misplaced |= sorted.rank(sorted.entry(at.saturating_sub(1))) > sorted.rank(entry);
        sorted.write(entry, at);
    };
    if keys.len() == shape.len {
        for row in 0..shape.rows {
            unroll!();
            write(row * shape.threads + thread);
        }
    } else {
        for at in (thread..keys.len()).step_by(shape.threads) {
            unroll!(1);
            write(at);
        }
    }
    if block::sync_or(is_misplaced) {
        for at in (thread..keys.len()).step_by(shape.threads) {
            unroll!(1);
            sorted.write(sorted.entry(at), sorted.right_place(at, keys.len()));
        }
    }
}

/// Turns each warp's counts into the places in the tile where its keys start, and posts the tile's
/// counts. Gives this thread's digit's count and start, and whether one digit has most keys.
#[inline(always)]
fn place_digits(
    counters: &[Slot<u32>],
    chain: Chain<'_>,
    place: Place,
    len: u32,
) -> (u32, u32, bool) {
    let (totals, Place { thread, warp, lane, .. }) = (shared![u32; DIGITS / LANES], place);
    let (warps, mut count, mut start) = (counters.len() / DIGITS, 0_u32, 0);
    if thread < DIGITS {
        for other in 0..warps {
            unroll!();
            count = count.wrapping_add(counters[other * DIGITS + thread].get());
        }
        chain.post(count);
        let through = crate::warp::inclusive_scan(count, u32::wrapping_add);
        start = through.wrapping_sub(count);
        if lane == LANES - 1 {
            totals[warp].set(through);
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

/// The next place from `counter`, for lanes in order. One lane adds for all with its digit.
#[inline(always)]
fn take_by_matching(counter: &Slot<u32>, digit: usize, is_real: bool) -> u32 {
    let peers = warp::match_any(if is_real { digit as u32 } else { u32::MAX });
    let earlier = (peers & warp::lane_mask_lt()).count_ones();
    let first = if is_real && earlier == 0 { counter.atomic_add(peers.count_ones()) } else { 0 };
    warp::sync();
    warp::shuffle(first, peers.trailing_zeros()).wrapping_add(earlier)
}

/// A tile in shared memory, in order of digit, and where it goes.
struct Sorted<'a, K: Key, V> {
    keys: &'a [Slot<K::Bits>],
    /// Where in the tile each key was. Empty without values.
    sources: &'a [Slot<u16>],
    staged: &'a [Slot<V>],
    /// For each digit, what turns a place in the tile into one in the output.
    offsets: &'a [Slot<usize>; DIGITS],
    values: &'a [V],
    keys_out: &'a [Slot<K>],
    values_out: &'a [Slot<V>],
    step: Step<K::Bits>,
}

impl<K: Key, V: Pod> Sorted<'_, K, V> {
    #[inline(always)]
    fn entry(&self, at: usize) -> (K::Bits, u16) {
        (self.keys[at].get(), if self.sources.is_empty() { 0 } else { self.sources[at].get() })
    }

    /// What must not decrease along the tile. Keys without values came sorted by their lower
    /// digits, and it does not matter how those that tie there are ordered.
    #[inline(always)]
    fn rank(&self, (bits, source): (K::Bits, u16)) -> (K::Bits, u32) {
        let shift = 8 * self.step.pass;
        if self.sources.is_empty() {
            (bits << (K::Bits::BITS - 8).wrapping_sub(shift), 0)
        } else {
            (K::Bits::ZERO, (digit_of(bits, shift) as u32) << u16::BITS | u32::from(source))
        }
    }

    /// Where the entry `at` belongs. Only keys of one row can be out of order, so they are near.
    #[inline(always)]
    fn right_place(&self, at: usize, len: usize) -> usize {
        let (own, mut place) = (self.rank(self.entry(at)), at);
        for other in at.saturating_sub(LANES - 1)..len.min(at + LANES) {
            unroll!(1);
            let theirs = self.rank(self.entry(other));
            place = place + usize::from(other > at && theirs < own)
                - usize::from(other < at && theirs > own);
        }
        place
    }

    #[inline(always)]
    fn write(&self, (bits, source): (K::Bits, u16), at: usize) {
        let to = self.offsets[digit_of(bits, 8 * self.step.pass)].get().wrapping_add(at);
        if let Some(slot) = self.keys_out.get(to) {
            slot.set(K::from_ordered(bits ^ self.step.flip));
        }
        if !self.sources.is_empty()
            && let Some(slot) = self.values_out.get(to)
        {
            slot.set(self.value(source.into()));
        }
    }

    #[inline(always)]
    fn value(&self, source: usize) -> V {
        if size_of::<V>() <= size_of::<usize>() && self.values.is_empty() {
            bytemuck::pod_read_unaligned(
                &(self.step.first + source).to_le_bytes()[..size_of::<V>()],
            )
        } else if self.staged.is_empty() {
            self.values[source]
        } else {
            self.staged[source.min(self.staged.len() - 1)].get()
        }
    }
}
