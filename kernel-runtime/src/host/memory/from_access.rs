//! From an [`Access`] back to a buffer, for containers that other crates build on buffers.

use super::storage::{Mut, Owned, Ref, Storage};
use crate::exec::allocation::{Access, Allocation, Mode};
use crate::host::{Buffer, Slice, SliceMut};
use std::sync::Arc;

/// Like [`Buffer::access`], for as long as the slice's own borrow lasts.
impl<'a, T> From<Slice<'a, T>> for Access<'a> {
    fn from(slice: Slice<'a, T>) -> Self {
        outliving(slice.storage.0, slice.access())
    }
}

/// Like [`Buffer::access_mut`], for as long as the slice's own borrow lasts.
impl<'a, T> From<SliceMut<'a, T>> for Access<'a> {
    fn from(slice: SliceMut<'a, T>) -> Self {
        outliving(slice.storage.0, slice.access()).to(Mode::Update)
    }
}

/// The bytes of `access`, under a longer borrow of its allocation.
fn outliving<'a>(allocation: &'a Arc<Allocation>, access: Access<'_>) -> Access<'a> {
    let Access { start, end, element, mode, .. } = access;
    Access::new(allocation, start..end, element, mode)
}

impl<'a> Access<'a> {
    /// The same bytes, only to read.
    #[inline]
    #[must_use]
    pub fn read_only(self) -> Self {
        self.to(Mode::Read)
    }

    /// The bytes as elements to read.
    ///
    /// # Safety
    ///
    /// They came from a buffer, and are a whole number of aligned and valid `T`s, which have a
    /// size. No launch that takes the result also writes them.
    pub unsafe fn as_slice<T>(self) -> Slice<'a, T> {
        self.held_as(Ref(self.allocation))
    }

    /// The bytes as elements to read and write.
    ///
    /// # Safety
    ///
    /// As for [`as_slice`](Self::as_slice). This access may write, and nothing else reaches the
    /// bytes while the result is in use.
    pub unsafe fn as_slice_mut<T>(self) -> SliceMut<'a, T> {
        self.held_as(Mut(self.allocation))
    }

    /// The bytes as a buffer that keeps their allocation alive.
    ///
    /// # Safety
    ///
    /// As for [`as_slice_mut`](Self::as_slice_mut), and the allocation is not a host buffer's.
    pub unsafe fn to_buffer<T>(self) -> Buffer<T> {
        self.held_as(Owned(self.allocation.clone()))
    }

    fn held_as<T, S: Storage>(self, storage: S) -> Buffer<T, S> {
        Buffer::from_parts(storage, self.start, self.len() / size_of::<T>())
    }
}
