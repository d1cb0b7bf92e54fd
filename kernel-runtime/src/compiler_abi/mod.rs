//! How code in this crate tells the compiler what it means on a GPU.
//!
//! A function that differs between the back ends branches on [`on_device`]. One arm is the
//! simulator's version. The other is a [`gpu!`] operation, which the compiler replaces.
//! The compiler knows the items here by their paths, which are in `kernel_image::contract::symbol`.

pub use kernel_image::contract::operation as spec;

use std::cell::UnsafeCell;
use std::marker::PhantomData;

/// A value that rustc must load and that the compiler can replace.
pub struct Flag(UnsafeCell<bool>);

// SAFETY: nothing writes to it.
unsafe impl Sync for Flag {}

/// False in the program. The compiler makes it true.
pub static ON_DEVICE: Flag = Flag(UnsafeCell::new(false));

/// Whether this code runs on a GPU. It is a constant there, and the other arm is dropped before
/// the compiler looks at what it calls.
#[inline(always)]
pub fn on_device() -> bool {
    // SAFETY: nothing writes to the flag, which is a `bool` in a transparent cell.
    unsafe { *(&raw const ON_DEVICE.0).cast::<bool>() }
}

/// What [`gpu!`] calls, through a pointer cast to each operation's own signature.
#[inline(never)]
pub fn operation(spec: &'static str) {
    unreachable!("`{spec}` exists only on a GPU")
}

/// `gpu!(Result; spec, operands..)` is one operation on the GPU. It needs `unsafe`, and must be
/// reached only where [`on_device`] holds.
/// [`spec`] lists the operations.
#[doc(hidden)]
#[macro_export]
macro_rules! __gpu {
    (@infer $operand:expr) => { _ };
    ($result:ty; $spec:expr $(, $operand:expr)* $(,)?) => {
        ::core::mem::transmute::<*const (), fn(&'static str $(, $crate::__gpu!(@infer $operand))*) -> $result>(
            $crate::__private::operation as *const (),
        )($spec $(, $operand)*)
    };
}
pub(crate) use __gpu as gpu;

/// Runs one thread. The compiler builds a kernel for each instance whose address is in a constant.
///
/// # Safety
///
/// `body` points to an `F`: the generated kernel passes the address of its closure parameter.
pub unsafe fn entry<F: Fn()>(body: *const ()) {
    // SAFETY: the caller's promise.
    unsafe { (*body.cast::<F>())() }
}

/// One function for each `shared!`, since the closure's type is unique to it. The compiler reads
/// the parameter's type.
pub fn shared_site<F>(_: PhantomData<F>) {}

/// Never called. Its debug info describes `T`, and rustc names its parameter only where C passes
/// `T` as one scalar, which is the only trace that `repr(transparent)` leaves.
#[inline(never)]
pub extern "C" fn type_probe<T>(value: T) {
    std::mem::forget(value);
}

#[cfg(test)]
mod tests;
