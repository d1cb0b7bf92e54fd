//! What `#[link_cuda]` and exports expand to.

use crate::DevicePtr;
use std::mem::MaybeUninit;

pub use crate::compiler_abi::type_probe;
pub use kernel_image::contract::ffi::{Export, Link, Parameter, Prototype, Source};

/// Where a function in Numba's convention leaves its result. One with no result may still write a
/// word there.
#[derive(Debug)]
#[repr(C)]
pub struct Returned<T>(pub MaybeUninit<T>, MaybeUninit<u64>);

impl<T> Returned<T> {
    /// Uninitialised storage for a result.
    #[inline(always)]
    pub fn empty() -> Self {
        Self(MaybeUninit::uninit(), MaybeUninit::uninit())
    }
}

/// The raw form of a kernel's parameter that C++ can pass as a pointer and a length.
#[diagnostic::on_unimplemented(
    message = "C++ can't pass this parameter to an exported kernel",
    note = "take `&[T]`, `&[Slot<T>]`, `&mut Exclusive<T>` or a `#[repr(C)]` value"
)]
pub trait Flat {
    /// What the pointer points to.
    type Element;

    /// Makes the raw form from a pointer and a length.
    fn new(first: *mut Self::Element, len: usize) -> Self;
}

impl<T> Flat for (DevicePtr<T>, usize) {
    type Element = T;

    #[inline(always)]
    fn new(first: *mut T, len: usize) -> Self {
        (DevicePtr::new(not_null(first) as u64), len)
    }
}

/// An empty array is often null in C++, and never in Rust.
#[inline(always)]
pub fn not_null<T>(first: *mut T) -> *mut T {
    if first.is_null() { std::ptr::dangling_mut() } else { first }
}

/// The address of an export's value number `index`, where 0 is the result.
///
/// # Safety
///
/// `frame` must be what the compiler gave to [`Export::run`], and have a value number `index`.
#[inline(always)]
pub unsafe fn value<T>(frame: *const *mut u8, index: usize) -> *mut T {
    // SAFETY: the caller's promise.
    unsafe { frame.add(index).read().cast() }
}
