//! Making arrays, and views of buffers.

use super::{Array, ArrayBase, ArrayView, ArrayViewMut};
use crate::bits::Item;
use crate::error::{Error, Result, bail};
use crate::layout::Layout;
use crate::overlap::{self, Effort};
use crate::raw::allocate;
use crate::storage::sealed::RawStorage;
use crate::storage::{Data, Mut, Owned, Ref};
use kernel_runtime::storage::{Storage, StorageMut};
use kernel_runtime::{Buffer, Stream};
use ndarray::{Dimension, ShapeBuilder, StrideShape};

impl<T: Item, D: Dimension> Array<T, D> {
    /// An array of zeros. The shape is as in `(2, 3)`, or `(2, 3).f()` for Fortran order.
    ///
    /// # Errors
    ///
    /// If the shape has over [`MAX_AXES`](crate::MAX_AXES) axes, or its size overflows.
    #[track_caller]
    pub fn zeros(stream: &Stream, shape: impl ShapeBuilder<Dim = D>) -> Result<Self> {
        let layout = Layout::of(shape.into(), size_of::<T>())?;
        Ok(Self::owning(stream, stream.zeros(layout.len())?, layout))
    }

    /// An array of copies of `value`.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros).
    #[doc(alias = "full")]
    #[track_caller]
    pub fn from_elem(stream: &Stream, shape: impl ShapeBuilder<Dim = D>, value: T) -> Result<Self> {
        let layout = Layout::of(shape.into(), size_of::<T>())?;
        Ok(Self::owning(stream, stream.filled(layout.len(), value)?, layout))
    }

    /// A copy of `data`, which has the elements in the order that `shape` asks for.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros), or if `data` has the wrong length.
    #[track_caller]
    pub fn from_shape_slice(
        stream: &Stream,
        shape: impl ShapeBuilder<Dim = D>,
        data: &[T],
    ) -> Result<Self> {
        let layout = check_len(Layout::of(shape.into(), size_of::<T>())?, data.len())?;
        Ok(Self::owning(stream, stream.upload(data)?, layout))
    }

    /// Gives a shape to a buffer of as many elements, without a copy.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros), or if `buffer` has the wrong length.
    pub fn from_shape_buffer(
        stream: &Stream,
        shape: impl ShapeBuilder<Dim = D>,
        buffer: Buffer<T>,
    ) -> Result<Self> {
        let layout = check_len(Layout::of(shape.into(), size_of::<T>())?, buffer.len())?;
        Ok(Self::owning(stream, buffer, layout))
    }
}

impl<T: Item, D> Array<T, D> {
    pub(super) fn owning(stream: &Stream, buffer: Buffer<T>, layout: Layout) -> Self {
        Self::new(Owned { stream: stream.clone(), buffer }, layout)
    }

    /// A dense array for a kernel to fill, like NumPy's `empty`. Its elements are valid even if
    /// that kernel fails.
    pub(crate) fn for_output(stream: &Stream, layout: Layout) -> Result<Self> {
        let mut bytes = allocate::<T>(stream, layout.len())?;
        // SAFETY: the elements are aligned and valid, and `bytes`, their only other owner, is
        // dropped here.
        let buffer = unsafe { bytes.access_mut().to_buffer() };
        Ok(Self::owning(stream, buffer, layout))
    }

    /// The array's whole buffer, and the offset in it of the element whose indices are all zero. An
    /// empty array has no offset.
    pub fn into_buffer_and_offset(self) -> (Buffer<T>, Option<usize>) {
        let offset = (!self.is_empty()).then(|| self.layout.offset / size_of::<T>());
        (self.storage.buffer, offset)
    }
}

impl<'a, T: Item, D: Dimension> ArrayView<'a, T, D> {
    /// A view of a buffer or of a slice of one.
    ///
    /// The shape may have any strides, as in `(3, 3).strides((1, 1))`, like NumPy's `as_strided`.
    /// The element with the lowest address is the buffer's first.
    ///
    /// # Errors
    ///
    /// If the shape is invalid, or an element lies past the end of the buffer.
    #[doc(alias = "as_strided")]
    pub fn from_shape(
        stream: &'a Stream,
        shape: impl Into<StrideShape<D>>,
        buffer: &'a Buffer<T, impl Storage>,
    ) -> Result<Self> {
        let layout = check_fits(Layout::of(shape.into(), size_of::<T>())?, buffer.len())?;
        Ok(Self::new(Ref(RawStorage::new(stream, buffer.access())), layout))
    }
}

impl<'a, T: Item, D: Dimension> ArrayViewMut<'a, T, D> {
    /// Like [`ArrayView::from_shape`], to write.
    ///
    /// # Errors
    ///
    /// As for that function, or if two elements overlap.
    pub fn from_shape(
        stream: &'a Stream,
        shape: impl Into<StrideShape<D>>,
        buffer: &'a mut Buffer<T, impl StorageMut>,
    ) -> Result<Self> {
        let layout = check_fits(Layout::of(shape.into(), size_of::<T>())?, buffer.len())?;
        ArrayBase::new(Mut(RawStorage::new(stream, buffer.access_mut())), layout)
            .check_no_internal_overlap()
    }
}

impl<T, D, S: Data> ArrayBase<T, D, S> {
    /// Fails if two elements overlap, since such a layout can't be written.
    pub(super) fn check_no_internal_overlap(self) -> Result<Self> {
        if overlap::has_internal_overlap(&self.raw(), Effort::Exact)? {
            return Err(Error::internal_overlap(self.shape(), self.strides()));
        }
        Ok(self)
    }
}

fn check_len(layout: Layout, len: usize) -> Result<Layout> {
    if layout.len() != len {
        return Err(Error::shape("reshape", &[len], layout.shape()));
    }
    Ok(layout)
}

fn check_fits(layout: Layout, len: usize) -> Result<Layout> {
    let needed = layout.span().end / layout.size;
    if needed > len {
        let (shape, strides) = (layout.shape(), layout.strides());
        bail!(
            "shape {shape:?} with strides {strides:?} needs {needed} elements, but the buffer has {len}"
        );
    }
    Ok(layout)
}
