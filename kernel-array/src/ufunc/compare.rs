//! Comparisons, and choices between elements.

use super::{binary, unary};
use crate::array::{Array, ArrayBase};
use crate::bits::Item;
use crate::error::{Result, bail};
use crate::number::{Real, is_nan};
use crate::storage::Data;
use crate::zip::{ArrayOrScalar, Broadcast};
use ndarray::{DimMax, Dimension};
use std::fmt::Debug;

/// The result of a function of three arguments of these dimensions.
type BroadcastAll<T, D, E, F> = Broadcast<T, <D as DimMax<E>>::Output, F>;

/// A new array of `if_true` where `mask` is true, and of `if_false` elsewhere. Each is an array or a
/// scalar, and all three are broadcast.
///
/// ```
/// use kernel_array::{prelude::*, where_};
///
/// fn without_nans(a: &Array2<f32>) -> Result<Array2<f32>, kernel_array::Error> {
///     where_(&a.is_nan()?, 0.0, a)
/// }
/// ```
///
/// # Errors
///
/// If the shapes don't broadcast.
#[doc(alias("where", "if_else"))]
pub fn where_<T: Item, D, A: ArrayOrScalar<T>, B: ArrayOrScalar<T>>(
    mask: &ArrayBase<bool, D, impl Data>,
    if_true: A,
    if_false: B,
) -> Result<BroadcastAll<T, D, A::Dim, B::Dim>>
where
    D: Dimension + DimMax<A::Dim, Output: DimMax<B::Dim>>,
{
    #[inline(always)]
    fn choose<T>(is_set: bool, if_true: T, if_false: T) -> T {
        if is_set { if_true } else { if_false }
    }
    mask.map_with_two(if_true, if_false, choose::<T>)
}

impl<T: Item + PartialEq, D: Dimension, S: Data> ArrayBase<T, D, S> {
    binary! {
        PartialEq;
        /// Whether each element equals `other`. A NaN equals nothing.
        #[doc(alias = "eq")]
        equal -> bool = |x, y| x == y;
        /// Whether each element differs from `other`. A NaN differs from everything.
        #[doc(alias = "ne")]
        not_equal -> bool = |x, y| x != y;
    }
}

impl<T: Item + PartialOrd, D: Dimension, S: Data> ArrayBase<T, D, S> {
    binary! {
        PartialOrd;
        /// Whether each element is less than `other`.
        #[doc(alias = "lt")]
        less -> bool = |x, y| x < y;
        /// Whether each element is at most `other`.
        #[doc(alias = "le")]
        less_equal -> bool = |x, y| x <= y;
        /// Whether each element is greater than `other`.
        #[doc(alias = "gt")]
        greater -> bool = |x, y| x > y;
        /// Whether each element is at least `other`.
        #[doc(alias = "ge")]
        greater_equal -> bool = |x, y| x >= y;
        /// The lesser of each element and `other`, or NaN if either is.
        minimum -> T = |x, y| at_most(x, y);
        /// The greater of each element and `other`, or NaN if either is.
        maximum -> T = |x, y| at_least(x, y);
    }

    /// Each element, limited to `min..=max`. A NaN stays NaN.
    ///
    /// # Errors
    ///
    /// If `min` is greater than `max`, or either is NaN.
    pub fn clamp(&self, min: T, max: T) -> Result<Array<T, D>>
    where
        T: Send + Debug,
    {
        if !min.le(&max) {
            bail!("can't clamp to {min:?}..={max:?}: `min` must be at most `max`");
        }
        self.map_with_two(min, max, clip::<T>)
    }

    /// Like [`clamp`](Self::clamp), where either limit may be an array. It is the
    /// [`minimum`](Self::minimum) of `max` and the [`maximum`](Self::maximum) with `min`.
    ///
    /// # Errors
    ///
    /// If the shapes don't broadcast.
    pub fn clip<A: ArrayOrScalar<T>, B: ArrayOrScalar<T>>(
        &self,
        min: A,
        max: B,
    ) -> Result<BroadcastAll<T, D, A::Dim, B::Dim>>
    where
        D: DimMax<A::Dim, Output: DimMax<B::Dim>>,
    {
        self.map_with_two(min, max, clip::<T>)
    }
}

impl<T: Real, D: Dimension, S: Data> ArrayBase<T, D, S> {
    unary! {
        Real;
        /// The absolute value of each element. That of the least signed integer wraps to itself.
        #[doc(alias("absolute", "fabs"))]
        abs -> T = |x| x.magnitude();
        /// -1, 0 or 1 for each element, or NaN. Unlike `signum`, it keeps a zero.
        sign -> T = |x| x.sign();
    }
}

#[inline(always)]
fn at_most<T: PartialOrd>(x: T, max: T) -> T {
    if (x > max) | is_nan(&max) { max } else { x }
}

#[inline(always)]
fn at_least<T: PartialOrd>(x: T, min: T) -> T {
    if (x < min) | is_nan(&min) { min } else { x }
}

#[inline(always)]
fn clip<T: PartialOrd>(x: T, min: T, max: T) -> T {
    at_most(at_least(x, min), max)
}
