//! Medians and quantiles, read from sorted lanes.

use super::dense::{copied, memory_order};
use super::sort::sort_lanes;
use crate::array::{Array, ArrayBase};
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::number::Real;
use crate::raw::RawArray;
use crate::reduce::{Axes, split_axes};
use crate::storage::Data;
use crate::view::View;
use crate::zip::Zip;
use ndarray::{Axis, Dimension, IxDyn, Order};

impl<T: Real, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// The middle element in sorted order, or the mean of the middle two. It is NaN if any element
    /// is. It waits for the result.
    ///
    /// # Errors
    ///
    /// If there are no elements.
    #[track_caller]
    pub fn median(&self) -> Result<T::Mean> {
        self.median_axis(..)?.get(())
    }

    /// The value at index `q * (len - 1)` in sorted order, by linear interpolation between the two
    /// nearest elements. It is NaN if any element is. It waits for the result.
    ///
    /// # Errors
    ///
    /// If there are no elements, or `q` is not from 0 to 1.
    #[doc(alias = "percentile")]
    #[track_caller]
    pub fn quantile(&self, q: f64) -> Result<T::Mean> {
        self.quantile_axis(.., q)?.get(())
    }

    /// The [`quantile`](Self::quantile) for each of `qs`, at about the cost of one.
    ///
    /// # Errors
    ///
    /// As for [`quantile`](Self::quantile).
    #[track_caller]
    pub fn quantiles(&self, qs: &[f64]) -> Result<Vec<T::Mean>> {
        self.quantiles_axis(.., qs)?.to_vec()
    }

    /// Queues [`median`](Self::median) along some [`Axes`].
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds or repeated, and as for the whole array.
    pub fn median_axis<A: Axes<D>>(&self, axes: A) -> Result<Array<T::Mean, A::Rest>> {
        quantiles::<T>(&self.raw(), &axes.list(self.ndim()), (&[0.5], &[]), "median")?
            .into_dimensionality()
    }

    /// Queues [`quantile`](Self::quantile) along some [`Axes`].
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds or repeated, and as for the whole array.
    pub fn quantile_axis<A: Axes<D>>(&self, axes: A, q: f64) -> Result<Array<T::Mean, A::Rest>> {
        quantiles::<T>(&self.raw(), &axes.list(self.ndim()), (&[q], &[]), "quantile")?
            .into_dimensionality()
    }

    /// Queues [`quantiles`](Self::quantiles) along some [`Axes`]. As in NumPy, the result's first
    /// axis is that of `qs`.
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds or repeated, and as for the whole array.
    pub fn quantiles_axis<A: Axes<D>>(
        &self,
        axes: A,
        qs: &[f64],
    ) -> Result<Array<T::Mean, <A::Rest as Dimension>::Larger>> {
        quantiles::<T>(&self.raw(), &axes.list(self.ndim()), (qs, &[qs.len()]), "quantile")?
            .into_dimensionality()
    }
}

/// `from` holds `T`s. The result is in C order, with the shape of `qs` and then the kept axes.
fn quantiles<T: Real>(
    from: &RawArray<'_>,
    axes: &[Axis],
    (qs, qs_shape): (&[f64], &[usize]),
    name: &str,
) -> Result<Array<T::Mean, IxDyn>> {
    if let Some(q) = qs.iter().find(|q| !(0.0..=1.0).contains(*q)) {
        bail!("a quantile must be from 0 to 1, not {q}");
    }
    let (stream, (kept, reduced)) =
        (from.storage.stream, split_axes(&from.layout, axes, Some(name))?);
    let layout =
        Layout::ordered(&[qs_shape, kept.shape()].concat(), Order::C, size_of::<T::Mean>())?;
    let result = Array::<T::Mean, IxDyn>::for_output(stream, layout)?;
    if layout.is_empty() {
        return Ok(result);
    }

    // Both ways give a matrix with a row for each lane, in C order over the kept axes.
    let shape = [kept.len(), reduced.len()];
    let sorted = match as_matrix(&kept, &reduced, &shape)? {
        Some(matrix) => sort_lanes::<T>(&from.with(matrix), 1)?,
        None => {
            let is_reduced = |axis: &usize| axes.contains(&Axis(*axis));
            let others = (0..from.layout.ndim()).rev().filter(|axis| !is_reduced(axis));
            let order = memory_order(&from.layout).into_iter().filter(is_reduced).chain(others);
            let copy =
                copied::<T>(from, Layout::packed(from.layout.shape(), order, size_of::<T>())?)?;
            sort_lanes::<T>(
                &copy.raw().with(Layout::ordered(&shape, Order::C, size_of::<T>())?),
                1,
            )?
        }
    };
    let qs = Array::from_shape_slice(stream, (qs.len(), 1), qs)?;
    let mut table = result.into_shape_with_order((qs.len(), shape[0]))?;
    Zip::from(&mut table)
        .and(sorted.lanes(Axis(1)))
        .and(&qs)
        .for_each(|to, lane, q| *to = T::round_to_mean(interpolate(lane, q)))?;
    table.into_shape_with_order(layout.shape())
}

/// The kept axes as one and the reduced axes as another, if that needs no copy. The reduced axes may
/// be in any order.
fn as_matrix(kept: &Layout, reduced: &Layout, shape: &[usize; 2]) -> Result<Option<Layout>> {
    let rows = kept.reshape(&shape[..1], Order::C)?;
    let columns = reduced.select(reduced.by_stride()).reshape(&shape[1..], Order::F)?;
    let Some((mut matrix, columns)) = rows.zip(columns) else { return Ok(None) };
    matrix.push(shape[1], columns.strides()[0])?;
    Ok(Some(matrix))
}

/// Quantile `q` of a sorted lane that is not empty.
#[inline(always)]
fn interpolate<T: Real>(lane: &View<T, 1>, q: f64) -> f64 {
    let last = lane.len() - 1;
    let at = |index: usize| -> f64 { lane[[index.min(last)]].to_float().into() };
    let position = q * last as f64;
    let (index, fraction) = (position as usize, position - position.floor());
    let (below, above, greatest) = (at(index), at(index + 1), at(last));
    let gap = above - below;
    match () {
        _ if greatest.is_nan() => greatest,
        _ if fraction == 0.0 => below,
        _ if !gap.is_finite() => below * (1.0 - fraction) + above * fraction,
        // Starting from the nearer end keeps the result between the two.
        _ if fraction < 0.5 => below + gap * fraction,
        _ => above - gap * (1.0 - fraction),
    }
}
