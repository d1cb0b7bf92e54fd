//! Type-erased arrays, so that the host's planning code is compiled once.

use crate::bits::{Bits, Item, takes_any_bits};
use crate::error::Result;
use crate::layout::Layout;
use crate::storage::sealed::RawStorage;
use kernel_runtime::{Access, Buffer, Stream};
use std::ops::Range;

/// A type-erased view. Its layout lies within its storage.
#[derive(Clone, Copy, Debug)]
pub struct RawArray<'a> {
    pub(crate) storage: RawStorage<'a>,
    pub(crate) layout: Layout,
}

impl<'a> RawArray<'a> {
    pub(crate) fn new(stream: &'a Stream, memory: Access<'a>, layout: Layout) -> Self {
        Self { storage: RawStorage::new(stream, memory), layout }
    }

    pub(crate) fn with(&self, layout: Layout) -> Self {
        Self { storage: self.storage, layout }
    }

    /// The same elements, with their work going to `stream`.
    pub(crate) fn on(&self, stream: &'a Stream) -> Self {
        Self { storage: RawStorage { stream, ..self.storage }, layout: self.layout }
    }

    /// The same elements, only to read.
    pub(crate) fn read_only(&self) -> Self {
        Self::new(self.storage.stream, self.storage.memory.read_only(), self.layout)
    }

    fn base(&self) -> u64 {
        self.storage.memory.as_device_ptr::<u8>().address()
    }

    /// The address of the element whose indices are all zero.
    pub(crate) fn address(&self) -> u64 {
        self.base().wrapping_add(self.layout.offset as u64)
    }

    /// The addresses from the lowest byte to just past the highest.
    pub(crate) fn bounds(&self) -> Range<u64> {
        let span = self.layout.span();
        self.base() + span.start as u64..self.base() + span.end as u64
    }

    /// The bytes within those bounds.
    pub(crate) fn access(&self) -> Access<'a> {
        self.storage.memory.narrow(self.layout.span())
    }
}

/// [`allocate`] for one element type.
pub(crate) type Allocate = fn(&Stream, usize) -> Result<Buffer<u8>>;

/// Allocates `len` aligned, valid elements. Unless every bit pattern is a valid `T` they are
/// zeroed, because an earlier failure on the stream skips the kernel that would fill them.
pub(crate) fn allocate<T: Item>(stream: &Stream, len: usize) -> Result<Buffer<u8>> {
    let mut elements: Buffer<Bits<T>> =
        if takes_any_bits::<T>() { stream.uninit(len)? } else { stream.zeros(len)? };
    // SAFETY: any memory is valid as bytes, and `elements`, its only other owner, is dropped here.
    Ok(unsafe { elements.access_mut().to_buffer() })
}

/// A type-erased temporary array.
pub(crate) struct Scratch {
    pub bytes: Buffer<u8>,
    pub layout: Layout,
}

impl Scratch {
    /// Memory for `layout`, which has no gaps.
    pub fn new(stream: &Stream, layout: Layout, allocate: Allocate) -> Result<Self> {
        Ok(Self { bytes: allocate(stream, layout.len())?, layout })
    }

    pub fn raw<'a>(&'a self, stream: &'a Stream) -> RawArray<'a> {
        RawArray::new(stream, self.bytes.access(), self.layout)
    }

    pub fn raw_mut<'a>(&'a mut self, stream: &'a Stream) -> RawArray<'a> {
        RawArray::new(stream, self.bytes.access_mut(), self.layout)
    }
}
