//! Arrays as the arguments of kernels that take a [`View`].

use super::ArrayBase;
use crate::storage::{DataMut, Unaliased};
use crate::view::{RawView, View};
use kernel_runtime::{Access, Arg, ArgMut, Element, Pod, Slot};
use ndarray::Dim;

// SAFETY: the access spans the elements, and no other array can write them.
unsafe impl<T: Element, S: Unaliased, const N: usize> Arg<View<T, N>>
    for ArrayBase<T, Dim<[usize; N]>, S>
{
    fn bind(&self) -> (RawView<N>, Access<'_>) {
        RawView::bind(self.raw())
    }
}

// SAFETY: the access spans the elements, for writing. Other views of them can only be slots too.
unsafe impl<T: Pod, S: DataMut, const N: usize> ArgMut<View<Slot<T>, N>>
    for ArrayBase<T, Dim<[usize; N]>, S>
{
    fn bind_mut(&mut self) -> (RawView<N>, Access<'_>) {
        RawView::bind(self.raw_mut())
    }
}

kernel_runtime::__args!(
    [T: Element, S: Unaliased, const N: usize] &ArrayBase<T, Dim<[usize; N]>, S> => View<T, N>,
    Arg::<View<T, N>>::bind
);
kernel_runtime::__args!(
    [T: Pod, S: DataMut, const N: usize] &mut ArrayBase<T, Dim<[usize; N]>, S> => View<Slot<T>, N>,
    ArgMut::<View<Slot<T>, N>>::bind_mut
);
