//! One block of memory, and the parts of it that work reaches.

use super::backend::{ALIGN, Backend, Backing, Placement};
use super::hazards::History;
use super::queue::{Queue, Work};
use crate::DevicePtr;
use crate::driver::CudarcArg;
use crate::error::{Error, Result};
use std::alloc::Layout;
use std::ops::Range;
use std::sync::Arc;

/// Memory that is freed when its last owner is dropped and its last use is done.
pub(crate) struct Allocation {
    pub backend: Arc<Backend>,
    pub backing: Backing,
    /// Aligned and not zero, even if there are no bytes.
    pub address: u64,
    pub bytes: usize,
    /// It is page-locked memory of the host, or stands for that on a simulator.
    pub is_pinned: bool,
    pub history: History,
}

/// The layout of `len` elements, or the error for too many.
pub(crate) fn layout_of<T>(len: usize) -> Result<Layout> {
    Layout::array::<T>(len).map_err(|_| {
        let size = size_of::<T>();
        Error::Invalid(format!("the size of {len} elements of {size} bytes overflows"))
    })
}

impl Allocation {
    /// Unwritten memory, ordered on `queue`.
    pub fn new(queue: &Arc<Queue>, layout: Layout, placement: Placement) -> Result<Arc<Self>> {
        if layout.size() == 0 {
            return Ok(Self::of(queue, Backing::Borrowed, layout.align().max(ALIGN) as u64, 0));
        }
        let (backing, address) = queue.backend.allocate(&queue.stream, layout, placement)?;
        let allocation = Self::placed(queue, backing, address, layout.size(), placement);
        if placement == Placement::Device {
            // Other streams must wait until this one has reached the allocation.
            queue.submit(Work::Other, [allocation.whole(Mode::Replace)], |_| Ok(()))?;
        }
        Ok(allocation)
    }

    pub fn of(queue: &Arc<Queue>, backing: Backing, address: u64, bytes: usize) -> Arc<Self> {
        Self::placed(queue, backing, address, bytes, Placement::Device)
    }

    fn placed(
        queue: &Arc<Queue>,
        backing: Backing,
        address: u64,
        bytes: usize,
        placement: Placement,
    ) -> Arc<Self> {
        let (backend, history) = (queue.backend.clone(), History::new(queue));
        let is_pinned = placement == Placement::Pinned;
        Arc::new(Self { backend, backing, address, bytes, is_pinned, history })
    }

    pub fn whole<'a>(self: &'a Arc<Self>, mode: Mode) -> Access<'a> {
        Access::new(self, 0..self.bytes, 1, mode)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let backing = std::mem::replace(&mut self.backing, Backing::Borrowed);
        if !matches!(backing, Backing::Borrowed) {
            let (queue, others) = self.history.finish();
            // A failure here means that the context is dead, which the next wait reports.
            let _ = queue.release(&others, backing, self.bytes);
        }
    }
}

/// What work does to the bytes that it reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    Read,
    /// Reads and writes.
    Update,
    /// Writes without reading.
    Replace,
}

/// The memory that a kernel's argument reaches: an allocation, a range of its bytes, and whether
/// the kernel may write them. Launches are ordered by it, and it keeps the memory alive for them.
///
/// An implementation of [`Arg`](crate::Arg) or [`ArgMut`](crate::ArgMut) gets one from
/// [`Buffer::access`](crate::Buffer::access) or [`Buffer::access_mut`](crate::Buffer::access_mut).
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub(crate) allocation: &'a Arc<Allocation>,
    pub(crate) start: usize,
    pub(crate) end: usize,
    /// The size of an element, for the simulator's reports.
    pub(crate) element: usize,
    pub(crate) mode: Mode,
    /// Set if cudarc owns the memory. The allocation is then a stand-in that no device owns.
    pub(crate) cudarc_arg: Option<CudarcArg<'a>>,
    /// Its number among the buffers of a kernel's arguments, which gives its name.
    pub(crate) position: u32,
    /// Set if the parameter refers to one element, and this is not one. The launch is then refused.
    pub(crate) is_misfit: bool,
}

impl<'a> Access<'a> {
    #[inline]
    pub(crate) fn new(
        allocation: &'a Arc<Allocation>,
        Range { start, end }: Range<usize>,
        element: usize,
        mode: Mode,
    ) -> Self {
        Self {
            allocation,
            start,
            end,
            element,
            mode,
            cudarc_arg: None,
            position: 0,
            is_misfit: false,
        }
    }
}

impl Access<'_> {
    /// The part at `bytes`, counted from this access's first byte.
    ///
    /// # Panics
    ///
    /// If that is not within this access.
    #[inline]
    #[must_use]
    #[track_caller]
    pub fn narrow(self, bytes: Range<usize>) -> Self {
        let len = self.len();
        assert!(bytes.start <= bytes.end && bytes.end <= len, "{bytes:?} is not within 0..{len}");
        Self { start: self.start + bytes.start, end: self.start + bytes.end, ..self }
    }

    /// The address of the first byte, to put in the argument's raw value.
    #[inline]
    pub fn as_device_ptr<T>(self) -> DevicePtr<T> {
        DevicePtr::new(self.address())
    }

    /// The size of an element in bytes, and how many the access spans.
    #[inline]
    pub fn elements(self) -> (usize, usize) {
        (self.element, self.len().checked_div(self.element).unwrap_or(0))
    }

    /// Tells a simulator's checks of writes that they can't see.
    pub(crate) fn mark_written(self) {
        if let Some(memory) = self.allocation.backing.simulated() {
            memory.mark_written(self.start..self.end);
        }
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.end - self.start
    }

    #[inline]
    pub(crate) fn address(self) -> u64 {
        self.allocation.address + self.start as u64
    }

    #[inline]
    pub(crate) fn writes(self) -> bool {
        self.mode != Mode::Read
    }

    #[inline]
    pub(crate) fn to(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    pub(crate) fn to_owned_access(self) -> OwnedAccess {
        let Self { allocation, start, end, element, mode, position, .. } = self;
        OwnedAccess { allocation: allocation.clone(), start, end, element, mode, position }
    }
}

impl std::fmt::Debug for Access<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Access({:?}, {} bytes at {:#x})", self.mode, self.len(), self.address())
    }
}

/// An [`Access`] that owns its allocation.
#[derive(Clone)]
pub(crate) struct OwnedAccess {
    allocation: Arc<Allocation>,
    start: usize,
    end: usize,
    element: usize,
    mode: Mode,
    position: u32,
}

impl OwnedAccess {
    #[inline]
    pub fn access(&self) -> Access<'_> {
        let &Self { ref allocation, start, end, element, mode, position } = self;
        Access { position, ..Access::new(allocation, start..end, element, mode) }
    }
}
