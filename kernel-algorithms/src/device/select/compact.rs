//! Stream compaction: the one kernel behind select, partition, unique and run-length encoding.
//!
//! A tile counts the elements that it keeps, and finds its offset in the output by [decoupled
//! look-back](crate::common::look_back).

use crate::Result;
use crate::common::host::check_len;
use crate::common::length::{Length, LengthArg};
use crate::common::look_back::{Epoch, StatusLayout, TileState, with_tile_state};
use crate::common::pack::{Pack, clamped, finish_staging, start_staging, vectors};
use crate::common::{LANES, ThreadIds};
use crate::tuning::{Policy, Tuned};
use kernel_runtime::Element;
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};

/// Decides which elements are kept, and what else is written.
pub(super) trait Selector<T>: Copy + Send + 'static {
    /// What the buffer of flags holds, if there is one.
    type Flag: Element;
    /// What the second output holds, if there is one.
    type Second: Pod;

    /// The second output gets the elements that are not kept.
    const REJECTS: bool = false;
    /// The second output gets the distance from each kept element to the next, or to the end.
    const LENGTHS: bool = false;

    /// Whether to keep `element`. `previous` reads the element before it, and `flag` reads its
    /// flag.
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
    /// Rows of 32 elements per warp. At most 32, since a lane keeps a mask with one bit per row.
    rows: usize,
    layout: StatusLayout,
}

impl Shape {
    #[inline(always)]
    fn new<T: Pod, S: Selector<T>>(policy: Policy) -> Self {
        let packs = (policy.bytes / Pack::<T>::BYTES).max(1);
        let rows = (packs * Pack::<T>::LEN).min(u32::BITS as usize);
        // No device holds 2^48 elements, so the last field in use needs only its low six bytes.
        let bytes = if S::LENGTHS { size_of::<Aggregate>() - 2 } else { size_of::<usize>() - 2 };
        Self {
            threads: policy.threads_for::<T>(),
            rows,
            layout: StatusLayout::new(bytes, policy.look_back_span),
        }
    }
}

/// The number of kept elements and, for run lengths only, the index of the last one.
type Aggregate = [usize; 2];

pub(super) fn queue<U: Tuned, T: Pod, S: Selector<T>>(
    stream: &Stream,
    (input, flags, length): (
        &Buffer<T, impl Storage>,
        &Buffer<S::Flag, impl Storage>,
        impl LengthArg,
    ),
    (kept, second): (&mut Buffer<T, impl StorageMut>, &mut Buffer<S::Second, impl StorageMut>),
    count: &mut Buffer<usize, impl StorageMut>,
    selector: S,
) -> Result<()> {
    check_len("count", count.len(), 1)?;
    let Shape { threads, rows, layout } = Shape::new::<T, S>(Policy::for_stream::<U>(stream));
    let tiles = input.len().div_ceil(threads * rows).max(1);
    let grid = Grid::new(tiles, threads).with_shared(threads * rows * size_of::<T>());
    with_tile_state(stream, tiles * layout.words, |tile_state, epoch| {
        stream.launch(
            grid,
            compact::<U, T, S, _>(
                input, flags, kept, second, count, selector, tile_state, epoch, length,
            ),
        )
    })
}

#[kernel(max_threads = U::SM80.threads)]
fn compact<U: Tuned, T: Pod, S: Selector<T>, L: Length>(
    input: &[T],
    flags: &[S::Flag],
    kept: &[Slot<T>],
    second: &[Slot<S::Second>],
    count: &[Slot<usize>],
    selector: S,
    tile_state: &[Slot<u64>],
    epoch: Epoch,
    length: L::InKernel<'_>,
) {
    let (policy, ThreadIds { block, warp, lane, .. }) =
        (Policy::current::<U>(), ThreadIds::current());
    let Shape { threads, rows, layout } = Shape::new::<T, S>(policy);
    let input = L::truncate(input, L::get(&length, input.len()));
    // Block 0 writes the count even if there are no elements.
    let len = input.len().max(1);
    if L::is_idle(block, threads * rows, len) {
        return;
    }
    let (memory, aggregates) = (dynamic_shared!(), shared![Aggregate; LANES]);
    let (warps, per_warp) = (threads / LANES, LANES * rows);
    let stage = &memory.take::<T>(threads * rows)[warp * per_warp..][..per_warp];
    let first = (block * warps + warp) * per_warp;
    let from = clamped(input, first, per_warp);
    start_staging(stage, from, vectors(from), lane);
    finish_staging();

    let own_rows = (from.len() as u32).saturating_sub(lane as u32).div_ceil(warp::SIZE);
    let mut keep_mask = 0_u32;
    let mut mark = |row: usize| {
        let at = row * LANES + lane;
        let previous = || match at.checked_sub(1) {
            Some(before) => Some(stage[before].get()),
            None => first.checked_sub(1).map(|before| input[before]),
        };
        keep_mask |=
            u32::from(selector.keeps(stage[at].get(), previous, || flags[first + at])) << row;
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

    let add = |a: Aggregate, b: Aggregate| {
        [a[0].wrapping_add(b[0]), if S::LENGTHS { a[1].max(b[1]) } else { 0 }]
    };
    let mut aggregate = [warp::reduce_add(keep_mask.count_ones()) as usize, 0];
    if const { S::LENGTHS } {
        let last = warp::reduce_max(
            keep_mask.checked_ilog2().map_or(0, |row| row * warp::SIZE + lane as u32),
        );
        aggregate[1] = if aggregate[0] > 0 { first + last as usize } else { 0 };
    }
    if lane == 0 {
        aggregates[warp].set(aggregate);
    }
    block::sync();

    if warp == 0 {
        let own = if lane < warps { aggregates[lane].get() } else { [0; 2] };
        let inclusive = crate::warp::inclusive_scan(own, add);
        let (total, earlier) =
            (warp::shuffle(inclusive, warp::SIZE - 1), warp::shuffle_up(inclusive, 1));
        let tile_state = TileState { words: tile_state, epoch, layout };
        let before = tile_state
            .look_back((block, lane), Some(total), policy.backoff_ns, add)
            .unwrap_or([0; 2]);
        aggregates[lane].set(if lane == 0 { before } else { add(before, earlier) });
        if lane == 0 && block + 1 == L::blocks(len.div_ceil(threads * rows)) {
            finish_last_tile::<T, S>(add(before, total), input, kept, second, count);
        }
    }
    block::sync();

    let [kept_before, last_kept] = aggregates[warp].get();
    let to = clamped(kept, kept_before, per_warp);
    let rejects = clamped(second, first.wrapping_sub(kept_before), per_warp);
    // A kept element ends the run before it. Only the warp's first can end one that started in
    // another warp, so the lengths of the others need only 32 bits.
    let lengths = clamped(second, kept_before, per_warp);
    if const { S::LENGTHS } {
        let own = keep_mask.trailing_zeros() * warp::SIZE + lane as u32;
        if (warp::reduce_min(own) == own) & (keep_mask != 0)
            && let Some(slot) = second.get(kept_before.wrapping_sub(1))
        {
            slot.set(S::second(T::zeroed(), first + own as usize - last_kept));
        }
    }
    // `gap` is the distance from the warp's last kept element to the end of the previous row.
    let (mut done, mut gap) = (0, 0_u32);
    for row in 0..rows {
        unroll!(if S::REJECTS { 4 } else { 0 });
        let (at, is_kept) = (row * LANES + lane, keep_mask & 1 << row != 0);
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
            let gap_after =
                |lanes: u32| lanes.leading_zeros().wrapping_add(if lanes == 0 { gap } else { 0 });
            let length = gap_after(earlier).wrapping_sub(warp::SIZE - 1 - lane as u32);
            // A lane that ends none of the warp's runs gets an index past the end, to save a branch.
            let ended = if is_kept { rank } else { 0 }.wrapping_sub(1);
            if let Some(slot) = lengths.get(ended as usize) {
                slot.set(S::second(T::zeroed(), length as usize));
            }
            gap = gap_after(lanes);
        }
    }
}

/// Checks that the outputs were long enough, and writes the last run's length and the count.
#[inline(always)]
fn finish_last_tile<T: Pod, S: Selector<T>>(
    [total, last_kept]: Aggregate,
    input: &[T],
    kept: &[Slot<T>],
    second: &[Slot<S::Second>],
    count: &[Slot<usize>],
) {
    let capacity = kept.len();
    assert!(
        total <= capacity,
        "the output has {capacity} elements, but it must have at least {total}"
    );
    if const { S::REJECTS || S::LENGTHS } {
        let (capacity, needed) =
            (second.len(), if S::REJECTS { input.len() - total } else { total });
        assert!(
            needed <= capacity,
            "the second output has {capacity} elements, but it must have at least {needed}"
        );
    }
    if S::LENGTHS && total > 0 {
        second[total - 1].set(S::second(T::zeroed(), input.len() - last_kept));
    }
    count[0].set(total);
}
