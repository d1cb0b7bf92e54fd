//! Sorting networks in registers: Batcher's odd-even merge sort within a thread, and his bitonic
//! merge across the lanes of a warp.
//!
//! A network is not stable by itself. So with values, each key has the slot that it came from, and
//! that breaks ties. Without values, equal keys can't be told apart.

use crate::Bits;
use kernel_runtime::prelude::*;

/// The most keys per thread.
pub(super) const MAX_ITEMS: usize = 32;

/// A key, and its slot in the tile before the sort.
#[derive(Clone, Copy)]
pub(super) struct Item<B, const PAIRS: bool> {
    pub bits: B,
    pub source: u32,
}

/// One thread's keys. Only the first few are used.
pub(super) type Items<B, const PAIRS: bool> = [Item<B, PAIRS>; MAX_ITEMS];

impl<B: Bits, const PAIRS: bool> Item<B, PAIRS> {
    /// It sorts after any key.
    #[inline(always)]
    pub fn padding() -> Self {
        Self { bits: !B::ZERO, source: u32::MAX }
    }

    #[inline(always)]
    fn is_before(self, other: Self) -> bool {
        if !PAIRS {
            return self.bits < other.bits;
        }
        if B::BITS <= u32::BITS {
            // One wide comparison takes fewer instructions than two narrow ones.
            let wide = |it: Self| u64::from(it.bits.shifted_right(0)) << 32 | u64::from(it.source);
            return wide(self) < wide(other);
        }
        (self.bits < other.bits) | (self.bits == other.bits) & (self.source < other.source)
    }

    /// `a` if `condition` holds, and else `b`. Choosing each field keeps both in registers.
    #[inline(always)]
    fn choose(condition: bool, a: Self, b: Self) -> Self {
        let bits = if condition { a.bits } else { b.bits };
        Self { bits, source: if condition { a.source } else { b.source } }
    }

    #[inline(always)]
    fn shuffle_xor(self, mask: u32) -> Self {
        let source = if PAIRS { warp::shuffle_xor(self.source, mask) } else { 0 };
        Self { bits: warp::shuffle_xor(self.bits, mask), source }
    }

    /// The later of the two in the upper lane of a pair, and the earlier in the lower.
    #[inline(always)]
    fn exchange(self, other: Self, is_upper: bool) -> Self {
        Self::choose(other.is_before(self) != is_upper, other, self)
    }
}

/// Sorts the first `len` items of each group of `2^levels` lanes together, so that the group's
/// first lane has the least. `len` is a power of two, and the whole warp calls it.
#[inline(always)]
pub(super) fn sort_lanes<B: Bits, const PAIRS: bool>(
    items: &mut Items<B, PAIRS>,
    len: usize,
    levels: u32,
) {
    sort_thread(items, len);
    let lane = warp::lane();
    for level in 0..levels {
        unroll!(1);
        // Comparing a sorted run with the reverse of the next leaves two bitonic halves.
        let (mirror, is_upper) = ((2 << level) - 1, lane & 1 << level != 0);
        for low in 0..len.div_ceil(2) {
            unroll!();
            let high = len - 1 - low;
            let (a, b) = (items[low], items[high]);
            items[low] = a.exchange(b.shuffle_xor(mirror), is_upper);
            if high > low {
                items[high] = b.exchange(a.shuffle_xor(mirror), is_upper);
            }
        }
        let mut distance = 1 << level >> 1;
        while distance > 0 {
            unroll!(1);
            for at in 0..len {
                unroll!();
                let other = items[at].shuffle_xor(distance);
                items[at] = items[at].exchange(other, lane & distance != 0);
            }
            distance /= 2;
        }
        for step in 0..len.ilog2() {
            unroll!();
            let distance = len >> (step + 1);
            for at in 0..len {
                unroll!();
                if at & distance == 0 {
                    order(items, at, at + distance);
                }
            }
        }
    }
}

#[inline(always)]
fn sort_thread<B: Bits, const PAIRS: bool>(items: &mut Items<B, PAIRS>, len: usize) {
    let levels = len.ilog2() as usize;
    for level in 0..levels {
        unroll!();
        for step in 0..levels {
            unroll!();
            // Runs of `run` items are merged. A step past the level has no comparators.
            let (run, distance) = (1 << level, 1 << level >> step);
            for low in 0..len {
                unroll!();
                let is_one_merge = low >> (level + 1) == (low + distance) >> (level + 1);
                if distance > 0 && is_one_merge && (low & distance == 0) == (distance == run) {
                    order(items, low, low + distance);
                }
            }
        }
    }
}

#[inline(always)]
fn order<B: Bits, const PAIRS: bool>(items: &mut Items<B, PAIRS>, low: usize, high: usize) {
    let (a, b) = (items[low], items[high]);
    let swaps = b.is_before(a);
    (items[low], items[high]) = (Item::choose(swaps, b, a), Item::choose(swaps, a, b));
}
