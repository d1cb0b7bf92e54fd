//! The cooperative kernel that merges the sorted pieces of the long segments.
//!
//! Round `r` merges pairs of runs of `2^r` pieces, between the output and the spare buffer. It
//! first finds where Merge Path splits the runs for each piece of its output, and then fills each
//! such piece with one block. A segment sits out the rounds that it does not need.

use super::Outputs;
use super::classify::{Lists, PIECES, Piece, ROUNDS, rounds_for};
use super::network::{Item, MAX_ITEMS};
use super::tile::{Data, Shape, Tile};
use crate::common::ThreadIds;
use crate::common::pack::clamped;
use crate::tuning::{Policy, Tuned};
use crate::{Key, Order, Result};
use kernel_runtime::prelude::*;

pub(super) fn queue<U: Tuned, K: Key, V: Pod, const PAIRS: bool>(
    stream: &Stream,
    output: &mut Outputs<'_, K, V>,
    spare: &mut Outputs<'_, K, V>,
    lists: &Lists,
    order: Order,
) -> Result<()> {
    let shape = Shape::new::<K, V, PAIRS>(Policy::for_stream::<U>(stream));
    let mut splits = stream.uninit(lists.pieces.len())?;
    let call = merge_pieces::<U, K, V, PAIRS>(
        (&mut output.0, &mut output.1),
        (&mut spare.0, &mut spare.1),
        (&lists.counts, &lists.pieces),
        &mut splits,
        order.flip(),
    );
    stream.launch(shape.resident(stream, &call, lists.pieces.len())?, call)
}

/// The two runs that one piece of a round's output is merged from.
#[derive(Clone, Copy)]
struct Runs {
    /// The index in the buffers of the left run. The right one follows it.
    start: usize,
    left: usize,
    right: usize,
    /// Where the piece starts in the merge of the two.
    diagonal: usize,
    is_from_spare: bool,
}

impl Runs {
    /// `None` if the piece's segment is already sorted.
    #[inline(always)]
    fn of([start, len, index]: Piece, round: u32, shape: Shape) -> Option<Self> {
        let remaining = rounds_for(len, shape).checked_sub(round).filter(|&rounds| rounds > 0)?;
        let (run, skipped) =
            (shape.len() << round, (index >> (round + 1) << (round + 1)) * shape.len());
        let left = (len - skipped).min(run);
        Some(Self {
            start: start + skipped,
            left,
            right: (len - skipped - left).min(run),
            diagonal: index * shape.len() - skipped,
            is_from_spare: remaining % 2 == 1,
        })
    }

    /// How many of the keys before the piece come from the left run.
    #[inline(always)]
    fn split<K: Key>(self, keys: &[Slot<K>], flip: K::Bits) -> usize {
        let (keys, diagonal) = (clamped(keys, self.start, self.left + self.right), self.diagonal);
        let bits = |at: usize| keys[at].get().to_ordered() ^ flip;
        let (mut low, mut high) = (diagonal.saturating_sub(self.right), diagonal.min(self.left));
        while low < high {
            let at = low.midpoint(high);
            if bits(at) <= bits(self.left + diagonal - 1 - at) { low = at + 1 } else { high = at }
        }
        low
    }
}

#[kernel(max_threads = U::SM80.threads, min_blocks = U::SM80.blocks)]
fn merge_pieces<U: Tuned, K: Key, V: Pod, const PAIRS: bool>(
    output: (&[Slot<K>], &[Slot<V>]),
    spare: (&[Slot<K>], &[Slot<V>]),
    (counts, pieces): (&[usize], &[Piece]),
    splits: &[Slot<usize>],
    flip: K::Bits,
) {
    let (memory, ThreadIds { block, thread, .. }) = (dynamic_shared!(), ThreadIds::current());
    let tile = Tile::<K, V, PAIRS>::new(memory, Policy::current::<U>(), flip);
    let (pieces, blocks) = (&pieces[..counts[PIECES]], grid::dim().x as usize);
    for round in 0..counts[ROUNDS] as u32 {
        unroll!(1);
        if round > 0 {
            grid::sync();
        }
        // Adjacent pieces go to different blocks, which spreads the searches' loads.
        let mut at = thread * blocks + block;
        while at < pieces.len() {
            if let Some(runs) = Runs::of(pieces[at], round, tile.shape) {
                splits[at]
                    .set(runs.split(if runs.is_from_spare { spare.0 } else { output.0 }, flip));
            }
            at += grid::size();
        }
        grid::sync();

        let mut at = block;
        while at < pieces.len() {
            unroll!(1);
            if let Some(runs) = Runs::of(pieces[at], round, tile.shape) {
                let (from, to) = if runs.is_from_spare { (spare, output) } else { (output, spare) };
                let is_last = runs.diagonal + tile.shape.len() >= runs.left + runs.right;
                let end = if is_last { runs.left } else { splits[at + 1].get() };
                merge_piece(&tile, runs, splits[at].get()..end, from, to);
            }
            at += blocks;
        }
    }
}

/// Fills one piece of `to`, with the whole block. `left` is the part of the left run that it takes.
#[inline(always)]
fn merge_piece<K: Key, V: Pod, const PAIRS: bool>(
    tile: &Tile<'_, K, V, PAIRS>,
    runs: Runs,
    left: std::ops::Range<usize>,
    (keys, values): Data<'_, K, V>,
    to: Data<'_, K, V>,
) {
    let Shape { threads, items, .. } = tile.shape;
    let thread = tile.thread();
    let len = (runs.left + runs.right - runs.diagonal).min(tile.shape.len());
    let middle = left.end.wrapping_sub(left.start);
    assert!(middle <= len, "a `Key` must give the same bits for a key each time");

    // The tile gets its part of the left run, and then that of the right. Each of these starts is
    // where slot 0 would be. A slot past the end gets the last element again, so no load waits for
    // a branch.
    let starts = [runs.start + left.start, runs.start + runs.left + runs.diagonal - left.end];
    let (middle, last) = (middle as u32, (len as u32).saturating_sub(1));
    let own = (thread as u32).min(last);
    let slot = |row: usize| own.wrapping_add((row * threads) as u32);
    let (key, mut loaded) = (by_slot(keys, starts, middle, last), [K::zeroed(); MAX_ITEMS]);
    for row in 0..items {
        unroll!();
        loaded[row] = key(slot(row)).get();
    }
    if PAIRS {
        let value = by_slot(values, starts, middle, last);
        for row in 0..items {
            unroll!();
            memory::copy_async(&tile.values[row * threads + thread], value(slot(row)));
        }
    }
    for row in 0..items {
        unroll!();
        tile.set_key(row, loaded[row]);
    }
    if PAIRS {
        memory::wait_all_copies();
    }
    block::sync();

    let mut merged = [Item::padding(); MAX_ITEMS];
    if thread * items < len {
        merged = tile.merge([0, middle, len as u32]);
    }
    block::sync();
    let first = runs.start + runs.diagonal;
    tile.store_whole(&merged, (clamped(to.0, first, len), clamped(to.1, first, len)));
    block::sync();
}

/// Finds a slot's element of `all`: from `starts[0]` for a slot before `middle`, and otherwise from
/// `starts[1]`. A slot past `last` stands for that one.
#[inline(always)]
fn by_slot<'a, E>(
    all: &'a [E],
    starts: [usize; 2],
    middle: u32,
    last: u32,
) -> impl Fn(u32) -> &'a E {
    let (left, right) = (&all[starts[0]..][..=last as usize], &all[starts[1]..][..=last as usize]);
    move |slot| {
        let slot = slot.min(last);
        &(if slot < middle { left } else { right })[slot as usize]
    }
}
