//! Running sums, running products and other scans along an axis.
//!
//! | Lanes | Are scanned by |
//! |---|---|
//! | One or a few, contiguous, in their own type | `kernel_algorithms::inclusive_scan` |
//! | Side by side, and enough to fill the device | [`columns`]: a thread each |
//! | Any others | [`tiles`]: blocks that share out both the lanes and their elements |

mod columns;
mod op;
mod tiles;

pub use op::Factor;

use super::dense::{Dense, Lanes, elements_mut, packed_like};
use crate::array::{Array, ArrayBase};
use crate::bits::Item;
use crate::error::Result;
use crate::number::Number;
use crate::raw::RawArray;
use crate::storage::Data;
use kernel_runtime::{Pod, Slice, SliceMut, Stream};
use ndarray::{Axis, Dimension, IxDyn};
use op::{Custom, Product, ScanOp, Sum};
use std::any::TypeId;
use std::marker::PhantomData;

/// A contiguous lane of this many elements is worth a launch of its own.
const LONG_LANE: usize = 1 << 23;

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// Queues the running sums along `axis`. The result has this array's shape and memory order.
    ///
    /// Each sum follows the rules of [`sum`](Self::sum), except that the last bits of floats may
    /// differ between runs.
    ///
    /// # Errors
    ///
    /// If there is no such axis. For integers narrower than 64 bits, the next wait fails if a sum
    /// does not fit; [`cumsum_as`](Self::cumsum_as) avoids that.
    #[doc(alias("cumulative_sum", "prefix_sum"))]
    pub fn cumsum(&self, axis: Axis) -> Result<Array<T, D>>
    where
        T: Number,
    {
        self.cumsum_as(axis)
    }

    /// Like [`cumsum`](Self::cumsum), in the wider type `W`. It also counts `bool`s.
    ///
    /// # Errors
    ///
    /// As for [`cumsum`](Self::cumsum), in the type `W`.
    pub fn cumsum_as<W: Number + From<T>>(&self, axis: Axis) -> Result<Array<W, D>>
    where
        T: Send,
    {
        W::check_terms(self.raw().layout.len_of(axis.0)?)?;
        scan(&self.raw(), axis, Sum::<T, W>(PhantomData))?.into_dimensionality()
    }

    /// Queues the running products along `axis`. Integers wrap around, and 16-bit floats are
    /// multiplied in `f32`.
    ///
    /// # Errors
    ///
    /// If there is no such axis.
    #[doc(alias = "cumulative_prod")]
    pub fn cumprod(&self, axis: Axis) -> Result<Array<T, D>>
    where
        T: Factor,
    {
        scan(&self.raw(), axis, Product::<T>(PhantomData))?.into_dimensionality()
    }

    /// Queues an inclusive scan along `axis`: element `i` of a lane becomes the reduction of its
    /// elements `..=i` with `combine`.
    ///
    /// `combine` need only be associative. Its left operand is the earlier one, and it never sees
    /// elements of two lanes. A `T` must be at most 256 bytes.
    ///
    /// ```
    /// use kernel_array::prelude::*;
    ///
    /// /// The highest price so far, in each column.
    /// fn peaks(prices: &Array2<f32>) -> Result<Array2<f32>, kernel_array::Error> {
    ///     prices.scan_axis(Axis(0), f32::max)
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no such axis.
    #[doc(alias("accumulate", "accumulate_axis_inplace", "cummax", "cummin"))]
    pub fn scan_axis(
        &self,
        axis: Axis,
        combine: impl Fn(T, T) -> T + Copy + Send + 'static,
    ) -> Result<Array<T, D>>
    where
        T: Pod + Send,
    {
        scan(&self.raw(), axis, Custom(combine, PhantomData::<T>))?.into_dimensionality()
    }
}

/// `from` holds the op's input type.
fn scan<Op: ScanOp>(from: &RawArray<'_>, axis: Axis, op: Op) -> Result<Array<Op::Output, IxDyn>> {
    const { assert!(size_of::<Op::Acc>() <= 256, "a scan's element must be at most 256 bytes") };
    from.layout.len_of(axis.0)?;
    let (stream, layout) = (from.storage.stream, packed_like::<Op::Output>(&from.layout)?);
    let mut result = Array::for_output(stream, layout)?;
    if layout.is_empty() {
        return Ok(result);
    }
    let input = Dense::new(from, packed_like::<Op::Input>(&from.layout)?)?;
    let (input, mut output) = (input.slice(), elements_mut(&mut result));
    let lanes = Lanes::along(&layout, axis.0);
    let is_few = lanes.inner == 1 && (lanes.outer == 1 || lanes.len >= LONG_LANE);
    // The test of sizes keeps a kernel that can't be used out of the build.
    if const { size_of::<Op::Input>() == size_of::<Op::Acc>() } && is_few && has_one_type::<Op>() {
        lane_by_lane(stream, op, lanes, &input, &mut output)?;
    } else if columns::suits::<Op>(stream, lanes) {
        columns::queue(stream, op, lanes, &input, &mut output)?;
    } else {
        tiles::queue(stream, op, lanes, &input, &mut output)?;
    }
    Ok(result)
}

fn has_one_type<Op: ScanOp>() -> bool {
    [TypeId::of::<Op::Input>(), TypeId::of::<Op::Output>()] == [TypeId::of::<Op::Acc>(); 2]
}

fn lane_by_lane<Op: ScanOp>(
    stream: &Stream,
    op: Op,
    lanes: Lanes,
    input: &Slice<'_, Op::Input>,
    output: &mut SliceMut<'_, Op::Output>,
) -> Result<()> {
    assert!(has_one_type::<Op>(), "the op must convert nothing");
    // SAFETY: the two types are the same.
    let input = unsafe { input.access().as_slice::<Op::Acc>() };
    let mut output = output.cast_mut()?;
    for (from, mut to) in input.chunks(lanes.len).zip(output.chunks_mut(lanes.len)) {
        kernel_algorithms::inclusive_scan(stream, &from, &mut to, move |a, b| op.combine(a, b))?;
    }
    Ok(())
}
