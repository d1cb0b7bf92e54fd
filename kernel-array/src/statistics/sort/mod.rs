//! Stable sorts along an axis.
//!
//! | Lanes | Are sorted by |
//! |---|---|
//! | Short | [`short`]: a thread for each element, in any memory order |
//! | One, or very long | A radix sort for each |
//! | Any others | One segmented sort |
//!
//! The last two take contiguous lanes, so other arrays are transposed before and after.

mod key;
mod short;

pub(super) use key::NansLast;

use super::dense::{Dense, Lanes, copied, elements_mut, memory_order, packed_like, same_strides};
use crate::array::{Array, Array1, ArrayBase};
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::number::Real;
use crate::raw::RawArray;
use crate::storage::{Data, DataMut};
use crate::zip::Zip;
use kernel_algorithms::{
    Order, Side, searchsorted, segmented_sort_into, segmented_sort_pairs_into,
};
use kernel_runtime::{Buffer, Slice, SliceMut, Stream};
use key::Canonical;
use ndarray::{Axis, Dimension, Ix1, IxDyn};

/// From this length on, a radix sort of each lane beats the segmented sort's rounds of merging.
const LONG_LANE: usize = 1 << 21;

impl<T: Real, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// Queues a copy in which each lane along `axis` is in ascending order, with NaNs last. It has
    /// this array's memory order.
    ///
    /// Every element keeps its bits, and -0 comes before +0.
    ///
    /// # Errors
    ///
    /// If there is no such axis.
    #[doc(alias = "sort_axis")]
    pub fn sorted(&self, axis: Axis) -> Result<Array<T, D>> {
        let (from, layout) = (self.raw(), packed_like::<T>(&self.raw().layout)?);
        from.layout.len_of(axis.0)?;
        let sorted = sort_lanes::<T>(&from, axis.0)?;
        if same_strides(&sorted.raw().layout, &layout) {
            return sorted.into_dimensionality();
        }
        copied(&sorted.raw(), layout)?.into_dimensionality()
    }

    /// Like [`sorted`](Self::sorted), in place.
    ///
    /// # Errors
    ///
    /// If there is no such axis, or this array overlaps itself.
    pub fn sort(&mut self, axis: Axis) -> Result<()>
    where
        S: DataMut,
    {
        self.raw().layout.len_of(axis.0)?;
        let sorted = sort_lanes::<T>(&self.raw(), axis.0)?;
        self.assign(&sorted)
    }

    /// Queues the indices along `axis` that would sort each lane, with NaNs last.
    ///
    /// Equal elements keep their order. Here -0 equals +0, and all NaNs are equal.
    ///
    /// # Errors
    ///
    /// If there is no such axis, or it is longer than 2³².
    pub fn argsort(&self, axis: Axis) -> Result<Array<usize, D>> {
        argsort_lanes::<T>(&self.raw(), axis.0)?.into_dimensionality()
    }
}

impl<T: Real, S: Data> ArrayBase<T, Ix1, S> {
    /// Queues the index at which each of `values` would go into this array, which must be
    /// [`sorted`](Self::sorted). `side` chooses the first such index or the last.
    ///
    /// As in [`argsort`](Self::argsort), -0 equals +0, and NaNs are equal and last.
    #[doc(alias("digitize", "bucketize"))]
    pub fn searchsorted<E: Dimension>(
        &self,
        values: &ArrayBase<T, E, impl Data>,
        side: Side,
    ) -> Result<Array<usize, E>> {
        let (stream, values) = (self.stream(), values.raw().on(self.stream()));
        let sorted = Dense::<T>::new(&self.raw(), packed_like::<T>(&self.raw().layout)?)?;
        let mut indices = Array::for_output(stream, packed_like::<usize>(&values.layout)?)?;
        let values = Dense::<T>::new(&values, packed_like::<T>(&values.layout)?)?;
        let (sorted, values) = (sorted.slice(), values.slice());
        let (sorted, values) = (sorted.cast::<Canonical<T>>()?, values.cast::<Canonical<T>>()?);
        searchsorted(stream, &sorted, &values, &mut elements_mut(&mut indices), side)?;
        indices.into_dimensionality()
    }
}

/// A packed layout for `T`s with the shape of `layout`, whose lanes along `axis` are contiguous.
fn lanes_contiguous<T>(layout: &Layout, axis: usize) -> Result<Layout> {
    let others = memory_order(layout).into_iter().filter(|&other| other != axis);
    Layout::packed(layout.shape(), std::iter::once(axis).chain(others), size_of::<T>())
}

/// The sorted lanes of `from`, which holds `T`s and has this `axis`, in whichever packed layout
/// takes the least work.
pub(super) fn sort_lanes<T: Real>(from: &RawArray<'_>, axis: usize) -> Result<Array<T, IxDyn>> {
    let is_short = from.layout.shape()[axis] <= short::MAX_LEN;
    let layout = match is_short {
        true => packed_like::<T>(&from.layout)?,
        false => lanes_contiguous::<T>(&from.layout, axis)?,
    };
    let (stream, mut sorted) =
        (from.storage.stream, Array::for_output(from.storage.stream, layout)?);
    if layout.is_empty() {
        return Ok(sorted);
    }
    let (input, lanes) = (Dense::<T>::new(from, layout)?, Lanes::along(&layout, axis));
    let (input, mut output) = (input.slice(), elements_mut(&mut sorted));
    let (input, mut output) = (input.cast::<NansLast<T>>()?, output.cast_mut()?);
    if is_short {
        short::sort(stream, lanes, &input, &mut output)?;
    } else if suits_radix_sort(lanes) {
        for (from, mut to) in input.chunks(lanes.len).zip(output.chunks_mut(lanes.len)) {
            kernel_algorithms::sort_into(stream, &from, &mut to, Order::Ascending)?;
        }
    } else {
        let offsets = offsets(stream, lanes)?;
        segmented_sort_into(stream, &input, &offsets, &mut output, Order::Ascending)?;
    }
    Ok(sorted)
}

/// `from` holds `T`s.
fn argsort_lanes<T: Real>(from: &RawArray<'_>, axis: usize) -> Result<Array<usize, IxDyn>> {
    let (stream, len) = (from.storage.stream, from.layout.len_of(axis)?);
    if len as u64 > 1 << u32::BITS {
        bail!("`argsort` needs an axis of at most 2^32 elements, but axis {axis} has {len}");
    }
    let layout = packed_like::<usize>(&from.layout)?;
    let mut result = Array::for_output(stream, layout)?;
    if layout.is_empty() {
        return Ok(result);
    }
    if len <= short::MAX_LEN {
        let input = Dense::<T>::new(from, packed_like::<T>(&from.layout)?)?;
        let (input, lanes) = (input.slice(), Lanes::along(&layout, axis));
        short::argsort(
            stream,
            lanes,
            &input.cast::<Canonical<T>>()?,
            &mut elements_mut(&mut result),
        )?;
        return Ok(result);
    }
    // Every pass moves the indices, so they have 32 bits until the end.
    let contiguous = lanes_contiguous::<u32>(&from.layout, axis)?;
    let mut indices = Array::for_output(stream, contiguous)?;
    let input = Dense::<T>::new(from, lanes_contiguous::<T>(&from.layout, axis)?)?;
    let lanes = Lanes::along(&contiguous, axis);
    argsort_contiguous::<T>(
        stream,
        lanes,
        &input.slice().cast()?,
        &mut elements_mut(&mut indices),
    )?;
    widen(&indices, &mut result)?;
    Ok(result)
}

fn argsort_contiguous<T: Real>(
    stream: &Stream,
    lanes: Lanes,
    keys: &Slice<'_, Canonical<T>>,
    indices: &mut SliceMut<'_, u32>,
) -> Result<()> {
    if suits_radix_sort(lanes) {
        for (keys, mut indices) in keys.chunks(lanes.len).zip(indices.chunks_mut(lanes.len)) {
            kernel_algorithms::argsort(stream, &keys, &mut indices, Order::Ascending)?;
        }
        return Ok(());
    }
    let (positions, offsets) = (positions(stream, lanes)?, offsets(stream, lanes)?);
    let (mut sorted, order) = (stream.uninit(keys.len())?, Order::Ascending);
    Ok(segmented_sort_pairs_into(stream, keys, &positions, &offsets, &mut sorted, indices, order)?)
}

fn suits_radix_sort(lanes: Lanes) -> bool {
    lanes.outer == 1 || lanes.len >= LONG_LANE
}

/// Where each contiguous lane starts, and where the last ends.
fn offsets(stream: &Stream, Lanes { outer, len, .. }: Lanes) -> Result<Buffer<usize>> {
    let offsets = Array1::from_shape_fn(stream, outer + 1, move |lane| lane * len)?;
    Ok(offsets.into_buffer_and_offset().0)
}

/// Each element's index in its contiguous lane.
fn positions(stream: &Stream, Lanes { outer, len, .. }: Lanes) -> Result<Buffer<u32>> {
    let positions = Array::from_shape_fn(stream, (outer, len), |(_, index)| index as u32)?;
    Ok(positions.into_buffer_and_offset().0)
}

fn widen(from: &Array<u32, IxDyn>, to: &mut Array<usize, IxDyn>) -> Result<()> {
    Zip::from(to).and(from).for_each(|to, from| *to = from as usize)
}
