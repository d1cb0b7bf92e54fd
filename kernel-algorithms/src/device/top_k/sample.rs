//! A stratified sample of the keys, and the bounds that it puts on the `k`th.

use super::span::{BINS, Span};
use crate::common::ThreadIds;
use crate::{Bits, Key};
use kernel_runtime::prelude::*;

/// The size of the sample, for each thread of one block.
const PER_THREAD: usize = 16;
/// A bound need not be exact: it may pass its rank by this many of the sample's keys.
const SLACK: usize = 4;
/// An input with fewer keys for each one of the sample is not sampled.
const MIN_STRATUM: usize = 4;
/// If `k` is at most the input's length over this, all of the first `k` keys become candidates, so
/// that the input is not read again to write them.
const FEW: usize = 32;

/// The ranks in the sample, from 1, of the keys that bound the `k`th of the input.
#[derive(Clone, Copy, Default)]
pub(super) struct Plan {
    /// The size of the sample, or 0 for none.
    pub len: usize,
    /// 0 if there is no lower bound.
    lower: usize,
    /// Past `len` if there is no upper bound.
    upper: usize,
}

impl Plan {
    /// The number of sampled keys before the `k`th is binomial, or narrower. The bounds lie
    /// `deviations` standard deviations from its mean, and a little more for when that is small.
    pub fn new(keys: usize, k: usize, threads: usize, deviations: f64) -> Self {
        let len = threads * PER_THREAD;
        if keys < MIN_STRATUM * len || k == keys {
            return Self::default();
        }
        let fraction = k as f64 / keys as f64;
        let mean = fraction * len as f64;
        let margin = deviations * ((mean * (1.0 - fraction)).sqrt() + 1.5);
        let lower = if k <= keys / FEW { 0 } else { (mean - margin) as usize };
        Self { len, lower, upper: (mean + margin).ceil() as usize }
    }

    /// How many candidates to make room for among `keys` keys: twice as many as expected, and a few
    /// more.
    pub fn capacity(self, keys: usize) -> usize {
        let between = self.upper - self.lower + 2 * SLACK;
        (2 * between * keys).checked_div(self.len).map_or(0, |room| keys.min(room + 32))
    }

    /// The bounds. Every thread of the block calls it, and every block gets the same.
    #[inline(always)]
    pub fn bounds<B: Bits>(
        self,
        sample: &[Slot<B>],
        bins: &[Slot<u32>; BINS],
        threads: usize,
    ) -> (B, B) {
        let (thread, mut own) = (ThreadIds::current().thread, [B::ZERO; PER_THREAD]);
        let sample = &sample[..threads * PER_THREAD];
        for row in 0..PER_THREAD {
            unroll!();
            own[row] = sample[row * threads + thread].get();
        }
        let around = |rank: usize| {
            let mut span = Span::all(sample.len(), rank);
            while span.count > SLACK && span.width != B::ZERO {
                let count = span.counter(bins, threads);
                for row in 0..PER_THREAD {
                    unroll!();
                    count(own[row]);
                }
                block::sync();
                span = span.narrow(threads, |bin| bins[bin].get() as usize);
            }
            span
        };
        let low = if self.lower > 0 { around(self.lower).low } else { B::ZERO };
        if self.upper > self.len {
            return (low, !B::ZERO);
        }
        let span = around(self.upper);
        (low, span.low.wrapping_add(span.width))
    }
}

/// Fills `sample` with one key from each of as many equal strata, with the whole grid. A hash picks
/// the key, so that a periodic input does not fool it.
#[inline(always)]
pub(super) fn take<K: Key>(keys: &[K], flip: K::Bits, sample: &[Slot<K::Bits>], threads: usize) {
    let (len, ThreadIds { block, thread, .. }) = (threads * PER_THREAD, ThreadIds::current());
    // Consecutive strata go to different blocks, which spreads the loads over the multiprocessors.
    let mut stratum = thread * grid::dim().x as usize + block;
    while stratum < sample.len() {
        let hash = (stratum as u32).wrapping_mul(0x9E37_79B9);
        let hash = (hash ^ hash >> 15).wrapping_mul(0x85EB_CA6B);
        let offset = (keys.len() / len).wrapping_mul(hash as usize) >> u32::BITS;
        sample[stratum].set(keys[stratum * keys.len() / len + offset].to_ordered() ^ flip);
        stratum += grid::size();
    }
}
