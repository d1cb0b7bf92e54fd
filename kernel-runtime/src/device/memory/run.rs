//! Vectorised loads and stores of aligned runs of elements.

use super::sealed::Location;
use super::{AlignOf, Source, Target, address};
use crate::compiler_abi::on_device;
use crate::device::plain;
use bytemuck::Zeroable;
use std::ops::Deref;
use std::slice;

/// `N` neighbouring elements or slots, aligned so that they move 16 bytes at a time, or all at once
/// if they are fewer. [`runs`] and [`split_runs`] view a slice as these.
///
/// A run exists only where it is aligned, so it can't be made or moved:
///
/// ```compile_fail,E0507
/// fn moved(run: &kernel_runtime::memory::Run<f32, 4>) {
///     let elsewhere = *run;
/// }
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct Run<E, const N: usize>([E; N]);

impl<E: Source, const N: usize> Location for Run<E, N> {
    const ALIGN: usize = {
        assert!(size_of::<Self>() > 0, "a run must have at least one byte");
        let vector = 1 << (size_of::<Self>() | 16).trailing_zeros();
        if E::ALIGN > vector { E::ALIGN } else { vector }
    };
}

/// Cuts a slice into the elements before the first aligned run, the runs, and the rest.
///
/// `let (head, body, tail) = memory::split_runs::<4, _>(input);`
#[inline]
pub fn split_runs<const N: usize, E: Source>(elements: &[E]) -> (&[E], &[Run<E, N>], &[E]) {
    let gap = elements.as_ptr().addr().wrapping_neg() % Run::<E, N>::ALIGN;
    let reachable = gap.is_multiple_of(size_of::<E>());
    let head = if reachable { elements.len().min(gap / size_of::<E>()) } else { elements.len() };
    let (head, rest) = elements.split_at(head);
    let (body, tail) = view(rest);
    (head, body, tail)
}

/// Cuts a slice into runs and the rest.
///
/// # Panics
///
/// If the slice is long enough for a run and does not start aligned for one. Whole buffers and
/// shared arrays are aligned. For other slices, use [`split_runs`].
#[inline]
#[track_caller]
pub fn runs<const N: usize, E: Source>(elements: &[E]) -> (&[Run<E, N>], &[E]) {
    let (align, offset) = (Run::<E, N>::ALIGN, elements.as_ptr().addr() % Run::<E, N>::ALIGN);
    assert!(
        offset == 0 || elements.len() < N,
        "the slice starts {offset} bytes past a multiple of {align}; use `split_runs`"
    );
    view(elements)
}

/// Callers must ensure that the first run, if there is one, is aligned.
#[inline(always)]
fn view<E, const N: usize>(elements: &[E]) -> (&[Run<E, N>], &[E]) {
    let (arrays, tail) = elements.as_chunks::<N>();
    // SAFETY: a run is a transparent wrapper.
    (unsafe { slice::from_raw_parts(arrays.as_ptr().cast(), arrays.len()) }, tail)
}

impl<E: Source, const N: usize> Run<E, N> {
    /// These elements as a run, or `None` if they are not aligned for one.
    #[inline(always)]
    pub fn from_array(elements: &[E; N]) -> Option<&Self> {
        let is_aligned = address(elements).addr() & const { Self::ALIGN - 1 } == 0;
        if is_aligned {
            // SAFETY: a run is a transparent wrapper, and this one is aligned.
            Some(unsafe { std::mem::transmute::<&[E; N], &Self>(elements) })
        } else {
            None
        }
    }

    /// Reads all the elements.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self) -> [E::Value; N] {
        if on_device() {
            // SAFETY: a run is aligned, and has the layout of its value.
            return unsafe { plain::load::<_, AlignOf<Self>>(address(self).cast()) };
        }
        let mut values = [E::Value::zeroed(); N];
        for (value, element) in values.iter_mut().zip(&self.0) {
            *value = element.__read();
        }
        values
    }

    /// Writes all the slots.
    #[inline(always)]
    #[track_caller]
    pub fn set(&self, values: [E::Value; N])
    where
        E: Target,
    {
        if on_device() {
            // SAFETY: a run is aligned, and this one is made of slots.
            return unsafe { plain::store::<_, AlignOf<Self>>(address(self).cast(), values) };
        }
        for (value, element) in values.into_iter().zip(&self.0) {
            element.__write(value);
        }
    }
}

impl<E, const N: usize> Deref for Run<E, N> {
    type Target = [E; N];

    #[inline(always)]
    fn deref(&self) -> &[E; N] {
        &self.0
    }
}

impl<E: Source, const N: usize> Source for Run<E, N> {
    type Value = [E::Value; N];

    #[inline(always)]
    #[track_caller]
    fn __read(&self) -> Self::Value {
        self.get()
    }
}

impl<E: Target, const N: usize> Target for Run<E, N> {
    #[inline(always)]
    #[track_caller]
    fn __write(&self, values: Self::Value) {
        self.set(values);
    }
}
