//! Other libraries' tensors.

use super::{Array, ArrayBase, ArrayView, ArrayViewMut};
use crate::bits::Item;
use crate::error::Result;
use crate::layout::Layout;
use crate::storage::sealed::RawStorage;
use crate::storage::{Mut, Ref};
use kernel_runtime::Stream;
use kernel_runtime::dlpack::Tensor;
use ndarray::{Dimension, IxDyn};

fn layout_of<T>(tensor: &Tensor<T>) -> Result<Layout> {
    let mut layout = Layout::new(tensor.shape(), tensor.strides(), size_of::<T>())?;
    layout.offset = tensor.offset() * size_of::<T>();
    Ok(layout)
}

impl<'a, T: Item, D: Dimension> ArrayView<'a, T, D> {
    /// A view of a tensor, with its strides.
    ///
    /// # Errors
    ///
    /// If `D` has another number of axes than the tensor.
    #[doc(alias = "from_dlpack")]
    pub fn from_tensor(stream: &'a Stream, tensor: &'a Tensor<T>) -> Result<Self> {
        let storage = RawStorage::new(stream, tensor.memory().into());
        ArrayView::<T, IxDyn>::new(Ref(storage), layout_of(tensor)?).into_dimensionality()
    }
}

impl<'a, T: Item, D: Dimension> ArrayViewMut<'a, T, D> {
    /// Like [`ArrayView::from_tensor`], to write.
    ///
    /// # Errors
    ///
    /// As for that function, or if the tensor is read-only, or overlaps itself or another import.
    pub fn from_tensor(stream: &'a Stream, tensor: &'a mut Tensor<T>) -> Result<Self> {
        let layout = layout_of(tensor)?;
        let storage = RawStorage::new(stream, tensor.memory_mut()?.into());
        ArrayBase::<T, IxDyn, _>::new(Mut(storage), layout)
            .check_no_internal_overlap()?
            .into_dimensionality()
    }
}

impl<T: Item, D> Array<T, D> {
    /// The array as a tensor that another library can take, without a copy.
    #[doc(alias("to_dlpack", "toDlpack"))]
    pub fn into_tensor(self) -> Tensor<T> {
        let layout = self.layout;
        let (buffer, offset) = self.into_buffer_and_offset();
        // The strides of an empty array may be anything, and a tensor's must not overflow.
        let strides = layout.strides().iter().map(|&by| if offset.is_some() { by } else { 0 });
        Tensor::strided(buffer, layout.shape(), &strides.collect::<Vec<_>>(), offset.unwrap_or(0))
            .expect("an array lies within its buffer")
    }
}
