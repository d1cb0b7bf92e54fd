//! A block's tile in shared memory, and the sort of the segments in it.
//!
//! Thread `t` owns the slots from `t * items` on. A *group* of threads, a power of two of them,
//! sorts one segment into the start of their slots. Values stay in the slots where they were
//! staged until the store gathers them.

use super::classify::Entry;
use super::network::{Item, Items, MAX_ITEMS, sort_lanes};
use crate::Key;
use crate::common::pack::clamped;
use crate::common::{LANES, ThreadIds};
use crate::key::sealed::Unsigned;
use crate::tuning::Policy;
use kernel_runtime::memory::{Load, Source};
use kernel_runtime::prelude::*;
use kernel_runtime::{Call, DynamicShared};

/// The class of a segment that takes a whole warp.
const WARP_CLASS: u32 = LANES.ilog2();

/// Keys and their values, which are empty in a sort of keys alone.
pub(super) type Data<'a, K, V> = (&'a [Slot<K>], &'a [Slot<V>]);

#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// A power of two.
    pub threads: usize,
    /// Keys per thread, a power of two.
    pub items: usize,
    pub shared_bytes: usize,
}

impl Shape {
    #[inline(always)]
    pub fn new<K: Key, V: Pod, const PAIRS: bool>(policy: Policy) -> Self {
        let (key, value) = (size_of::<K::Bits>(), if PAIRS { size_of::<V>() } else { 0 });
        let threads = 1 << policy.threads_for::<V>().ilog2();
        // A key takes a whole register. A value takes only shared memory, so it counts for half.
        let items = 1 << (policy.bytes / key.max(value / 2).max(4)).clamp(1, MAX_ITEMS).ilog2();
        let (len, source) = (threads * items, if PAIRS { size_of::<u16>() } else { 0 });
        let slots = len * value + padded(len) * (key + source) + align_of::<K::Bits>();
        let shared_bytes = threads * size_of::<Entry>() + slots;
        Self { threads, items, shared_bytes }
    }

    /// Keys per tile.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.threads * self.items
    }

    #[inline(always)]
    pub fn classes(self) -> usize {
        self.threads.ilog2() as usize + 1
    }

    /// The class of a segment of `len` keys, from 1 to a tile.
    #[inline(always)]
    pub fn class_of(self, len: usize) -> u32 {
        u32::BITS - ((len as u32 - 1) >> self.items.ilog2()).leading_zeros()
    }

    /// A grid of at most `blocks`, and no more than are resident at once.
    pub fn resident(self, stream: &Stream, call: &impl Call, blocks: usize) -> crate::Result<Grid> {
        let resident = stream.occupancy(call, self.threads as u32, self.shared_bytes)?.blocks;
        Ok(Grid::new(blocks.min(resident as usize), self.threads).with_shared(self.shared_bytes))
    }
}

/// Where a slot's key is. With a gap after every 32, neither a warp's consecutive slots nor its
/// threads' first slots have bank conflicts.
#[inline(always)]
fn padded(slot: usize) -> usize {
    slot + slot / LANES
}

/// The segment of one thread's group.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub segment: Entry,
    /// The group has `2^class` threads. It is the same for the whole block.
    pub class: u32,
}

impl Group {
    /// This thread's index in the group.
    #[inline(always)]
    fn member(self) -> usize {
        ThreadIds::current().thread & ((1 << self.class) - 1)
    }
}

pub(super) struct Tile<'a, K: Key, V, const PAIRS: bool> {
    pub shape: Shape,
    /// The bits to flip in each key: all for a descending sort, and otherwise none.
    flip: K::Bits,
    /// For each thread, the [`Entry`] of its segment from its first slot on.
    rests: &'a [Slot<u64>],
    keys: &'a [Slot<K::Bits>],
    /// The slot of each key's value.
    sources: &'a [Slot<u16>],
    pub values: &'a [Slot<V>],
}

impl<'a, K: Key, V: Pod, const PAIRS: bool> Tile<'a, K, V, PAIRS> {
    #[inline(always)]
    pub fn new(memory: &'a DynamicShared, policy: Policy, flip: K::Bits) -> Self {
        let shape = Shape::new::<K, V, PAIRS>(policy);
        let with_values = if PAIRS { shape.len() } else { 0 };
        let rests = memory.take(shape.threads);
        let (values, keys) = (memory.take(with_values), memory.take(padded(shape.len())));
        let sources = if PAIRS { memory.take(padded(with_values)) } else { &[] };
        Self { shape, flip, rests, keys, sources, values }
    }

    #[inline(always)]
    fn bits(&self, key: K) -> K::Bits {
        key.to_ordered() ^ self.flip
    }

    /// This thread's index, in a form that the compiler knows to be within the block.
    #[inline(always)]
    pub fn thread(&self) -> usize {
        ThreadIds::current().thread % self.shape.threads
    }

    /// Sets this thread's slot in a row of one slot for each thread.
    #[inline(always)]
    pub fn set_key(&self, row: usize, key: K) {
        self.keys[row * padded(self.shape.threads) + padded(self.thread())].set(self.bits(key));
    }

    /// Loads this thread's keys of the group's segment, and starts to stage its values.
    #[inline(always)]
    pub fn load(
        &self,
        group: Group,
        keys: &[impl Source<Value = K>],
        values: &[impl Source<Value = V>],
    ) -> Items<K::Bits, PAIRS> {
        let (len, member, segment) = (self.shape.items, group.member(), group.segment);
        let rest =
            Entry::new(segment.start() + member * len, segment.len().saturating_sub(member * len));
        self.rests[self.thread()].set(rest.0);
        warp::sync();
        if PAIRS {
            self.for_each_slot(|row, index| {
                let slot = self.first_row() + row * LANES;
                if let Some(value) = values.get(index) {
                    memory::copy_async(&self.values[slot], value);
                }
            });
        }
        // A network takes its keys in any order, so adjacent lanes load adjacent keys. The shuffle
        // hides the step from the compiler, which would otherwise keep every index in a register
        // from one segment to the next.
        let first = (member / LANES * LANES * len + member % LANES) as u32;
        let step = warp::shuffle(1_u32 << group.class.min(WARP_CLASS), 0);
        let first_slot = ((self.thread() - member) * len) as u32;
        let keys = clamped(keys, group.segment.start(), group.segment.len());
        let mut items = [Item::padding(); MAX_ITEMS];
        if let Some(last) = (keys.len() as u32).checked_sub(1) {
            for item in 0..len {
                unroll!();
                let at = first.wrapping_add(step.wrapping_mul(item as u32));
                let bits = self.bits(memory::load(&keys[at.min(last) as usize], Load::CacheAll));
                let bits = if at <= last { bits } else { !K::Bits::ZERO };
                items[item] = Item { bits, source: first_slot.wrapping_add(at) };
            }
        }
        items
    }

    /// Sorts what [`Self::load`] gave, and stores the segment in `to`. Every thread calls it, and
    /// the tile is free again on return.
    #[inline(always)]
    pub fn sort(&self, group: Group, mut items: Items<K::Bits, PAIRS>, to: Data<'_, K, V>) {
        let (len, thread) = (self.shape.items, ThreadIds::current().thread);
        if warp::any(group.member() * len < group.segment.len()) {
            sort_lanes(&mut items, len, group.class.min(WARP_CLASS));
        }
        if PAIRS {
            memory::wait_all_copies();
        }
        let end = ((thread - group.member()) * len + group.segment.len()) as u32;
        for class in WARP_CLASS..group.class {
            unroll!(1);
            self.put(&items);
            block::sync();
            let (run, first) =
                ((len as u32) << class, (thread >> (class + 1) << (class + 1)) * len);
            let (first, middle) = (first as u32, first as u32 + run);
            if middle < end && ((thread * len) as u32) < end {
                let end = end.min(middle + run);
                items = self.merge([first, middle, end]);
                for item in 0..if PAIRS { len } else { 0 } {
                    unroll!();
                    let at = self.index(items[item].source, end);
                    items[item].source = self.sources[at].get().into();
                }
            }
            block::sync();
        }
        self.put(&items);
        warp::sync();
        self.for_each_slot(|row, index| self.store(row, to, index));
        if group.class > WARP_CLASS { block::sync() } else { warp::sync() }
    }

    /// This thread's slots of the merge of the sorted slots `first..middle` and `middle..end`, by
    /// Merge Path. Each item's source is its slot now. Items past `end` are unspecified.
    #[inline(always)]
    pub fn merge(&self, [first, middle, end]: [u32; 3]) -> Items<K::Bits, PAIRS> {
        let own = (ThreadIds::current().thread * self.shape.items) as u32;
        let key = |slot: u32| self.keys[self.index(slot, end)].get();
        // The next slots of the two runs always add up to `sum`, before the first item is taken.
        let sum = own.wrapping_add(middle);
        let (mut left, mut high) = (sum.saturating_sub(end).max(first), own.min(middle));
        while left < high {
            let at = left.wrapping_add(high) / 2;
            let is_taken = key(at) <= key(sum.wrapping_sub(at).wrapping_sub(1));
            (left, high) = if is_taken { (at.wrapping_add(1), high) } else { (left, at) };
        }
        let mut right = sum.wrapping_sub(left);
        let (mut a, mut b, mut items) = (key(left), key(right), [Item::padding(); MAX_ITEMS]);
        for item in 0..self.shape.items {
            unroll!();
            let from_left = (right >= end) | (left < middle) & (a <= b);
            let source = if from_left { left } else { right };
            items[item] = Item { bits: if from_left { a } else { b }, source };
            let next = source.wrapping_add(1);
            (left, right) = if from_left { (next, right) } else { (left, next) };
            let next = key(next);
            (a, b) = if from_left { (next, b) } else { (a, next) };
        }
        items
    }

    /// Stores the tile's first slots, of which this thread has `items`, to fill `to`.
    #[inline(always)]
    pub fn store_whole(&self, items: &Items<K::Bits, PAIRS>, (keys, values): Data<'_, K, V>) {
        self.put(items);
        warp::sync();
        let (first, len) = (self.first_row(), self.shape.len());
        let to = (clamped(keys, first, len), clamped(values, first, len));
        for row in 0..self.shape.items {
            unroll!();
            self.store(row, to, row * LANES);
        }
    }

    /// This lane's slot in the first row of its warp's slots. A row has 32, so that accesses to
    /// global memory coalesce.
    #[inline(always)]
    fn first_row(&self) -> usize {
        self.thread() / LANES * LANES * self.shape.items + self.thread() % LANES
    }

    /// Stores this lane's slot of `row` as element `index`, if there is one.
    #[inline(always)]
    fn store(&self, row: usize, (keys, values): Data<'_, K, V>, index: usize) {
        let at = padded(self.first_row()) + row * padded(LANES);
        // A test costs less than a bounds check, which needs a branch.
        if let Some(key) = keys.get(index) {
            key.set(K::from_ordered(self.keys[at].get() ^ self.flip));
        }
        if PAIRS && let Some(value) = values.get(index) {
            let source = usize::from(self.sources[at].get());
            value.set(self.values[source % self.shape.len()].get());
        }
    }

    /// Where `slot` is, or the last slot before `end` if that is earlier.
    #[inline(always)]
    fn index(&self, slot: u32, end: u32) -> usize {
        let slot = slot.min(end.wrapping_sub(1).min(self.shape.len() as u32 - 1));
        (slot + slot / warp::SIZE) as usize
    }

    #[inline(always)]
    fn put(&self, items: &Items<K::Bits, PAIRS>) {
        let len = self.shape.items;
        let first = padded(self.thread() * len);
        for item in 0..len {
            unroll!();
            self.keys[first + item].set(items[item].bits);
            if PAIRS {
                self.sources[first + item].set(items[item].source as u16);
            }
        }
    }

    /// Calls `visit` for each row in which this lane's slot is part of a segment, with the index in
    /// the buffers that the slot stands for.
    #[inline(always)]
    fn for_each_slot(&self, visit: impl Fn(usize, usize)) {
        let len = self.shape.items;
        let (first_owner, item) = (self.first_row() / len, self.first_row() % len);
        for row in 0..len {
            unroll!();
            let rest = Entry(self.rests[first_owner + row * (LANES / len)].get());
            if item < rest.len() {
                visit(row, rest.start() + item);
            }
        }
    }
}
