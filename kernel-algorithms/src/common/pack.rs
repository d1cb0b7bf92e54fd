//! Vectorised loads and stores: elements of any type move 16 bytes at a time where they can.

use super::LANES;
use kernel_runtime::Element;
use kernel_runtime::memory::Source;
use kernel_runtime::prelude::*;
use std::slice;

/// The widest load or store.
pub(crate) type Vector = Vector4<u32>;

/// The most packs that a thread loads before it uses the first.
pub(crate) const MAX_LOADS: usize = 8;

/// The elements of one load or store: a whole vector of them if their size divides 16 bytes, and
/// otherwise a single element.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) union Pack<T: Copy> {
    vector: Vector,
    one: T,
}

impl<T: Element> Pack<T> {
    pub const IS_VECTOR: bool = size_of::<Vector>().is_multiple_of(size_of::<T>());
    pub const LEN: usize = if Self::IS_VECTOR { size_of::<Vector>() / size_of::<T>() } else { 1 };
    pub const BYTES: usize = Self::LEN * size_of::<T>();

    /// # Safety
    ///
    /// `T`'s size must divide the vector's, and the vector must hold valid values of `T`.
    #[inline(always)]
    pub unsafe fn from_vector(vector: Vector) -> Self {
        Self { vector }
    }

    /// The pack of `element(0)`, `element(1)` and so on.
    #[inline(always)]
    pub fn from_fn(mut element: impl FnMut(usize) -> T) -> Self {
        let mut pack = Self { one: element(0) };
        for index in 1..Self::LEN {
            unroll!();
            pack.set(index, element(index));
        }
        pack
    }

    /// Element `index`, modulo the length.
    #[inline(always)]
    pub fn get(&self, index: usize) -> T {
        // SAFETY: the index is inside the pack, and every constructor fills it with elements.
        unsafe { std::ptr::from_ref(self).cast::<T>().add(index % Self::LEN).read() }
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, value: T) {
        // SAFETY: the index is inside the pack.
        unsafe { std::ptr::from_mut(self).cast::<T>().add(index % Self::LEN).write(value) }
    }
}

impl<T: Pod> Pack<T> {
    /// Panics unless the elements fill a vector.
    #[inline(always)]
    pub fn to_vector(self) -> Vector {
        assert!(Self::IS_VECTOR);
        // SAFETY: the elements fill the vector.
        unsafe { self.vector }
    }

    /// Pack `index` of `slots`.
    #[inline(always)]
    pub fn load(slots: &[Slot<T>], index: usize) -> Self {
        match slot_vectors(slots) {
            Some(vectors) => Self { vector: vectors[index].get() },
            None => Self::from_fn(|offset| slots[index * Self::LEN + offset].get()),
        }
    }

    #[inline(always)]
    pub fn store(self, slots: &[Slot<T>], index: usize) {
        if let Some(vectors) = slot_vectors(slots) {
            return vectors[index].set(self.to_vector());
        }
        for offset in 0..Self::LEN {
            unroll!();
            slots[index * Self::LEN + offset].set(self.get(offset));
        }
    }
}

/// Views `elements` as vectors, without the remainder. `None` if it is misaligned or a pack of `T`
/// is not a vector.
#[inline(always)]
pub(crate) fn vectors<T: Element>(elements: &[T]) -> Option<&[Vector]> {
    let first = elements.as_ptr().cast::<Vector>();
    // SAFETY: the vectors are aligned and within the elements, which have no padding.
    (Pack::<T>::IS_VECTOR && first.is_aligned())
        .then(|| unsafe { slice::from_raw_parts(first, elements.len() / Pack::<T>::LEN) })
}

/// Like [`vectors`], for slots.
#[inline(always)]
pub(crate) fn slot_vectors<T: Pod>(slots: &[Slot<T>]) -> Option<&[Slot<Vector>]> {
    let first = slots.as_ptr().cast::<Slot<Vector>>();
    // SAFETY: as in `vectors`, and any bytes are valid for both types.
    (Pack::<T>::IS_VECTOR && first.is_aligned())
        .then(|| unsafe { slice::from_raw_parts(first, slots.len() / Pack::<T>::LEN) })
}

/// Starts a warp's asynchronous copy of `from` to the start of `stage`, the warp's own shared
/// memory. `vectors` is `from` viewed as vectors, if that is possible. [`finish_staging`] waits for
/// the copy.
#[inline(always)]
pub(crate) fn start_staging<T: Pod>(
    stage: &[Slot<T>],
    from: &[impl Source<Value = T>],
    vectors: Option<&[impl Source<Value = Vector>]>,
    lane: usize,
) {
    if let Some((to, vectors)) = slot_vectors(stage).zip(vectors)
        && from.len() == stage.len()
        && stage.len().is_multiple_of(LANES * Pack::<T>::LEN)
    {
        for row in 0..to.len() / LANES {
            unroll!();
            memory::copy_async(&to[row * LANES + lane], &vectors[row * LANES + lane]);
        }
    } else {
        let mut offset = lane;
        while offset < from.len() {
            unroll!(4);
            memory::copy_async(&stage[offset], &from[offset]);
            offset += LANES;
        }
    }
}

/// After this, each lane can read all that its warp has staged.
#[inline(always)]
pub(crate) fn finish_staging() {
    memory::wait_all_copies();
    warp::sync();
}

/// Copies from the start of `stage` to fill `to`, with one warp.
#[inline(always)]
pub(crate) fn unstage<T: Pod>(stage: &[Slot<T>], to: &[Slot<T>], lane: usize) {
    if let Some((from, vectors)) = slot_vectors(stage).zip(slot_vectors(to))
        && to.len() == stage.len()
        && stage.len().is_multiple_of(LANES * Pack::<T>::LEN)
    {
        for row in 0..from.len() / LANES {
            unroll!();
            vectors[row * LANES + lane].set(from[row * LANES + lane].get());
        }
    } else {
        let mut offset = lane;
        while offset < to.len() {
            unroll!(4);
            to[offset].set(stage[offset].get());
            offset += LANES;
        }
    }
}

/// `all[start..start + len]`, with both ends clamped to the slice.
#[inline(always)]
pub(crate) fn clamped<E>(all: &[E], start: usize, len: usize) -> &[E] {
    let rest = &all[start.min(all.len())..];
    &rest[..len.min(rest.len())]
}

/// Calls `visit` once for each element, in no fixed order, in a grid-stride loop. Each thread keeps
/// `loads` vector loads in flight.
#[inline(always)]
pub(crate) fn for_each_element<T: Pod>(all: &[T], loads: usize, mut visit: impl FnMut(T)) {
    let head = if Pack::<T>::IS_VECTOR {
        all.as_ptr().align_offset(size_of::<Vector>())
    } else {
        usize::MAX
    };
    let (head, rest) = all.split_at(head.min(all.len()));
    let body = vectors(rest).unwrap_or_default();
    let strips = body.len() / (loads * LANES);
    let tail = &rest[strips * loads * LANES * Pack::<T>::LEN..];
    let mut visit_vector = |vector| {
        for index in 0..Pack::<T>::LEN {
            unroll!();
            visit(Pack::<T> { vector }.get(index));
        }
    };
    let (warp, lane) = (thread::global_index() / LANES, thread::global_index() % LANES);
    for strip in (warp..strips).step_by(grid::size() / LANES) {
        unroll!(1);
        let (strip, mut vectors) =
            (&body[strip * loads * LANES..][..loads * LANES], [Vector::splat(0); MAX_LOADS]);
        for load in 0..loads {
            unroll!();
            vectors[load] = strip[load * LANES + lane];
        }
        for load in 0..loads {
            unroll!();
            visit_vector(vectors[load]);
        }
    }
    for offset in grid::stride(head.len() + tail.len()) {
        unroll!(1);
        visit(if offset < head.len() { head[offset] } else { tail[offset - head.len()] });
    }
}
