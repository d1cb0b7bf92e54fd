//! The sort of short lanes, by counting. Each thread takes one element, and finds its rank as the
//! number of elements in its lane that go before it. In the shortest lanes, one thread ranks them all.

use crate::error::Result;
use crate::offset::IntDivider;
use crate::repeat::repeat;
use crate::statistics::dense::Lanes;
use kernel_algorithms::Key;
use kernel_runtime::prelude::*;
use kernel_runtime::{Slice, SliceMut};

/// The longest lane for which the quadratic work beats a segmented sort.
pub(super) const MAX_LEN: usize = 24;

/// The longest lane that one thread takes whole.
const TINY: usize = 4;

const THREADS: usize = 256;

#[derive(Clone, Copy)]
struct Plan {
    lanes: Lanes,
    /// Each `2^across_bits` adjacent threads take the same index in adjacent lanes. The next threads
    /// take those lanes' next index, so a lane is read from memory only once.
    across_bits: u32,
    by_len: IntDivider,
    by_inner: IntDivider,
}

impl Plan {
    fn new(lanes: Lanes) -> (Self, Grid) {
        let across_bits = lanes.inner.ilog2().min(warp::SIZE.ilog2());
        let [by_len, by_inner] = [lanes.len, lanes.inner].map(|it| IntDivider::new(it as u64));
        let threads = match lanes.len {
            ..=TINY => lanes.count(),
            len => lanes.count().next_multiple_of(1 << across_bits) * len,
        };
        (Self { lanes, across_bits, by_len, by_inner }, Grid::covering(threads, THREADS))
    }

    /// Calls `put` with what [`rank`](Self::rank) gives, for each of this thread's keys.
    #[inline(always)]
    fn for_each<K: Key>(&self, keys: &[K], put: impl Fn(K, usize, usize)) {
        let Lanes { len, inner, .. } = self.lanes;
        if len > TINY {
            if let Some((key, index, to)) = self.rank(keys) {
                put(key, index, to);
            }
            return;
        }
        let (outer, column) = self.by_inner.divide(thread::global_index() as u64);
        if outer as usize >= self.lanes.outer {
            return;
        }
        let first =
            (outer as usize).wrapping_mul(len).wrapping_mul(inner).wrapping_add(column as usize);
        let at = |index: usize| first.wrapping_add(index.wrapping_mul(inner));
        let mut lane = [K::zeroed(); TINY];
        repeat!(index < TINY => { lane[index] = keys[at(index.min(len.wrapping_sub(1)))] });
        repeat!(index < TINY => {
            let (own, mut rank) = (lane[index].to_ordered(), 0_u32);
            repeat!(other < TINY => {
                let bits = lane[other].to_ordered();
                let is_before = if other < index { bits <= own } else { (bits < own) & (other < len) };
                rank = rank.wrapping_add(is_before.into());
            });
            if index < len {
                put(lane[index], index, at(rank as usize));
            }
        });
    }

    /// This thread's key, its index in its lane, and its location in the sorted buffer.
    #[inline(always)]
    fn rank<K: Key>(&self, keys: &[K]) -> Option<(K, usize, usize)> {
        let (thread, Lanes { len, inner, .. }) = (thread::global_index() as u64, self.lanes);
        let (above, index) = self.by_len.divide(thread >> self.across_bits);
        let lane = above << self.across_bits | thread & ((1 << self.across_bits) - 1);
        let (outer, column) = self.by_inner.divide(lane);
        let first = outer as usize * len * inner + column as usize;
        let key = *keys.get(first + index as usize * inner)?;
        let (own, mut rank, mut at, mut other) = (key.to_ordered(), 0_u32, first, 0_u32);
        while other < len as u32 {
            unroll!(4);
            let bits = keys.get(at).map_or(own, |key| key.to_ordered());
            let is_before = (bits < own) | (bits == own) & (other < index as u32);
            rank = rank.wrapping_add(is_before.into());
            (at, other) = (at.wrapping_add(inner), other.wrapping_add(1));
        }
        Some((key, index as usize, first + rank as usize * inner))
    }
}

pub(super) fn sort<K: Key>(
    stream: &Stream,
    lanes: Lanes,
    keys: &Slice<'_, K>,
    sorted: &mut SliceMut<'_, K>,
) -> Result<()> {
    let (plan, grid) = Plan::new(lanes);
    Ok(stream.launch(grid, sort_short(keys, sorted, plan))?)
}

pub(super) fn argsort<K: Key>(
    stream: &Stream,
    lanes: Lanes,
    keys: &Slice<'_, K>,
    indices: &mut SliceMut<'_, usize>,
) -> Result<()> {
    let (plan, grid) = Plan::new(lanes);
    Ok(stream.launch(grid, argsort_short(keys, indices, plan))?)
}

#[kernel(max_threads = THREADS)]
fn sort_short<K: Key>(keys: &[K], sorted: &[Slot<K>], plan: Plan) {
    plan.for_each(keys, |key, _, to| sorted[to].set(key));
}

#[kernel(max_threads = THREADS)]
fn argsort_short<K: Key>(keys: &[K], indices: &[Slot<usize>], plan: Plan) {
    plan.for_each(keys, |_, index, to| indices[to].set(index));
}
