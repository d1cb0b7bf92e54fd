//! Variances and standard deviations, in one pass.

use crate::array::{Array, ArrayBase};
use crate::error::{Result, bail};
use crate::number::Real;
use crate::reduce::{Axes, ReduceOp, split_axes};
use crate::statistic::Float;
use crate::storage::Data;
use ndarray::{Axis, Dimension};

impl<T: Real, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// The variance: the sum of squared deviations from the mean, over `len - ddof`. It waits for
    /// the result.
    ///
    /// Pass 0 for `ddof` to get the population's variance, or 1 for the sample's. A mean that is far
    /// from zero costs no accuracy.
    ///
    /// # Errors
    ///
    /// If there are no elements, or `ddof` is not from 0 to their number.
    #[doc(alias = "variance")]
    #[track_caller]
    pub fn var(&self, ddof: f64) -> Result<T::Mean> {
        self.var_axis(.., ddof)?.get(())
    }

    /// The standard deviation, which is the square root of [`var`](Self::var). It waits for the
    /// result.
    ///
    /// # Errors
    ///
    /// As for [`var`](Self::var).
    #[track_caller]
    pub fn std(&self, ddof: f64) -> Result<T::Mean> {
        self.std_axis(.., ddof)?.get(())
    }

    /// Queues [`var`](Self::var) along some [`Axes`].
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds or repeated, and as for the whole array.
    pub fn var_axis<A: Axes<D>>(&self, axes: A, ddof: f64) -> Result<Array<T::Mean, A::Rest>> {
        self.spread(&axes.list(self.ndim()), ddof, false)
    }

    /// Queues [`std`](Self::std) along some [`Axes`].
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds or repeated, and as for the whole array.
    pub fn std_axis<A: Axes<D>>(&self, axes: A, ddof: f64) -> Result<Array<T::Mean, A::Rest>> {
        self.spread(&axes.list(self.ndim()), ddof, true)
    }

    fn spread<E: Dimension>(
        &self,
        axes: &[Axis],
        ddof: f64,
        takes_root: bool,
    ) -> Result<Array<T::Mean, E>> {
        let name = if takes_root { "standard deviation" } else { "variance" };
        let count = split_axes(&self.raw().layout, axes, Some(name))?.1.len();
        if !(0.0..=count as f64).contains(&ddof) {
            bail!("`ddof` is {ddof}, but it must be from 0 to the number of elements, {count}");
        }
        let op = Variance::<T> { freedom: T::Float::rounded(count as f64 - ddof), takes_root };
        self.reduced(axes, op)?.into_dimensionality()
    }
}

#[derive(Clone, Copy)]
struct Variance<T: Real> {
    /// The degrees of freedom.
    freedom: T::Float,
    takes_root: bool,
}

/// Some elements' count, one of them as a pivot, their mean less the pivot, and the sum of their
/// squared deviations from the mean.
///
/// With the pivot kept apart, the mean's rounding error scales with the elements' spread, and not
/// with their size.
type Moments<F> = [F; 4];

/// The pairwise update of Chan, Golub and LeVeque. Within a thread's batch the counts are constants,
/// so the tests and the division fold away.
#[inline(always)]
fn merge<F: Float>(a: Moments<F>, b: Moments<F>) -> Moments<F> {
    let (count, delta) = (a[0] + b[0], (b[1] - a[1]) + (b[2] - a[2]));
    let step = delta * (b[0] / count);
    let either = |both: F, field: usize| match () {
        _ if a[0] == F::from(0.0) => b[field],
        _ if b[0] == F::from(0.0) => a[field],
        _ => both,
    };
    [count, either(a[1], 1), either(a[2] + step, 2), either(a[3] + b[3] + delta * step * a[0], 3)]
}

impl<T: Real> ReduceOp for Variance<T> {
    type Input = T;
    type Marker = ();
    type Acc = Moments<T::Float>;
    type Output = T::Mean;

    #[inline(always)]
    fn identity(&self) -> Self::Acc {
        [0.0.into(); 4]
    }

    #[inline(always)]
    fn map(&self, element: T, _: u64) -> Self::Acc {
        // The optimiser can drop an addition of -0, but not one of +0.
        [1.0.into(), element.to_float(), (-0.0).into(), (-0.0).into()]
    }

    #[inline(always)]
    fn combine(&self, left: Self::Acc, right: Self::Acc) -> Self::Acc {
        merge(left, right)
    }

    #[inline(always)]
    fn project(&self, [_, pivot, offset, squares]: Self::Acc, _: u64) -> T::Mean {
        // This is +0, or NaN if an element was infinite.
        let unless_finite = pivot * 0.0.into() + offset * 0.0.into() + 0.0.into();
        let variance = (squares + unless_finite) / self.freedom;
        T::round_to_mean(if self.takes_root { variance.root() } else { variance }.into())
    }
}
