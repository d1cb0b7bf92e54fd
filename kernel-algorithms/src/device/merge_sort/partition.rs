//! Merge Path in global memory: where each tile of a round's output starts in its two runs.

use crate::Result;
use crate::common::length::{Length, LengthArg};
use crate::common::pack::clamped;
use crate::common::{LANES, ThreadIds};
use kernel_runtime::SliceMut;
use kernel_runtime::prelude::*;
use std::cmp::Ordering;
use std::ops::Range;

const THREADS: usize = 128;
/// More lanes for each search take fewer steps, but load more. Past this many threads on each
/// multiprocessor, the loads cost more than the steps.
const THREADS_PER_MULTIPROCESSOR: usize = 128;

/// The two runs that one tile of a round's output is merged from.
#[derive(Clone, Copy)]
pub(super) struct Runs<'a, T> {
    /// The index in the input of the left run. The right one follows it.
    pub start: usize,
    pub left: &'a [T],
    pub right: &'a [T],
    /// Where the tile starts in the merge of the two.
    pub diagonal: usize,
}

impl<'a, T> Runs<'a, T> {
    /// For runs of `2^round` tiles. A tile past the end has nothing to search.
    #[inline(always)]
    pub fn of(input: &'a [T], tile: usize, tile_len: usize, round: u32) -> Self {
        let (width, leader) = (tile_len << round, tile >> (round + 1) << (round + 1));
        let pair = clamped(input, leader * tile_len, 2 * width);
        let (left, right) = pair.split_at(width.min(pair.len()));
        let diagonal = ((tile - leader) * tile_len).min(pair.len());
        Self { start: leader * tile_len, left, right, diagonal }
    }

    /// How many elements before the diagonal come from the left run. A whole warp calls it.
    #[inline(always)]
    pub fn split_by_warp(&self, compare: impl Fn(&T, &T) -> Ordering) -> usize {
        search(self.bounds(), warp::SIZE, |at| self.takes(at, &compare))
    }

    /// The least and the most that the split can be.
    #[inline(always)]
    fn bounds(&self) -> Range<usize> {
        self.diagonal.saturating_sub(self.right.len())..self.diagonal.min(self.left.len())
    }

    /// Whether `left[at]` comes before the diagonal.
    #[inline(always)]
    fn takes(&self, at: usize, compare: impl Fn(&T, &T) -> Ordering) -> bool {
        compare(&self.right[self.diagonal - 1 - at], &self.left[at]).is_ge()
    }
}

/// The first index in `range` that fails `test`, or else its end. Each group of `lanes` lanes, a
/// power of two, has its own search. A whole warp calls it.
#[inline(always)]
fn search(range: Range<usize>, lanes: u32, test: impl Fn(usize) -> bool) -> usize {
    let (Range { start: mut low, end: mut high }, member) = (range, warp::lane() & (lanes - 1));
    while warp::any(low < high) {
        unroll!(1);
        let step = (high - low) / (lanes as usize + 1) + 1;
        let at = low + (member as usize + 1) * step - 1;
        let passes = warp::ballot(at < high && test(at)) >> (warp::lane() - member);
        low += passes.trailing_ones().min(lanes) as usize * step;
        high = high.min(low + step - 1);
    }
    low
}

/// Fills `starts` with the index in the left run at which each tile of a round's output starts.
pub(super) fn queue<T: Pod>(
    stream: &Stream,
    input: &SliceMut<'_, T>,
    starts: &mut Buffer<usize>,
    (tile_len, round): (usize, u32),
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
    length: impl LengthArg,
) -> Result<()> {
    let threads = THREADS_PER_MULTIPROCESSOR * stream.info().multiprocessors as usize;
    let log_lanes = (threads / starts.len()).clamp(1, LANES).ilog2();
    let grid = Grid::new((starts.len() << log_lanes).div_ceil(THREADS), THREADS);
    stream.launch(grid, partition_runs(input, starts, tile_len, round, log_lanes, compare, length))
}

#[kernel(max_threads = THREADS, dependent_launch)]
fn partition_runs<T: Pod, L: Length>(
    input: &[T],
    starts: &[Slot<usize>],
    tile_len: usize,
    round: u32,
    log_lanes: u32,
    compare: impl Fn(&T, &T) -> Ordering,
    length: L::InKernel<'_>,
) {
    let (ThreadIds { block, thread, .. }, lanes) = (ThreadIds::current(), 1 << log_lanes);
    let tile = (block * THREADS + thread) >> log_lanes;
    let runs = Runs::of(L::truncate(input, L::get(&length, input.len())), tile, tile_len, round);
    // The first search looks only at the edges of tiles. All searches share those, so they are
    // mostly in the cache.
    let (Range { start: low, end: high }, last) = (runs.bounds(), tile_len - 1);
    let takes_whole = |tile: usize| runs.takes(tile * tile_len + last, &compare);
    let first = search(low / tile_len..high / tile_len, lanes, takes_whole) * tile_len;
    let within = low.max(first)..high.min(first + last);
    let split = search(within, lanes, |at| runs.takes(at, &compare));
    if thread as u32 & (lanes - 1) == 0
        && let Some(start) = starts.get(tile)
    {
        start.set(split);
    }
}
