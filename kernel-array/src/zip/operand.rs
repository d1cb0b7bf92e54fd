//! What a [`Zip`](super::Zip) can take.

use crate::array::ArrayBase;
use crate::bits::Item;
use crate::elementwise::accessor::{Accessor, Read, Subview, Write};
use crate::elementwise::{OperandInfo, Role};
use crate::error::or_panic;
use crate::raw::{RawArray, allocate};
use crate::storage::{Data, DataMut};
use kernel_runtime::{Pod, Slot};
use ndarray::{Axis, Dimension, IxDyn, RemoveAxis};
use std::fmt;
use std::marker::PhantomData;

/// Something that a [`Zip`](super::Zip) can iterate over.
///
/// | Operand | The closure gets |
/// |---|---|
/// | `&array` | `T` |
/// | `&mut array` | `&mut T` |
/// | `array.lanes(axis)`, `array.rows()` | `&View<T, 1>` |
/// | `array.lanes_mut(axis)`, `array.rows_mut()` | `&View<Slot<T>, 1>` |
/// | `array.subviews::<N>()`, `array.subviews_mut::<N>()` | The same, with `N` axes |
///
/// The trait is sealed, since the rank of a result relies on `Dim` being right:
///
/// ```compile_fail,E0277
/// use kernel_array::prelude::*;
/// struct Flat;
/// impl<'a> kernel_array::Operand<'a> for Flat {
///     type Dim = Ix1;
/// }
/// ```
pub trait Operand<'a>: Source<'a> {
    /// The axes that are iterated over.
    type Dim: Dimension;
}

/// Pairs an operand with its accessor. No other crate can name this trait.
pub trait Source<'a> {
    type Accessor: Accessor;

    fn info(self) -> Typed<'a, Self::Accessor>;
}

/// An operand that matches the accessor `P`. No other crate can make one.
#[derive(Debug)]
pub struct Typed<'a, P>(pub(super) OperandInfo<'a>, PhantomData<P>);

pub(super) fn typed<T: Item, P>(raw: RawArray<'_>, role: Role, core_ndim: usize) -> Typed<'_, P> {
    Typed(OperandInfo { raw, role, core_ndim, allocate: allocate::<T> }, PhantomData)
}

impl<'a, T: Item, D: Dimension, S: Data> Operand<'a> for &'a ArrayBase<T, D, S> {
    type Dim = D;
}

impl<'a, T: Item, D: Dimension, S: Data> Source<'a> for &'a ArrayBase<T, D, S> {
    type Accessor = Read<T>;

    fn info(self) -> Typed<'a, Read<T>> {
        typed::<T, _>(self.raw(), Role::Input, 0)
    }
}

impl<'a, T: Item, D: Dimension, S: DataMut> Operand<'a> for &'a mut ArrayBase<T, D, S> {
    type Dim = D;
}

impl<'a, T: Item, D: Dimension, S: DataMut> Source<'a> for &'a mut ArrayBase<T, D, S> {
    type Accessor = Write<T, true>;

    fn info(self) -> Typed<'a, Self::Accessor> {
        typed::<T, _>(self.raw_mut(), Role::Output, 0)
    }
}

/// An array as views of `N` axes, one for each index of the other axes `D`. It is an [`Operand`],
/// and each view goes to one thread.
#[doc(alias("guvectorize", "gufunc"))]
pub struct Subviews<'a, E, D, const N: usize>(Typed<'a, Subview<E, N>>, PhantomData<D>);

impl<E, D, const N: usize> fmt::Debug for Subviews<'_, E, D, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subviews").field(&self.0.0).finish()
    }
}

impl<'a, E: 'static, D: Dimension, const N: usize> Operand<'a> for Subviews<'a, E, D, N> {
    type Dim = D;
}

impl<'a, E: 'static, D: Dimension, const N: usize> Source<'a> for Subviews<'a, E, D, N> {
    type Accessor = Subview<E, N>;

    fn info(self) -> Typed<'a, Self::Accessor> {
        self.0
    }
}

/// `axis`, if there is one, becomes the last.
#[track_caller]
fn subviews<T: Item, E, D, const N: usize>(
    mut raw: RawArray<'_>,
    role: Role,
    axis: Option<Axis>,
) -> Subviews<'_, E, D, N> {
    let shape = raw.layout.shape();
    assert!(N <= shape.len(), "shape {shape:?} must have at least {N} axes for these subviews");
    if let Some(axis) = axis {
        raw.layout = or_panic(raw.layout.with_last(axis.0));
    }
    Subviews(typed::<T, _>(raw, role, N), PhantomData)
}

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// The 1-D views along `axis`, as an operand of a [`Zip`](super::Zip).
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[track_caller]
    pub fn lanes(&self, axis: Axis) -> Subviews<'_, T, D::Smaller, 1>
    where
        D: RemoveAxis,
    {
        subviews::<T, _, _, 1>(self.raw(), Role::Input, Some(axis))
    }

    /// The lanes along the last axis.
    ///
    /// # Panics
    ///
    /// If the array has no axes.
    #[track_caller]
    pub fn rows(&self) -> Subviews<'_, T, D::Smaller, 1>
    where
        D: RemoveAxis,
    {
        subviews::<T, _, _, 1>(self.raw(), Role::Input, None)
    }

    /// The views of the last `N` axes, like a gufunc's core dimensions. If those are all the axes,
    /// every call of the closure gets the whole array, as a stencil or a gather needs.
    ///
    /// # Panics
    ///
    /// If the array has fewer than `N` axes.
    #[track_caller]
    pub fn subviews<const N: usize>(&self) -> Subviews<'_, T, IxDyn, N> {
        subviews::<T, _, _, N>(self.raw(), Role::Input, None)
    }
}

impl<T: Pod, D: Dimension, S: DataMut> ArrayBase<T, D, S> {
    /// Like [`lanes`](Self::lanes), to write.
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[track_caller]
    pub fn lanes_mut(&mut self, axis: Axis) -> Subviews<'_, Slot<T>, D::Smaller, 1>
    where
        D: RemoveAxis,
    {
        subviews::<T, _, _, 1>(self.raw_mut(), Role::Output, Some(axis))
    }

    /// Like [`rows`](Self::rows), to write.
    ///
    /// # Panics
    ///
    /// If the array has no axes.
    #[track_caller]
    pub fn rows_mut(&mut self) -> Subviews<'_, Slot<T>, D::Smaller, 1>
    where
        D: RemoveAxis,
    {
        subviews::<T, _, _, 1>(self.raw_mut(), Role::Output, None)
    }

    /// Like [`subviews`](Self::subviews), to write. As an output, it is not broadcast.
    ///
    /// # Panics
    ///
    /// If the array has fewer than `N` axes.
    #[track_caller]
    pub fn subviews_mut<const N: usize>(&mut self) -> Subviews<'_, Slot<T>, IxDyn, N> {
        subviews::<T, _, _, N>(self.raw_mut(), Role::Output, None)
    }
}
