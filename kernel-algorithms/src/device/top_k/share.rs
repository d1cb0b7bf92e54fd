//! One warp's contiguous share of the input, and the candidates that it keeps from it.
//!
//! The candidates stay in the order of their indices, in scratch memory that only this warp uses.
//! So a warp needs nothing from the others while it reads, and runs at the speed of memory.

use crate::common::LANES;
use crate::common::pack::{MAX_LOADS, Pack, Vector, vectors};
use crate::key::sealed::Unsigned;
use crate::{Bits, Key};
use kernel_runtime::prelude::*;

/// The most keys that a lane has of one row.
const MAX_PACK: usize = size_of::<Vector>();

/// A lane's part of the consecutive keys that its warp loaded with one instruction.
#[derive(Clone, Copy)]
pub(super) struct Row<'a, B> {
    /// Their number is a constant wherever a row is made.
    pub bits: &'a [B],
    /// False for a lane past the end.
    pub is_valid: bool,
    /// The index of the lane's first key.
    pub first: u32,
}

impl<B: Bits> Row<'_, B> {
    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(usize, B)) {
        for index in 0..self.bits.len() {
            unroll!();
            visit(index, self.bits[index]);
        }
    }

    /// A bit for each of the lane's keys that passes `test`.
    #[inline(always)]
    fn mask(&self, test: impl Fn(B) -> bool) -> u32 {
        let mut mask = 0;
        self.for_each(|index, bits| mask |= u32::from(test(bits)) << index);
        if self.is_valid { mask } else { 0 }
    }

    #[inline(always)]
    fn least(&self) -> B {
        let mut least = self.bits[0];
        self.for_each(|_, bits| least = least.min(bits));
        least
    }
}

/// How many keys are below the lower bound, from there up to the upper bound, and equal to that.
/// Only the second kind are candidates.
pub(super) type Counts = [u32; 3];

#[derive(Clone, Copy)]
pub(super) struct Share<'a, K: Key> {
    pub keys: &'a [K],
    pub flip: K::Bits,
    /// How many vector loads a lane keeps in flight.
    pub loads: usize,
    pub candidates: &'a [Slot<K::Bits>],
    /// Each candidate's index in `keys`.
    pub positions: &'a [Slot<u32>],
}

impl<K: Key> Share<'_, K> {
    /// Stores the keys in `low..high` as candidates, as far as there is room.
    #[inline(always)]
    pub fn filter(&self, low: K::Bits, high: K::Bits) -> Counts {
        let (mut below, mut kept, mut at_high) = (0_u32, 0_u32, 0_u32);
        let room = self.candidates.len().min(self.positions.len());
        let (candidates, positions) = (&self.candidates[..room], &self.positions[..room]);
        self.for_each_row(
            #[inline(always)]
            |row| {
                if !warp::any(row.least() <= high) {
                    return;
                }
                visit_keys(row, |bits| {
                    below = below.wrapping_add(u32::from(bits < low));
                    at_high = at_high.wrapping_add(u32::from(bits == high));
                });
                let mask = row.mask(|bits| bits.wrapping_sub(low) < high.wrapping_sub(low));
                if !warp::any(mask != 0) {
                    return;
                }
                let inclusive = crate::warp::inclusive_scan(mask.count_ones(), u32::wrapping_add);
                let mut at = kept.wrapping_add(inclusive).wrapping_sub(mask.count_ones());
                kept = kept.wrapping_add(warp::shuffle(inclusive, warp::SIZE - 1));
                row.for_each(|index, bits| {
                    if (mask & 1 << index != 0) & ((at as usize) < room) {
                        candidates[at as usize].set(bits);
                        positions[at as usize].set(row.first.wrapping_add(index as u32));
                    }
                    at = at.wrapping_add(mask >> index & 1);
                });
            },
        );
        [warp::reduce_add(below), kept, warp::reduce_add(at_high)]
    }

    /// Calls `visit` for this lane's part of the first `kept` candidates, or else of all the keys.
    #[inline(always)]
    pub fn for_each(&self, kept: Option<usize>, mut visit: impl FnMut(K::Bits)) {
        match kept {
            Some(kept) => self.for_each_candidate(kept, |row| visit_keys(row, &mut visit)),
            None => self.for_each_row(
                #[inline(always)]
                |row| visit_keys(row, &mut visit),
            ),
        }
    }

    /// Visits the first `kept` candidates in order, one to a lane.
    #[inline(always)]
    pub fn for_each_candidate(&self, kept: usize, visit: impl FnMut(Row<'_, K::Bits>)) {
        scalar_rows::<4, _, _>(&self.candidates[..kept], 0, Slot::get, visit);
    }

    /// Visits the keys in order, one to a lane.
    #[inline(always)]
    pub fn for_each_key(&self, visit: impl FnMut(Row<'_, K::Bits>)) {
        scalar_rows::<MAX_LOADS, _, _>(self.keys, 0, |&key| self.bits(key), visit);
    }

    /// Visits the keys in order, with the widest loads that their alignment allows.
    #[inline(always)]
    fn for_each_row(&self, mut visit: impl FnMut(Row<'_, K::Bits>)) {
        let (pack, lane) = (Pack::<K>::LEN, warp::lane() as usize);
        if !Pack::<K>::IS_VECTOR {
            return self.for_each_key(visit);
        }
        let head = self.keys.as_ptr().align_offset(size_of::<Vector>());
        let (head, rest) = self.keys.split_at(head.min(self.keys.len()));
        let body = vectors(rest).unwrap_or_default();
        let tail = &rest[body.len() * pack..];
        scalar_rows::<1, _, _>(head, 0, |&key| self.bits(key), &mut visit);
        let mut start = 0;
        while start < body.len() {
            unroll!(1);
            // A lane past the end loads the last vector again, so no load waits for a branch.
            let (strip, mut loaded) = (&body[start..], [Vector::splat(0); MAX_LOADS]);
            let last = (strip.len() - 1).min(self.loads * LANES);
            for load in 0..self.loads {
                unroll!();
                loaded[load] = strip[(load * LANES + lane).min(last)];
            }
            for load in 0..self.loads {
                unroll!();
                // SAFETY: a pack of keys is a vector, and this one was read from keys.
                let keys = unsafe { Pack::<K>::from_vector(loaded[load]) };
                let (at, mut bits) = (load * LANES + lane, [K::Bits::ZERO; MAX_PACK]);
                for index in 0..pack {
                    unroll!();
                    bits[index] = self.bits(keys.get(index));
                }
                let first = (head.len() + (start + at) * pack) as u32;
                visit(Row { bits: &bits[..pack], is_valid: at <= last, first });
            }
            start += self.loads * LANES;
        }
        scalar_rows::<1, _, _>(tail, self.keys.len() - tail.len(), |&key| self.bits(key), visit);
    }

    #[inline(always)]
    fn bits(&self, key: K) -> K::Bits {
        key.to_ordered() ^ self.flip
    }
}

#[inline(always)]
fn visit_keys<B: Bits>(row: Row<'_, B>, mut visit: impl FnMut(B)) {
    if row.is_valid {
        row.for_each(|_, bits| visit(bits));
    }
}

/// Visits `elements` in rows of one to a lane, with `LOADS` rows in flight. `first` is the index of
/// the first element.
#[inline(always)]
fn scalar_rows<const LOADS: usize, E, B: Bits>(
    elements: &[E],
    first: usize,
    read: impl Fn(&E) -> B,
    mut visit: impl FnMut(Row<'_, B>),
) {
    let (lane, mut start) = (warp::lane() as usize, 0);
    while start < elements.len() {
        unroll!(1);
        let (strip, mut loaded) = (&elements[start..], [B::ZERO; LOADS]);
        let last = (strip.len() - 1).min(LOADS * LANES);
        for load in 0..LOADS {
            unroll!();
            loaded[load] = read(&strip[(load * LANES + lane).min(last)]);
        }
        for load in 0..LOADS {
            unroll!();
            let at = load * LANES + lane;
            let (bits, first) = (&[loaded[load]], (first + start + at) as u32);
            visit(Row { bits, is_valid: at <= last, first });
        }
        start += LOADS * LANES;
    }
}
