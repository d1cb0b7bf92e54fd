//! The host's side of a kernel's reference parameters.
//!
//! [`Arg`] and [`ArgMut`] turn a host value into a raw form with no pointer in it. Each thread
//! gets a copy of that, and borrows the parameter from it through [`Param`].

use crate::{Access, Param};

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
/// one that is `&mut P`, or whose type `P` mentions [`Slot`](crate::Slot).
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
