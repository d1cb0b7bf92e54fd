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
    for comparator in 0..comparators_for(len) {
        unroll!();
        let [low, high] = COMPARATORS[comparator];
        order(items, low.into(), high.into());
    }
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
            items[high] = b.exchange(a.shuffle_xor(mirror), is_upper);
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
        let pairs = len.div_ceil(2);
        for comparator in 0..len.ilog2() as usize * pairs {
            unroll!();
            let (distance, pair) = (pairs >> (comparator / pairs), comparator % pairs);
            let low = pair + (pair & !(distance - 1));
            order(items, low, low + distance);
        }
    }
}

/// How many comparators the odd-even merge sort has for `len` items, a power of two.
#[inline(always)]
const fn comparators_for(len: usize) -> usize {
    let levels = len.ilog2() as usize;
    (levels * levels - levels + 4) * len / 4 - 1
}

/// The comparators for [`MAX_ITEMS`]. Each merge comes as early as it can, so the comparators for
/// a smaller power of two come first.
const COMPARATORS: [[u8; 2]; comparators_for(MAX_ITEMS)] = {
    let (mut all, mut count, mut end) = ([[0; 2]; comparators_for(MAX_ITEMS)], 0, 2);
    while end <= MAX_ITEMS {
        // Merge each pair of runs that ends at `end`, from the shortest.
        let mut run = 1;
        while end.is_multiple_of(2 * run) {
            let mut distance = run;
            while distance > 0 {
                let mut low = end - 2 * run;
                while low + distance < end {
                    if (low & distance == 0) == (distance == run) {
                        all[count] = [low as u8, (low + distance) as u8];
                        count += 1;
                    }
                    low += 1;
                }
                distance /= 2;
            }
            run *= 2;
        }
        end += 2;
    }
    all
};

#[inline(always)]
fn order<B: Bits, const PAIRS: bool>(items: &mut Items<B, PAIRS>, low: usize, high: usize) {
    let (a, b) = (items[low], items[high]);
    let swaps = b.is_before(a);
    (items[low], items[high]) = (Item::choose(swaps, b, a), Item::choose(swaps, a, b));
}
