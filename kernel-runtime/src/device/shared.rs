//! Memory that the threads of one block share.

use super::special_register;
use crate::compiler_abi::{gpu, on_device, shared_site, spec};
use crate::{Pod, PodFields, Slot, Tile, ptx, sim};
use std::cell::Cell;
use std::ops::Deref;

/// Shared memory: one allocation in each block for each call site and instantiation.
///
/// | Written | Type |
/// |---|---|
/// | `shared![f32; 256]` | `&[Slot<f32>; 256]` |
/// | `shared![[f32; 33]; 32]` | 32 rows of 33, used as `tile[y][x].get()` |
/// | `shared![u32]` | `&Slot<u32>` |
/// | `shared![(f64, u32); 32]` | 32 [tuples](PodFields), used as `best[i].get_fields()` |
///
/// It starts uninitialised. Bind it with `let`: the borrow then ends with the enclosing scope, so it
/// can't outlive the block:
///
/// ```compile_fail,E0515
/// use kernel_runtime::prelude::*;
/// fn escape() -> &'static [Slot<u32>; 4] {
///     let tile = shared![u32; 4];
///     tile
/// }
/// ```
#[doc(alias = "__shared__")]
#[macro_export]
macro_rules! shared {
    ($element:ty; $len:expr) => {
        &**$crate::__shared!([$element; $len], $element)
    };
    ($element:ty) => {
        &*$crate::__shared!($element, $element)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __shared {
    ($whole:ty, $element:ty) => {
        // SAFETY: `shared!` gives only a borrow of the temporary, which ends with the scope.
        unsafe { $crate::__private::StaticShared::<$whole>::new::<$element, _, _>(|| ()) }
    };
}

/// The temporary that [`shared!`] borrows from.
#[derive(Debug)]
pub struct StaticShared<T>(*const Slot<T>);

impl<T> StaticShared<T> {
    /// Arrays that can hold a whole vector are aligned for one.
    const ALIGN: usize = {
        let vector = if size_of::<T>() < 16 { size_of::<T>().next_power_of_two() } else { 16 };
        if align_of::<T>() > vector { align_of::<T>() } else { vector }
    };

    /// The allocation that belongs to the call site whose closure has the type `F`.
    ///
    /// # Safety
    ///
    /// `T` must be `E` or an array of it, and the result must not outlive the running thread.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn new<E: PodFields<M>, M, F>(_site: F) -> Self {
        let first = if on_device() {
            // SAFETY: the operands are constants.
            unsafe {
                gpu!(*mut u8; spec::SHARED, shared_site::<(F, T)> as *const (), const { size_of::<T>() }, Self::ALIGN)
            }
        } else {
            sim::shared(typeid::of::<(F, T)>(), size_of::<T>(), Self::ALIGN)
        };
        Self(first.cast())
    }
}

impl<T> Deref for StaticShared<T> {
    type Target = Slot<T>;

    #[inline(always)]
    fn deref(&self) -> &Slot<T> {
        // SAFETY: the memory lasts as long as the block, and any bytes make a `T`.
        unsafe { &*self.0 }
    }
}

/// The block's dynamic shared memory, whose size the launch gives, as a [`&DynamicShared`](DynamicShared).
///
/// Each use starts again at the first byte, so use it once and pass the result to helpers. The
/// borrow ends with the enclosing scope:
///
/// ```compile_fail,E0515
/// use kernel_runtime::prelude::*;
/// fn escape() -> &'static [Slot<u32>] {
///     let memory = dynamic_shared!();
///     memory.take(4)
/// }
/// ```
#[doc(alias = "extern __shared__")]
#[macro_export]
macro_rules! dynamic_shared {
    () => {
        // SAFETY: the expansion gives only a borrow of the temporary, which ends with the scope.
        &unsafe { $crate::DynamicShared::__new() }
    };
}

/// The alignment of dynamic shared memory's first byte.
pub(crate) const DYNAMIC_ALIGN: usize = 128;

/// A bump allocator of dynamic shared memory. [`dynamic_shared!`] makes one.
///
/// Its slices do not overlap. Threads that make the same calls in the same order get the same slices.
#[derive(Debug)]
pub struct DynamicShared {
    first: *mut u8,
    len: usize,
    used: Cell<usize>,
}

impl DynamicShared {
    /// # Safety
    ///
    /// The result must not outlive the running thread.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub unsafe fn __new() -> Self {
        let (first, len) = if on_device() {
            // SAFETY: it only gives an address.
            let first = unsafe { gpu!(*mut u8; spec::DYNAMIC_SHARED) };
            // The padding folds to zero unless the kernel is linked with other code or built for a
            // debugger. The launch then allocates extra bytes for it.
            let padding = ptx::shared_address(first).wrapping_neg() & (DYNAMIC_ALIGN as u32 - 1);
            let len = special_register!("dynamic_smem_size").saturating_sub(padding);
            (first.wrapping_add(padding as usize), len as usize)
        } else {
            sim::dynamic_shared()
        };
        Self { first, len, used: Cell::new(0) }
    }

    /// Where the next `T` would start, and how many fit from there.
    #[inline(always)]
    fn room<T>(&self) -> (usize, usize) {
        const {
            assert!(
                align_of::<T>() <= DYNAMIC_ALIGN,
                "an element of dynamic shared memory must have an alignment of at most 128"
            )
        };
        const { assert!(size_of::<T>() > 0, "an element of shared memory must not be zero-sized") };
        let start = self.used.get().wrapping_add(align_of::<T>() - 1) & !(align_of::<T>() - 1);
        (start, self.len.saturating_sub(start) / size_of::<T>())
    }

    /// The next `len` elements, after any padding that their alignment needs.
    ///
    /// # Panics
    ///
    /// If the launch gave too few bytes.
    #[inline]
    #[track_caller]
    pub fn take<T: Pod>(&self, len: usize) -> &[Slot<T>] {
        let (start, room) = self.room::<T>();
        assert!(len <= room, "dynamic shared memory has room for {room} more elements, not {len}");
        self.used.set(start.wrapping_add(len.wrapping_mul(size_of::<T>())));
        // SAFETY: the elements are aligned and inside the block's memory, and any bytes make a `T`.
        unsafe { std::slice::from_raw_parts(self.first.wrapping_add(start).cast(), len) }
    }

    /// The next `len` tiles. Aligning them takes up to 1,024 bytes more than their size, whatever
    /// came before.
    ///
    /// # Panics
    ///
    /// If the launch gave too few bytes.
    #[inline]
    #[track_caller]
    pub fn tiles<T: Pod, const ROWS: usize, const COLUMNS: usize>(
        &self,
        len: usize,
    ) -> &[Tile<T, ROWS, COLUMNS>] {
        const { assert!(Tile::<T, ROWS, COLUMNS>::BYTES > 0) };
        // The worst-case padding is always reserved, so that what fits is the same on every device.
        let (start, size) = ((self.used.get() + 127) & !127, size_of::<Tile<T, ROWS, COLUMNS>>());
        let latest = start + (1024 - 128);
        let room = self.len.saturating_sub(latest) / size;
        assert!(len <= room, "dynamic shared memory has room for {room} more tiles, not {len}");
        self.used.set(latest.wrapping_add(len.wrapping_mul(size)));
        let first = self.first.wrapping_add(start);
        let padding = ptx::shared_address(first).wrapping_neg() & (1024 - 128);
        let first = first.wrapping_add(padding as usize).cast();
        // SAFETY: the tiles are aligned and inside the block's memory, and they hold only slots.
        unsafe { &*std::ptr::slice_from_raw_parts(first, len) }
    }

    /// As many elements as still fit.
    #[inline]
    #[track_caller]
    pub fn rest<T: Pod>(&self) -> &[Slot<T>] {
        self.take(self.room::<T>().1)
    }
}
