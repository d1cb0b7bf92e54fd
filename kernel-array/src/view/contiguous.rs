//! Neighbouring elements of a view: slices, and vector loads and stores.

use super::slicing::out_of_bounds;
use super::{View, ViewRef};
use crate::repeat::repeat;
use bytemuck::Zeroable;
use kernel_runtime::memory::{Run, Source, Target};

impl<'a, E, const N: usize> ViewRef<'a, E, N> {
    /// [`View::as_slice`], for as long as the whole view is borrowed.
    #[inline(always)]
    pub fn as_slice(&self) -> Option<&'a [E]> {
        let raw = &self.raw;
        let (mut is_dense, mut stride) = (true, size_of::<E>());
        repeat!(after < N => {
            let axis = N.wrapping_sub(1).wrapping_sub(after);
            is_dense &= (raw.strides[axis] as usize == stride) | (raw.shape[axis] == 1);
            stride = stride.wrapping_mul(raw.shape[axis]);
        });
        // An empty view's address is meaningless, but a slice's must be aligned and not null.
        let dangling = (align_of::<E>() as u64).wrapping_sub(raw.address) as isize;
        let first = raw.pointer::<E>(if self.is_empty() { dangling } else { raw.offset });
        if !(is_dense | self.is_empty()) {
            return None;
        }
        #[allow(clippy::transmute_ptr_to_ref, reason = "`&*` would put checks into dev builds")]
        // SAFETY: the slice holds the view's elements and nothing else.
        Some(unsafe {
            std::mem::transmute::<*const [E], &[E]>(std::ptr::slice_from_raw_parts(
                first,
                self.len(),
            ))
        })
    }
}

impl<E, const N: usize> View<E, N> {
    /// The elements as a slice, if they lie in C order with no gaps, as a row of a C-order array
    /// does. [`memory::runs`](kernel_runtime::memory::runs) and all else that takes slices then
    /// apply, and the layout is tested only this once.
    #[doc(alias = "contiguous")]
    #[inline(always)]
    pub fn as_slice(&self) -> Option<&[E]> {
        self.view().as_slice()
    }
}

impl<E: Source, const N: usize> View<E, N> {
    /// Reads `K` elements along the last axis, from `index` on.
    ///
    /// It works in any layout. Where the elements are a [`run`](Self::run), it loads up to 16 bytes
    /// at a time.
    ///
    /// ```
    /// use kernel_array::prelude::*;
    /// use kernel_runtime::prelude::*;
    ///
    /// #[kernel]
    /// fn copy(from: &View<f32, 2>, to: &View<Slot<f32>, 2>) {
    ///     let (quad, row) = thread::global_index_2d();
    ///     if row < to.shape()[0] && quad < to.shape()[1] / 4 {
    ///         to.store([row, 4 * quad], from.load::<4>([row, 4 * quad]));
    ///     }
    /// }
    /// ```
    ///
    /// # Panics
    ///
    /// If any of the elements is out of bounds.
    #[doc(alias = "float4", alias = "vectorized")]
    #[inline(always)]
    #[track_caller]
    pub fn load<const K: usize>(&self, index: [usize; N]) -> [E::Value; K] {
        if let Some(run) = self.run::<K>(index) {
            return run.get();
        }
        let mut values = [E::Value::zeroed(); K];
        // SAFETY: `run` has checked the bounds.
        repeat!(step < K => { values[step] = unsafe { self.along(index, step) }.__read() });
        values
    }

    /// Writes `K` elements along the last axis, from `index` on, as [`load`](Self::load) reads them.
    ///
    /// # Panics
    ///
    /// If any of the elements is out of bounds. None is then written.
    #[inline(always)]
    #[track_caller]
    pub fn store<const K: usize>(&self, index: [usize; N], values: [E::Value; K])
    where
        E: Target,
    {
        if let Some(run) = self.run::<K>(index) {
            return run.set(values);
        }
        // SAFETY: `run` has checked the bounds.
        repeat!(step < K => { unsafe { self.along(index, step) }.__write(values[step]) });
    }

    /// The `K` elements along the last axis from `index` on, if they are neighbours in memory and
    /// aligned for a [`Run`]. Cache hints and asynchronous copies take the result.
    ///
    /// # Panics
    ///
    /// If any of the elements is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn run<const K: usize>(&self, index: [usize; N]) -> Option<&Run<E, K>> {
        let last = const {
            assert!(N > 0 && K > 0, "a run must have an axis and at least one element");
            N - 1
        };
        self.check(index);
        let len = self.raw.shape[last];
        if len.wrapping_sub(index[last]) < K {
            out_of_bounds(index[last].wrapping_add(const { K - 1 }), last, self.raw.shape);
        }
        if K > 1 && self.raw.strides[last] as usize != size_of::<E>() {
            return None;
        }
        #[allow(clippy::transmute_ptr_to_ref, reason = "`&*` would put checks into dev builds")]
        // SAFETY: all `K` are elements of the view, and they follow each other with no gaps.
        Run::from_array(unsafe { std::mem::transmute::<*mut E, &[E; K]>(self.address_of(index)) })
    }

    /// The element `steps` past `index` on the last axis.
    ///
    /// # Safety
    ///
    /// It must be in bounds.
    #[inline(always)]
    unsafe fn along(&self, mut index: [usize; N], steps: usize) -> &E {
        index[N - 1] = index[N - 1].wrapping_add(steps);
        // SAFETY: the caller's promise.
        unsafe { self.uget(index) }
    }
}
