//! Faster ways to move data: whole vectors at once, cache hints, and asynchronous copies.

mod copy;
mod hint;
mod run;

pub use copy::{commit_copies, copy_async, wait_all_copies, wait_copies};
pub use hint::{Load, Store, load, store};
pub use run::{Run, runs, split_runs};

use super::plain::Alignment;
use crate::compiler_abi::gpu;
use crate::{Pod, Slot};

/// A location that can be read: an element of a slice, a [`Slot`], or a [`Run`] of either.
pub trait Source: sealed::Location {
    /// What it holds.
    type Value: Pod;

    /// Reads it in the ordinary way.
    #[doc(hidden)]
    fn __read(&self) -> Self::Value;
}

/// A location that can be written: a [`Slot`] or a [`Run`] of them.
pub trait Target: Source {
    /// Writes it in the ordinary way.
    #[doc(hidden)]
    fn __write(&self, value: Self::Value);
}

mod sealed {
    /// It has the layout of its value, at an address that is a multiple of `ALIGN`.
    pub trait Location: Sized {
        const ALIGN: usize = align_of::<Self>();
    }
}

/// The alignment of a location.
struct AlignOf<P>(P);

impl<P: Source> Alignment for AlignOf<P> {
    const BYTES: usize = P::ALIGN;
}

impl<T: Pod> sealed::Location for T {}

impl<T: Pod> Source for T {
    type Value = T;

    #[inline(always)]
    fn __read(&self) -> T {
        *self
    }
}

impl<T: Pod> sealed::Location for Slot<T> {}

impl<T: Pod> Source for Slot<T> {
    type Value = T;

    #[inline(always)]
    #[track_caller]
    fn __read(&self) -> T {
        self.get()
    }
}

impl<T: Pod> Target for Slot<T> {
    #[inline(always)]
    #[track_caller]
    fn __write(&self, value: T) {
        self.set(value);
    }
}

#[inline(always)]
fn address<P>(location: &P) -> *mut u8 {
    location as *const P as *mut u8
}

/// Only for the GPU, where it folds to a constant wherever LLVM can infer the address space.
#[inline(always)]
fn is_global<P>(location: &P) -> bool {
    // SAFETY: it only looks at the address.
    unsafe { gpu!(bool; "call llvm.nvvm.isspacep.global", address(location)) }
}
