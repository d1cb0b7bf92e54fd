//! Writable memory that threads share.

use super::plain::{self, Natural};
use crate::compiler_abi::on_device;
use crate::{Lane, Pod, Vector1, Vector2, Vector3, Vector4, sim};
use std::cell::UnsafeCell;
use std::ops::Deref;

/// One element of writable memory that threads share, global or shared.
///
/// [`get`](Self::get) and [`set`](Self::set) cost a plain load and store. If they race, the result
/// is some value of `T` and never undefined behaviour, and the simulator reports the race. The
/// atomic operations are described in [`atomic`](crate::atomic).
///
/// A slot that holds an array or a vector is also an array of slots, so `tile[y][x]` works.
/// [`field!`](crate::field) gives the slot of one field of a struct.
///
/// A slot can't be handed to a host thread:
///
/// ```compile_fail,E0277
/// fn share(slot: &kernel_runtime::Slot<u32>) {
///     std::thread::scope(|scope| drop(scope.spawn(|| slot.set(1))));
/// }
/// ```
///
/// Nor can it hold a type that a torn write could make invalid:
///
/// ```compile_fail,E0599
/// fn write(slot: &kernel_runtime::Slot<bool>) {
///     slot.set(true);
/// }
/// ```
#[repr(transparent)]
pub struct Slot<T>(UnsafeCell<T>);

impl<T: Pod> Slot<T> {
    /// Reads the value.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self) -> T {
        let from = self.as_ptr();
        // SAFETY: the pointer is this slot's.
        unsafe { if on_device() { plain::load::<T, Natural<T>>(from) } else { sim::load(from) } }
    }

    /// Writes the value.
    #[inline(always)]
    #[track_caller]
    pub fn set(&self, value: T) {
        let to = self.as_ptr();
        // SAFETY: the pointer is this slot's.
        unsafe {
            if on_device() {
                plain::store::<T, Natural<T>>(to, value)
            } else {
                sim::store(to, value)
            }
        }
    }

    /// The same bytes as a slot of `U`, which must have the size of `T` and at most its alignment.
    ///
    /// This reaches the parts of a type whose fields [`field!`](crate::field) can't name, as in
    /// `slot.cast::<[f32; 4]>()[1]` for a `glam::Vec4`.
    ///
    /// It can't raise the alignment, which an atomic relies on:
    ///
    /// ```compile_fail,E0080
    /// let _: fn(&kernel_runtime::Slot<[u32; 2]>) -> u64 = |slot| slot.cast::<u64>().atomic_add(1);
    /// ```
    ///
    /// Nor can it reach past the slot:
    ///
    /// ```compile_fail,E0080
    /// let _: fn(&kernel_runtime::Slot<u32>) = |slot| slot.cast::<[u32; 2]>()[1].set(1);
    /// ```
    #[doc(alias = "reinterpret_cast")]
    #[inline(always)]
    pub fn cast<U: Pod>(&self) -> &Slot<U> {
        const {
            assert!(size_of::<U>() == size_of::<T>(), "a slot's cast must keep its size");
            assert!(
                align_of::<U>() <= align_of::<T>(),
                "a slot's cast must not raise its alignment"
            );
        }
        // SAFETY: it is the same memory, aligned for `U`, and any bytes make both types.
        unsafe { Slot::from_ptr(self.as_ptr().cast()) }
    }
}

impl<T> Slot<T> {
    /// The value's address. The simulator does not see accesses through it.
    #[inline(always)]
    pub const fn as_ptr(&self) -> *mut T {
        self.0.get()
    }

    /// # Safety
    ///
    /// `value` must be aligned, and lie within a slot that is borrowed for `'a`.
    #[inline(always)]
    pub(super) unsafe fn from_ptr<'a>(value: *mut T) -> &'a Self {
        #[allow(clippy::transmute_ptr_to_ref, reason = "`&*` would put checks into dev builds")]
        // SAFETY: the caller's promise, and a slot has its value's layout.
        unsafe {
            std::mem::transmute(value)
        }
    }
}

impl<T, const N: usize> Deref for Slot<[T; N]> {
    type Target = [Slot<T>; N];

    #[inline(always)]
    fn deref(&self) -> &[Slot<T>; N] {
        // SAFETY: a slot has its value's layout, and both types allow writes to every byte.
        unsafe { &*self.0.get().cast() }
    }
}

macro_rules! vectors {
    ($($vector:ident $lanes:literal),*) => {$(
        impl<T: Lane> Deref for Slot<$vector<T>> {
            type Target = [Slot<T>; $lanes];

            #[inline(always)]
            fn deref(&self) -> &[Slot<T>; $lanes] {
                // SAFETY: a vector starts with its lanes, in order.
                unsafe { Slot::<[T; $lanes]>::from_ptr(self.as_ptr().cast()) }
            }
        }
    )*};
}
vectors!(Vector1 1, Vector2 2, Vector3 3, Vector4 4);

impl<T> std::fmt::Debug for Slot<T> {
    /// Shows no value, because reading it could race.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Slot").finish_non_exhaustive()
    }
}
