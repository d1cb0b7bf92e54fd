//! Segmented reduction: one result for each of many adjacent ranges.

use super::reduce::terms::{Terms, WarpShare, fold, fold_serial};
use super::reduce::unmapped;
use crate::block::reduce::reduce_warps;
use crate::common::host::check_len;
use crate::common::{LANES, ThreadIds, Total};
use crate::tuning::{Policy, Segmented, Tuned};
use crate::{Index, Result};
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};

const POLICY: Policy = Segmented::SM80;
const WARPS: usize = POLICY.threads / LANES;
/// The longest segments that one thread and one warp reduce. The whole block reduces longer ones.
const SHORT: usize = 32;
const MEDIUM: usize = 4096;

/// Sets `output[i]` to the reduction of `init` and then `input[offsets[i]..offsets[i + 1]]`.
///
/// `op` need only be associative.
///
/// # Errors
///
/// `Error::Invalid` if `offsets` is not one longer than `output`. `Error::Panic` if the offsets
/// decrease or pass the end of `input`. See also [the common errors](crate#errors).
#[doc(alias = "DeviceSegmentedReduce")]
pub fn segmented_reduce<T: Pod + Send, I: Index>(
    stream: &Stream,
    input: &Buffer<T, impl Storage>,
    offsets: &Buffer<I, impl Storage>,
    output: &mut Buffer<T, impl StorageMut>,
    init: T,
    op: impl Fn(T, T) -> T + Copy + Send + 'static,
) -> Result<()> {
    const { assert!(matches!(size_of::<T>(), 1..=256), "an element must be 1 to 256 bytes") };
    check_len("offsets", offsets.len(), output.len() + 1)?;
    let per_block = match input.len() / output.len().max(1) {
        0..=SHORT => POLICY.threads,
        mean if mean <= MEDIUM => WARPS * (MEDIUM / 4 / mean).max(1),
        _ => 1,
    };
    let grid = Grid::new(output.len().div_ceil(per_block), POLICY.threads);
    stream.launch(grid, reduce_segments(input, offsets, output, per_block, unmapped(), init, op))
}

#[kernel(max_threads = POLICY.threads)]
fn reduce_segments<T: Pod, I: Index, S: Terms<&'static [T], Term = T>>(
    input: &[T],
    offsets: &[I],
    output: &[Slot<T>],
    per_block: usize,
    terms: S,
    init: T,
    op: impl Fn(T, T) -> T + Copy,
) {
    let ThreadIds { block, thread, warp, lane } = ThreadIds::current();
    let segments = block * per_block..output.len().min((block + 1) * per_block);
    let range_of = |segment: usize| offsets[segment].to_usize()..offsets[segment + 1].to_usize();
    let store_result = |segment: usize, total: Total<T>| {
        output[segment].set(total.get().map_or(init, |total| op(init, total)));
    };
    let fold_cooperatively = |segment, share| {
        fold::<&[T], S, true>(
            (terms, &input),
            range_of(segment),
            share,
            S::loads(POLICY),
            op,
            |_| false,
        )
    };

    // Adjacent segments go to different warps, so that a block with few segments still uses every
    // warp.
    let segment_of = |lane: usize| segments.start + lane * WARPS + warp;
    let mut len = 0;
    if segments.contains(&segment_of(lane)) {
        let (segment, all) = (segment_of(lane), input.len());
        let std::ops::Range { start, end } = range_of(segment);
        assert!(
            start <= end && end <= all,
            "segment {segment} is {start}..{end}, but it must be a range within 0..{all}"
        );
        len = end - start;
        if len <= SHORT {
            store_result(segment, fold_serial((terms, &input), start..end, op));
        }
    }

    let mut medium = warp::ballot(len > SHORT && len <= MEDIUM);
    while medium != 0 {
        let segment = segment_of(medium.trailing_zeros() as usize);
        let total = fold_cooperatively(segment, WarpShare { warp: 0, warps: 1, lane });
        if lane == 0 {
            store_result(segment, total);
        }
        medium &= medium - 1;
    }

    if block::sync_or(len > MEDIUM) {
        for segment in segments.filter(|&segment| range_of(segment).len() > MEDIUM) {
            let warp_total = fold_cooperatively(segment, WarpShare { warp, warps: WARPS, lane });
            let total = reduce_warps(warp_total, WARPS, op);
            if thread == 0 {
                store_result(segment, total);
            }
            block::sync();
        }
    }
}
