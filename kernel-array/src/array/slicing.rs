//! Views that choose or rearrange elements.

use super::{ArrayBase, ArrayViewMut};
use crate::error::{Result, or_panic};
use crate::layout::Layout;
use crate::storage::{Borrowed, Data, DataMut, Unaliased};
use ndarray::{Axis, Dimension, IntoDimension, Ix1, Ix2, IxDyn, RemoveAxis, Slice, SliceArg};

impl<T, D: Dimension, S: Data> ArrayBase<T, D, S> {
    #[track_caller]
    fn map_layout<E>(self, change: impl FnOnce(Layout) -> Result<Layout>) -> ArrayBase<T, E, S> {
        ArrayBase::new(self.storage, or_panic(change(self.layout)))
    }

    /// A view of the part that [`s!`](ndarray::s) describes, as in `a.slice(s![1.., ..;-2, 0])`.
    ///
    /// # Panics
    ///
    /// If an index or a range is out of bounds, a step is zero, or `part` has the wrong number of
    /// axes.
    #[track_caller]
    pub fn slice<I: SliceArg<D>>(&self, part: I) -> ArrayBase<T, I::OutDim, S::Shared<'_>> {
        self.view().slice_move(part)
    }

    /// Like [`slice`](Self::slice), to write.
    ///
    /// # Panics
    ///
    /// As for [`slice`](Self::slice).
    #[track_caller]
    pub fn slice_mut<I: SliceArg<D>>(&mut self, part: I) -> ArrayViewMut<'_, T, I::OutDim>
    where
        S: DataMut + Unaliased,
    {
        self.view_mut().slice_move(part)
    }

    /// Like [`slice`](Self::slice), but consumes `self` and keeps its storage.
    ///
    /// # Panics
    ///
    /// As for [`slice`](Self::slice).
    #[track_caller]
    pub fn slice_move<I: SliceArg<D>>(self, part: I) -> ArrayBase<T, I::OutDim, S> {
        self.map_layout(|layout| layout.slice(part.as_ref()))
    }

    /// A view of a range of one axis.
    ///
    /// # Panics
    ///
    /// If `axis` or `range` is out of bounds, or the step is zero.
    #[track_caller]
    pub fn slice_axis(&self, axis: Axis, range: Slice) -> ArrayBase<T, D, S::Shared<'_>> {
        self.view().slice_axis_move(axis, range)
    }

    /// Like [`slice_axis`](Self::slice_axis), but consumes `self` and keeps its storage.
    ///
    /// # Panics
    ///
    /// If `axis` or `range` is out of bounds, or the step is zero.
    #[track_caller]
    pub fn slice_axis_move(self, axis: Axis, range: Slice) -> Self {
        self.map_layout(|layout| layout.slice_axis(axis.0, range))
    }

    /// A view of the elements at `index` along `axis`, without that axis.
    ///
    /// # Panics
    ///
    /// If `axis` or `index` is out of bounds.
    #[track_caller]
    pub fn index_axis(&self, axis: Axis, index: usize) -> ArrayBase<T, D::Smaller, S::Shared<'_>>
    where
        D: RemoveAxis,
    {
        self.view().index_axis_move(axis, index)
    }

    /// Like [`index_axis`](Self::index_axis), to write.
    ///
    /// # Panics
    ///
    /// If `axis` or `index` is out of bounds.
    #[track_caller]
    pub fn index_axis_mut(&mut self, axis: Axis, index: usize) -> ArrayViewMut<'_, T, D::Smaller>
    where
        D: RemoveAxis,
        S: DataMut + Unaliased,
    {
        self.view_mut().index_axis_move(axis, index)
    }

    /// Like [`index_axis`](Self::index_axis), but consumes `self` and keeps its storage.
    ///
    /// # Panics
    ///
    /// If `axis` or `index` is out of bounds.
    #[track_caller]
    pub fn index_axis_move(self, axis: Axis, index: usize) -> ArrayBase<T, D::Smaller, S>
    where
        D: RemoveAxis,
    {
        self.map_layout(|layout| layout.index_axis(axis.0, index as i128))
    }

    /// The transposed view.
    #[doc(alias = "transpose")]
    pub fn t(&self) -> ArrayBase<T, D, S::Shared<'_>> {
        self.view().reversed_axes()
    }

    /// The transpose, but consumes `self` and keeps its storage.
    pub fn reversed_axes(self) -> Self {
        self.map_layout(|layout| Ok(layout.reversed()))
    }

    /// The array whose axis `i` is this one's `axes[i]`.
    ///
    /// # Panics
    ///
    /// Unless `axes` names each axis once.
    #[doc(alias("transpose", "permute_dims"))]
    #[track_caller]
    pub fn permuted_axes(self, axes: impl IntoDimension<Dim = D>) -> Self {
        self.map_layout(|layout| layout.permuted(axes.into_dimension().slice()))
    }

    /// Exchanges two axes.
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[doc(alias = "swapaxes")]
    #[track_caller]
    pub fn swap_axes(&mut self, a: usize, b: usize) {
        self.layout = or_panic(self.layout.swapped(a, b));
    }

    /// Reverses the order of the elements along `axis`.
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[doc(alias = "flip")]
    #[track_caller]
    pub fn invert_axis(&mut self, axis: Axis) {
        self.layout = or_panic(self.layout.slice_axis(axis.0, Slice::new(0, None, -1)));
    }

    /// Adds an axis of one element.
    ///
    /// # Panics
    ///
    /// If `axis` is greater than the number of axes, or there are [`MAX_AXES`](crate::MAX_AXES)
    /// already.
    #[doc(alias = "expand_dims")]
    #[track_caller]
    pub fn insert_axis(self, axis: Axis) -> ArrayBase<T, D::Larger, S> {
        self.map_layout(|layout| layout.insert_axis(axis.0))
    }

    /// Drops every axis of one element.
    pub fn squeeze(self) -> ArrayBase<T, IxDyn, S> {
        self.map_layout(|layout| Ok(layout.squeezed()))
    }

    /// A view of the elements whose indices are all equal.
    #[doc(alias = "diagonal")]
    pub fn diag(&self) -> ArrayBase<T, Ix1, S::Shared<'_>> {
        self.view().into_diag()
    }

    /// Like [`diag`](Self::diag), but consumes `self` and keeps its storage.
    pub fn into_diag(self) -> ArrayBase<T, Ix1, S> {
        self.map_layout(|layout| Ok(layout.diagonal()))
    }

    /// A view that repeats the elements to fill `shape`, by NumPy's rules.
    ///
    /// # Errors
    ///
    /// If the array can't be broadcast to `shape`.
    #[doc(alias = "broadcast_to")]
    pub fn broadcast<E: IntoDimension>(
        &self,
        shape: E,
    ) -> Result<ArrayBase<T, E::Dim, S::Shared<'_>>> {
        let layout = self.layout.broadcast(shape.into_dimension().slice())?;
        Ok(ArrayBase::new(self.storage.share(), layout))
    }

    /// Splits a view in two, before `index` along `axis`. One kernel can write both parts.
    ///
    /// # Panics
    ///
    /// If `axis` or `index` is out of bounds.
    #[doc(alias = "split")]
    #[track_caller]
    pub fn split_at(self, axis: Axis, index: usize) -> (Self, Self)
    where
        S: Borrowed,
    {
        let (layouts, storages) =
            (or_panic(self.layout.split_at(axis.0, index)), self.storage.split());
        (Self::new(storages.0, layouts.0), Self::new(storages.1, layouts.1))
    }

    /// Splits a view into parts of `size` along `axis`. The last may be shorter.
    ///
    /// # Panics
    ///
    /// If there is no such axis, or `size` is zero.
    #[doc(alias = "array_split")]
    #[track_caller]
    pub fn into_axis_chunks(self, axis: Axis, size: usize) -> impl ExactSizeIterator<Item = Self>
    where
        S: Borrowed,
    {
        assert!(size != 0, "a chunk's size must not be zero");
        let (len, mut rest) = (self.len_of(axis), Some(self));
        (0..len).step_by(size).map(move |start| {
            let whole = rest.take().expect("each step leaves a remainder");
            let (chunk, after) = whole.split_at(axis, size.min(len - start));
            rest = Some(after);
            chunk
        })
    }
}

impl<T, S: Data> ArrayBase<T, Ix2, S> {
    /// A view of one row.
    ///
    /// # Panics
    ///
    /// If `index` is out of bounds.
    #[track_caller]
    pub fn row(&self, index: usize) -> ArrayBase<T, Ix1, S::Shared<'_>> {
        self.index_axis(Axis(0), index)
    }

    /// A view of one column.
    ///
    /// # Panics
    ///
    /// If `index` is out of bounds.
    #[track_caller]
    pub fn column(&self, index: usize) -> ArrayBase<T, Ix1, S::Shared<'_>> {
        self.index_axis(Axis(1), index)
    }
}
