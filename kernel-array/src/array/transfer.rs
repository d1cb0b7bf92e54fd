//! Copies to and from the host, and within a device. They add no kernel to the caller's build.

use super::{Array, ArrayBase};
use crate::bits::Item;
use crate::elementwise::copy;
use crate::error::{Result, bail};
use crate::layout::{Layout, dimension};
use crate::raw::{RawArray, allocate};
use crate::storage::{Data, DataMut};
use kernel_runtime::Stream;
use ndarray::{Dimension, IntoDimension, Order, ShapeBuilder};

impl<T: Item, D: Dimension> Array<T, D> {
    /// A copy of a host array in any layout. It keeps the strides if they leave no gaps.
    ///
    /// # Errors
    ///
    /// If the array has over [`MAX_AXES`](crate::MAX_AXES) axes.
    #[doc(alias("asarray", "to_device"))]
    #[track_caller]
    pub fn from_ndarray(stream: &Stream, array: &ndarray::ArrayRef<T, D>) -> Result<Self> {
        let Some(data) = array.as_slice_memory_order() else {
            Layout::ordered(array.shape(), Order::C, size_of::<T>())?;
            return Self::from_ndarray(stream, &array.as_standard_layout());
        };
        let layout = Layout::new(array.shape(), array.strides(), size_of::<T>())?;
        Ok(Self::owning(stream, stream.upload(data)?, layout))
    }
}

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// A copy on the device, whose axes lie in memory in the same order as this array's.
    #[doc(alias = "copy")]
    pub fn to_owned(&self) -> Result<Array<T, D>> {
        if self.layout.repeats() {
            return self.copied_in_c_order();
        }
        self.copied(Layout::packed(self.shape(), self.layout.by_stride(), size_of::<T>())?)
    }

    pub(super) fn copied_in_c_order(&self) -> Result<Array<T, D>> {
        self.copied(Layout::ordered(self.shape(), Order::C, size_of::<T>())?)
    }

    pub(super) fn copied(&self, layout: Layout) -> Result<Array<T, D>> {
        let mut copy = Array::for_output(self.stream(), layout)?;
        copy.assign(self)?;
        Ok(copy)
    }

    /// The elements on the host, in C order. It waits for them.
    ///
    /// # Errors
    ///
    /// If the stream is recording a graph.
    #[doc(alias = "tolist")]
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        if self.is_standard_layout() {
            self.span_to_vec()
        } else {
            self.copied_in_c_order()?.span_to_vec()
        }
    }

    /// The array on the host. It keeps the strides if they leave no gaps.
    ///
    /// # Errors
    ///
    /// If the stream is recording a graph.
    #[doc(alias("asnumpy", "copy_to_host"))]
    #[track_caller]
    pub fn to_ndarray(&self) -> Result<ndarray::Array<T, D>> {
        if !self.layout.is_dense() {
            return self.to_owned()?.to_ndarray();
        }
        let array = if self.is_standard_layout() {
            ndarray::Array::from_shape_vec(self.raw_dim(), self.span_to_vec()?)
        } else {
            let strides = dimension(self.strides().iter().map(|&stride| stride as usize));
            ndarray::Array::from_shape_vec(self.raw_dim().strides(strides), self.span_to_vec()?)
        };
        Ok(array.expect("a dense layout fits its span"))
    }

    /// One element, on the host. It waits for it.
    ///
    /// # Errors
    ///
    /// If `index` is out of bounds, or the stream is recording a graph.
    #[doc(alias = "item")]
    #[track_caller]
    pub fn get(&self, index: impl IntoDimension<Dim = D>) -> Result<T> {
        let (index, mut layout) = (index.into_dimension(), self.layout);
        if index.ndim() != self.ndim() {
            bail!(
                "index {:?} must have one entry for each axis of shape {:?}",
                index.slice(),
                self.shape()
            );
        }
        for (axis, &at) in index.slice().iter().enumerate() {
            let element = self.layout.index_axis(axis, at as i128)?;
            layout.offset =
                layout.offset.wrapping_add(element.offset.wrapping_sub(self.layout.offset));
        }
        Ok(download(&self.raw().with(layout.select([])))?[0])
    }

    #[track_caller]
    fn span_to_vec(&self) -> Result<Vec<T>> {
        download(&self.raw())
    }

    /// Sets each element to that of `from`, which is broadcast to this shape.
    ///
    /// # Errors
    ///
    /// If `from` can't be broadcast to this shape, or this array overlaps itself.
    #[doc(alias = "copyto")]
    pub fn assign<E>(&mut self, from: &ArrayBase<T, E, impl Data>) -> Result<()>
    where
        S: DataMut,
    {
        copy::assign(&self.raw_mut(), &from.raw(), allocate::<T>)
    }

    /// Sets each element to `value`.
    ///
    /// # Errors
    ///
    /// If this array overlaps itself, as a broadcast [`CellView`](super::CellView) does.
    pub fn fill(&mut self, value: T) -> Result<()>
    where
        S: DataMut,
    {
        let to = self.raw_mut();
        let stream = to.storage.stream;
        if to.layout.is_empty() {
            return Ok(());
        }
        if to.layout.is_dense() {
            // SAFETY: the span holds only this array's elements, and only this fill uses the slice.
            return Ok(stream.fill(&mut unsafe { to.access().as_slice_mut() }, value)?);
        }
        let one = stream.filled(1, value)?;
        let from = RawArray::new(stream, one.access(), Layout::new(&[], &[], size_of::<T>())?);
        copy::assign(&to, &from, allocate::<T>)
    }
}

/// Downloads the whole span of a dense array of `T`.
#[track_caller]
fn download<T: Item>(raw: &RawArray<'_>) -> Result<Vec<T>> {
    if raw.storage.stream.is_recording() {
        bail!("can't copy elements to the host while recording a graph");
    }
    if raw.layout.is_empty() {
        return Ok(Vec::new());
    }
    // SAFETY: the span holds only the array's elements, and no launch takes the slice.
    Ok(unsafe { raw.access().as_slice::<T>() }.to_vec()?)
}
