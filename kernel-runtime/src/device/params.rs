//! The kernel's side of a parameter that holds several buffers.

use super::param::Param;
use crate::base::for_each_tuple;
use kernel_image::contract::buffers::Buffers;

/// As large as an `Access`.
pub(crate) type AccessRoom = [u64; 7];

/// A parameter of any number of buffers, as one type that generic code can name.
///
/// It is implemented for `&'static P`, for tuples and `Option`s, and by
/// [`#[derive(Params)]`](macro@crate::Params) for a struct with `'static` as its lifetime. Only
/// libraries that pass a caller's buffers on to a closure need to name it:
///
/// ```
/// use kernel_runtime::prelude::*;
/// use kernel_runtime::SharedParams;
///
/// #[kernel]
/// fn generate<P: SharedParams>(
///     data: P::InKernel<'_>,
///     out: &mut Exclusive<f32>,
///     f: impl Fn(P::InKernel<'_>, usize) -> f32,
/// ) {
///     for (i, out) in out.iter_mut() {
///         *out = f(P::copy(&data), i);
///     }
/// }
///
/// fn product(device: &Device, x: &Buffer<f32>, y: &Buffer<f32>, out: &mut Buffer<f32>) {
///     device.launch(x.len(), generate((x, y), out, |(x, y), i| x[i] * y[i])).unwrap();
/// }
/// ```
///
/// # Safety
///
/// Only this crate and the derive may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has a lifetime, but is not a struct of buffers",
    note = "put `#[derive(Params)]` on it"
)]
pub unsafe trait Params: 'static {
    /// The parameter as a kernel holds it.
    type InKernel<'a>;

    /// What is sent to the device.
    #[doc(hidden)]
    type Raw: Copy + Send + 'static;

    /// A type as large as an `Access` for each buffer.
    #[doc(hidden)]
    type Room;

    #[doc(hidden)]
    const BUFFERS: Buffers;

    /// # Safety
    ///
    /// As for [`ParamMut::from_raw_mut`](crate::ParamMut::from_raw_mut).
    #[doc(hidden)]
    unsafe fn from_raw(raw: &mut Self::Raw) -> Self::InKernel<'_>;
}

/// [`Params`] with no `&mut` in them, which a kernel can hand to a closure again and again.
///
/// # Safety
///
/// `InKernel` must hold only shared references and `Copy` values.
#[diagnostic::on_unimplemented(
    message = "a closure can't take `{Self}`, since each call would need its own `&mut`",
    note = "write through `&[Slot<T>]` in place of `&mut Exclusive<T>`"
)]
pub unsafe trait SharedParams: Params {
    /// Another borrow of the same buffers.
    #[inline(always)]
    fn copy<'a>(params: &Self::InKernel<'a>) -> Self::InKernel<'a> {
        // SAFETY: every field is `Copy`.
        unsafe { std::mem::transmute_copy(params) }
    }
}

// SAFETY: forwards to `P`.
unsafe impl<P: Param + ?Sized + 'static> Params for &'static P {
    type InKernel<'a> = &'a P;
    type Raw = P::Raw;
    type Room = AccessRoom;
    const BUFFERS: Buffers = Buffers::One;

    #[inline(always)]
    unsafe fn from_raw(raw: &mut P::Raw) -> &P {
        // SAFETY: the caller's promise.
        unsafe { P::from_raw(raw) }
    }
}

// SAFETY: it is a shared reference.
unsafe impl<P: Param + ?Sized + 'static> SharedParams for &'static P {}

// SAFETY: forwards to `P`.
unsafe impl<P: Params> Params for Option<P> {
    type InKernel<'a> = Option<P::InKernel<'a>>;
    type Raw = Option<P::Raw>;
    type Room = P::Room;
    const BUFFERS: Buffers = P::BUFFERS;

    #[inline(always)]
    unsafe fn from_raw(raw: &mut Self::Raw) -> Self::InKernel<'_> {
        // SAFETY: the caller's promise.
        raw.as_mut().map(|raw| unsafe { P::from_raw(raw) })
    }
}

// SAFETY: as for `P`.
unsafe impl<P: SharedParams> SharedParams for Option<P> {}

macro_rules! tuple {
    ($($part:ident $at:tt),*) => {
        // SAFETY: forwards to each part.
        unsafe impl<$($part: Params),*> Params for ($($part,)*) {
            type InKernel<'a> = ($($part::InKernel<'a>,)*);
            type Raw = ($($part::Raw,)*);
            type Room = ($($part::Room,)*);
            const BUFFERS: Buffers =
                Buffers::Fields { fields: &[$((stringify!($at), $part::BUFFERS)),*] };

            #[inline(always)]
            #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "for `()`")]
            unsafe fn from_raw(raw: &mut Self::Raw) -> Self::InKernel<'_> {
                // SAFETY: the caller's promise.
                unsafe { ($($part::from_raw(&mut raw.$at),)*) }
            }
        }

        // SAFETY: as for each part.
        unsafe impl<$($part: SharedParams),*> SharedParams for ($($part,)*) {}
    };
}
for_each_tuple!(tuple);
