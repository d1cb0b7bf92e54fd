//! Selection and assignment by a mask, and the indices that a mask holds.

use super::bitmap::Bitmap;
use super::visitors::Masked;
use crate::array::{Array, Array1, Array2, ArrayBase};
use crate::bits::Item;
use crate::diophantine::may_overlap;
use crate::elementwise::copy::{assign, in_c_order};
use crate::error::{Error, Result, bail};
use crate::layout::Layout;
use crate::number::{Cast, Logical};
use crate::raw::{RawArray, Scratch, allocate};
use crate::storage::{Data, DataMut};
use kernel_runtime::Stream;
use ndarray::{Axis, Dimension, Ix1, Order};

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// The elements where `mask` is true, in C order: NumPy's `a[mask]`. It waits for their number.
    ///
    /// # Errors
    ///
    /// If `mask` has another shape, or the stream is recording a graph.
    #[doc(alias("masked_select", "filter"))]
    pub fn extract(&self, mask: &ArrayBase<bool, D, impl Data>) -> Result<Array1<T>> {
        check_shape(mask.shape(), self.shape())?;
        let (stream, from) = (self.stream(), self.raw());
        let bitmap = Bitmap::new(stream, &mask.raw())?;
        let mut result = vector(stream, bitmap.count()?)?;
        if result.is_empty() {
            return Ok(result);
        }
        let copy;
        let from = match flat(&from)? {
            Some(from) => from,
            None => {
                copy = flat_copy::<T>(stream, &from)?;
                copy.raw(stream)
            }
        };
        // SAFETY: the source is as long as the mask, and the result is new.
        unsafe { bitmap.copy::<T>(&from, &result.raw_mut(), Masked::Source)? };
        Ok(result)
    }

    /// The subviews along `axis` where `mask` is true. For `Axis(0)` it is NumPy's `a[mask]`, which
    /// keeps some rows of a table. It waits for their number.
    ///
    /// # Errors
    ///
    /// If there is no such axis, `mask` has another length, or the stream is recording a graph.
    pub fn compress(
        &self,
        mask: &ArrayBase<bool, Ix1, impl Data>,
        axis: Axis,
    ) -> Result<Array<T, D>> {
        if self.raw().layout.len_of(axis.0)? != mask.len() {
            let (len, axis, shape) = (mask.len(), axis.0, self.shape());
            bail!("a mask of length {len} does not match axis {axis} of shape {shape:?}");
        }
        if self.ndim() == 1 {
            return self.view().into_dimensionality()?.extract(mask)?.into_dimensionality();
        }
        let bitmap = Bitmap::new(self.stream(), &mask.raw())?;
        self.select(axis, &indices(self.stream(), &bitmap, bitmap.count()?, mask.shape(), 0)?)
    }

    /// Sets the elements where `mask` is true to `values`, in C order: NumPy's `a[mask] = values`.
    /// It undoes [`extract`](Self::extract). To assign one value, or from an array of this shape,
    /// use [`assign_where`](Self::assign_where).
    ///
    /// # Errors
    ///
    /// If `mask` has another shape, or this array overlaps itself. Also unless there is one value for
    /// each true element. The device checks that, so the error comes from the next wait, and no
    /// element is changed.
    #[doc(alias = "masked_scatter")]
    pub fn place(
        &mut self,
        mask: &ArrayBase<bool, D, impl Data>,
        values: &ArrayBase<T, Ix1, impl Data>,
    ) -> Result<()>
    where
        S: DataMut,
    {
        check_shape(mask.shape(), self.shape())?;
        let (to, values) = (self.raw_mut(), values.raw());
        if to.layout.repeats() {
            return Err(Error::internal_overlap(to.layout.shape(), to.layout.strides()));
        }
        let stream = to.storage.stream;
        let bitmap = Bitmap::new(stream, &mask.raw())?;
        let saved =
            may_overlap(&to, &values).then(|| flat_copy::<T>(stream, &values)).transpose()?;
        let values = saved.as_ref().map_or(values, |saved| saved.raw(stream));
        // SAFETY: the destination is as long as the mask, and overlaps neither itself nor `values`.
        let place =
            |to: &RawArray<'_>| unsafe { bitmap.copy::<T>(&values, to, Masked::Destination) };
        if let Some(to) = flat(&to)? {
            return place(&to);
        }
        let mut copy = flat_copy::<T>(stream, &to.read_only())?;
        place(&copy.raw_mut(stream))?;
        let layout = Layout::ordered(to.layout.shape(), Order::C, size_of::<T>())?;
        assign(&to, &copy.raw(stream).with(layout), allocate::<T>)
    }
}

impl<T: Logical, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// For each axis, the indices of the elements that are true or not zero, in C order. A NaN is not
    /// zero. It waits for their number.
    ///
    /// # Errors
    ///
    /// If the stream is recording a graph.
    pub fn nonzero(&self) -> Result<Vec<Array1<usize>>> {
        let bitmap = self.bitmap()?;
        let count = bitmap.count()?;
        (0..self.ndim())
            .map(|axis| indices(self.stream(), &bitmap, count, self.shape(), axis))
            .collect()
    }

    /// Like [`nonzero`](Self::nonzero), for the array flattened in C order.
    ///
    /// # Errors
    ///
    /// If the stream is recording a graph.
    pub fn flatnonzero(&self) -> Result<Array1<usize>> {
        let bitmap = self.bitmap()?;
        indices(self.stream(), &bitmap, bitmap.count()?, &[self.len()], 0)
    }

    /// Like [`nonzero`](Self::nonzero), with a row for each element and a column for each axis. As
    /// in NumPy, the result is in Fortran order.
    ///
    /// # Errors
    ///
    /// If the stream is recording a graph.
    pub fn argwhere(&self) -> Result<Array2<usize>> {
        let bitmap = self.bitmap()?;
        let layout =
            Layout::ordered(&[bitmap.count()?, self.ndim()], Order::F, size_of::<usize>())?;
        let mut result = Array2::for_output(self.stream(), layout)?;
        for axis in 0..self.ndim() {
            let mut column = result.index_axis_mut(Axis(1), axis);
            // SAFETY: the column is part of a new array.
            unsafe { bitmap.coordinates(self.shape(), axis, &column.raw_mut())? };
        }
        Ok(result)
    }

    fn bitmap(&self) -> Result<Bitmap<'_>> {
        if const { T::IS_BOOL } {
            Bitmap::new(self.stream(), &self.raw())
        } else {
            Bitmap::new(self.stream(), &self.mapv(<T as Cast<bool>>::cast)?.raw())
        }
    }
}

fn check_shape(mask: &[usize], array: &[usize]) -> Result<()> {
    if mask != array {
        bail!(
            "a mask of shape {mask:?} does not match shape {array:?}; to select along one axis, use \
             `compress`"
        );
    }
    Ok(())
}

fn vector<T: Item>(stream: &Stream, len: usize) -> Result<Array1<T>> {
    Array::for_output(stream, Layout::ordered(&[len], Order::C, size_of::<T>())?)
}

/// The indices along `axis` of the `count` set bits of a mask of this `shape`.
fn indices(
    stream: &Stream,
    bitmap: &Bitmap<'_>,
    count: usize,
    shape: &[usize],
    axis: usize,
) -> Result<Array1<usize>> {
    let mut result = vector(stream, count)?;
    // SAFETY: the result is new.
    unsafe { bitmap.coordinates(shape, axis, &result.raw_mut())? };
    Ok(result)
}

/// The elements along one axis in C order, if they are evenly spaced.
fn flat<'a>(array: &RawArray<'a>) -> Result<Option<RawArray<'a>>> {
    Ok(array.layout.reshape(&[array.layout.len()], Order::C)?.map(|layout| array.with(layout)))
}

fn flat_copy<T: Item>(stream: &Stream, array: &RawArray<'_>) -> Result<Scratch> {
    let layout = Layout::ordered(&[array.layout.len()], Order::C, size_of::<T>())?;
    Ok(Scratch { layout, ..in_c_order(stream, array, allocate::<T>)? })
}
