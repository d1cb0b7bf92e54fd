//! One step of a radix select: a histogram of a span of keys, and the bin that has a given rank.

use crate::Bits;
use crate::common::ThreadIds;
use crate::device::histogram::count::clear;
use kernel_runtime::prelude::*;

const BIN_BITS: u32 = 11;
pub(super) const BINS: usize = 1 << BIN_BITS;

/// The most steps that narrow a span of `B` to one key.
pub(super) const fn max_passes<B: Bits>() -> usize {
    B::BITS.div_ceil(BIN_BITS) as usize
}

/// The keys `low..=low + width`, and which of the elements that have them is sought.
#[derive(Clone, Copy)]
pub(super) struct Span<B> {
    pub low: B,
    pub width: B,
    /// How many elements are in the span.
    pub count: usize,
    /// The position of the sought one among them, from 1.
    pub rank: usize,
}

impl<B: Bits> Span<B> {
    #[inline(always)]
    pub fn all(count: usize, rank: usize) -> Self {
        Self { low: B::ZERO, width: !B::ZERO, count, rank }
    }

    #[inline(always)]
    pub fn contains(self, bits: B) -> bool {
        bits.wrapping_sub(self.low) <= self.width
    }

    /// A bin has `1 << shift` keys.
    #[inline(always)]
    fn shift(self) -> u32 {
        (B::BITS - self.width.leading_zeros()).saturating_sub(BIN_BITS)
    }

    /// Zeroes `bins`, which is in shared memory, and returns a function that counts a key in them.
    /// Every thread of the block calls it.
    #[inline(always)]
    pub fn counter(self, bins: &[Slot<u32>; BINS], threads: usize) -> impl Fn(B) + Copy {
        clear(bins, ThreadIds::current().thread, threads);
        block::sync();
        let shift = self.shift();
        move |bits| {
            if self.contains(bits) {
                let bin = bits.wrapping_sub(self.low).shifted_right(shift);
                bins[bin as usize % BINS].atomic_add(1);
            }
        }
    }

    /// The span of the bin that holds the sought element. Every thread of the block calls it, and
    /// gets the same. Two calls must have a barrier between them.
    #[inline(always)]
    pub fn narrow(self, threads: usize, count_of: impl Fn(usize) -> usize) -> Self {
        let (found, thread) = (shared![[usize; 3]], ThreadIds::current().thread);
        // A `Key` that gives inconsistent bits may leave no bin with the rank.
        if thread == 0 {
            found.set([0; 3]);
        }
        let per_thread = BINS.div_ceil(threads);
        let own = |index: usize| Some(thread * per_thread + index).filter(|&bin| bin < BINS);
        let mut total = 0_usize;
        for index in 0..per_thread {
            total = total.wrapping_add(own(index).map_or(0, &count_of));
        }
        let before = crate::block::exclusive_scan(total, 0, usize::wrapping_add);
        if before < self.rank && self.rank - before <= total {
            let mut rank = self.rank - before;
            for bin in (0..per_thread).filter_map(own) {
                let count = count_of(bin);
                if rank <= count {
                    found.set([bin, count, rank]);
                    break;
                }
                rank -= count;
            }
        }
        block::sync();
        let ([bin, count, rank], shift) = (found.get(), self.shift());
        let skipped = B::truncated(bin as u32) << shift;
        let width = self.width.wrapping_sub(skipped).min(!(!B::ZERO << shift));
        Self { low: self.low.wrapping_add(skipped), width, count, rank }
    }
}
