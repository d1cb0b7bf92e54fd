//! One field of a slot, as a slot of its own.

use crate::{PodFields, Slot};

/// One field or array element of a [`Slot`], as a `&Slot` with its own `get`, `set` and atomics.
///
/// The first argument is a slot or a reference to one. The second is a path of field names, tuple
/// indices and array indices. It costs what `&particles[i].force.x` does in CUDA C++: an offset,
/// and here a bounds check for each index.
///
/// ```
/// use kernel_runtime::prelude::*;
///
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Cell {
///     count: u32,
///     sums: [f32; 3],
/// }
///
/// #[kernel]
/// fn deposit(cells: &[Slot<Cell>], at: usize, axis: usize) {
///     field!(cells[at], count).atomic_add(1);
///     field!(cells[at], sums[axis]).atomic_add(0.5);
/// }
/// ```
///
/// Threads that use different fields of one slot do not race.
///
/// A field of a packed struct must be aligned, as it must be for a reference:
///
/// ```compile_fail,E0793
/// # use kernel_runtime::prelude::*;
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C, packed)]
/// struct Packed(u8, u32);
///
/// fn misaligned(slot: &Slot<Packed>) {
///     field!(slot, 1).atomic_add(1);
/// }
/// ```
///
/// The path can't go through a `Deref`, which would get a reference to memory that other threads
/// write. Name each field on the way, or use [`Slot::cast`].
///
/// ```compile_fail,E0382
/// # use kernel_runtime::prelude::*;
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Wrapper(Vector2<f32>);
///
/// impl std::ops::Deref for Wrapper {
///     type Target = Vector2<f32>;
///     fn deref(&self) -> &Vector2<f32> {
///         &self.0
///     }
/// }
///
/// fn through(slot: &Slot<Wrapper>) {
///     field!(slot, x).set(1.0);
/// }
/// ```
///
/// A private field stays private:
///
/// ```compile_fail,E0616
/// # use kernel_runtime::prelude::*;
/// fn private(slot: &Slot<Vector3<f32>>) {
///     field!(slot, padding[0]).set(1.0);
/// }
/// ```
///
/// The field borrows the slot:
///
/// ```compile_fail,E0521
/// # use kernel_runtime::prelude::*;
/// fn keep(_: &'static Slot<f32>) {}
/// fn escape(slot: &Slot<Vector2<f32>>) {
///     keep(field!(slot, x));
/// }
/// ```
///
/// And an index is safe code:
///
/// ```compile_fail,E0133
/// # use kernel_runtime::prelude::*;
/// unsafe fn index() -> usize { 0 }
/// fn sneak(slot: &Slot<[Vector2<f32>; 2]>) {
///     field!(slot, [index()].x).set(1.0);
/// }
/// ```
#[doc(alias = "offsetof", alias = "project", alias = "member")]
#[macro_export]
macro_rules! field {
    ($slot:expr, [$index:expr] $($rest:tt)*) => {
        $crate::__field!(@start ($slot) [$index] $($rest)*)
    };
    ($slot:expr, $($path:tt)+) => {
        $crate::__field!(@start ($slot) . $($path)+)
    };
}

/// Follows the path, one step at a time.
#[doc(hidden)]
#[macro_export]
macro_rules! __field {
    // The `match` keeps the expected type from reaching an `if` or a `match` in the argument.
    (@start ($slot:expr) $($path:tt)+) => {
        $crate::__field!((match &$slot { slot => $crate::__private::as_slot(slot) }) $($path)+)
    };
    (($slot:expr) $(,)?) => {
        $slot
    };
    (($slot:expr) [$index:expr] $($rest:tt)*) => {
        $crate::__field!((&$slot[$index]) $($rest)*)
    };
    (($slot:expr) . $name:tt $($rest:tt)*) => {
        $crate::__field!((match $slot {
            // SAFETY: the first closure compiles only if the field is aligned and is reached with
            // no `Deref`: a wildcard does not use a moved value, but a call of `deref` does.
            slot => unsafe {
                $crate::__private::project(
                    slot,
                    |a_field_must_not_be_behind_deref| {
                        let _aligned = &a_field_must_not_be_behind_deref.0.$name;
                        let _moved = a_field_must_not_be_behind_deref;
                        let _ = a_field_must_not_be_behind_deref.0.$name;
                    },
                    |whole| &raw mut (*whole).$name,
                )
            },
        }) $($rest)*)
    };
}

/// A `T` that is not `Copy`.
#[derive(Debug)]
pub struct Movable<T>(pub T);

/// Coerces the macro's argument.
#[inline(always)]
pub fn as_slot<T>(slot: &Slot<T>) -> &Slot<T> {
    slot
}

/// # Safety
///
/// `field` must give the address of an aligned field of the `T`, and must not access memory.
#[inline(always)]
pub unsafe fn project<T: PodFields<M>, M, F>(
    slot: &Slot<T>,
    _checks: impl FnOnce(Movable<T>),
    field: impl FnOnce(*mut T) -> *mut F,
) -> &Slot<F> {
    // SAFETY: the field lies in the slot, and `T` has no invariant that a write to it could break.
    unsafe { Slot::from_ptr(field(slot.as_ptr())) }
}
