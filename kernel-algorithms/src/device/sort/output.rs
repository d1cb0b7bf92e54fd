//! The scatter that ends a pass: it writes a ranked tile from shared to global memory.
//!
//! Partly written cache lines cost the most. So tiles are as long as possible, and the values reuse
//! the keys' shared memory once the keys are written.

use super::pass::{MAX_ROWS, PassParams, Shape};
use super::{DIGITS, digit_of};
use crate::Key;
use crate::common::pack::{clamped, start_staging, vectors};
use crate::common::{LANES, ThreadIds};
use crate::key::sealed::Unsigned;
use kernel_runtime::DynamicShared;
use kernel_runtime::prelude::*;

/// How many values a thread gathers at once from global memory.
const BATCH: usize = 5;

/// A tile in shared memory, in order of digit, and where it goes.
pub(super) struct SortedTile<'a, K: Key, V> {
    pub shape: Shape,
    /// How many of the keys are not padding.
    pub len: usize,
    pub keys: &'a [Slot<K::Bits>],
    /// Each key's index in the tile before ranking. Empty if there are no values.
    pub sources: &'a [Slot<u16>],
    /// For each digit, the offset from an index in the tile to one in the output. Row 0 has the low
    /// 32 bits, and row 1 the high.
    pub offsets: &'a [Slot<[u32; DIGITS]>; 2],
    pub values: &'a [V],
    pub keys_out: &'a [Slot<K>],
    pub values_out: &'a [Slot<V>],
    pub params: PassParams<K::Bits>,
}

impl<K: Key, V: Pod> SortedTile<'_, K, V> {
    /// Scatters the tile with the whole block. If the ranking was not stable, scatters it again in
    /// the right order.
    #[inline(always)]
    pub fn write_all(&self, ids: ThreadIds) {
        let is_full = self.len == self.shape.len;
        let is_misplaced = if is_full && self.keys_out.len() <= u32::MAX as usize {
            self.scatter_full(ids)
        } else {
            self.scatter_any(ids)
        };
        if is_misplaced {
            for at in (ids.thread..self.len).step_by(self.shape.threads) {
                unroll!(1);
                let (bits, source) = self.entry(at);
                self.write(bits, self.value(source.into()), self.stable_index(at, self.len));
            }
        }
    }

    /// The fast scatter, for a full tile and an output whose indices fit 32 bits. Returns whether
    /// any key is out of order, and in that case leaves the keys in shared memory.
    #[inline(always)]
    fn scatter_full(&self, ids: ThreadIds) -> bool {
        let (last, at) =
            (self.keys_out.len().wrapping_sub(1), |row| row * self.shape.threads + ids.thread);
        assert!(
            last < self.keys_out.len() && (self.sources.is_empty() || last < self.values_out.len())
        );
        let (mut is_misplaced, mut targets) = (false, [0; MAX_ROWS]);
        for row in 0..self.shape.rows {
            unroll!();
            let (bits, source) = self.entry(at(row));
            is_misplaced |= self.is_misplaced((bits, source), at(row));
            // The clamp matters only after a panic, or for a `Key` that gives inconsistent bits.
            targets[row] = self.offset(0, bits).wrapping_add(at(row) as u32).min(last as u32);
            // SAFETY: the target is at most `last`. Clamping costs less than a branch.
            let slot = unsafe { self.keys_out.get_unchecked(targets[row] as usize) };
            slot.set(K::from_ordered(bits ^ self.params.flip));
        }
        let is_misplaced = block::sync_or(is_misplaced);
        if self.sources.is_empty() || is_misplaced {
            return is_misplaced;
        }
        let (memory, source) = (dynamic_shared!(), |row| usize::from(self.sources[at(row)].get()));
        // SAFETY: each target is at most `last`, which was asserted to be in `values_out`.
        let slot = |row: usize| unsafe { self.values_out.get_unchecked(targets[row] as usize) };
        if let Some(staged) = self.stage_values(memory, ids) {
            for row in 0..self.shape.rows {
                unroll!();
                slot(row).set(staged[source(row).min(staged.len() - 1)].get());
            }
        } else {
            for row in 0..self.shape.rows {
                unroll!();
                slot(row).set(self.value(source(row)));
            }
        }
        false
    }

    /// The general scatter, for any tile. Returns whether any key is out of order.
    #[inline(always)]
    fn scatter_any(&self, ids: ThreadIds) -> bool {
        let mut is_misplaced = false;
        for first in (ids.thread..self.len).step_by(BATCH * self.shape.threads) {
            unroll!(1);
            let (at, mut values) = (|row| first + row * self.shape.threads, [V::zeroed(); BATCH]);
            for row in 0..if self.sources.is_empty() { 0 } else { BATCH } {
                unroll!();
                values[row] = self.value(self.sources[at(row).min(self.len - 1)].get().into());
            }
            for row in 0..BATCH {
                unroll!();
                if at(row) < self.len {
                    let entry = self.entry(at(row));
                    is_misplaced |= self.is_misplaced(entry, at(row));
                    self.write(entry.0, values[row], at(row));
                }
            }
        }
        block::sync_or(is_misplaced)
    }

    /// Copies the tile's values over the keys in shared memory. `None` if the values are too large
    /// to stage, or are only indices.
    #[inline(always)]
    fn stage_values<'a>(&self, memory: &'a DynamicShared, ids: ThreadIds) -> Option<&'a [Slot<V>]> {
        if self.shape.staged == 0 || self.values.is_empty() {
            return None;
        }
        memory.take::<u16>(self.sources.len());
        let (staged, per_warp) = (memory.take(self.shape.staged), self.shape.rows * LANES);
        let from = clamped(self.values, ids.warp * per_warp, per_warp);
        start_staging(&staged[ids.warp * per_warp..][..per_warp], from, vectors(from), ids.lane);
        memory::wait_all_copies();
        block::sync();
        Some(staged)
    }

    #[inline(always)]
    fn entry(&self, at: usize) -> (K::Bits, u16) {
        (self.keys[at].get(), if self.sources.is_empty() { 0 } else { self.sources[at].get() })
    }

    /// A key that never decreases along a correctly ranked tile. With values, it is the digit and
    /// then the source index. Without, it is this digit and all lower ones: earlier passes sorted
    /// by those, and the order of ties does not matter.
    #[inline(always)]
    fn sort_key(&self, (bits, source): (K::Bits, u16)) -> (K::Bits, u32) {
        let shift = 8 * self.params.pass;
        if self.sources.is_empty() {
            (bits << (K::Bits::BITS - 8).wrapping_sub(shift), 0)
        } else {
            (K::Bits::ZERO, (digit_of(bits, shift) as u32) << u16::BITS | u32::from(source))
        }
    }

    #[inline(always)]
    fn is_misplaced(&self, entry: (K::Bits, u16), at: usize) -> bool {
        self.sort_key(self.entry((at as u32).saturating_sub(1) as usize)) > self.sort_key(entry)
    }

    /// The index that entry `at` has in a stable order. Only keys from one row of 32 can be out of
    /// order, so it looks no further than that.
    #[inline(always)]
    fn stable_index(&self, at: usize, len: usize) -> usize {
        let (own, mut index) = (self.sort_key(self.entry(at)), at);
        for other in at.saturating_sub(LANES - 1)..len.min(at + LANES) {
            unroll!(1);
            let theirs = self.sort_key(self.entry(other));
            index = index + usize::from(other > at && theirs < own)
                - usize::from(other < at && theirs > own);
        }
        index
    }

    #[inline(always)]
    fn offset(&self, half: usize, bits: K::Bits) -> u32 {
        self.offsets[half][digit_of(bits, 8 * self.params.pass)].get()
    }

    #[inline(always)]
    fn write(&self, bits: K::Bits, value: V, at: usize) {
        let offset = self.offset(0, bits) as usize | (self.offset(1, bits) as usize) << u32::BITS;
        let to = offset.wrapping_add(at).min(self.keys_out.len().wrapping_sub(1));
        self.keys_out[to].set(K::from_ordered(bits ^ self.params.flip));
        if !self.sources.is_empty() {
            self.values_out[to].set(value);
        }
    }

    /// The value of the key from index `source` of the tile, read from global memory. For
    /// `argsort`, which has no values, it is the key's index in the input.
    #[inline(always)]
    fn value(&self, source: usize) -> V {
        let mut value = V::zeroed();
        if size_of::<V>() <= size_of::<usize>() {
            let index = self.params.first.wrapping_add(source);
            value = bytemuck::pod_read_unaligned(&index.to_le_bytes()[..size_of::<V>()]);
        }
        self.values.get(source).copied().unwrap_or(value)
    }
}
