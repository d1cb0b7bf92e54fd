//! Reductions along any axes. Rank and layout are run-time data, so each reduce op adds only one
//! kernel to the build.

mod kernel;
mod op;
mod plan;

use crate::addressed::AddressedArgs;
use crate::array::{Array, ArrayBase};
use crate::bits::Item;
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::number::{Number, Real};
use crate::offset::IterAxis;
use crate::raw::RawArray;
use crate::storage::Data;
use kernel_runtime::{Access, Grid, Pod};
use ndarray::{Axis, Dimension, Ix0, IxDyn, Order, RemoveAxis};
use op::{AnyAll, ArgMinMax, Custom, Mean, MinMax, ReduceOp, Sum, WrappingSum};
use plan::{BLOCK_BITS, BLOCKS_PER_SM, Plan, Problem};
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
        fn list(self, ndim: usize) -> Vec<super::Axis>;
    }
}

macro_rules! axes {
    ($([$($generics:tt)*] $type:ty => $rest:ty $(where [$($bounds:tt)*])?, |$axes:pat_param, $ndim:pat_param| $list:expr;)*) => {$(
        impl<D: Dimension, $($generics)*> Axes<D> for $type $(where $($bounds)*)? {
            type Rest = $rest;
        }

        impl<$($generics)*> sealed::Axes for $type {
            fn list(self, $ndim: usize) -> Vec<Axis> {
                let $axes = self;
                $list
            }
        }
    )*};
}

axes! {
    [] Axis => D::Smaller where [D: RemoveAxis], |axis, _| vec![axis];
    [] (Axis, Axis) => <D::Smaller as Dimension>::Smaller where [D::Smaller: RemoveAxis], |(a, b), _| vec![a, b];
    [] &[Axis] => IxDyn, |axes, _| axes.into();
    [const N: usize] [Axis; N] => IxDyn, |axes, _| axes.into();
    [] std::ops::RangeFull => Ix0, |_, ndim| (0..ndim).map(Axis).collect();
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
    /// `U` must be at most 192 bytes.
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds or repeated.
    #[doc(alias = "ReductionKernel")]
    pub fn map_reduce_axis<U: Pod + Send, A: Axes<D>>(
        &self,
        axes: A,
        identity: U,
        map: impl Fn(T) -> U + Copy + Send + 'static,
        combine: impl Fn(U, U) -> U + Copy + Send + 'static,
    ) -> Result<Array<U, A::Rest>> {
        // A block keeps one accumulator for each thread in its 48 KiB of shared memory.
        const { assert!(size_of::<U>() <= 192, "a reduction's result must be at most 192 bytes") };
        self.reduced(axes, Custom { identity, map, combine, input: PhantomData })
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

    fn reduced<Op: ReduceOp<Input = T>, A: Axes<D>>(
        &self,
        axes: A,
        op: Op,
    ) -> Result<Array<Op::Output, A::Rest>> {
        let (from, axes) = (self.raw(), axes.list(self.ndim()));
        let (kept, reduced) = split_axes(&from.layout, &axes, Op::NEEDS_ELEMENTS)?;
        Op::check_terms(reduced.shape().iter().product())?;
        let layout = Layout::ordered(kept.shape(), Order::C, size_of::<Op::Output>())?;
        let mut result = Array::for_output(self.stream(), layout)?;
        if !layout.is_empty() {
            let to = result.raw_mut();
            // SAFETY: the problem describes these two arrays, which have the op's types.
            unsafe {
                queue(op, problem(&from, &to, &kept, &reduced, Op::USES_INDEX)?, &from, &to)?
            };
        }
        Ok(result)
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

/// The axes that are kept, and those that are reduced. `needs` is [`ReduceOp::NEEDS_ELEMENTS`].
fn split_axes(layout: &Layout, axes: &[Axis], needs: Option<&str>) -> Result<(Layout, Layout)> {
    for (at, axis) in axes.iter().enumerate() {
        let (len, shape) = (layout.len_of(axis.0)?, layout.shape());
        if axes[..at].contains(axis) {
            bail!("axis {} of shape {shape:?} must be named only once", axis.0);
        }
        if let (0, Some(name)) = (len, needs) {
            bail!("there is no {name} along axis {} of shape {shape:?}, which is empty", axis.0);
        }
    }
    let part = |goes| (0..layout.ndim()).filter(move |&axis| axes.contains(&Axis(axis)) == goes);
    Ok((layout.select(part(false)), layout.select(part(true))))
}

fn problem(
    from: &RawArray<'_>,
    to: &RawArray<'_>,
    kept: &Layout,
    reduced: &Layout,
    uses_index: bool,
) -> Result<Problem> {
    let pair = |first: &Layout, second: &Layout, used: bool| {
        let strides =
            |axis| [first.byte_stride(axis), isize::from(used) * second.byte_stride(axis)];
        let lengths = first.shape().iter().enumerate();
        lengths
            .map(|(axis, &len)| IterAxis {
                len: len as u64,
                strides: strides(axis).map(|s| s as i64),
            })
            .collect()
    };
    Ok(Problem {
        kept: pair(kept, &to.layout, true),
        reduced: pair(reduced, &Layout::ordered(reduced.shape(), Order::C, 1)?, uses_index),
        from: from.address(),
        to: to.address(),
        size: from.layout.size,
    })
}

/// # Safety
///
/// The problem must lie within the arrays, which must hold the op's input and output types.
unsafe fn queue<Op: ReduceOp>(
    op: Op,
    problem: Problem,
    from: &RawArray<'_>,
    to: &RawArray<'_>,
) -> Result<()> {
    let (stream, info) = (from.storage.stream, from.storage.stream.info());
    let threads = u64::from(info.multiprocessors * BLOCKS_PER_SM) << BLOCK_BITS;
    let mut partials = None;
    let (first, second) = Plan::stages(problem, threads, size_of::<Op::Acc>(), |len| {
        let accs = stream.uninit::<Op::Acc>(len);
        accs.map(|accs| partials.insert(accs).access().as_device_ptr::<u8>().address())
    })?;
    let launch = |plan: Plan, input: Access<'_>, output: Access<'_>| {
        let grid = Grid::new(plan.blocks(), 1 << BLOCK_BITS);
        let operands = AddressedArgs { plan, memory: [input, output] };
        // SAFETY: the caller's promise, and each stage gets the memory that its plan names.
        Ok(stream.launch(grid, unsafe { kernel::reduce_axes(op, operands) })?)
    };
    match second.zip(partials) {
        None => launch(first, from.access(), to.access()),
        Some((second, mut partials)) => {
            launch(first, from.access(), partials.access_mut())?;
            launch(second, partials.access(), to.access())
        }
    }
}
