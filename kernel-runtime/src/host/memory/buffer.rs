//! Typed memory that kernels take as slices.

use super::storage::{Mut, Owned, Ref, Storage, StorageMut};
use crate::error::{Error, Located, Result};
use crate::exec::allocation::{Access, Allocation, Mode};
use crate::exec::copy;
use crate::host::launch::arg::like_slice;
use crate::{Arg, ArgMut, DevicePtr, Element, Exclusive, Pod, Slot};
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

/// Elements in a device's memory.
///
/// A kernel's `&[T]` takes `&Buffer<T>`, and its `&[Slot<T>]` takes `&mut Buffer<T>`. The borrow
/// ends when the launch is queued. Later work on the buffer waits its turn on any stream, and
/// dropping it frees the memory after its last use.
///
/// `S` tells how the memory is held: see [`Slice`], [`SliceMut`] and
/// [`HostBuffer`](crate::HostBuffer).
#[doc(alias("DeviceBuffer", "device_vector", "cudaFree"))]
#[derive(Clone, Copy)]
pub struct Buffer<T, S = Owned> {
    pub(crate) storage: S,
    /// In bytes, from the start of the allocation.
    offset: usize,
    len: usize,
    element: PhantomData<T>,
}

/// A part of a [`Buffer`], to read. It can't be written:
///
/// ```compile_fail,E0277
/// # let device = kernel_runtime::Device::simulator();
/// let x = device.zeros::<u32>(8).unwrap();
/// device.fill(&mut x.slice(..4), 1);
/// ```
pub type Slice<'a, T> = Buffer<T, Ref<'a>>;

/// A part of a [`Buffer`], to read and write. Nothing else can reach that part meanwhile:
///
/// ```compile_fail,E0502
/// # let device = kernel_runtime::Device::simulator();
/// let mut x = device.zeros::<u32>(8).unwrap();
/// device.copy(&x.slice(..4), &mut x.slice_mut(2..6));
/// ```
pub type SliceMut<'a, T> = Buffer<T, Mut<'a>>;

impl<T> Buffer<T> {
    pub(crate) fn new(allocation: Arc<Allocation>, len: usize) -> Self {
        Self::from_parts(Owned(allocation), 0, len)
    }
}

impl<T, S: Storage> Buffer<T, S> {
    pub(crate) fn from_parts(storage: S, offset: usize, len: usize) -> Self {
        Self { storage, offset, len, element: PhantomData }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first element. It is aligned and not null, even if there is none.
    ///
    /// The simulator can't see writes through it, so from here on it takes every element as written.
    pub fn as_device_ptr(&self) -> DevicePtr<T> {
        self.access().mark_written();
        self.access().as_device_ptr()
    }

    /// The elements, for a kernel to read. This is for implementing [`Arg`].
    #[inline]
    pub fn access(&self) -> Access<'_> {
        let bytes = self.offset..self.offset + self.len * size_of::<T>();
        Access::new(self.storage.lend().0, bytes, size_of::<T>(), Mode::Read)
    }

    /// The elements in `range`.
    ///
    /// # Panics
    ///
    /// If the range is not within the buffer.
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Slice<'_, T> {
        self.part(Ref, within(range, self.len))
    }

    /// Slices of `size` elements each. The last may be shorter.
    ///
    /// # Panics
    ///
    /// If `size` is zero.
    #[track_caller]
    pub fn chunks(&self, size: usize) -> impl ExactSizeIterator<Item = Slice<'_, T>> {
        chunks(self.len, size).map(|range| self.part(Ref, range))
    }

    fn part<'a, P: Storage>(
        &'a self,
        hold: fn(&'a Arc<Allocation>) -> P,
        range: Range<usize>,
    ) -> Buffer<T, P> {
        let offset = self.offset + range.start * size_of::<T>();
        Buffer::from_parts(hold(self.storage.lend().0), offset, range.len())
    }
}

impl<T, S: StorageMut> Buffer<T, S> {
    /// The elements, for a kernel to read and write. This is for implementing [`ArgMut`].
    #[inline]
    pub fn access_mut(&mut self) -> Access<'_> {
        self.access().to(Mode::Update)
    }

    /// Like [`slice`](Self::slice), to write.
    ///
    /// # Panics
    ///
    /// If the range is not within the buffer.
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> SliceMut<'_, T> {
        self.part(Mut, within(range, self.len))
    }

    /// The elements before `middle`, and the rest. One kernel can take both, and two streams can
    /// work on them at the same time.
    ///
    /// # Panics
    ///
    /// If `middle` is past the end.
    #[track_caller]
    pub fn split_at_mut(&mut self, middle: usize) -> (SliceMut<'_, T>, SliceMut<'_, T>) {
        (self.part(Mut, within(..middle, self.len)), self.part(Mut, middle..self.len))
    }

    /// Like [`chunks`](Self::chunks), to write.
    ///
    /// # Panics
    ///
    /// If `size` is zero.
    #[track_caller]
    pub fn chunks_mut(&mut self, size: usize) -> impl ExactSizeIterator<Item = SliceMut<'_, T>> {
        let whole = &*self;
        chunks(whole.len, size).map(|range| whole.part(Mut, range))
    }
}

impl<T: Element, S: Storage> Buffer<T, S> {
    /// Copies the elements to the host. It waits for the stream that last wrote the buffer.
    ///
    /// # Errors
    ///
    /// The failure of a kernel on that stream. The simulator also reports an element that nothing
    /// wrote.
    #[doc(alias = "copy_to_host")]
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let (from, mut all) = (self.access(), Vec::<T>::new());
        let room = all.try_reserve_exact(self.len);
        room.map_err(|_| Error::out_of_memory(from.len(), None)).located()?;
        // SAFETY: the vector has that much room, and `read` fills it with valid elements.
        unsafe {
            let to = std::slice::from_raw_parts_mut(all.as_mut_ptr().cast(), from.len());
            copy::read(&from.allocation.history.home(), from, to)?;
            all.set_len(self.len);
        }
        Ok(all)
    }

    /// The same bytes as elements of `U`.
    ///
    /// # Errors
    ///
    /// If the bytes are not a whole number of `U`s, or are not aligned for them.
    pub fn cast<U: Pod>(&self) -> Result<Slice<'_, U>> {
        let len = self.len_as::<U>()?;
        Ok(Buffer::from_parts(Ref(self.storage.lend().0), self.offset, len))
    }

    /// Like [`cast`](Self::cast), to write. Any bytes must be valid for both types:
    ///
    /// ```compile_fail,E0277
    /// let mut flags = kernel_runtime::Device::simulator().zeros::<bool>(4).unwrap();
    /// flags.cast_mut::<u8>();
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`cast`](Self::cast).
    pub fn cast_mut<U: Pod>(&mut self) -> Result<SliceMut<'_, U>>
    where
        T: Pod,
        S: StorageMut,
    {
        let len = self.len_as::<U>()?;
        Ok(Buffer::from_parts(Mut(self.storage.lend().0), self.offset, len))
    }

    fn len_as<U>(&self) -> Result<usize> {
        let (access, name) = (self.access(), std::any::type_name::<U>());
        let (bytes, size, align) = (access.len(), size_of::<U>(), align_of::<U>());
        if size == 0 || !bytes.is_multiple_of(size) {
            let why = format!("can't cast {bytes} bytes to `{name}`, whose size is {size}");
            return Err(Error::Invalid(why));
        }
        if !access.address().is_multiple_of(align as u64) {
            let start = access.start;
            let why =
                format!("can't cast from byte {start} to `{name}`, whose alignment is {align}");
            return Err(Error::Invalid(why));
        }
        Ok(bytes / size)
    }
}

#[track_caller]
fn within(range: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&before) => before as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    assert!(start <= end && end <= len as u128, "{start}..{end} is not within a buffer of {len}");
    start as usize..end as usize
}

#[track_caller]
fn chunks(len: usize, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    assert!(size != 0, "a chunk can't have size zero");
    (0..len).step_by(size).map(move |start| start..start + size.min(len - start))
}

impl<T, S: Storage> std::fmt::Debug for Buffer<T, S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (element, device) = (std::any::type_name::<T>(), &self.storage.lend().0.backend.info);
        write!(f, "[{element}; {}] on {device}", self.len)
    }
}

// SAFETY: the access is the elements, and a slice only reads them.
unsafe impl<T: Element, S: Storage> Arg<[T]> for Buffer<T, S> {
    #[inline]
    fn bind(&self) -> ((DevicePtr<T>, usize), Access<'_>) {
        ((self.access().as_device_ptr(), self.len), self.access())
    }
}

// SAFETY: the access is the elements, for writing.
unsafe impl<T: Pod, S: StorageMut> ArgMut<[Slot<T>]> for Buffer<T, S> {
    #[inline]
    fn bind_mut(&mut self) -> ((DevicePtr<T>, usize), Access<'_>) {
        ((self.access().as_device_ptr(), self.len), self.access_mut())
    }
}

// SAFETY: as above.
unsafe impl<T: Element, S: StorageMut, const N: usize> ArgMut<Exclusive<T, N>> for Buffer<T, S> {
    #[inline]
    fn bind_mut(&mut self) -> ((DevicePtr<T>, usize), Access<'_>) {
        ((self.access().as_device_ptr(), self.len), self.access_mut())
    }
}

like_slice!(read [S: Storage] Buffer<T, S>);
like_slice!(write [S: StorageMut] Buffer<T, S>);
