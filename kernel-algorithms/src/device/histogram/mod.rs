//! Counting elements into bins.

pub(crate) mod count;
mod even;

pub use even::Sample;

use crate::common::host::check_len;
use crate::tuning::{Histogram, Tuned};
use crate::{Index, Input, Result};
use count::{Binning, queue};
use kernel_runtime::Error;
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};
use std::fmt::Debug;
use std::ops::RangeBounds;

/// Cuts `range` into as many bins of equal width as `counts` has, and sets each to the number of
/// elements in it. Elements outside the range, and NaNs, are not counted.
///
/// For integers the bins are exact, and the range can be of any kind: `..` with 256 bins counts each
/// byte. For floats the range is `low..high`, or `low..=high` to count `high` in the last bin.
///
/// # Errors
///
/// `Error::Invalid` if the range is empty or can't be divided into that many bins, or the input's
/// length does not fit an `I`. See also [the common errors](crate#errors).
#[doc(alias("DeviceHistogram", "HistogramEven"))]
pub fn histogram_even<T: Sample, I: Index>(
    stream: &Stream,
    input: &impl Input<T>,
    range: impl RangeBounds<T> + Debug,
    counts: &mut Buffer<I, impl StorageMut>,
) -> Result<()> {
    histogram_even_tuned::<Histogram, T, I>(stream, input, range, counts)
}

/// [`histogram_even`] with the policies of `U`.
pub fn histogram_even_tuned<U: Tuned, T: Sample, I: Index>(
    stream: &Stream,
    input: &impl Input<T>,
    range: impl RangeBounds<T> + Debug,
    counts: &mut Buffer<I, impl StorageMut>,
) -> Result<()> {
    let bins = counts.len();
    let even = T::even(range.start_bound().cloned(), range.end_bound().cloned(), bins);
    let even =
        even.map_err(|why| Error::Invalid(format!("can't cut {range:?} into {bins} bins: {why}")))?;
    let (input, length) = input.parts();
    queue::<U, T, I>(stream, (input, length), &input.slice(..0), counts, Even::<T>(even))
}

/// Sets `counts[i]` to the number of elements from `edges[i]` up to but not including
/// `edges[i + 1]`. The last bin also includes its upper edge, as in NumPy.
///
/// # Errors
///
/// `Error::Invalid` if `edges` is not one longer than `counts`, or the input's length does not fit
/// an `I`. `Error::Panic` if the edges decrease. See also [the common errors](crate#errors).
#[doc(alias("DeviceHistogram", "HistogramRange"))]
pub fn histogram_edges<T: Pod + PartialOrd, I: Index>(
    stream: &Stream,
    input: &impl Input<T>,
    edges: &Buffer<T, impl Storage>,
    counts: &mut Buffer<I, impl StorageMut>,
) -> Result<()> {
    check_len("edges", edges.len(), counts.len() + 1)?;
    queue::<Histogram, T, I>(stream, input.parts(), edges, counts, Edges)
}

/// Sets `counts[i]` to the number of elements for which `bin` gives `Some(i)`. Equal elements may
/// share one call of `bin`.
///
/// # Errors
///
/// `Error::Invalid` if the input's length does not fit an `I`. `Error::Panic` if a bin is past the
/// end of `counts`. See also [the common errors](crate#errors).
pub fn histogram_by<T: Pod, I: Index>(
    stream: &Stream,
    input: &impl Input<T>,
    counts: &mut Buffer<I, impl StorageMut>,
    bin: impl Fn(T) -> Option<usize> + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    queue::<Histogram, T, I>(stream, (input, length), &input.slice(..0), counts, By(bin))
}

#[derive(Clone, Copy)]
struct Even<T: Sample>(T::Even);

impl<T: Sample> Binning<T> for Even<T> {
    #[inline(always)]
    fn bin(self, element: T, _: &[T], _: usize) -> Option<usize> {
        element.bin(self.0)
    }
}

#[derive(Clone, Copy)]
struct Edges;

impl<T: PartialOrd> Binning<T> for Edges {
    #[inline(always)]
    fn check(edges: &[T]) {
        for upper in grid::stride(edges.len()).filter(|&upper| upper > 0) {
            assert!(
                edges[upper - 1] <= edges[upper],
                "edge {upper} must be at least the one before it"
            );
        }
    }

    #[inline(always)]
    fn bin(self, element: T, edges: &[T], _: usize) -> Option<usize> {
        let (last, lower) = edges.split_last()?;
        let above = lower.partition_point(|edge| *edge <= element);
        above.checked_sub(1).filter(|_| element <= *last)
    }
}

#[derive(Clone, Copy)]
struct By<F>(F);

impl<T, F: Fn(T) -> Option<usize> + Copy + Send + 'static> Binning<T> for By<F> {
    #[inline(always)]
    fn bin(self, element: T, _: &[T], bins: usize) -> Option<usize> {
        let bin = self.0(element)?;
        assert!(bin < bins, "an element is in bin {bin}, but its bin must be less than {bins}");
        Some(bin)
    }
}
