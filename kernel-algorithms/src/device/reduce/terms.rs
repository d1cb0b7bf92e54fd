//! Where a reduction's terms come from, and how warps reduce a range of them.
//!
//! A warp works in strips. A strip is `loads` rows, and a row is one pack of terms for each lane.

use crate::common::pack::{MAX_LOADS, Pack, Vector, vectors};
use crate::common::{LANES, Total};
use crate::tuning::Policy;
use crate::warp::reduce::{reduce_full_warp, reduce_valid};
use kernel_runtime::prelude::*;
use kernel_runtime::{Element, SharedParams};
use std::mem::MaybeUninit;
use std::ops::Range;

/// The most terms per lane in a strip, which limits how often a closure is inlined.
const MAX_TERMS: usize = 64;

/// Makes terms from a kernel's parameter `P`.
pub(crate) trait Terms<P: SharedParams>: Copy + Send + 'static {
    type Term: Pod;

    /// How many consecutive terms one load gives a lane.
    const PACK: usize;

    /// How many loads a lane has in flight.
    fn loads(policy: Policy) -> usize;

    fn term(self, data: &P::InKernel<'_>, index: usize) -> Self::Term;

    /// For each row of the strip that starts at `first`, reduces this lane's pack and passes the
    /// result to `each`. For a commutative operator it may pass one result for all rows instead.
    fn strip(
        self,
        data: &P::InKernel<'_>,
        first_and_lane: (usize, usize),
        loads: usize,
        op: impl Fn(Self::Term, Self::Term) -> Self::Term,
        each: impl FnMut(Self::Term),
    );
}

/// A function of each element's index and value.
#[derive(Clone, Copy)]
pub(crate) struct FromElements<F>(pub F);

impl<T: Element, A: Pod, F: Fn(usize, T) -> A + Copy + Send + 'static> Terms<&'static [T]>
    for FromElements<F>
{
    type Term = A;
    const PACK: usize = Pack::<T>::LEN;

    #[inline(always)]
    fn loads(policy: Policy) -> usize {
        loads_in_flight::<T>(policy)
    }

    #[inline(always)]
    fn term(self, data: &&[T], index: usize) -> A {
        self.0(index, data[index])
    }

    #[inline(always)]
    fn strip(
        self,
        data: &&[T],
        (first, lane): (usize, usize),
        loads: usize,
        op: impl Fn(A, A) -> A,
        mut each: impl FnMut(A),
    ) {
        for_each_pack(data, (first, lane), loads, |start, pack| {
            let term =
                |index| self.0(first + lane * Pack::<T>::LEN + start + index, pack.get(index));
            let mut total = term(0);
            for index in 1..Pack::<T>::LEN {
                unroll!();
                total = op(total, term(index));
            }
            each(total);
        });
    }
}

#[inline(always)]
pub(crate) fn loads_in_flight<T: Element>(policy: Policy) -> usize {
    (policy.bytes / Pack::<T>::BYTES.max(size_of::<Vector>())).clamp(1, MAX_TERMS / Pack::<T>::LEN)
}

/// Loads this lane's pack from each row of the strip that starts at `first`. Then it calls `each`
/// with every pack and its offset in elements from the first pack.
#[inline(always)]
pub(crate) fn for_each_pack<T: Element>(
    data: &[T],
    (first, lane): (usize, usize),
    loads: usize,
    mut each: impl FnMut(usize, Pack<T>),
) {
    let (len, mut packs) = (Pack::<T>::LEN, [MaybeUninit::<Pack<T>>::uninit(); MAX_LOADS]);
    let strip = &data[first..][..loads * LANES * len];
    if let Some(vectors) = vectors(strip) {
        for load in 0..loads {
            unroll!();
            let vector = memory::load(&vectors[load * LANES + lane], memory::Load::Streaming);
            // SAFETY: `vectors` found that packs are vectors, and this one holds elements.
            packs[load].write(unsafe { Pack::from_vector(vector) });
        }
    } else {
        for load in 0..loads {
            unroll!();
            packs[load].write(Pack::from_fn(|index| strip[(load * LANES + lane) * len + index]));
        }
    }
    for load in 0..loads {
        unroll!();
        // SAFETY: either loop above wrote it.
        each(load * LANES * len, unsafe { packs[load].assume_init() });
    }
}

/// A function of the parameter and each index.
#[derive(Clone, Copy)]
pub(crate) struct FromIndices<F>(pub F);

impl<P: SharedParams, A: Pod, F: Fn(P::InKernel<'_>, usize) -> A + Copy + Send + 'static> Terms<P>
    for FromIndices<F>
{
    type Term = A;
    const PACK: usize = 1;

    /// The closure may be long, so it is inlined only twice.
    #[inline(always)]
    fn loads(_: Policy) -> usize {
        2
    }

    #[inline(always)]
    fn term(self, data: &P::InKernel<'_>, index: usize) -> A {
        self.0(P::copy(data), index)
    }

    #[inline(always)]
    fn strip(
        self,
        data: &P::InKernel<'_>,
        (first, lane): (usize, usize),
        loads: usize,
        _: impl Fn(A, A) -> A,
        mut each: impl FnMut(A),
    ) {
        for load in 0..loads {
            unroll!();
            each(self.0(P::copy(data), first + load * LANES + lane));
        }
    }
}

/// One warp among those that share a range.
#[derive(Clone, Copy)]
pub(crate) struct WarpShare {
    pub warp: usize,
    pub warps: usize,
    pub lane: usize,
}

/// Reduces this warp's share of the terms in `range`, and returns the result in every lane. Warps
/// with no terms come last.
///
/// If `ORDERED`, each warp takes one contiguous run of strips. Otherwise the operator must commute:
/// the warps interleave their strips, which saves a warp reduction for each load. A lane ends early
/// when `stop` returns true.
#[inline(always)]
pub(crate) fn fold<P: SharedParams, S: Terms<P>, const ORDERED: bool>(
    (terms, data): (S, &P::InKernel<'_>),
    range: Range<usize>,
    WarpShare { warp, warps, lane }: WarpShare,
    loads: usize,
    op: impl Fn(S::Term, S::Term) -> S::Term + Copy,
    stop: impl Fn(S::Term) -> bool,
) -> Total<S::Term> {
    let (per_lane, per_strip) = (loads * S::PACK, loads * S::PACK * LANES);
    let (full_strips, strips) = (range.len() / per_strip, range.len().div_ceil(per_strip));
    let (mut strip, end, step) = if ORDERED {
        let each = strips.div_ceil(warps);
        (warp * each, strips.min((warp + 1) * each), 1)
    } else {
        (warp, strips, warps)
    };
    let mut total = Total::none();
    while strip < end.min(full_strips) {
        unroll!(1);
        let mut strip_total = Total::none();
        terms.strip(data, (range.start + strip * per_strip, lane), loads, op, |pack| {
            strip_total.push(if ORDERED { reduce_full_warp(pack, op) } else { pack }, op);
        });
        total.push(strip_total.value, op);
        strip = if stop(total.value) { end } else { strip + step };
    }
    let mut tail = Total::none();
    if strip < end {
        let first = range.start + full_strips * per_strip + lane * per_lane;
        tail = fold_serial((terms, data), first..range.end.min(first + per_lane), op);
        if ORDERED {
            tail = reduce_valid(tail, op);
        }
    }
    if tail.is_some {
        total.push(tail.value, op);
    }
    if ORDERED { total } else { reduce_valid(total, op) }
}

/// Reduces a short range in one thread.
#[inline(always)]
pub(crate) fn fold_serial<P: SharedParams, S: Terms<P>>(
    (terms, data): (S, &P::InKernel<'_>),
    range: Range<usize>,
    op: impl Fn(S::Term, S::Term) -> S::Term + Copy,
) -> Total<S::Term> {
    let mut total = Total::none();
    for index in range {
        unroll!(1);
        total.push(terms.term(data, index), op);
    }
    total
}
