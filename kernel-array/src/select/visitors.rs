//! What selection by a mask does for each set bit.

use super::bitmap::{Bitmap, Visitor};
use crate::bits::{Bits, Item, slot, with_word};
use crate::error::Result;
use crate::offset::IntDivider;
use crate::raw::RawArray;
use std::marker::PhantomData;

/// Evenly spaced elements.
#[derive(Clone, Copy)]
struct Line {
    first: u64,
    /// In bytes.
    stride: i64,
}

impl Line {
    fn new(array: &RawArray<'_>) -> Self {
        Self { first: array.address(), stride: array.layout.byte_stride(0) as i64 }
    }

    #[inline(always)]
    fn address<W>(self, index: u64, word: u64) -> u64 {
        let first = self.first.wrapping_add(word.wrapping_mul(size_of::<W>() as u64));
        first.wrapping_add(index.wrapping_mul(self.stride as u64))
    }
}

/// Which side of a copy has an element for each flag. The other has one for each set bit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Masked {
    Source,
    Destination,
}

#[derive(Clone, Copy)]
struct Mover<W> {
    from: Line,
    to: Line,
    masked: Masked,
    words: u64,
    word: PhantomData<fn() -> W>,
}

impl<W: Item> Visitor for Mover<W> {
    type Word = Bits<W>;

    #[inline(always)]
    fn words(&self) -> u64 {
        self.words
    }

    #[inline(always)]
    unsafe fn load(&self, index: u64, rank: u64, word: u64) -> Bits<W> {
        let at = if matches!(self.masked, Masked::Source) { index } else { rank };
        // SAFETY: the caller's promise.
        unsafe { slot(self.from.address::<W>(at, word)) }.get()
    }

    #[inline(always)]
    unsafe fn store(&self, index: u64, rank: u64, word: u64, value: Bits<W>) {
        let at = if matches!(self.masked, Masked::Source) { rank } else { index };
        // SAFETY: the caller's promise.
        unsafe { slot(self.to.address::<W>(at, word)) }.set(value);
    }
}

/// Writes each set bit's index along one axis.
#[derive(Clone, Copy)]
struct Coordinates {
    to: Line,
    /// The elements in one step along the axis, and the axis's length.
    step: IntDivider,
    len: IntDivider,
}

impl Visitor for Coordinates {
    type Word = ();

    #[inline(always)]
    unsafe fn load(&self, _: u64, _: u64, _: u64) {}

    #[inline(always)]
    unsafe fn store(&self, index: u64, rank: u64, _: u64, (): ()) {
        let (_, coordinate) = self.len.divide(self.step.divide(index).0);
        // SAFETY: the caller's promise.
        unsafe { slot(self.to.address::<u64>(rank, 0)) }.set(Bits::new(coordinate));
    }
}

impl Bitmap<'_> {
    /// Copies an element for each set bit.
    ///
    /// # Safety
    ///
    /// Both arrays must hold `T`s along one axis, and the `masked` one must be as long as the mask.
    /// `to` must overlap neither itself nor `from`.
    pub(super) unsafe fn copy<T: Item>(
        &self,
        from: &RawArray<'_>,
        to: &RawArray<'_>,
        masked: Masked,
    ) -> Result<()> {
        let count = if masked == Masked::Source { to } else { from }.layout.len();
        let (memory, from, to) = ([from.access(), to.access()], Line::new(from), Line::new(to));
        with_word!(T, Word => {
            let words = (size_of::<T>() / size_of::<Word>()) as u64;
            let mover = Mover::<Word> { from, to, masked, words, word: PhantomData };
            // SAFETY: the caller's promise.
            unsafe { self.visit(mover, count, memory) }
        })
    }

    /// Writes the index of each set bit along `axis`, for a mask of this `shape`.
    ///
    /// # Safety
    ///
    /// `to` must hold `usize`s along one axis, and not overlap itself.
    pub(super) unsafe fn coordinates(
        &self,
        shape: &[usize],
        axis: usize,
        to: &RawArray<'_>,
    ) -> Result<()> {
        let step = IntDivider::new(shape[axis + 1..].iter().product::<usize>() as u64);
        let visitor =
            Coordinates { to: Line::new(to), step, len: IntDivider::new(shape[axis] as u64) };
        let memory = [to.access().read_only().narrow(0..0), to.access()];
        // SAFETY: the caller's promise.
        unsafe { self.visit(visitor, to.layout.len(), memory) }
    }
}
