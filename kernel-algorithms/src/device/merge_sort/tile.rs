//! A block's tile in shared memory. Thread `t` owns the slots from `t * items` on.

use crate::common::pack::{Pack, Vector, clamped, slot_vectors};
use crate::common::{LANES, ThreadIds};
use crate::tuning::Policy;
use kernel_runtime::memory::Source;
use kernel_runtime::prelude::*;
use std::cmp::Ordering;
use std::ops::Range;

const MAX_ITEMS: usize = 33;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// A power of two.
    pub threads: usize,
    /// Elements per thread, an odd number to avoid bank conflicts.
    pub items: usize,
}

impl Shape {
    #[inline(always)]
    pub fn new<T>(policy: Policy) -> Self {
        let items = (policy.bytes / size_of::<T>().max(4)).saturating_sub(1) | 1;
        Self { threads: 1 << policy.threads_for::<T>().ilog2(), items }
    }

    /// The shape of a block that takes two tiles.
    #[inline(always)]
    pub fn doubled(self) -> Self {
        Self { threads: 2 * self.threads, ..self }
    }

    /// Elements per tile.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.threads * self.items
    }

    /// Room to [`stage`] a tile in two parts, each with a partial vector at both ends.
    #[inline(always)]
    pub fn staged_len<T: Pod>(self) -> usize {
        self.len() + 4 * Pack::<T>::LEN
    }

    pub fn grid<T: Pod>(self, blocks: usize) -> Grid {
        Grid::new(blocks, self.threads).with_shared(self.staged_len::<T>() * size_of::<T>())
    }

    /// This thread's index, in a form that the compiler knows to be within the block.
    #[inline(always)]
    pub fn thread(self) -> usize {
        ThreadIds::current().thread % self.threads
    }
}

/// Starts the block's asynchronous copy of `all[range]` to `to`, in shared memory. `vectors` is
/// `all` viewed as vectors, if that is possible.
///
/// The elements keep their offset within a vector, so that whole vectors can move. The result is
/// the slot of the first element, and the slot after the last vector.
#[inline(always)]
pub(super) fn stage<T: Pod>(
    shape: Shape,
    (all, vectors): (&[impl Source<Value = T>], Option<&[impl Source<Value = Vector>]>),
    range: Range<usize>,
    to: &[Slot<T>],
) -> (u32, u32) {
    let per_vector = Pack::<T>::LEN;
    let (whole, offset) =
        (range.start / per_vector..range.end.div_ceil(per_vector), range.start % per_vector);
    let used = (whole.end - whole.start) * per_vector;
    match vectors.and_then(|vectors| vectors.get(whole)).zip(slot_vectors(to)) {
        Some((from, to)) => start_copy(shape, from, to),
        None => start_copy(shape, &all[range], &to[offset..]),
    }
    (offset as u32, used as u32)
}

#[inline(always)]
fn start_copy<E: Pod>(shape: Shape, from: &[impl Source<Value = E>], to: &[Slot<E>]) {
    let (to, mut at) = (&to[..from.len()], shape.thread());
    while at < from.len() {
        unroll!(2);
        memory::copy_async(&to[at], &from[at]);
        at += shape.threads;
    }
}

/// Fills `to` from the start of a tile. Each warp copies the slots that its own threads wrote.
#[inline(always)]
pub(super) fn unstage<T: Pod>(shape: Shape, staged: &[Slot<T>], to: &[Slot<T>]) {
    let (per_warp, lane) = (LANES * shape.items, shape.thread() % LANES);
    let first = shape.thread() / LANES * per_warp;
    let (from, to) = (&staged[first..][..per_warp], clamped(to, first, per_warp));
    warp::sync();
    if to.len() < per_warp {
        for at in (lane..to.len()).step_by(LANES) {
            unroll!(1);
            to[at].set(from[at].get());
        }
    } else if let Some((from, to)) = slot_vectors(from).zip(slot_vectors(&to[..per_warp])) {
        copy_rows(from, to, lane);
    } else {
        copy_rows(from, &to[..per_warp], lane);
    }
}

/// A warp's copy of a length that is a constant.
#[inline(always)]
fn copy_rows<E: Pod>(from: &[Slot<E>], to: &[Slot<E>], lane: usize) {
    for row in 0..to.len().div_ceil(LANES) {
        unroll!();
        if let Some(slot) = to.get(row * LANES + lane) {
            slot.set(from[row * LANES + lane].get());
        }
    }
}

/// Sorts up to `len` of a thread's slots in registers, by odd-even transposition.
#[inline(always)]
pub(super) fn sort_in_thread<T: Pod>(
    own: &[Slot<T>],
    len: usize,
    compare: impl Fn(&T, &T) -> Ordering,
) {
    // With a constant length, no comparison has a test beside it.
    if len >= own.len() {
        transpose(own, own.len() as u32, &compare);
    } else if len > 1 {
        transpose(own, len as u32, &compare);
    }
}

#[inline(always)]
fn transpose<T: Pod>(own: &[Slot<T>], len: u32, compare: impl Fn(&T, &T) -> Ordering) {
    let (mut elements, items) = ([T::zeroed(); MAX_ITEMS], own.len());
    for at in 0..items {
        unroll!();
        elements[at] = own[if (at as u32) < len { at } else { 0 }].get();
    }
    for _ in 0..len.div_ceil(2) {
        unroll!(1);
        for turn in 0..items - 1 {
            unroll!();
            // The pairs that start at even indices, and then those at odd ones.
            let at = if turn < items / 2 { 2 * turn } else { 2 * turn + 2 - items };
            let (a, b) = (elements[at], elements[at + 1]);
            let swaps = (at as u32 + 1 < len) && compare(&b, &a).is_lt();
            (elements[at], elements[at + 1]) = if swaps { (b, a) } else { (a, b) };
        }
    }
    for at in 0..items {
        unroll!();
        own[at].set(elements[at]);
    }
}

/// Merges two sorted parts of `staged`, and fills `own` with the outputs from `diagonal` on.
///
/// Consecutive threads must take consecutive outputs, and `sync` must be a barrier for all that
/// share the merge. `own` may alias a part, and gets unspecified values past the end of the merge.
/// Unless the right part is empty, the slot after the left one must hold an element.
#[inline(always)]
pub(super) fn merge<T: Pod>(
    staged: &[Slot<T>],
    [lefts, rights]: [Range<u32>; 2],
    diagonal: u32,
    own: &[Slot<T>],
    sync: impl Fn(),
    compare: impl Fn(&T, &T) -> Ordering,
) {
    let (starts, thread) = (shared![u16; 1024], ThreadIds::current().thread);
    let (left_len, right_len) = (lefts.end - lefts.start, rights.end - rights.start);
    let len = left_len + right_len;
    let mut left = lefts.start + diagonal.saturating_sub(right_len);
    let mut merged = [T::zeroed(); MAX_ITEMS];
    if diagonal < len {
        let last = if right_len > 0 { rights.end } else { lefts.end } - 1;
        let staged = &staged[..=last as usize];
        // SAFETY: `last` is within the slots. Clamping costs less than a branch.
        let get = |at: u32| unsafe { staged.get_unchecked(at.min(last) as usize) }.get();
        // The next slots of the two parts add up to `sum`, before the first output is taken.
        let (sum, mut high) =
            (lefts.start + rights.start + diagonal, lefts.start + diagonal.min(left_len));
        while left < high {
            let at = left.wrapping_add(high) / 2;
            let is_taken = compare(&get(sum.wrapping_sub(1).wrapping_sub(at)), &get(at)).is_ge();
            (left, high) = if is_taken { (at.wrapping_add(1), high) } else { (left, at) };
        }
        starts[thread].set(left as u16);
        let mut right = sum.wrapping_sub(left);
        let (mut a, mut b) = (get(left), get(right));
        for at in 0..own.len() {
            unroll!();
            let from_left = (left < lefts.end) & ((right >= rights.end) | compare(&b, &a).is_ge());
            merged[at] = if from_left { a } else { b };
            let next = if from_left { left } else { right }.wrapping_add(1);
            (left, right) = if from_left { (next, right) } else { (left, next) };
            let next = get(next);
            (a, b) = if from_left { (next, b) } else { (a, next) };
        }
    }
    sync();
    for at in 0..own.len() {
        unroll!();
        own[at].set(merged[at]);
    }
    // Each thread's range must end where the next begins, or an element is lost and another
    // duplicated.
    let has_successor = diagonal + (own.len() as u32) < len;
    let is_contiguous = !has_successor || u32::from(starts[thread + 1].get()) == left;
    assert!(is_contiguous, "the comparison must be a total order");
}
