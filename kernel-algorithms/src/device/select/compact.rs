//! The one kernel behind select, partition, unique and run-length encoding.

use crate::Result;
use crate::parts::board::{Board, Epoch, Spacing, with_board};
use crate::parts::host::check_len;
use crate::parts::pack::{Pack, finish_staging, part, start_staging, vectors};
use crate::parts::{LANES, Place};
use crate::tuning::{Tile, Tuned};
use kernel_runtime::Element;
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};

/// Decides which elements are kept, and what else is written.
pub(super) trait Sieve<T>: Copy + Send + 'static {
    /// What the buffer of flags holds, if there is one.
    type Flag: Element;
    /// What the second output holds, if there is one.
    type Second: Pod;

    /// The second output gets the elements that are not kept.
    const REJECTS: bool = false;
    /// The second output gets the distance from each kept element to the next, or to the end.
    const LENGTHS: bool = false;

    /// `previous` gives the element before this one.
    fn keeps(
        self,
        element: T,
        previous: impl Fn() -> Option<T>,
        flag: impl Fn() -> Self::Flag,
    ) -> bool;

    /// What the second output gets: an element that is not kept, or a length.
    #[inline(always)]
    fn second(_element: T, _length: usize) -> Self::Second {
        bytemuck::Zeroable::zeroed()
    }
}

#[derive(Clone, Copy)]
struct Shape {
    threads: usize,
    /// For each warp, rows of 32 elements. A lane keeps one bit for each.
    rows: usize,
    spacing: Spacing,
}

impl Shape {
    #[inline(always)]
    fn new<T: Pod, S: Sieve<T>>(tile: Tile) -> Self {
        let packs = (tile.bytes / Pack::<T>::BYTES).max(1);
        let rows = (packs * Pack::<T>::LEN).min(u32::BITS as usize);
        // No device holds 2^48 elements, so the last count needs only its low six bytes.
        let bytes = if S::LENGTHS { size_of::<Tally>() - 2 } else { size_of::<usize>() - 2 };
        Self { threads: tile.threads_for::<T>(), rows, spacing: Spacing::new(bytes, tile.reach) }
    }
}

/// How many elements are kept, and where the last of them is if lengths are wanted.
type Tally = [usize; 2];

pub(super) fn queue<U: Tuned, T: Pod, S: Sieve<T>>(
    stream: &Stream,
    (input, flags): (&Buffer<T, impl Storage>, &Buffer<S::Flag, impl Storage>),
    (kept, second): (&mut Buffer<T, impl StorageMut>, &mut Buffer<S::Second, impl StorageMut>),
    count: &mut Buffer<usize, impl StorageMut>,
    sieve: S,
) -> Result<()> {
    check_len("count", count.len(), 1)?;
    let Shape { threads, rows, spacing } = Shape::new::<T, S>(Tile::on::<U>(stream));
    let tiles = input.len().div_ceil(threads * rows).max(1);
    let grid = Grid::new(tiles, threads).with_shared(threads * rows * size_of::<T>());
    with_board(stream, tiles * spacing.words, &mut |board, epoch| {
        stream.launch(
            grid,
            compact::<U, T, S>(input, flags, kept, second, count, sieve, board, epoch),
        )
    })
}

#[kernel(max_threads = U::SM80.threads)]
fn compact<U: Tuned, T: Pod, S: Sieve<T>>(
    input: &[T],
    flags: &[S::Flag],
    kept: &[Slot<T>],
    second: &[Slot<S::Second>],
    count: &[Slot<usize>],
    sieve: S,
    board: &[Slot<u64>],
    epoch: Epoch,
) {
    let (tile, Place { block, warp, lane, .. }) = (Tile::here::<U>(), Place::here());
    let Shape { threads, rows, spacing } = Shape::new::<T, S>(tile);
    let (memory, tallies) = (dynamic_shared!(), shared![Tally; LANES]);
    let (warps, per_warp) = (threads / LANES, LANES * rows);
    let stage = &memory.take::<T>(threads * rows)[warp * per_warp..][..per_warp];
    let first = (block * warps + warp) * per_warp;
    let from = part(input, first, per_warp);
    start_staging(stage, from, vectors(from), lane);
    finish_staging();

    let own_rows = (from.len() as u32).saturating_sub(lane as u32).div_ceil(warp::SIZE);
    let mut marks = 0_u32;
    let mut mark = |row: usize| {
        let at = row * LANES + lane;
        let previous = || match at.checked_sub(1) {
            Some(before) => Some(stage[before].get()),
            None => first.checked_sub(1).map(|before| input[before]),
        };
        marks |= u32::from(sieve.keeps(stage[at].get(), previous, || flags[first + at])) << row;
    };
    if from.len() == per_warp {
        for row in 0..rows {
            unroll!();
            mark(row);
        }
    } else {
        for row in 0..own_rows as usize {
            unroll!(1);
            mark(row);
        }
    }

    let add =
        |a: Tally, b: Tally| [a[0].wrapping_add(b[0]), if S::LENGTHS { a[1].max(b[1]) } else { 0 }];
    let mut tally = [warp::reduce_add(marks.count_ones()) as usize, 0];
    if const { S::LENGTHS } {
        let last =
            warp::reduce_max(marks.checked_ilog2().map_or(0, |row| row * warp::SIZE + lane as u32));
        tally[1] = if tally[0] > 0 { first + last as usize } else { 0 };
    }
    if lane == 0 {
        tallies[warp].set(tally);
    }
    block::sync();

    if warp == 0 {
        let own = if lane < warps { tallies[lane].get() } else { [0; 2] };
        let through = crate::warp::inclusive_scan(own, add);
        let (total, earlier) =
            (warp::shuffle(through, warp::SIZE - 1), warp::shuffle_up(through, 1));
        let board = Board { words: board, epoch, spacing };
        let before = board.look_back((block, lane), Some(total), tile.pause, add).unwrap_or([0; 2]);
        tallies[lane].set(if lane == 0 { before } else { add(before, earlier) });
        if lane == 0 && block + 1 == grid::dim().x as usize {
            finish::<T, S>(add(before, total), input, kept, second, count);
        }
    }
    block::sync();

    let [kept_before, mut last_kept] = tallies[warp].get();
    let to = part(kept, kept_before, per_warp);
    let rejects = part(second, first.wrapping_sub(kept_before), per_warp);
    let mut done = 0;
    for row in 0..rows {
        unroll!(if S::REJECTS || S::LENGTHS { 4 } else { 0 });
        let (at, is_kept) = (row * LANES + lane, marks & 1 << row != 0);
        let lanes = warp::ballot(is_kept);
        let earlier = lanes & warp::lane_mask_lt();
        let rank = done + earlier.count_ones();
        if is_kept & (rank < to.len() as u32) {
            to[rank as usize].set(stage[at].get());
        }
        done += lanes.count_ones();
        if const { S::REJECTS }
            && !is_kept
            && at < from.len()
            && let Some(slot) = rejects.get(at.wrapping_sub(rank as usize))
        {
            slot.set(S::second(stage[at].get(), 0));
        }
        if const { S::LENGTHS } {
            let last_of =
                |lanes: u32| lanes.checked_ilog2().map(|lane| first + row * LANES + lane as usize);
            if is_kept && let Some(slot) = second.get((kept_before + rank as usize).wrapping_sub(1))
            {
                slot.set(S::second(
                    T::zeroed(),
                    first + at - last_of(earlier).unwrap_or(last_kept),
                ));
            }
            last_kept = last_of(lanes).unwrap_or(last_kept);
        }
    }
}

/// What the last tile does with the tally of the whole input.
#[inline(always)]
fn finish<T: Pod, S: Sieve<T>>(
    [total, last_kept]: Tally,
    input: &[T],
    kept: &[Slot<T>],
    second: &[Slot<S::Second>],
    count: &[Slot<usize>],
) {
    let room = kept.len();
    assert!(total <= room, "the output has {room} elements, but it needs {total}");
    if const { S::REJECTS || S::LENGTHS } {
        let (room, needed) = (second.len(), if S::REJECTS { input.len() - total } else { total });
        assert!(needed <= room, "the second output has {room} elements, but it needs {needed}");
    }
    if S::LENGTHS && total > 0 {
        second[total - 1].set(S::second(T::zeroed(), input.len() - last_kept));
    }
    count[0].set(total);
}
