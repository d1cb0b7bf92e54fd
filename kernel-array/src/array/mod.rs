//! The array type.

mod argument;
mod create;
#[cfg(feature = "dlpack")]
mod dlpack;
#[cfg(feature = "npy")]
mod file;
mod format;
mod lend;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "npy")]
mod npz;
mod reinterpret;
mod reshape;
mod sharing;
mod slicing;
mod transfer;

#[cfg(feature = "npy")]
pub use npz::{NpzReader, NpzWriter};
pub use sharing::{may_share_memory, shares_memory};

use crate::error::or_panic;
use crate::layout::{Layout, dimension};
use crate::raw::RawArray;
use crate::storage::{Borrowed, Cell, Cow, Data, DataMut, Mut, Owned, Ref, Unaliased};
use kernel_runtime::{DevicePtr, Slice, SliceMut, Stream};
use ndarray::{Axis, Dimension, Ix1, Ix2, Ix3, IxDyn, Order};
use std::marker::PhantomData;

/// Elements of type `T` in a device's memory, along the axes of `D`. `S` tells how the memory is
/// held: see [`Array`], [`ArrayView`], [`ArrayViewMut`] and [`CellView`].
///
/// An array remembers a stream, and queues its work there. Only the methods that return values to
/// the host wait for it.
///
/// # Errors
///
/// Any method that allocates, queues work or waits can fail with
/// [`Error::Device`](crate::Error::Device). One that waits also returns the panic of an earlier
/// kernel on the stream. Each method lists only its other errors.
///
/// # Panics
///
/// Methods that make views panic on a bad axis or index, as those of `ndarray` do. Operators panic
/// where a [`Zip`](crate::Zip) would return an error.
#[doc(alias("ndarray", "DeviceNDArray"))]
pub struct ArrayBase<T, D, S> {
    /// The layout lies within this memory, and its elements are aligned and valid. No two of them
    /// overlap, unless the storage is a [`Ref`], a [`Cow`] or a [`Cell`].
    storage: S,
    /// It has as many axes as `D` asks for.
    layout: Layout,
    types: PhantomData<fn() -> (T, D)>,
}

/// An array that owns its memory.
pub type Array<T, D> = ArrayBase<T, D, Owned<T>>;

/// An [`Array`] of one axis.
pub type Array1<T> = Array<T, Ix1>;

/// An [`Array`] of two axes.
pub type Array2<T> = Array<T, Ix2>;

/// An [`Array`] of three axes.
pub type Array3<T> = Array<T, Ix3>;

/// An [`Array`] whose number of axes is known only at run time.
pub type ArrayD<T> = Array<T, IxDyn>;

/// A view to read. It can't be written:
///
/// ```compile_fail,E0277
/// fn write(a: &kernel_array::Array1<f32>) {
///     a.view().fill(1.0);
/// }
/// ```
pub type ArrayView<'a, T, D> = ArrayBase<T, D, Ref<'a>>;

/// A view to read and write. Nothing else can access its elements while it lives:
///
/// ```compile_fail,E0502
/// fn overlap(a: &mut kernel_array::Array2<f32>) {
///     a.view_mut().assign(&a.t());
/// }
/// ```
pub type ArrayViewMut<'a, T, D> = ArrayBase<T, D, Mut<'a>>;

/// A view that can be copied, sliced and written all at once, as a NumPy array can.
///
/// Where an operation writes what it also reads, the result is as if the input had been copied
/// first. So `x += &x.t()` is right. [`ArrayBase::cell_view`] makes one.
///
/// Any copy of it may write the elements, so it can't be borrowed as a buffer or as an exclusive
/// view:
///
/// ```compile_fail,E0277
/// fn buffer(a: &mut kernel_array::Array1<f32>) {
///     a.cell_view().as_slice();
/// }
/// ```
///
/// ```compile_fail,E0277
/// fn exclusive(a: &mut kernel_array::Array1<f32>) {
///     a.cell_view().view_mut();
/// }
/// ```
pub type CellView<'a, T, D> = ArrayBase<T, D, Cell<'a>>;

/// A view, or an owned copy if no view was possible.
pub type CowArray<'a, T, D> = ArrayBase<T, D, Cow<'a, T>>;

impl<T, D, S: Copy> Clone for ArrayBase<T, D, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, D, S: Copy> Copy for ArrayBase<T, D, S> {}

impl<T, D, S: Data> ArrayBase<T, D, S> {
    fn new(storage: S, layout: Layout) -> Self {
        Self { storage, layout, types: PhantomData }
    }

    pub(crate) fn raw(&self) -> RawArray<'_> {
        RawArray { storage: self.storage.as_raw(), layout: self.layout }
    }

    pub(crate) fn raw_mut(&mut self) -> RawArray<'_>
    where
        S: DataMut,
    {
        RawArray { storage: self.storage.as_raw_mut(), layout: self.layout }
    }

    /// The stream that this array's work goes to.
    pub fn stream(&self) -> &Stream {
        self.storage.as_raw().stream
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The stride of each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        self.layout.strides()
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.layout.ndim()
    }

    /// The number of elements.
    #[doc(alias = "size")]
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// The length of `axis`.
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[track_caller]
    pub fn len_of(&self, axis: Axis) -> usize {
        or_panic(self.layout.len_of(axis.0))
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.layout.is_empty()
    }

    /// Whether the array is C-contiguous. To test for Fortran order, call this on the transpose.
    #[doc(alias = "c_contiguous")]
    pub fn is_standard_layout(&self) -> bool {
        self.layout.is_in(Order::C)
    }

    /// The address of the element whose indices are all zero. It is meaningless for an empty array.
    pub fn as_device_ptr(&self) -> DevicePtr<T> {
        DevicePtr::new(self.raw().address())
    }

    /// A view of the whole array.
    pub fn view(&self) -> ArrayBase<T, D, S::Shared<'_>> {
        ArrayBase::new(self.storage.share(), self.layout)
    }

    /// A view of the whole array, to write.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, T, D>
    where
        S: DataMut + Unaliased,
    {
        ArrayBase::new(Mut(self.storage.as_raw_mut()), self.layout)
    }

    /// A view of the whole array that can be both an input and an output.
    pub fn cell_view(&mut self) -> CellView<'_, T, D>
    where
        S: DataMut,
    {
        ArrayBase::new(Cell(self.storage.as_raw_mut()), self.layout)
    }

    /// The same view, with its work going to another stream of the device, or to a graph that is
    /// being recorded.
    pub fn on<'s>(self, stream: &'s Stream) -> ArrayBase<T, D, S::On<'s>>
    where
        S: Borrowed + 's,
    {
        ArrayBase::new(self.storage.on(stream), self.layout)
    }

    /// The elements as a buffer, if they are in the [standard layout](Self::is_standard_layout).
    ///
    /// A buffer must be aligned even if it is empty. So this is also `None` for an empty view that
    /// was reinterpreted from memory that is misaligned for `T`.
    pub fn as_slice(&self) -> Option<Slice<'_, T>>
    where
        S: Unaliased,
    {
        // SAFETY: the span holds only this array's elements, which nothing else writes.
        self.is_slice().then(|| unsafe { self.raw().access().as_slice() })
    }

    fn is_slice(&self) -> bool {
        let start = self.raw().access().as_device_ptr::<T>().address();
        self.is_standard_layout() && start.is_multiple_of(align_of::<T>() as u64)
    }

    /// Like [`as_slice`](Self::as_slice), to write.
    pub fn as_slice_mut(&mut self) -> Option<SliceMut<'_, T>>
    where
        S: DataMut + Unaliased,
    {
        // SAFETY: the span holds only this array's elements, which are borrowed exclusively.
        self.is_slice().then(|| unsafe { self.raw_mut().access().as_slice_mut() })
    }
}

impl<T, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// The shape as a number or a tuple, as in `let (rows, columns) = a.dim()`.
    pub fn dim(&self) -> D::Pattern {
        self.raw_dim().into_pattern()
    }

    /// The shape, to make another array with.
    pub fn raw_dim(&self) -> D {
        dimension(self.shape().iter().copied())
    }
}
