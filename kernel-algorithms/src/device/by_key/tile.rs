//! Stages a tile of keys and values in shared memory, and finds where its runs begin.

use crate::common::pack::{Pack, clamped, finish_staging, start_staging, vectors};
use crate::common::{LANES, ThreadIds};
use crate::tuning::Policy;
use kernel_runtime::DynamicShared;
use kernel_runtime::prelude::*;

/// The most elements per thread. The boundaries around them must fit a `u32`.
pub(super) const MAX_ITEMS: usize = 31;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub threads: usize,
    /// Elements per thread. If possible they fill whole packs of both types, and an odd number of
    /// the longer pack, to avoid bank conflicts.
    pub items: usize,
    shared_bytes: usize,
}

impl Shape {
    #[inline(always)]
    pub fn new<K: Pod, V: Pod>(policy: Policy) -> Self {
        let threads = policy.threads_for::<K>().min(policy.threads_for::<V>());
        let pair = size_of::<K>() + size_of::<V>();
        let most = (policy.bytes / pair).clamp(1, MAX_ITEMS);
        let fitting = |len: usize| if len <= most { len } else { 1 };
        let pack = fitting(Pack::<K>::LEN).max(fitting(Pack::<V>::LEN));
        let items = ((most / pack - 1) | 1) * pack;
        Self { threads, items, shared_bytes: threads * items * pair }
    }

    pub fn tiles(self, len: usize) -> usize {
        len.div_ceil(self.threads * self.items)
    }

    pub fn grid(self, len: usize) -> Grid {
        Grid::new(self.tiles(len), self.threads).with_shared(self.shared_bytes)
    }
}

/// One warp's part of a tile, as one of its lanes sees it.
pub(super) struct WarpTile<'a, K, V> {
    pub keys: &'a [Slot<K>],
    pub values: &'a [Slot<V>],
    /// The index in the input of the warp's first element.
    pub first: usize,
    /// Bit `i` is set if a run ends just before this lane's item `i`, for `i` up to and including
    /// the number of items. Each element of padding is a run of its own.
    pub boundaries: u32,
    /// A bit for each of this lane's items that is not padding.
    pub valid: u32,
}

impl<'a, K: Pod + PartialEq, V: Pod> WarpTile<'a, K, V> {
    /// Loads the warp's part of the block's tile. The inputs must not be empty.
    #[inline(always)]
    pub fn load(memory: &'a DynamicShared, (keys, values): (&[K], &[V]), shape: Shape) -> Self {
        let (Shape { threads, items, .. }, ThreadIds { block, warp, lane, .. }) =
            (shape, ThreadIds::current());
        let (per_warp, last) = (LANES * items, keys.len() - 1);
        let key_stage = &memory.take::<K>(threads * items)[warp * per_warp..][..per_warp];
        let value_stage = &memory.take::<V>(threads * items)[warp * per_warp..][..per_warp];
        let first = block * threads * items + warp * per_warp;
        let own = (clamped(keys, first, per_warp), clamped(values, first, per_warp));
        start_staging(key_stage, own.0, vectors(own.0), lane);
        start_staging(value_stage, own.1, vectors(own.1), lane);
        let before = keys[first.saturating_sub(1).min(last)];
        let after = keys[(first + per_warp).min(last)];
        // The padding repeats the last key, so `==` sees only keys of the input.
        let mut at = own.0.len() + lane;
        while at < per_warp {
            unroll!(1);
            key_stage[at].set(after);
            value_stage[at].set(V::zeroed());
            at += LANES;
        }
        finish_staging();

        let (start, own_keys) = (lane * items, read_items(key_stage, lane, items));
        let mut previous = key_stage.get(start.wrapping_sub(1)).map_or(before, Slot::get);
        let mut boundaries = u32::from(first + start == 0);
        for item in 0..items {
            unroll!();
            boundaries |= u32::from(previous != own_keys[item]) << item;
            previous = own_keys[item];
        }
        let next = key_stage.get(start + items).map_or(after, Slot::get);
        boundaries |= u32::from(previous != next) << items;
        let remaining = keys.len().saturating_sub(first + start).min(items + 1);
        let inside = ((1_u64 << remaining) - 1) as u32;
        let (boundaries, valid) = (boundaries | !inside, inside & item_mask(items));
        Self { keys: key_stage, values: value_stage, first, boundaries, valid }
    }
}

/// A bit for each of a thread's items.
#[inline(always)]
pub(super) fn item_mask(items: usize) -> u32 {
    (1 << items) - 1
}

/// A lane's `items` consecutive elements of its warp's stage.
#[inline(always)]
pub(super) fn read_items<T: Pod>(stage: &[Slot<T>], lane: usize, items: usize) -> [T; MAX_ITEMS] {
    let (own, mut elements) = (&stage[lane * items..][..items], [T::zeroed(); MAX_ITEMS]);
    if items.is_multiple_of(Pack::<T>::LEN) {
        for at in 0..items / Pack::<T>::LEN {
            unroll!();
            let pack = Pack::load(own, at);
            for index in 0..Pack::<T>::LEN {
                unroll!();
                elements[at * Pack::<T>::LEN + index] = pack.get(index);
            }
        }
    } else {
        for item in 0..items {
            unroll!();
            elements[item] = own[item].get();
        }
    }
    elements
}

/// The inverse of [`read_items`].
#[inline(always)]
pub(super) fn write_items<T: Pod>(stage: &[Slot<T>], lane: usize, elements: &[T]) {
    let own = &stage[lane * elements.len()..][..elements.len()];
    if own.len().is_multiple_of(Pack::<T>::LEN) {
        for at in 0..own.len() / Pack::<T>::LEN {
            unroll!();
            Pack::from_fn(|index| elements[at * Pack::<T>::LEN + index]).store(own, at);
        }
    } else {
        for item in 0..own.len() {
            unroll!();
            own[item].set(elements[item]);
        }
    }
}
