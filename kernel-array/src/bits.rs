//! Loads and stores of any element by its address. They go through slots, so that the simulator
//! checks them.

use bytemuck::{Pod, Zeroable};
use kernel_runtime::{DevicePtr, Element, Slot};
use std::any::TypeId;

/// What an array can hold: any [`Pod`] type, `bool`, `char`, and plain enums that have a zero.
pub trait Item: Element + Zeroable {}

impl<T: Element + Zeroable> Item for T {}

/// The bytes of a `T`, which need not be valid.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Bits<T: Element>(T::Bits);

// SAFETY: `T::Bits` takes any bytes.
unsafe impl<T: Element> Zeroable for Bits<T> {}
// SAFETY: as above, and it has the layout of `T`, which has no padding.
unsafe impl<T: Element> Pod for Bits<T> {}

#[repr(C)]
union Either<T: Element> {
    value: T,
    bits: Bits<T>,
}

impl<T: Element> Bits<T> {
    // SAFETY: zeros are some bytes.
    pub(crate) const ZERO: Self = unsafe { std::mem::zeroed() };

    #[inline(always)]
    pub(crate) fn new(value: T) -> Self {
        // SAFETY: the two have one layout.
        unsafe { Either { value }.bits }
    }

    /// # Safety
    ///
    /// The bytes are those of a `T`.
    #[inline(always)]
    pub(crate) unsafe fn value(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { Either { bits: self }.value }
    }
}

/// Whether any bytes make a `T`.
pub(crate) fn takes_any_bits<T: Element>() -> bool {
    TypeId::of::<T>() == TypeId::of::<T::Bits>()
}

/// # Safety
///
/// A `P` is at `address`, and the running launch reaches it.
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
/// As for [`reference_at`].
#[inline(always)]
pub(crate) unsafe fn slot<'a, T: Element>(address: u64) -> &'a Slot<Bits<T>> {
    // SAFETY: the caller's promise.
    unsafe { reference_at(address) }
}
