//! Memory that both the host and a device reach.

use super::storage::Host;
use crate::Element;
use crate::error::{Located, Result};
use crate::exec::allocation::{Access, Allocation, Mode, layout_of};
use crate::exec::backend::Placement;
use crate::exec::copy;
use crate::exec::hazards::HostBorrow;
use crate::host::{Buffer, Stream};
use bytemuck::Zeroable;
use std::ops::{Deref, DerefMut};
use std::ptr::{slice_from_raw_parts_mut, with_exposed_provenance_mut};

/// A [`Buffer`] whose elements the host can also borrow.
///
/// Copies to and from it are asynchronous and run at the bus's full speed, and a kernel can take
/// it as an argument. The host can't touch it while that work is in flight, since `read` and
/// `write` wait, and the work can't be queued while the host has it:
///
/// ```compile_fail,E0502
/// # let device = kernel_runtime::Device::simulator();
/// let mut host = device.pinned::<u32>(4).unwrap();
/// let elements = host.read().unwrap();
/// device.fill(&mut host, 1);
/// println!("{}", elements[0]);
/// ```
pub type HostBuffer<T> = Buffer<T, Host>;

impl Stream {
    /// `len` zeros in host memory that is pinned, and mapped for the device. A kernel that takes
    /// it reads and writes across the bus.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if it does not fit.
    #[doc(alias("cudaMallocHost", "cudaHostAlloc"))]
    #[track_caller]
    pub fn pinned<T: Element + Zeroable>(&self, len: usize) -> Result<HostBuffer<T>> {
        self.host_buffer(len, Placement::Pinned).located()
    }

    /// `len` zeros in managed memory, whose pages move to whichever side touches them.
    ///
    /// # Errors
    ///
    /// If it does not fit, or the device has no [managed
    /// memory](crate::DeviceInfo::managed_memory).
    #[doc(alias = "cudaMallocManaged")]
    #[track_caller]
    pub fn managed<T: Element + Zeroable>(&self, len: usize) -> Result<HostBuffer<T>> {
        self.host_buffer(len, Placement::Managed).located()
    }

    fn host_buffer<T: Zeroable>(&self, len: usize, at: Placement) -> Result<HostBuffer<T>> {
        let allocation = Allocation::new(self.queue(), layout_of::<T>(len)?, at)?;
        let all = allocation.whole(Mode::Replace);
        // SAFETY: the host reaches the memory, and nothing else knows of it yet.
        unsafe { first::<u8>(all).write_bytes(0, all.len()) };
        all.mark_written();
        Ok(Buffer::from_parts(Host(allocation), 0, len))
    }
}

fn first<T>(access: Access<'_>) -> *mut T {
    with_exposed_provenance_mut(access.address() as usize)
}

impl<T: Element> HostBuffer<T> {
    /// Waits for the work that writes the buffer, and borrows its elements.
    ///
    /// # Errors
    ///
    /// The failure of a kernel that it waits for, or an error if a graph that is being recorded
    /// writes the buffer.
    #[track_caller]
    pub fn read(&self) -> Result<impl Deref<Target = [T]>> {
        let borrowed = Borrowed::new(self.access(), self.len()).located()?;
        copy::check_written(self.access())?;
        Ok(borrowed)
    }

    /// Waits for all work on the buffer, and borrows its elements to change them.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    #[track_caller]
    pub fn write(&mut self) -> Result<impl DerefMut<Target = [T]>> {
        let (len, access) = (self.len(), self.access_mut());
        let borrowed = Borrowed::new(access, len).located()?;
        access.mark_written();
        Ok(borrowed)
    }
}

/// The `HostBorrow` keeps away a graph, which holds the memory without borrowing the buffer.
struct Borrowed<'a, T> {
    elements: *mut [T],
    _borrow: HostBorrow<'a>,
}

// SAFETY: it is a reference to the elements.
unsafe impl<T: Send + Sync> Send for Borrowed<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Borrowed<'_, T> {}

impl<'a, T> Borrowed<'a, T> {
    fn new(access: Access<'a>, len: usize) -> Result<Self> {
        let elements = slice_from_raw_parts_mut(first(access), len);
        Ok(Self { elements, _borrow: HostBorrow::new(access)? })
    }
}

impl<T> Deref for Borrowed<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the elements are valid, and the borrow keeps writers away.
        unsafe { &*self.elements }
    }
}

impl<T> DerefMut for Borrowed<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: only `write` lets this be called, and its borrow keeps all others away.
        unsafe { &mut *self.elements }
    }
}
