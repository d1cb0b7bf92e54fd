//! Loads and stores of any element by its address. They go through [`Slot`]s, so that the simulator
//! checks them.

use bytemuck::{Pod, Zeroable};
use kernel_runtime::{DevicePtr, Element, Slot};
use std::any::TypeId;
use std::fmt;

/// What an array can hold: any [`Pod`] type, `bool`, `char`, and plain enums that have a zero.
pub trait Item: Element + Zeroable {}

impl<T: Element + Zeroable> Item for T {}

/// The bytes of a `T`, which need not be valid.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Bits<T: Element>(T::Bits);

// SAFETY: every bit pattern is a valid `T::Bits`.
unsafe impl<T: Element> Zeroable for Bits<T> {}
// SAFETY: as above, and it has the layout of `T`, which has no padding.
unsafe impl<T: Element> Pod for Bits<T> {}

impl<T: Element> fmt::Debug for Bits<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bits").field(&bytemuck::bytes_of(self)).finish()
    }
}

#[repr(C)]
union Either<T: Element> {
    value: T,
    bits: Bits<T>,
}

impl<T: Element> Bits<T> {
    // SAFETY: every bit pattern is valid, so zero is.
    pub(crate) const ZERO: Self = unsafe { std::mem::zeroed() };

    #[inline(always)]
    pub(crate) fn new(value: T) -> Self {
        // SAFETY: both fields have the same layout.
        unsafe { Either { value }.bits }
    }

    /// # Safety
    ///
    /// The bytes must be a valid `T`.
    #[inline(always)]
    pub(crate) unsafe fn value(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { Either { bits: self }.value }
    }
}

/// Whether every bit pattern is a valid `T`.
pub(crate) fn takes_any_bits<T: Element>() -> bool {
    TypeId::of::<T>() == TypeId::of::<T::Bits>()
}

/// # Safety
///
/// `address` must point to a `P`, in memory that the running launch may access.
#[inline(always)]
pub(crate) unsafe fn reference_at<'a, P>(address: u64) -> &'a P {
    #[allow(clippy::transmute_ptr_to_ref, reason = "`&*` would put checks into dev builds")]
    // SAFETY: the caller's promise.
    unsafe {
        std::mem::transmute(DevicePtr::<P>::new(address).as_ptr())
    }
}

/// # Safety
///
/// `address` must point to a `T`, in memory that the running launch may access.
#[inline(always)]
pub(crate) unsafe fn slot<'a, T: Element>(address: u64) -> &'a Slot<Bits<T>> {
    // SAFETY: the caller's promise.
    unsafe { reference_at(address) }
}

/// Evaluates `$body` with `$word` as the widest word that every `$element` is aligned for. A kernel
/// that only moves those words serves many element types, and only the one in use is built.
macro_rules! with_word {
    ($element:ty, $word:ident => $body:expr) => {
        $crate::bits::with_word!(@each $element, $word => $body; u8, u16, u32, u64)
    };
    (@each $element:ty, $word:ident => $body:expr; $($narrow:ty),*) => {
        $(if const { align_of::<$element>() == size_of::<$narrow>() } {
            type $word = $narrow;
            $body
        } else)* {
            type $word = kernel_runtime::Vector4<u32>;
            $body
        }
    };
}
pub(crate) use with_word;
