//! Reductions along any axes. Rank and layout are run-time data, so each reduce op adds only one
//! kernel to the build.

mod kernel;
mod launch;
mod op;
mod output;
mod plan;

pub(crate) use launch::split_axes;
pub(crate) use op::{ReduceOp, methods};
pub use output::Accumulator;

use crate::array::{Array, ArrayBase};
use crate::bits::Item;
use crate::error::Result;
use crate::number::{Logical, Number, Real};
use crate::storage::Data;
use kernel_runtime::Pod;
use launch::Reduction;
use ndarray::{Axis, Dimension, Ix0, IxDyn, RemoveAxis};
use op::{AnyAll, ArgMinMax, CountNonzero, Custom, Mean, MinMax, Sum, WrappingSum};
use std::marker::PhantomData;
use std::num::Wrapping;
use std::ops::Add;

/// The axes that a reduction removes from an array of dimension `D`.
///
/// | Axes | The result has |
/// |---|---|
/// | `Axis(1)` | One axis fewer |
/// | `(Axis(0), Axis(2))` | Two fewer |
/// | A slice or an array of `Axis` | A number known at run time |
/// | `..` | None |
pub trait Axes<D>: sealed::Axes {
    /// The result's dimension.
    type Rest: Dimension;
}

mod sealed {
    pub trait Axes {
        /// Whether the type can only mean all the axes.
        const IS_ALL: bool;

        fn list(self, ndim: usize) -> Vec<super::Axis>;
    }
}

macro_rules! axes {
    ($([$($generics:tt)*] $type:ty: $is_all:literal => $rest:ty $(where [$($bounds:tt)*])?, |$axes:pat_param, $ndim:pat_param| $list:expr;)*) => {$(
        impl<D: Dimension, $($generics)*> Axes<D> for $type $(where $($bounds)*)? {
            type Rest = $rest;
        }

        impl<$($generics)*> sealed::Axes for $type {
            const IS_ALL: bool = $is_all;

            fn list(self, $ndim: usize) -> Vec<Axis> {
                let $axes = self;
                $list
            }
        }
    )*};
}

axes! {
    [] Axis: false => D::Smaller where [D: RemoveAxis], |axis, _| vec![axis];
    [] (Axis, Axis): false => <D::Smaller as Dimension>::Smaller where [D::Smaller: RemoveAxis], |(a, b), _| vec![a, b];
    [] &[Axis]: false => IxDyn, |axes, _| axes.into();
    [const N: usize] [Axis; N]: false => IxDyn, |axes, _| axes.into();
    [] std::ops::RangeFull: true => Ix0, |_, ndim| (0..ndim).map(Axis).collect();
}

macro_rules! reductions {
    ($(#[doc = $summary:literal] $(#[$doc:meta])* $whole:ident $along:ident -> $output:ty $(where T: $bound:ident)? = $op:expr;)*) => {$(
        #[doc = $summary]
        ///
        /// It waits for the result.
        ///
        $(#[$doc])*
        #[track_caller]
        pub fn $whole(&self) -> Result<$output> $(where T: $bound)? {
            self.$along(..)?.get(())
        }

        #[doc = concat!("Queues [`", stringify!($whole), "`](Self::", stringify!($whole), ") along some [`Axes`].")]
        ///
        /// # Errors
        ///
        /// If an axis is out of bounds or repeated, and as for the whole array.
        pub fn $along<A: Axes<D>>(&self, axes: A) -> Result<Array<$output, A::Rest>> $(where T: $bound)? {
            self.reduced(axes, $op)
        }
    )*};
}

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    reductions! {
        /// The sum, or zero if there are no elements.
        ///
        /// For one layout on one device, a float sum has the same bits on every run.
        ///
        /// # Errors
        ///
        /// For integers narrower than 64 bits, if the exact sum does not fit or has too many terms.
        sum sum_axis -> T where T: Number = Sum::<T>(PhantomData);
        /// The mean.
        ///
        /// # Errors
        ///
        /// If there are no elements.
        mean mean_axis -> T::Mean where T: Number = Mean(PhantomData);
        /// The least element, or NaN if any element is NaN.
        ///
        /// # Errors
        ///
        /// If there are no elements.
        #[doc(alias = "amin")]
        min min_axis -> T where T: Real = MinMax::<T, false>(PhantomData);
        /// The greatest element, or NaN if any element is NaN.
        ///
        /// # Errors
        ///
        /// If there are no elements.
        #[doc(alias = "amax")]
        max max_axis -> T where T: Real = MinMax::<T, true>(PhantomData);
        /// The index of the first [`min`](Self::min), counted in C order over the reduced axes.
        ///
        /// # Errors
        ///
        /// If there are no elements.
        argmin argmin_axis -> usize where T: Real = ArgMinMax::<T, false>(PhantomData);
        /// The index of the first [`max`](Self::max), counted in C order over the reduced axes.
        ///
        /// # Errors
        ///
        /// If there are no elements.
        argmax argmax_axis -> usize where T: Real = ArgMinMax::<T, true>(PhantomData);
        /// The number of elements that are true or not zero. A NaN is not zero.
        #[doc(alias = "count")]
        count_nonzero count_nonzero_axis -> usize where T: Logical = CountNonzero(PhantomData);
    }

    /// Like [`sum`](Self::sum), in the wider type `W`.
    ///
    /// # Errors
    ///
    /// As for [`sum`](Self::sum), in the type `W`.
    #[track_caller]
    pub fn sum_as<W: Number + From<T>>(&self) -> Result<W>
    where
        T: Send,
    {
        self.sum_axis_as::<W, _>(..)?.get(())
    }

    /// Queues [`sum_as`](Self::sum_as) along some [`Axes`].
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds or repeated, and as for [`sum_as`](Self::sum_as).
    pub fn sum_axis_as<W: Number + From<T>, A: Axes<D>>(&self, axes: A) -> Result<Array<W, A::Rest>>
    where
        T: Send,
    {
        self.reduced(axes, Sum::<T, W>(PhantomData))
    }

    /// The sum of integers, wrapped around to their type. It waits for the result.
    #[track_caller]
    pub fn wrapping_sum(&self) -> Result<T>
    where
        T: Number,
        Wrapping<T>: Add<Output = Wrapping<T>>,
    {
        self.wrapping_sum_axis(..)?.get(())
    }

    /// Queues [`wrapping_sum`](Self::wrapping_sum) along some [`Axes`].
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds or repeated.
    pub fn wrapping_sum_axis<A: Axes<D>>(&self, axes: A) -> Result<Array<T, A::Rest>>
    where
        T: Number,
        Wrapping<T>: Add<Output = Wrapping<T>>,
    {
        self.reduced(axes, WrappingSum(PhantomData))
    }

    /// Queues a custom reduction along some [`Axes`], of `map(element)` for each element.
    ///
    /// `combine` must be associative and commutative, with `identity` as its identity element. A
    /// `U` must be at most 192 bytes. If it is a [tuple](Accumulator), the result is a tuple of arrays.
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds or repeated.
    #[doc(alias = "ReductionKernel")]
    pub fn map_reduce_axis<U: Accumulator<M>, A: Axes<D>, M: 'static>(
        &self,
        axes: A,
        identity: U,
        map: impl Fn(T) -> U + Copy + Send + 'static,
        combine: impl Fn(U, U) -> U + Copy + Send + 'static,
    ) -> Result<U::Arrays<A::Rest>> {
        self.custom::<_, _, _, false>(axes, identity, without_index(map), combine)
    }

    /// Like [`map_reduce_axis`](Self::map_reduce_axis), of `map(index, element)`. The index counts in
    /// C order over the reduced axes, as that of [`argmax`](Self::argmax) does.
    ///
    /// ```
    /// use kernel_array::prelude::*;
    ///
    /// /// Each row's greatest element, and its last column.
    /// fn best(a: &Array2<i32>) -> Result<(Array1<i32>, Array1<u32>), kernel_array::Error> {
    ///     a.indexed_map_reduce_axis(Axis(1), (i32::MIN, 0), |at, x| (x, at as u32), Ord::max)
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds or repeated.
    #[doc(alias = "ArgIndexInputIterator")]
    pub fn indexed_map_reduce_axis<U: Accumulator<M>, A: Axes<D>, M: 'static>(
        &self,
        axes: A,
        identity: U,
        map: impl Fn(usize, T) -> U + Copy + Send + 'static,
        combine: impl Fn(U, U) -> U + Copy + Send + 'static,
    ) -> Result<U::Arrays<A::Rest>> {
        self.custom::<_, _, _, true>(axes, identity, map, combine)
    }

    /// Like [`map_reduce_axis`](Self::map_reduce_axis), over the elements themselves.
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds or repeated.
    pub fn reduce_axis<A: Axes<D>>(
        &self,
        axes: A,
        identity: T,
        combine: impl Fn(T, T) -> T + Copy + Send + 'static,
    ) -> Result<Array<T, A::Rest>>
    where
        T: Pod + Send,
    {
        self.map_reduce_axis(axes, identity, std::convert::identity, combine)
    }

    fn custom<U: Accumulator<M>, A: Axes<D>, M: 'static, const INDEXED: bool>(
        &self,
        axes: A,
        identity: U,
        map: impl Fn(usize, T) -> U + Copy + Send + 'static,
        combine: impl Fn(U, U) -> U + Copy + Send + 'static,
    ) -> Result<U::Arrays<A::Rest>> {
        // A block keeps one accumulator for each thread in its 48 KiB of shared memory.
        const { assert!(size_of::<U>() <= 192, "a reduction's result must be at most 192 bytes") };
        let op = Custom::<T, U, M, _, _, INDEXED> { identity, map, combine, types: PhantomData };
        U::__reduce(Reduction::new(op, self, &axes.list(self.ndim()))?)
    }

    pub(crate) fn reduced<Op: ReduceOp<Input = T, Output: Item>, A: Axes<D>>(
        &self,
        axes: A,
        op: Op,
    ) -> Result<Array<Op::Output, A::Rest>> {
        let reduction = Reduction::new(op, self, &axes.list(self.ndim()))?;
        if const { A::IS_ALL } { reduction.into_scalar() } else { reduction.into_array() }
    }
}

impl<D: Dimension, S: Data> ArrayBase<bool, D, S> {
    reductions! {
        /// Whether some element is true.
        any any_axis -> bool = AnyAll(true);
        /// Whether no element is false.
        all all_axis -> bool = AnyAll(false);
    }
}

/// A closure inside a method would have a type, and so a kernel, for each dimension and storage.
fn without_index<T: Item, U>(
    map: impl Fn(T) -> U + Copy + Send + 'static,
) -> impl Fn(usize, T) -> U + Copy + Send + 'static {
    move |_, element| map(element)
}
