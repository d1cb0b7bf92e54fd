//! Writable memory that threads share.

use super::plain::{self, Natural};
use crate::compiler_abi::on_device;
use crate::{Pod, sim};
use std::cell::UnsafeCell;
use std::ops::Deref;

/// One element of writable memory that threads share, global or shared.
///
/// [`get`](Self::get) and [`set`](Self::set) cost a plain load and store. If they race, the result
/// is some value of `T` and never undefined behaviour, and the simulator reports the race. The
/// atomic operations are described in [`atomic`](crate::atomic).
///
/// A slot that holds an array is also an array of slots, so `tile[y][x]` works.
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

    /// The value's address. The simulator does not see accesses through it.
    #[inline(always)]
    pub const fn as_ptr(&self) -> *mut T {
        self.0.get()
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

impl<T> std::fmt::Debug for Slot<T> {
    /// Shows no value, because reading it could race.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Slot").finish_non_exhaustive()
    }
}
