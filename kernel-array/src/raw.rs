//! Arrays without their types, so that the host's planning is compiled once.

use crate::Result;
use crate::layout::Layout;
use crate::storage::sealed::Loan;
use kernel_runtime::{Access, Buffer, Stream};
use std::ops::Range;

/// A layout that lies within a loan.
#[derive(Clone, Copy)]
pub struct Raw<'a> {
    pub(crate) loan: Loan<'a>,
    pub(crate) layout: Layout,
}

impl<'a> Raw<'a> {
    pub(crate) fn new(stream: &'a Stream, memory: Access<'a>, layout: Layout) -> Self {
        Self { loan: Loan { stream, memory }, layout }
    }

    pub(crate) fn with(&self, layout: Layout) -> Self {
        Self { loan: self.loan, layout }
    }

    fn base(&self) -> u64 {
        self.loan.memory.as_device_ptr::<u8>().address()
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
        self.loan.memory.narrow(self.layout.span())
    }
}

/// An owned array without its types.
pub(crate) struct Scratch {
    pub bytes: Buffer<u8>,
    pub layout: Layout,
}

impl Scratch {
    /// Memory for `layout`. Unless `any_bits` are valid it starts as zeros, since a failure on the
    /// stream skips the kernel that would fill it.
    pub fn new(stream: &Stream, layout: Layout, any_bits: bool) -> Result<Self> {
        let len = layout.span().end;
        Ok(Self { bytes: if any_bits { stream.uninit(len)? } else { stream.zeros(len)? }, layout })
    }

    pub fn raw<'a>(&'a self, stream: &'a Stream) -> Raw<'a> {
        Raw::new(stream, self.bytes.access(), self.layout)
    }

    pub fn raw_mut<'a>(&'a mut self, stream: &'a Stream) -> Raw<'a> {
        Raw::new(stream, self.bytes.access_mut(), self.layout)
    }
}
