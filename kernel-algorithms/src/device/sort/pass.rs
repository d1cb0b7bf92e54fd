//! One pass of the sort: a stable partition by one byte, with one read and one write of the data.
//!
//! This is Adinets and Merrill's Onesweep, but for how a warp ranks a row of 32 keys. Each lane
//! just takes the next place for its digit with an atomic addition. That is stable if lanes with
//! one digit are served in order, which nothing promises. So the order is checked as the tile is
//! written, and mended if it is wrong. A tile that one digit dominates matches lanes instead,
//! since additions to one counter take turns. So does a last warp, whose padding must stay last.
//!
//! What costs most is each cut between two digits' keys, where a memory sector is written in parts.
//! So tiles are as long as they can be, and values take over the keys' shared memory.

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
const LAG: usize = 3;
/// How many values a thread gathers at once in a last tile.
const BATCH: usize = 5;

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
        let (key, value) = (size_of::<K::Bits>(), if is_staged { size_of::<V>() } else { 0 });
        // A key takes a whole register.
        let rows = (tile.bytes / key.max(value).max(4)).clamp(1, MAX_ROWS);
        let len = tile.threads * rows;
        let (sources, staged) = (if PAIRS { len } else { 0 }, if is_staged { len } else { 0 });
        let counters = tile.threads / LANES * DIGITS * size_of::<u32>();
        let shared_bytes = sources * size_of::<u16>() + (counters + len * key).max(staged * value);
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
#[kernel(max_threads = U::SM80.threads, min_blocks = U::SM80.blocks)]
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
    let (sources, counters) = (memory.take(shape.sources), memory.take::<u32>(warps * DIGITS));
    let sorted = Sorted::<K, V> {
        keys: memory.take(shape.len),
        sources,
        offsets: shared![[u32; DIGITS]; 2],
        values: part(values, block * shape.len, shape.len),
        keys_out,
        values_out,
        step: Step { first: step.first + block * shape.len, ..step },
    };
    assert!(!keys_out.is_empty() && (!PAIRS || values_out.len() == keys_out.len()));
    let keys = part(keys, block * shape.len, shape.len);
    let (own_len, first) = (part(keys, warp * per_warp, per_warp).len(), warp * per_warp + lane);

    // The warp in which the keys end is padded with keys that sort last. Later ones have none.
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
            bits[row] = if at <= last { key } else { !step.flip };
        }
    }
    let own_counters = &counters[warp * DIGITS..][..DIGITS];
    clear(own_counters, lane, LANES);
    warp::sync();
    if own_len > 0 {
        for row in 0..shape.rows {
            unroll!();
            bits[row] = bits[row] ^ step.flip;
            own_counters[digit_of(bits[row], 8 * step.pass)].atomic_add(1);
        }
    }
    block::sync();

    let chain = Chain { links, pass: step.pass, tile: block, digit: thread };
    let (count, start, is_skewed) = place_digits(counters, chain, place, shape.len as u32);
    let out_start = if thread < DIGITS { starts[thread] } else { 0 };

    // From a shuffle, so that the compiler does not keep every counter's address from above.
    let shift = warp::shuffle(8 * step.pass, 0);
    let put = |row: usize, at: u32| {
        let at = at.min(shape.len as u32 - 1) as usize;
        sorted.keys[at].set(bits[row]);
        if PAIRS {
            sorted.sources[at].set((first + row * LANES) as u16);
        }
    };
    if own_len == per_warp && !is_skewed {
        // A store waits for its addition, so it comes a few rows later.
        let mut places = [0; MAX_ROWS];
        for row in 0..shape.rows + LAG {
            unroll!();
            if row < shape.rows {
                places[row] = own_counters[digit_of(bits[row], shift)].atomic_add(1);
                warp::sync();
            }
            if let Some(row) = row.checked_sub(LAG) {
                put(row, places[row]);
            }
        }
    } else if own_len > 0 {
        for row in 0..shape.rows {
            unroll!();
            let digit = digit_of(bits[row], shift);
            put(row, take_by_matching(&own_counters[digit], digit));
        }
    }

    if thread < DIGITS {
        let out_start = out_start + chain.look_back(count, tile.reach, tile.pause) as usize;
        let offset = out_start.wrapping_sub(start as usize);
        sorted.offsets[0][thread].set(offset as u32);
        sorted.offsets[1][thread].set((offset >> u32::BITS) as u32);
        if block + 1 == grid::dim().x as usize {
            ends[thread].set(out_start + count as usize);
        }
    }
    block::sync();

    let mut is_misplaced = false;
    if keys.len() == shape.len && keys_out.len() <= u32::MAX as usize {
        let mut targets = [0; MAX_ROWS];
        for row in 0..shape.rows {
            unroll!();
            let at = row * shape.threads + thread;
            let entry = sorted.entry(at);
            is_misplaced |= sorted.is_misplaced(entry, at);
            targets[row] = sorted.narrow_target(entry.0, at);
            sorted.write_key(entry.0, targets[row] as usize);
        }
        is_misplaced = block::sync_or(is_misplaced);
        if PAIRS && !is_misplaced {
            return write_values(&sorted, &targets, shape, place);
        }
    } else {
        for first in (thread..keys.len()).step_by(BATCH * shape.threads) {
            unroll!(1);
            let (at, mut values) = (|row| first + row * shape.threads, [V::zeroed(); BATCH]);
            for row in 0..if PAIRS { BATCH } else { 0 } {
                unroll!();
                values[row] = sorted.value(sources[at(row).min(keys.len() - 1)].get().into());
            }
            for row in 0..BATCH {
                unroll!();
                if at(row) < keys.len() {
                    let entry = sorted.entry(at(row));
                    is_misplaced |= sorted.is_misplaced(entry, at(row));
                    sorted.write(entry.0, values[row], at(row));
                }
            }
        }
        is_misplaced = block::sync_or(is_misplaced);
    }
    if is_misplaced {
        for at in (thread..keys.len()).step_by(shape.threads) {
            unroll!(1);
            let (bits, source) = sorted.entry(at);
            sorted.write(bits, sorted.value(source.into()), sorted.right_place(at, keys.len()));
        }
    }
}

/// Writes a full tile's values where this thread wrote its keys, which nothing reads any more.
#[inline(always)]
fn write_values<K: Key, V: Pod>(
    sorted: &Sorted<'_, K, V>,
    targets: &[u32; MAX_ROWS],
    shape: Shape,
    Place { thread, warp, lane, .. }: Place,
) {
    let (memory, per_warp) = (dynamic_shared!(), shape.rows * LANES);
    let (sources, staged) = (memory.take::<u16>(shape.len), memory.take::<V>(shape.staged));
    let source = |row: usize| usize::from(sources[row * shape.threads + thread].get());
    if staged.is_empty() || sorted.values.is_empty() {
        for row in 0..shape.rows {
            unroll!();
            sorted.write_value(sorted.value(source(row)), targets[row] as usize);
        }
        return;
    }
    let from = &sorted.values[warp * per_warp..][..per_warp];
    start_staging(&staged[warp * per_warp..][..per_warp], from, vectors(from), lane);
    memory::wait_all_copies();
    block::sync();
    for row in 0..shape.rows {
        unroll!();
        sorted.write_value(staged[source(row).min(shape.len - 1)].get(), targets[row] as usize);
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
fn take_by_matching(counter: &Slot<u32>, digit: usize) -> u32 {
    let peers = warp::match_any(digit as u32);
    let earlier = (peers & warp::lane_mask_lt()).count_ones();
    let first = if earlier == 0 { counter.atomic_add(peers.count_ones()) } else { 0 };
    warp::sync();
    warp::shuffle(first, peers.trailing_zeros()).wrapping_add(earlier)
}

/// A tile in shared memory, in order of digit, and where it goes.
struct Sorted<'a, K: Key, V> {
    keys: &'a [Slot<K::Bits>],
    /// Where in the tile each key was. Empty without values.
    sources: &'a [Slot<u16>],
    /// For each digit, what turns a place in the tile into one in the output: the low halves, and
    /// then the high.
    offsets: &'a [Slot<[u32; DIGITS]>; 2],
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

    #[inline(always)]
    fn is_misplaced(&self, entry: (K::Bits, u16), at: usize) -> bool {
        self.rank(self.entry(at.saturating_sub(1))) > self.rank(entry)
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
    fn offset(&self, half: usize, bits: K::Bits) -> u32 {
        self.offsets[half][digit_of(bits, 8 * self.step.pass)].get()
    }

    /// Where in the output the entry `at` goes, if the output's indices fit 32 bits.
    #[inline(always)]
    fn narrow_target(&self, bits: K::Bits, at: usize) -> u32 {
        let last = self.keys_out.len().wrapping_sub(1);
        self.offset(0, bits).wrapping_add(at as u32).min(last as u32)
    }

    #[inline(always)]
    fn write(&self, bits: K::Bits, value: V, at: usize) {
        let offset = self.offset(0, bits) as usize | (self.offset(1, bits) as usize) << u32::BITS;
        let to = offset.wrapping_add(at).min(self.keys_out.len().wrapping_sub(1));
        self.write_key(bits, to);
        if !self.sources.is_empty() {
            self.write_value(value, to);
        }
    }

    /// `to` comes from a minimum with the output's last index. That costs less than a branch, and
    /// matters only after a panic or for a key whose bits keep changing.
    #[inline(always)]
    fn write_key(&self, bits: K::Bits, to: usize) {
        // SAFETY: the kernel has checked that the output is not empty, so it has a last index.
        unsafe { self.keys_out.get_unchecked(to) }.set(K::from_ordered(bits ^ self.step.flip));
    }

    /// Only with values. `to` is as for [`Self::write_key`].
    #[inline(always)]
    fn write_value(&self, value: V, to: usize) {
        // SAFETY: the kernel has checked that both outputs have the same length.
        unsafe { self.values_out.get_unchecked(to) }.set(value);
    }

    /// Straight from global memory, or the key's index if there are no values.
    #[inline(always)]
    fn value(&self, source: usize) -> V {
        let mut value = V::zeroed();
        if size_of::<V>() <= size_of::<usize>() {
            let index = self.step.first.wrapping_add(source);
            value = bytemuck::pod_read_unaligned(&index.to_le_bytes()[..size_of::<V>()]);
        }
        self.values.get(source).copied().unwrap_or(value)
    }
}
