//! The kernel's side of its reference parameters: each thread borrows them from a raw form that the
//! host sent.

use crate::compiler_abi::{gpu, on_device, spec};
use crate::{DevicePtr, Element, Pod, Slot};

/// A type that a kernel can take by value: any that is `Copy + Send + 'static`.
#[diagnostic::on_unimplemented(
    message = "a kernel can't take a `{Self}` by value, as each thread gets a copy of its bytes",
    note = "derive `Clone` and `Copy` for plain data; for a collection, upload the elements and take `&[T]`"
)]
// With the binder, rustc gives this trait's message and not `Copy`'s.
pub trait ByValue
where
    for<'any> Self: Copy + Send + 'static,
{
}

#[diagnostic::do_not_recommend]
impl<T: Copy + Send + 'static> ByValue for T {}

/// A type that a kernel can take as `&Self`.
///
/// # Safety
///
/// `from_raw` must be sound in every thread of a launch at once, for any raw value that an
/// [`Arg`](crate::Arg) or [`ArgMut`](crate::ArgMut) implementation gives for `Self`.
#[diagnostic::on_unimplemented(
    message = "a kernel can't take a reference to `{Self}`",
    note = "take `&[T]` to read a buffer and `&[Slot<T>]` to write one, or `&T` and `&Slot<T>` for a buffer of one element, with `T: Pod`; take anything else by value"
)]
pub unsafe trait Param {
    /// What is sent to the device. It holds addresses as [`DevicePtr`]s.
    type Raw: Copy + Send + 'static;

    /// Makes the parameter, inside a kernel.
    ///
    /// # Safety
    ///
    /// `raw` must be this thread's own copy of a value bound for the launch that is running.
    unsafe fn from_raw(raw: &Self::Raw) -> &Self;
}

/// A type that a kernel can take as `&mut Self`, because each thread reaches a different part.
///
/// # Safety
///
/// As for [`Param`]. No two threads may reach the same memory mutably through the result.
#[diagnostic::on_unimplemented(
    message = "`&mut {Self}` would alias between the threads of a kernel",
    note = "take `&[Slot<T>]` to share writable memory, or `&mut Exclusive<T>` to give each thread its own part"
)]
pub unsafe trait ParamMut: Param {
    /// Makes the parameter, inside a kernel.
    ///
    /// # Safety
    ///
    /// As for [`Param::from_raw`], and only once in each thread.
    unsafe fn from_raw_mut(raw: &mut Self::Raw) -> &mut Self;
}

// SAFETY: the memory is only read, by this kernel and by all that runs beside it.
unsafe impl<T: Element> Param for [T] {
    /// The first element, which is aligned and not null even in an empty slice, and the length.
    type Raw = (DevicePtr<T>, usize);

    #[inline(always)]
    unsafe fn from_raw(&(first, len): &Self::Raw) -> &Self {
        // SAFETY: the argument's access keeps these elements alive and unwritten.
        unsafe { slice(read_only(first), len) }
    }
}

// SAFETY: slots are made to be shared between threads.
unsafe impl<T: Pod> Param for [Slot<T>] {
    /// The first element, which is aligned and not null even in an empty slice, and the length.
    type Raw = (DevicePtr<T>, usize);

    #[inline(always)]
    unsafe fn from_raw(&(first, len): &Self::Raw) -> &Self {
        // SAFETY: the argument's access keeps these elements alive, no other argument reaches them,
        // and a slot has `T`'s layout.
        unsafe { slice(first.restrict().cast(), len) }
    }
}

// SAFETY: as for a slice of one.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element> Param for T {
    type Raw = DevicePtr<T>;

    #[inline(always)]
    unsafe fn from_raw(&element: &Self::Raw) -> &Self {
        // SAFETY: a launch runs only if the buffer has one element.
        unsafe { &slice(read_only(element), 1)[0] }
    }
}

// SAFETY: as for a slice of one.
unsafe impl<T: Pod> Param for Slot<T> {
    type Raw = DevicePtr<T>;

    #[inline(always)]
    unsafe fn from_raw(&element: &Self::Raw) -> &Self {
        // SAFETY: a launch runs only if the buffer has one element.
        unsafe { &slice(element.restrict().cast(), 1)[0] }
    }
}

/// # Safety
///
/// Nothing may write the memory at `first` during the launch.
#[inline(always)]
unsafe fn read_only<T>(first: DevicePtr<T>) -> DevicePtr<T> {
    if on_device() {
        // SAFETY: the caller's promise.
        DevicePtr::new(unsafe { gpu!(u64; spec::READ_ONLY, first.address()) })
    } else {
        first
    }
}

/// What a strided parameter holds: a value that nothing writes during the launch, or a [`Slot`].
pub trait ParamElement {
    /// Tells the compiler which of the two lies behind `address`.
    ///
    /// # Safety
    ///
    /// `address` must be a field of a kernel's argument, whose access is as `Self` says.
    #[inline(always)]
    unsafe fn declare(_address: u64) {}
}

impl<T> ParamElement for Slot<T> {}

impl<T: Element> ParamElement for T {
    #[inline(always)]
    unsafe fn declare(address: u64) {
        if on_device() {
            // SAFETY: the caller's promise.
            unsafe { gpu!((); spec::READ_ONLY_ARGUMENT, address) }
        }
    }
}

/// `slice::from_raw_parts` without the checks that a dev build would put into every kernel.
///
/// # Safety
///
/// As for `slice::from_raw_parts`: `first` must be aligned and not null, and `len` elements there
/// must stay valid for `'a`.
#[inline(always)]
unsafe fn slice<'a, T>(first: DevicePtr<T>, len: usize) -> &'a [T] {
    #[allow(clippy::transmute_ptr_to_ref)]
    // SAFETY: the caller vouches for the elements.
    unsafe {
        if on_device() {
            // So that reading a part of an aligned element still makes a wide load.
            gpu!((); "call llvm.assume", first.address() & const { align_of::<T>() as u64 - 1 } == 0);
        }
        std::mem::transmute(std::ptr::slice_from_raw_parts(first.as_ptr().cast_const(), len))
    }
}
