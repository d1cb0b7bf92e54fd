//! Stable sort by a comparison.
//!
//! Each block sorts one tile in shared memory, and then each round merges pairs of sorted runs.
//! Merge Path divides a merge among blocks and threads: a binary search along a diagonal finds how
//! many of the first `diagonal` outputs come from the left run.
//!
//! With a length on the device, there are as many rounds as the capacity needs. Those that the
//! length does not need have an empty right run, and so only copy.

use crate::common::length::{Length, LengthArg};
use crate::common::pack::clamped;
use crate::common::{LANES, ThreadIds};
use crate::tuning::{Merge, Policy, Tuned};
use crate::{InputMut, Result};
use kernel_runtime::memory::Source;
use kernel_runtime::prelude::*;
use std::cmp::Ordering;

const MAX_ITEMS: usize = 31;

/// Sorts `data` by `compare`. Equal elements keep their order. It takes scratch memory of the same
/// size.
///
/// If `compare` is not a total order, the kernel may panic. If it does not, the result is some
/// permutation of the elements.
///
/// # Errors
///
/// `Error::Panic` if the kernel finds that `compare` is not a total order. See also
/// [the common errors](crate#errors).
#[doc(alias("DeviceMergeSort", "StableSortKeys"))]
pub fn sort_by<T: Pod>(
    stream: &Stream,
    data: &mut impl InputMut<T>,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    sort_by_tuned::<Merge, T>(stream, data, compare)
}

/// [`sort_by`] with the policies of `U`.
pub fn sort_by_tuned<U: Tuned, T: Pod>(
    stream: &Stream,
    data: &mut impl InputMut<T>,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    let (mut data, length) = data.parts_mut();
    let (threads, items) = shape::<T>(Policy::for_stream::<U>(stream));
    let (len, tiles) = (threads * items, length.at_least_one(data.len().div_ceil(threads * items)));
    let grid = Grid::new(tiles, threads).with_shared(len * size_of::<T>());
    let rounds = tiles.next_power_of_two().ilog2();
    let mut spare = stream.uninit(if rounds > 0 { data.len() } else { 0 })?;
    let (mut from, mut to) = (data.slice_mut(..), spare.slice_mut(..));
    // The tiles go to whichever buffer makes the last round end in `data`.
    let to_spare = rounds % 2 == 1;
    stream.launch(grid, sort_tiles::<U, T, _>(&mut from, &mut to, to_spare, compare, length))?;
    if to_spare {
        std::mem::swap(&mut from, &mut to);
    }
    // A block can search for its own partition, but slowly. That beats a separate launch only if
    // all blocks are resident at once.
    let is_long = tiles > 4 * stream.info().multiprocessors as usize;
    let mut starts = stream.uninit(if is_long { tiles } else { 0 })?;
    for round in 0..rounds {
        stream.launch(
            starts.len(),
            partition_runs(&from, &mut starts, len, round, compare, length),
        )?;
        stream
            .launch(grid, merge_runs::<U, T, _>(&from, &mut to, &starts, round, compare, length))?;
        std::mem::swap(&mut from, &mut to);
    }
    Ok(())
}

/// Threads per block, a power of two, and items per thread, an odd number to avoid bank conflicts.
#[inline(always)]
fn shape<T>(policy: Policy) -> (usize, usize) {
    let items = (policy.bytes / size_of::<T>().max(4)).saturating_sub(1) | 1;
    (1 << policy.threads_for::<T>().ilog2(), items)
}

#[kernel(max_threads = U::SM80.threads)]
fn sort_tiles<U: Tuned, T: Pod, L: Length>(
    data: &[Slot<T>],
    spare: &[Slot<T>],
    to_spare: bool,
    compare: impl Fn(&T, &T) -> Ordering,
    length: L::InKernel<'_>,
) {
    let ((threads, items), ThreadIds { block, thread, .. }) =
        (shape::<T>(Policy::current::<U>()), ThreadIds::current());
    let (memory, tile_len) = (dynamic_shared!(), threads * items);
    let len = L::get(&length, data.len());
    if L::is_idle(block, tile_len, len) {
        return;
    }
    let (data, spare) = (L::truncate(data, len), L::truncate(spare, len));
    let tile = clamped(data, block * tile_len, tile_len);
    let staged = memory.take(tile_len);
    stage(tile, staged, (thread, threads));
    memory::wait_all_copies();
    block::sync();
    sort_in_thread(clamped(&staged[..tile.len()], thread * items, items), items, &compare);
    block::sync();

    for round in 0..threads.ilog2() {
        unroll!(1);
        let (width, leader) = (items << round, thread >> (round + 1) << (round + 1));
        let pair = clamped(&staged[..tile.len()], leader * items, 2 * width);
        let to_own = &staged[thread * items..][..items];
        merge(pair, width.min(pair.len()), (thread - leader) * items, to_own, &compare);
    }
    unstage(
        staged,
        clamped(if to_spare { spare } else { data }, block * tile_len, tile_len),
        (thread, threads),
    );
}

/// Sorts up to `items` elements in registers, by odd-even transposition.
#[inline(always)]
fn sort_in_thread<T: Pod>(own: &[Slot<T>], items: usize, compare: impl Fn(&T, &T) -> Ordering) {
    let (mut elements, len) = ([T::zeroed(); MAX_ITEMS], own.len() as u32);
    for at in 0..items {
        unroll!();
        elements[at] = own.get(at).map_or(T::zeroed(), Slot::get);
    }
    for _ in 0..items.div_ceil(2) {
        unroll!(1);
        for turn in 0..items - 1 {
            unroll!();
            // The pairs that start at even indices, and then those at odd ones.
            let at = if turn < items / 2 { 2 * turn } else { 2 * turn + 2 - items };
            let (a, b) = (elements[at], elements[at + 1]);
            let swaps = (at as u32 + 1 < len) && compare(&b, &a).is_lt();
            (elements[at], elements[at + 1]) = if swaps { (b, a) } else { (a, b) };
        }
    }
    for at in 0..items {
        unroll!();
        if let Some(slot) = own.get(at) {
            slot.set(elements[at]);
        }
    }
}

/// The two runs of `2^round` tiles that output tile `tile` is merged from, and the diagonal at
/// which it starts.
#[inline(always)]
fn runs_of<T>(input: &[T], tile: usize, tile_len: usize, round: u32) -> (&[T], &[T], usize) {
    let (width, leader) = (tile_len << round, tile >> (round + 1) << (round + 1));
    let pair = clamped(input, leader * tile_len, 2 * width);
    let (left, right) = pair.split_at(width.min(pair.len()));
    (left, right, (tile - leader) * tile_len)
}

/// Finds the index in the left run at which each output tile starts.
#[kernel]
fn partition_runs<T: Pod, L: Length>(
    input: &[T],
    starts: &[Slot<usize>],
    tile_len: usize,
    round: u32,
    compare: impl Fn(&T, &T) -> Ordering,
    length: L::InKernel<'_>,
) {
    let tile = thread::global_index();
    let Some(start) = starts.get(tile) else { return };
    let input = L::truncate(input, L::get(&length, input.len()));
    if L::is_idle(tile, tile_len, input.len()) {
        return;
    }
    let (left, right, diagonal) = runs_of(input, tile, tile_len, round);
    let (mut low, mut high) = (diagonal.saturating_sub(right.len()), diagonal.min(left.len()));
    while low < high {
        let at = low.midpoint(high);
        if compare(&right[diagonal - 1 - at], &left[at]).is_ge() { low = at + 1 } else { high = at }
    }
    start.set(low);
}

/// Merges pairs of runs of `2^round` tiles. `starts` comes from `partition_runs`. If it is empty,
/// each block does its own search.
#[kernel(max_threads = U::SM80.threads)]
fn merge_runs<U: Tuned, T: Pod, L: Length>(
    input: &[T],
    output: &[Slot<T>],
    starts: &[usize],
    round: u32,
    compare: impl Fn(&T, &T) -> Ordering,
    length: L::InKernel<'_>,
) {
    let (threads, items) = shape::<T>(Policy::current::<U>());
    let ThreadIds { block, thread, warp, lane } = ThreadIds::current();
    let (memory, splits, tile_len) = (dynamic_shared!(), shared![usize; 2], threads * items);
    let len = L::get(&length, input.len());
    if L::is_idle(block, tile_len, len) {
        return;
    }
    let (input, output) = (L::truncate(input, len), L::truncate(output, len));
    let ((left, right, diagonal), out) =
        (runs_of(input, block, tile_len, round), clamped(output, block * tile_len, tile_len));
    let ends = [diagonal, diagonal + out.len()];
    let (start, end) = if starts.is_empty() {
        for end in (warp..2).step_by(threads / LANES) {
            let diagonal = if end == 0 { ends[0] } else { ends[1] };
            let split = merge_path_by_warp(left, right, diagonal, lane, &compare);
            if lane == 0 {
                splits[end].set(split);
            }
        }
        block::sync();
        (splits[0].get(), splits[1].get())
    } else {
        let is_last = ends[1] == left.len() + right.len();
        (starts[block], if is_last { left.len() } else { starts[block + 1] })
    };
    assert!(start <= end && end - start <= out.len(), "the comparison must be a total order");
    let (left, right) = (&left[start..end], &right[ends[0] - start..ends[1] - end]);
    let staged = memory.take(tile_len);
    stage(left, staged, (thread, threads));
    stage(right, &staged[left.len()..], (thread, threads));
    memory::wait_all_copies();
    block::sync();
    merge(
        &staged[..out.len()],
        left.len(),
        thread * items,
        &staged[thread * items..][..items],
        &compare,
    );
    unstage(staged, out, (thread, threads));
}

/// Starts the block's asynchronous copy of `from` to the start of `to`, in shared memory.
#[inline(always)]
fn stage<T: Pod>(
    from: &[impl Source<Value = T>],
    to: &[Slot<T>],
    (thread, threads): (usize, usize),
) {
    let (to, mut at) = (&to[..from.len()], thread);
    while at < from.len() {
        unroll!(4);
        memory::copy_async(&to[at], &from[at]);
        at += threads;
    }
}

/// Copies from the start of a full-size tile to fill `to`, with the whole block.
#[inline(always)]
fn unstage<T: Pod>(tile: &[Slot<T>], to: &[Slot<T>], (thread, threads): (usize, usize)) {
    if to.len() == tile.len() {
        for row in 0..tile.len() / threads {
            unroll!();
            to[row * threads + thread].set(tile[row * threads + thread].get());
        }
    } else {
        for at in (thread..to.len()).step_by(threads) {
            unroll!(1);
            to[at].set(tile[at].get());
        }
    }
}

/// How many of the first `diagonal` merged elements come from `left`, by a 32-way search.
#[inline(always)]
fn merge_path_by_warp<T>(
    left: &[T],
    right: &[T],
    diagonal: usize,
    lane: usize,
    compare: impl Fn(&T, &T) -> Ordering,
) -> usize {
    let (mut low, mut high) = (diagonal.saturating_sub(right.len()), diagonal.min(left.len()));
    while low < high {
        let step = (high - low).div_ceil(LANES);
        let at = low + lane * step;
        let is_taken = at < high && compare(&right[diagonal - 1 - at], &left[at]).is_ge();
        match warp::ballot(is_taken).trailing_ones() as usize {
            0 => high = low,
            lanes => (low, high) = (low + (lanes - 1) * step + 1, high.min(low + lanes * step)),
        }
    }
    low
}

/// Merges `pair[..middle]` with `pair[middle..]`. Every thread of the block calls it, and fills its
/// own `to` with the outputs from `diagonal` on. Consecutive threads must take consecutive ranges.
/// `to` may alias a pair, and gets unspecified values past the end of the merge.
#[inline(always)]
fn merge<T: Pod>(
    pair: &[Slot<T>],
    middle: usize,
    diagonal: usize,
    to: &[Slot<T>],
    compare: impl Fn(&T, &T) -> Ordering,
) {
    let (starts, thread) = (shared![u16; 1024], ThreadIds::current().thread);
    let (len, middle, diagonal) =
        (pair.len() as u32, middle as u32, diagonal.min(pair.len()) as u32);
    let (mut left, mut high) = (diagonal.saturating_sub(len - middle), diagonal.min(middle));
    let mut merged = [T::zeroed(); MAX_ITEMS];
    if let Some(last) = len.checked_sub(1) {
        // SAFETY: `len` is at most the pair's length. Clamping costs less than a branch.
        let get = |at: u32| unsafe { pair.get_unchecked(at.min(last) as usize) }.get();
        let mirror = middle.wrapping_add(diagonal).wrapping_sub(1);
        while left < high {
            let at = left.wrapping_add(high) / 2;
            let is_taken = compare(&get(mirror.wrapping_sub(at)), &get(at)).is_ge();
            (left, high) = if is_taken { (at.wrapping_add(1), high) } else { (left, at) };
        }
        starts[thread].set(left as u16);
        let mut right = middle + diagonal - left;
        let (mut a, mut b) = (get(left), get(right));
        for at in 0..to.len() {
            unroll!();
            let from_left = (right >= len) | (left < middle) & compare(&b, &a).is_ge();
            merged[at] = if from_left { a } else { b };
            let next = if from_left { left } else { right }.wrapping_add(1);
            (left, right) = if from_left { (next, right) } else { (left, next) };
            let next = get(next);
            (a, b) = if from_left { (next, b) } else { (a, next) };
        }
    }
    block::sync();
    for at in 0..to.len() {
        unroll!();
        to[at].set(merged[at]);
    }
    // Each thread's range must end where the next begins, or an element is lost and another
    // duplicated.
    let has_successor = diagonal + (to.len() as u32) < len;
    let is_contiguous = !has_successor || u32::from(starts[thread + 1].get()) == left;
    assert!(is_contiguous, "the comparison must be a total order");
    block::sync();
}
