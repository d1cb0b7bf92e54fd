//! Parts of a view, and the methods that make them.

use super::{RawView, View};
use crate::repeat::repeat;
use ndarray::{Axis, Dim, Slice, SliceInfo, SliceInfoElem};
use std::marker::PhantomData;
use std::ops::Deref;

/// A row or another part of a [`View`]. It dereferences to a `View`, so it is indexed as one, and
/// `&part` is an argument for a function that takes one.
///
/// Making one moves no data: it is an address, a shape and strides, in registers.
///
/// It borrows the view that it came from:
///
/// ```compile_fail,E0521
/// # use kernel_array::{ViewRef, prelude::*};
/// fn keep(_: ViewRef<'static, f32, 1>) {}
/// fn escape(a: &View<f32, 2>) {
///     keep(a.row(0));
/// }
/// ```
///
/// A part of a view that is only read can't be written:
///
/// ```compile_fail,E0277
/// # use kernel_array::prelude::*;
/// fn write(a: &View<f32, 2>) {
///     a.row(0).store([0], [1.0; 4]);
/// }
/// ```
///
/// And a slice must name every axis:
///
/// ```compile_fail,E0271
/// # use kernel_array::prelude::*;
/// fn short(a: &View<f32, 3>) {
///     a.slice(s![0, ..]);
/// }
/// ```
#[doc(alias = "submdspan")]
#[derive(Debug)]
pub struct ViewRef<'a, E, const N: usize> {
    /// Each of its elements is one of a view that is borrowed for `'a`.
    pub(super) raw: RawView<N>,
    elements: PhantomData<(&'a E, *const E)>,
}

impl<E, const N: usize> Clone for ViewRef<'_, E, N> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<E, const N: usize> Copy for ViewRef<'_, E, N> {}

impl<E, const N: usize> Deref for ViewRef<'_, E, N> {
    type Target = View<E, N>;

    #[inline(always)]
    fn deref(&self) -> &View<E, N> {
        // SAFETY: the elements are those of another view of `E`.
        unsafe { View::new(&self.raw) }
    }
}

/// Gives a [`View`] and a [`ViewRef`] the same methods. Those of a `ViewRef` keep its lifetime,
/// `$life`, so that calls can be chained.
macro_rules! parts {
    ([$($generics:tt)*] $type:ident [$($argument:tt)*] $life:lifetime) => {
        impl<$($generics)* E, const N: usize> $type<$($argument)* E, N> {
            /// The whole view, as a value.
            #[inline(always)]
            pub fn view(&self) -> ViewRef<$life, E, N> {
                ViewRef { raw: self.raw, elements: PhantomData }
            }

            /// The part that [`s!`](ndarray::s) describes, by the rules of the host's
            /// [`slice`](crate::ArrayBase::slice): `a.slice(s![i, 2.., ..;-1])`.
            ///
            /// # Panics
            ///
            /// If an index or a range is out of bounds, or a step is zero.
            #[inline(always)]
            #[track_caller]
            pub fn slice<const K: usize, const M: usize>(
                &self,
                parts: SliceInfo<[SliceInfoElem; K], Dim<[usize; N]>, Dim<[usize; M]>>,
            ) -> ViewRef<$life, E, M>
            where
                Dim<[usize; N]>: ndarray::Dimension,
                Dim<[usize; M]>: ndarray::Dimension,
            {
                ViewRef { raw: self.raw.slice(&parts), elements: PhantomData }
            }

            /// A range of one axis, and the whole of the others. `range` may also be a [`Slice`],
            /// which has a step.
            ///
            /// # Panics
            ///
            /// If there is no such axis, the range is out of bounds, or its step is zero.
            #[inline(always)]
            #[track_caller]
            pub fn slice_axis(&self, axis: Axis, range: impl Into<Slice>) -> ViewRef<$life, E, N> {
                ViewRef { raw: self.raw.slice_axis(axis.0, range.into()), elements: PhantomData }
            }

            /// The view with its axes in reverse order.
            #[doc(alias = "transpose")]
            #[inline(always)]
            pub fn t(&self) -> ViewRef<$life, E, N> {
                let mut raw = self.raw;
                repeat!(axis < N => {
                    let from = N.wrapping_sub(1).wrapping_sub(axis);
                    (raw.shape[axis], raw.strides[axis]) = (self.raw.shape[from], self.raw.strides[from]);
                });
                ViewRef { raw, elements: PhantomData }
            }
        }

        impl<$($generics)* E> $type<$($argument)* E, 2> {
            /// One row.
            ///
            /// # Panics
            ///
            /// If there is no such row.
            #[inline(always)]
            #[track_caller]
            pub fn row(&self, index: usize) -> ViewRef<$life, E, 1> {
                self.index_axis(Axis(0), index)
            }

            /// One column.
            ///
            /// # Panics
            ///
            /// If there is no such column.
            #[inline(always)]
            #[track_caller]
            pub fn column(&self, index: usize) -> ViewRef<$life, E, 1> {
                self.index_axis(Axis(1), index)
            }

            /// The rows in order.
            #[inline(always)]
            pub fn rows(
                &self,
            ) -> impl DoubleEndedIterator<Item = ViewRef<$life, E, 1>> + ExactSizeIterator + Clone + use<$life, E> {
                let whole = self.view();
                (0..self.raw.shape[0]).map(move |index| whole.row(index))
            }
        }

        parts!(@ranks [$($generics)*] $type [$($argument)*] $life 1 2 3 4 5 6 7 8);
    };
    (@ranks $generics:tt $type:ident $argument:tt $life:lifetime $($rank:literal)*) => {
        $(parts!(@rank $generics $type $argument $life $rank);)*
    };
    (@rank [$($generics:tt)*] $type:ident [$($argument:tt)*] $life:lifetime $rank:literal) => {
        impl<$($generics)* E> $type<$($argument)* E, $rank> {
            /// The part at `index` of `axis`, without that axis.
            ///
            /// # Panics
            ///
            /// If there is no such axis or index.
            #[inline(always)]
            #[track_caller]
            pub fn index_axis(&self, axis: Axis, index: usize) -> ViewRef<$life, E, { $rank - 1 }> {
                ViewRef { raw: self.raw.index_axis(axis.0, index), elements: PhantomData }
            }
        }
    };
}

parts!([] View [] '_);
parts!(['a,] ViewRef ['a,] 'a);
