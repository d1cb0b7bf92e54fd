//! How a kernel's reference parameters travel from the host to each thread.
//!
//! The host's value becomes a pointer-free raw form through [`Arg`] or [`ArgMut`]. Each thread
//! gets a copy of that, and borrows the parameter from it through [`Param`] or [`ParamMut`].

use crate::compiler_abi::{gpu, on_device, spec};
use crate::{Access, DevicePtr, Pod, Slot};
use bytemuck::{CheckedBitPattern, NoUninit};

/// What a buffer can hold: a type with no padding and no pointer. That is any [`Pod`] type, and
/// also `bool`, `char` and plain enums, which can't go in a [`Slot`].
pub trait Element: NoUninit + CheckedBitPattern {}

impl<T: NoUninit + CheckedBitPattern> Element for T {}

/// A type that a kernel can take as `&Self`.
///
/// # Safety
///
/// `from_raw` must be sound in every thread of a launch at once, for any raw value that an
/// [`Arg`] or [`ArgMut`] implementation gives for `Self`.
#[diagnostic::on_unimplemented(
    message = "a kernel can't take a reference to `{Self}`",
    note = "take `&[T]` to read a buffer and `&[Slot<T>]` to write one, with `T: Pod`; take anything else by value"
)]
pub unsafe trait Param {
    /// What is sent to the device. It holds addresses as [`DevicePtr`]s.
    type Raw: Copy + Send + 'static;

    /// Makes the parameter, inside a kernel.
    ///
    /// # Safety
    ///
    /// `raw` is this thread's own copy of a value bound for the launch that is running.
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

/// A host value whose shared reference is an argument for the parameter `&P`.
///
/// # Safety
///
/// The [`Access`] must cover all that the kernel can reach through the raw value, with the right
/// mode. The borrow ends before the kernel runs, so the access is all that protects the memory.
#[diagnostic::on_unimplemented(
    message = "`&{Self}` is not an argument for a kernel parameter of type `&{P}`",
    note = "a kernel reads device memory: pass a `Buffer` of the same element type, such as `device.upload(..)` gives"
)]
pub unsafe trait Arg<P: Param + ?Sized> {
    /// The raw value, and the memory that it reaches.
    fn bind(&self) -> (P::Raw, Access<'_>);
}

/// A host value whose mutable reference is an argument for a parameter that the kernel writes:
/// one that is `&mut P`, or whose type `P` mentions [`Slot`].
///
/// # Safety
///
/// As for [`Arg`]. For `[Slot<T>]` and [`Exclusive`](crate::Exclusive), no other argument of the
/// launch may reach the same memory.
#[diagnostic::on_unimplemented(
    message = "`&mut {Self}` is not an argument for a kernel parameter that refers to `{P}`",
    note = "a kernel writes device memory: pass a `Buffer` of the same element type, such as `device.zeros(..)` gives"
)]
pub unsafe trait ArgMut<P: Param + ?Sized> {
    /// The raw value, and the memory that it reaches.
    fn bind_mut(&mut self) -> (P::Raw, Access<'_>);
}

// SAFETY: forwards to `A`.
unsafe impl<P: Param + ?Sized, A: Arg<P> + ?Sized> Arg<P> for &A {
    #[inline]
    fn bind(&self) -> (P::Raw, Access<'_>) {
        A::bind(self)
    }
}

// SAFETY: forwards to `A`.
unsafe impl<P: Param + ?Sized, A: Arg<P> + ?Sized> Arg<P> for &mut A {
    #[inline]
    fn bind(&self) -> (P::Raw, Access<'_>) {
        A::bind(self)
    }
}

// SAFETY: forwards to `A`.
unsafe impl<P: Param + ?Sized, A: ArgMut<P> + ?Sized> ArgMut<P> for &mut A {
    #[inline]
    fn bind_mut(&mut self) -> (P::Raw, Access<'_>) {
        A::bind_mut(self)
    }
}

// SAFETY: the memory is only read, by this kernel and by all that runs beside it.
unsafe impl<T: Element> Param for [T] {
    /// The first element, which is aligned and not null even in an empty slice, and the length.
    type Raw = (DevicePtr<T>, usize);

    #[inline(always)]
    unsafe fn from_raw(&(first, len): &Self::Raw) -> &Self {
        let mut address = first.address();
        // SAFETY: the argument's access keeps these elements alive and unwritten.
        unsafe {
            if on_device() {
                address = gpu!(u64; spec::READ_ONLY, address);
            }
            slice(DevicePtr::new(address), len)
        }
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

/// What a strided parameter holds: a value that nothing writes during the launch, or a [`Slot`].
pub trait ParamElement {
    /// Tells the compiler which of the two lies behind `address`.
    ///
    /// # Safety
    ///
    /// It is a field of a kernel's argument, whose access is as `Self` says.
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
