//! Counts and sums of the elements that have each label.

mod label;
mod short;
mod sum;

pub use label::Label;

use super::dense::{Dense, Lanes, elements_mut, memory_order, packed_like};
use crate::array::{Array, Array1, ArrayBase};
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::number::Real;
use crate::storage::Data;
use kernel_runtime::{Slice, Stream};
use ndarray::{Axis, Dimension, Ix1, IxDyn};

impl<L: Label, D: Dimension, S: Data> ArrayBase<L, D, S> {
    /// How often each number from 0 to the greatest label occurs, padded with zeros to `minlength`.
    ///
    /// It waits to learn the greatest label. [`count_by_group`](Self::count_by_group) does not.
    ///
    /// # Errors
    ///
    /// If a label is negative or needs more bins than the device can hold, or the stream is
    /// recording a graph.
    pub fn bincount(&self, minlength: usize) -> Result<Array1<usize>> {
        let labels = Dense::<L>::unordered(&self.raw())?;
        let bins = bins_for(self.stream(), &labels.slice())?.max(minlength);
        count(self.stream(), &labels.slice(), bins)
    }

    /// Like [`bincount`](Self::bincount), but each label adds its element of `weights` to its bin.
    /// They are added as in [`sum_by_group`](Self::sum_by_group).
    ///
    /// # Errors
    ///
    /// If the shapes differ, and as for those two.
    pub fn bincount_weighted<T: Real>(
        &self,
        weights: &ArrayBase<T, D, impl Data>,
        minlength: usize,
    ) -> Result<Array1<T>> {
        if weights.shape() != self.shape() {
            let (weights, labels) = (weights.shape(), self.shape());
            bail!("the weights have shape {weights:?}, but must have the labels' shape {labels:?}");
        }
        let (stream, len) = (self.stream(), self.len());
        let order = memory_order(&self.raw().layout);
        let layout = |size| Layout::packed(self.shape(), order.iter().copied(), size);
        let labels = Dense::<L>::new(&self.raw(), layout(size_of::<L>())?)?;
        let bins = bins_for(stream, &labels.slice())?.max(minlength);
        let weights = Dense::<T>::new(&weights.raw().on(stream), layout(size_of::<T>())?)?;
        let mut sums = Array::zeros(stream, IxDyn(&[bins]))?;
        if len > 0 {
            let (lanes, mut to) = (Lanes { outer: 1, len, inner: 1 }, elements_mut(&mut sums));
            sum::queue(stream, lanes, &weights.slice(), &labels.slice(), &mut to)?;
        }
        sums.into_dimensionality()
    }

    /// Queues the count of each label in `0..groups`.
    ///
    /// # Errors
    ///
    /// The next wait fails if a label is outside that range, and names it.
    pub fn count_by_group(&self, groups: usize) -> Result<Array1<usize>> {
        check_groups(self.len(), groups)?;
        count(self.stream(), &Dense::<L>::unordered(&self.raw())?.slice(), groups)
    }
}

impl<T: Real, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// Queues the sums of the subviews along `axis` that have each label in `0..groups`. There is a
    /// label for each index of that axis, and in the result the axis has length `groups`.
    ///
    /// Floats are added in `f64`, in an order that varies between runs. Integers follow the rules of
    /// [`sum`](Self::sum). An empty group's sum is zero.
    ///
    /// ```
    /// use kernel_array::prelude::*;
    ///
    /// /// A row of totals for each of 50 shops.
    /// fn totals(sales: &Array2<f32>, shops: &Array1<u8>) -> Result<Array2<f32>, kernel_array::Error> {
    ///     sales.sum_by_group(Axis(0), shops, 50)
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no such axis, or `labels` has another length. The next wait fails if a label is
    /// out of range, and names it and its index; or if a sum of narrow integers does not fit.
    #[doc(alias("groupby", "segment_sum", "index_add", "scatter_add"))]
    pub fn sum_by_group<L: Label>(
        &self,
        axis: Axis,
        labels: &ArrayBase<L, Ix1, impl Data>,
        groups: usize,
    ) -> Result<Array<T, D>> {
        let (from, stream) = (self.raw(), self.stream());
        if from.layout.len_of(axis.0)? != labels.len() {
            let (axis, shape, count) = (axis.0, self.shape(), labels.len());
            bail!("axis {axis} of shape {shape:?} must have one label for each index, not {count}");
        }
        check_groups(labels.len(), groups)?;
        let mut shape = self.shape().to_vec();
        shape[axis.0] = groups;
        let layout = Layout::packed(&shape, memory_order(&from.layout), size_of::<T>())?;
        let mut sums = Array::<T, IxDyn>::for_output(stream, layout)?;
        if self.is_empty() {
            sums.fill(T::zeroed())?;
            return sums.into_dimensionality();
        }
        let (labels, layout) = (labels.raw().on(stream), packed_like::<T>(&from.layout)?);
        let labels = Dense::<L>::new(&labels, packed_like::<L>(&labels.layout)?)?;
        let (values, lanes) = (Dense::<T>::new(&from, layout)?, Lanes::along(&layout, axis.0));
        sum::queue(stream, lanes, &values.slice(), &labels.slice(), &mut elements_mut(&mut sums))?;
        sums.into_dimensionality()
    }
}

/// Nothing waits for an empty result, so a kernel's panic could go unseen.
fn check_groups(labels: usize, groups: usize) -> Result<()> {
    if groups == 0 && labels > 0 {
        bail!("there are labels, so `groups` must not be zero");
    }
    Ok(())
}

/// One more than the greatest label, or zero if there are none. It waits.
fn bins_for<L: Label>(stream: &Stream, labels: &Slice<'_, L>) -> Result<usize> {
    if stream.is_recording() {
        bail!(
            "can't size a `bincount` while recording a graph; use `count_by_group` or `sum_by_group`"
        );
    }
    if labels.is_empty() {
        return Ok(0);
    }
    let greatest = kernel_algorithms::map_reduce(stream, labels, L::to_group, 0, usize::max)?;
    if L::IS_SIGNED && greatest.cast_signed() < 0 {
        bail!("a label is {}, but it must not be negative", greatest.cast_signed());
    }
    if greatest >= stream.info().memory / size_of::<usize>() {
        bail!(
            "a label is {greatest}, which needs more bins than the device can hold; use `unique_counts`"
        );
    }
    Ok(greatest + 1)
}

fn count<L: Label>(stream: &Stream, labels: &Slice<'_, L>, groups: usize) -> Result<Array1<usize>> {
    let mut counts =
        Array::for_output(stream, Layout::packed(&[groups], [0], size_of::<usize>())?)?;
    kernel_algorithms::histogram_by(
        stream,
        labels,
        &mut elements_mut(&mut counts),
        move |label| {
            assert!(label.to_group() < groups, "a label is {label}, but it must be in 0..{groups}");
            Some(label.to_group())
        },
    )?;
    counts.into_dimensionality()
}
