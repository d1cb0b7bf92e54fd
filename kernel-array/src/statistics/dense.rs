//! Arrays as buffers with no gaps, and where the lanes along an axis lie in those.

use crate::array::Array;
use crate::bits::Item;
use crate::elementwise::copy;
use crate::error::Result;
use crate::layout::Layout;
use crate::raw::{RawArray, allocate};
use kernel_runtime::{Slice, SliceMut};
use ndarray::IxDyn;

/// A buffer seen as `[outer, len, inner]` in C order, whose lanes run along the middle axis. Lane
/// number `o * inner + i` is `[o, .., i]`.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
}

impl Lanes {
    /// The lanes along `axis` of a packed layout that is not empty.
    pub fn along(layout: &Layout, axis: usize) -> Self {
        let (len, inner) = (layout.shape()[axis], layout.strides()[axis] as usize);
        Self { outer: layout.len() / (len * inner), len, inner }
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.outer.wrapping_mul(self.inner)
    }
}

/// The axes of `layout` from the fastest-varying to the slowest. If it is broadcast, that is C order.
pub(super) fn memory_order(layout: &Layout) -> Vec<usize> {
    if layout.repeats() { (0..layout.ndim()).rev().collect() } else { layout.by_stride().collect() }
}

/// A packed layout for elements of type `T`, with the shape and the memory order of `layout`.
pub(super) fn packed_like<T>(layout: &Layout) -> Result<Layout> {
    Layout::packed(layout.shape(), memory_order(layout), size_of::<T>())
}

/// Whether two layouts of one shape have their elements in the same order and spacing.
pub(super) fn same_strides(a: &Layout, b: &Layout) -> bool {
    a.axes().zip(b.strides()).all(|((len, stride), &other)| len == 1 || stride == other)
}

/// An array's elements in a packed layout.
pub(super) enum Dense<'a, T> {
    Borrowed(Slice<'a, T>),
    Copied(Array<T, IxDyn>),
}

impl<'a, T: Item> Dense<'a, T> {
    /// Copies `from`, which holds `T`s, unless it has `layout` already.
    pub fn new(from: &RawArray<'a>, layout: Layout) -> Result<Self> {
        if !layout.is_empty() && same_strides(&from.layout, &layout) {
            // SAFETY: the span holds only the array's elements, and the launches that read them
            // write only to new buffers.
            return Ok(Self::Borrowed(unsafe { from.access().as_slice() }));
        }
        Ok(Self::Copied(copied(from, layout)?))
    }

    /// The elements of `from` in whichever order saves a copy.
    pub fn unordered(from: &RawArray<'a>) -> Result<Self> {
        if !from.layout.is_empty() && from.layout.is_dense() {
            // SAFETY: as in `new`.
            return Ok(Self::Borrowed(unsafe { from.access().as_slice() }));
        }
        Self::new(from, packed_like::<T>(&from.layout)?)
    }

    pub fn slice(&self) -> Slice<'_, T> {
        match self {
            Self::Borrowed(slice) => *slice,
            // SAFETY: the span holds only the array's elements, which it owns.
            Self::Copied(array) => unsafe { array.raw().access().as_slice() },
        }
    }
}

/// A copy of `from`, which holds `T`s, in a packed `layout` of the same shape.
pub(super) fn copied<T: Item>(from: &RawArray<'_>, layout: Layout) -> Result<Array<T, IxDyn>> {
    let mut to = Array::for_output(from.storage.stream, layout)?;
    copy::assign(&to.raw_mut(), from, allocate::<T>)?;
    Ok(to)
}

/// The whole buffer of an array that was made with a packed layout.
pub(super) fn elements_mut<T: Item>(array: &mut Array<T, IxDyn>) -> SliceMut<'_, T> {
    // SAFETY: the span holds only the array's elements, which are borrowed exclusively.
    unsafe { array.raw_mut().access().as_slice_mut() }
}
