//! The host's view of lines in global memory.

use super::MAX_AXES;
use super::address::Format;
use super::float::Float;
use kernel_runtime::{Access, Arg, Buffer, Slice, SliceMut};

/// The lines of a transform, as an input or an output.
///
/// A line stores at least one point. Each stored part lies within `memory`, which is a whole number
/// of `T`s. An output's parts do not overlap, and its `memory` may be written. Two of these have the
/// same memory or share none.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    pub memory: Access<'a>,
    pub address: u64,
    /// In bytes, for each axis of the job. That of the transform's axis is from point to point.
    pub strides: [i64; MAX_AXES],
    /// This and the next three are as in [`Format`].
    pub to_imaginary: i64,
    pub reals: usize,
    pub imaginaries: usize,
    pub period: usize,
}

impl<'a> Lines<'a> {
    /// Lines of `len` complex numbers, the first of which starts `offset` bytes into `memory`.
    pub fn new<T>(memory: Access<'a>, offset: u64, strides: [i64; MAX_AXES], len: usize) -> Self {
        let address = memory.as_device_ptr::<T>().address() + offset;
        let (to_imaginary, period) = (size_of::<T>() as i64, usize::MAX);
        Self { memory, address, strides, to_imaginary, reals: len, imaginaries: len, period }
    }

    /// Only the first `len` points of each line.
    pub fn truncated(self, len: usize) -> Self {
        Self { reals: self.reals.min(len), imaginaries: self.imaginaries.min(len), ..self }
    }

    /// Whether all of `len` points are stored, and all alike.
    pub fn is_whole(&self, len: usize) -> bool {
        self.reals >= len && (self.imaginaries >= len || self.imaginaries == 0)
    }

    pub fn is_packed<T>(&self) -> bool {
        let offsets = self.strides.iter().fold(self.address, |all, &stride| all | stride as u64);
        offsets.is_multiple_of(size_of::<[T; 2]>() as u64)
            && (self.to_imaginary, self.imaginaries) == (size_of::<T>() as i64, self.reals)
    }

    pub fn format<T>(&self, stride: i64) -> Format {
        let Self { reals, imaginaries, period, .. } = *self;
        let (stride, to_imaginary) = (stride as u64, self.to_imaginary as u64);
        let is_packed = self.is_packed::<T>();
        Format { stride, to_imaginary, reals, imaginaries, period, is_packed }
    }
}

/// The arguments that order a launch from one set of lines to another, or to the same.
pub(super) fn buffers<'a, T>(
    from: Lines<'a>,
    to: Lines<'a>,
) -> (Option<Slice<'a, T>>, SliceMut<'a, T>) {
    let start = |lines: Lines<'_>| lines.memory.as_device_ptr::<T>().address();
    let is_apart = start(from) != start(to);
    // SAFETY: the invariants of `Lines`, and the slices last for one launch.
    unsafe { (is_apart.then(|| from.memory.read_only().as_slice()), to.memory.as_slice_mut()) }
}

pub(super) fn optional<'a, T: Float>(slice: &'a Option<Slice<'_, T>>) -> Option<&'a dyn Arg<[T]>> {
    slice.as_ref().map(|slice| slice as _)
}

/// Temporary lines of packed points.
pub(super) struct Scratch<T> {
    pub buffer: Buffer<T>,
    pub strides: [i64; MAX_AXES],
    pub len: usize,
}

impl<T> Scratch<T> {
    pub fn lines(&mut self) -> Lines<'_> {
        Lines::new::<T>(self.buffer.access_mut(), 0, self.strides, self.len)
    }
}
