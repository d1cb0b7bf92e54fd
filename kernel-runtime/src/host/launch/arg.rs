//! The host's side of a kernel's reference parameters.
//!
//! [`Arg`] and [`ArgMut`] turn a host value into a raw form with no pointer in it. Each thread
//! gets a copy of that, and borrows the parameter from it through [`Param`].

use crate::{Access, DevicePtr, Param};
use std::rc::Rc;
use std::sync::Arc;

/// A host value whose shared reference is an argument for the parameter `&P`.
///
/// # Safety
///
/// The [`Access`] must cover all that the kernel can reach through the raw value, with the right
/// mode. The borrow ends before the kernel runs, so the access is all that protects the memory.
#[diagnostic::on_unimplemented(
    message = "`&{Self}` is not an argument for a kernel parameter of type `&{P}`",
    note = "a kernel reads device memory: pass a `Buffer` of the same element type, such as `device.upload(..)` gives; a kernel takes a host's value by value, with no `&`"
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

macro_rules! forward {
    (read: $($reader:ty),*; write: $($writer:ty),*) => {
        $(
            // SAFETY: forwards to `A`.
            unsafe impl<P: Param + ?Sized, A: Arg<P> + ?Sized> Arg<P> for $reader {
                #[inline]
                fn bind(&self) -> (P::Raw, Access<'_>) {
                    A::bind(self)
                }
            }
        )*
        $(
            // SAFETY: forwards to `A`.
            unsafe impl<P: Param + ?Sized, A: ArgMut<P> + ?Sized> ArgMut<P> for $writer {
                #[inline]
                fn bind_mut(&mut self) -> (P::Raw, Access<'_>) {
                    A::bind_mut(self)
                }
            }
        )*
    };
}
forward!(read: &A, &mut A, Box<A>, Rc<A>, Arc<A>; write: &mut A, Box<A>);

/// Turns the binding of a slice into that of its only element.
#[inline]
pub(crate) fn only_element<T>(
    ((first, len), access): ((DevicePtr<T>, usize), Access<'_>),
) -> (DevicePtr<T>, Access<'_>) {
    (first, Access { is_misfit: len != 1, ..access })
}

/// Makes an argument for a slice an argument for `&T` or `&Slot<T>`, and for closures.
macro_rules! like_slice {
    (read [$($generics:tt)*] $buffer:ty) => {
        // SAFETY: a launch is refused unless the access is one element.
        unsafe impl<T: Element, $($generics)*> Arg<T> for $buffer {
            #[inline]
            fn bind(&self) -> (DevicePtr<T>, Access<'_>) {
                $crate::host::launch::arg::only_element(Arg::<[T]>::bind(self))
            }
        }

        $crate::__args!([T: Element, $($generics)*] &$buffer => [T], Arg::<[T]>::bind);
    };
    (write [$($generics:tt)*] $buffer:ty) => {
        // SAFETY: a launch is refused unless the access is one element.
        unsafe impl<T: Pod, $($generics)*> ArgMut<Slot<T>> for $buffer {
            #[inline]
            fn bind_mut(&mut self) -> (DevicePtr<T>, Access<'_>) {
                $crate::host::launch::arg::only_element(ArgMut::<[Slot<T>]>::bind_mut(self))
            }
        }

        $crate::__args!(
            [T: Pod, $($generics)*] &mut $buffer => [Slot<T>], ArgMut::<[Slot<T>]>::bind_mut
        );
    };
}
pub(crate) use like_slice;
