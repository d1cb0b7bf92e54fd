//! The kernel of the radix select, and its launch.
//!
//! Every block derives the same span from the same counts in global memory, so all of them reach
//! the same grid barriers. The last span holds only keys that are *tied*: they are equal, or else
//! all of them are wanted. The result is every key before that span, and the first of the tied.

use super::all_warps;
use super::sample::{self, Plan};
use super::share::{Counts, Row, Share};
use super::span::{BINS, Span, max_passes};
use crate::common::host::check_len;
use crate::common::pack::{Vector, clamped};
use crate::common::{LANES, ThreadIds};
use crate::index::check_fits;
use crate::key::sealed::Unsigned;
use crate::tuning::{Policy, Tuned};
use crate::{Bits, Index, Key, Order, Result};
use kernel_runtime::Error;
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};

/// The counters for the sums of all warps' [`Counts`], the number of warps with too many
/// candidates, and the two ends of the warps that still matter.
const TOTALS: usize = 6;

#[derive(Params)]
struct Scratch<'a, B: Pod> {
    /// The totals, a histogram for each pass, and each block's keys before the span and in it.
    counters: &'a [Slot<usize>],
    /// The sample, and then each warp's candidates.
    bits: &'a [Slot<B>],
    positions: &'a [Slot<u32>],
}

#[derive(Clone, Copy)]
struct SelectParams<B> {
    flip: B,
    plan: Plan,
    /// The keys of one warp, and the most candidates that it keeps.
    share: usize,
    capacity: usize,
}

/// [`top_k_unsorted`](super::top_k_unsorted) with the policies of `U`.
pub fn top_k_unsorted_tuned<U: Tuned, K: Key, I: Index>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    top: &mut Buffer<K, impl StorageMut>,
    indices: &mut Buffer<I, impl StorageMut>,
    order: Order,
) -> Result<()> {
    let (len, k) = (keys.len(), top.len());
    if k > len {
        let why = format!("`top` has {k} elements, but it must have at most the {len} of `keys`");
        return Err(Error::Invalid(why));
    }
    check_len("indices", indices.len(), k)?;
    check_fits::<I>("an index", len.saturating_sub(1))?;
    if k == 0 {
        return Ok(());
    }
    let policy = Policy::for_stream::<U>(stream);
    let tiles = (len * size_of::<K>()).div_ceil(policy.threads * policy.bytes);
    // The launch bounds make this many blocks resident at once.
    let blocks = policy.grid_stride_blocks(stream, tiles);
    let warps = blocks * policy.threads / LANES;
    let (plan, share) = (Plan::new(len, k, policy.threads, U::DEVIATIONS), share_len(len, warps));
    let params = SelectParams { flip: order.flip(), plan, share, capacity: plan.capacity(share) };
    let scratch = ScratchArgs {
        counters: &mut stream.uninit(TOTALS + max_passes::<K::Bits>() * BINS + 2 * blocks)?,
        bits: &mut stream.uninit(plan.len + warps * params.capacity)?,
        positions: &mut stream.uninit(warps * params.capacity)?,
    };
    let call = radix_select::<U, K, I>(keys, top, indices, scratch, params);
    stream.launch(Grid::new(blocks, policy.threads), call)
}

/// The keys of one warp. It is a whole number of rows, so all shares are aligned alike.
#[inline(always)]
fn share_len(keys: usize, warps: usize) -> usize {
    keys.div_ceil(warps * LANES) * LANES
}

#[kernel(max_threads = U::SM80.threads, min_blocks = U::SM80.blocks)]
fn radix_select<U: Tuned, K: Key, I: Index>(
    keys: &[K],
    top: &[Slot<K>],
    indices: &[Slot<I>],
    scratch: Scratch<'_, K::Bits>,
    params: SelectParams<K::Bits>,
) {
    let (policy, ThreadIds { thread, .. }) = (Policy::current::<U>(), ThreadIds::current());
    let (SelectParams { flip, plan, capacity, .. }, threads) = (params, policy.threads);
    let (bins, warp) = (shared![u32; BINS], thread::global_index() / LANES);
    let (sums, block_counts) = scratch.counters.split_at(TOTALS + max_passes::<K::Bits>() * BINS);
    let (totals, histograms) = sums.split_at(TOTALS);
    let (sample, candidates) = scratch.bits.split_at(plan.len);
    let mut first_key = warp * params.share;
    let mut share = Share {
        keys: clamped(keys, first_key, params.share),
        flip,
        loads: policy.bytes / size_of::<Vector>(),
        candidates: clamped(candidates, warp * capacity, capacity),
        positions: clamped(scratch.positions, warp * capacity, capacity),
    };
    sample::take(keys, flip, sample, threads);
    grid::stride(sums.len()).for_each(|at| sums[at].set(0));
    grid::sync();

    // `kept` is the number of the warp's candidates, if they stand for its share.
    let (k, mut counts, mut kept) = (top.len(), Counts::default(), None);
    let (mut span, mut is_at_bound) = (Span::all(keys.len(), k), false);
    if plan.len > 0 {
        let (low, high) = plan.bounds(sample, bins, threads);
        counts = share.filter(low, high);
        let is_full = counts[1] as usize > capacity;
        let own = [counts[0], counts[1], counts[2], u32::from(is_full)];
        let [below, between, at_high, full_warps] = all_warps::sum(own, &totals[..4], threads);
        if below < k && k <= below + between + at_high {
            kept = (!is_full).then_some(counts[1] as usize);
            is_at_bound = k > below + between;
            span = if is_at_bound {
                Span { low: high, width: K::Bits::ZERO, count: at_high, rank: k - below - between }
            } else {
                let width = high.wrapping_sub(low).wrapping_sub(K::Bits::truncated(1));
                Span { low, width, count: between, rank: k - below }
            };

            // Some warps must read their shares again. If only a few shares have any of the result,
            // all warps divide those between them.
            if is_at_bound || full_warps > 0 {
                let [_, ties_before] =
                    all_warps::exclusive_sum([0, counts[2]], block_counts, threads);
                let has_ties = is_at_bound && counts[2] > 0 && ties_before < span.rank;
                let active =
                    all_warps::extent(has_ties || counts[0] + counts[1] > 0, &totals[4..], threads);
                let warps = grid::size() / LANES;
                if active.len() <= warps / 2 {
                    let start = active.start * params.share;
                    let rest = clamped(keys, start, active.len() * params.share);
                    let len = share_len(rest.len(), warps);
                    (first_key, share.keys) = (start + warp * len, clamped(rest, warp * len, len));
                    (kept, is_at_bound) = (None, false);
                }
            }
        }
    }

    for histogram in histograms.as_chunks::<BINS>().0 {
        unroll!(1);
        if span.width == K::Bits::ZERO || span.count == span.rank {
            break;
        }
        share.for_each(kept, span.counter(bins, threads));
        block::sync();
        for bin in (thread..BINS).step_by(threads) {
            let count = bins[bin].get();
            if count > 0 {
                histogram[bin].atomic_add(count as usize);
            }
        }
        grid::sync();
        span = span.narrow(threads, |bin| histogram[bin].get());
    }

    let [below, between, at_high] = counts;
    let [better, tied] = if is_at_bound {
        [below + between, at_high]
    } else {
        let [better, tied] = count_around(&share, kept, span);
        [better + if kept.is_some() { below } else { 0 }, tied]
    };
    let [better_before, tied_before] =
        all_warps::exclusive_sum([better, tied], block_counts, threads);
    let ties = span.rank.saturating_sub(tied_before).min(tied as usize);
    let (first, len) = (better_before + tied_before.min(span.rank), better as usize + ties);
    if len > 0 {
        let outputs = (clamped(top, first, len), clamped(indices, first, len));
        let kept = kept.filter(|_| below == 0 && !(is_at_bound && ties > 0));
        write(&share, kept, (span, ties as u32), first_key, outputs);
    }
}

/// How many of the warp's keys, or of its `kept` candidates, are before the span and in it.
#[inline(always)]
fn count_around<K: Key>(
    share: &Share<'_, K>,
    kept: Option<usize>,
    span: Span<K::Bits>,
) -> [u32; 2] {
    let (mut before, mut inside) = (0_u32, 0_u32);
    share.for_each(kept, |bits| {
        before = before.wrapping_add(u32::from(bits < span.low));
        inside = inside.wrapping_add(u32::from(span.contains(bits)));
    });
    [warp::reduce_add(before), warp::reduce_add(inside)]
}

/// Writes the warp's keys that are before the span, and the first `ties` that are in it. It finds
/// them among the `kept` candidates if there are any. The share starts at key `first`.
#[inline(always)]
fn write<K: Key, I: Index>(
    share: &Share<'_, K>,
    kept: Option<usize>,
    (span, ties): (Span<K::Bits>, u32),
    first: usize,
    (top, indices): (&[Slot<K>], &[Slot<I>]),
) {
    let mut cursor = Cursor { span, ties, written: 0 };
    let put = |at: usize, bits: K::Bits, position: u32| {
        if let Some((key, index)) = top.get(at).zip(indices.get(at)) {
            key.set(K::from_ordered(bits ^ share.flip));
            index.set(I::from_usize(first + position as usize));
        }
    };
    match kept {
        Some(kept) => share.for_each_candidate(kept, |row| {
            if let Some(at) = cursor.advance(&row) {
                put(at, row.bits[0], share.positions[row.first as usize].get());
            }
        }),
        None => share.for_each_key(|row| {
            if let Some(at) = cursor.advance(&row) {
                put(at, row.bits[0], row.first);
            }
        }),
    }
}

/// A warp's progress through its part of the result.
struct Cursor<B> {
    span: Span<B>,
    /// How many more of the span's keys are wanted.
    ties: u32,
    written: u32,
}

impl<B: Bits> Cursor<B> {
    /// Where this lane's key of the next row goes, if it is wanted.
    #[inline(always)]
    fn advance(&mut self, row: &Row<'_, B>) -> Option<usize> {
        let earlier = |lanes: u32| (lanes & warp::lane_mask_lt()).count_ones();
        let is_tied = row.is_valid & self.span.contains(row.bits[0]);
        let tied = warp::ballot(is_tied);
        let is_wanted =
            row.is_valid & (row.bits[0] < self.span.low) | is_tied & (earlier(tied) < self.ties);
        let wanted = warp::ballot(is_wanted);
        let at = self.written.wrapping_add(earlier(wanted));
        self.ties = self.ties.saturating_sub(tied.count_ones());
        self.written = self.written.wrapping_add(wanted.count_ones());
        is_wanted.then_some(at as usize)
    }
}
