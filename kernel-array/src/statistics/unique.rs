//! The distinct elements of an array: a sort, and then one element of each run.

use super::dense::Dense;
use super::sort::NansLast;
use crate::array::{Array1, ArrayBase};
use crate::error::{Result, bail};
use crate::number::Real;
use crate::raw::RawArray;
use crate::storage::Data;
use kernel_algorithms::{Order, run_length_encode, sort_into, unique};
use kernel_runtime::{Buffer, Pod, Stream};

impl<T: Real, D, S: Data> ArrayBase<T, D, S> {
    /// The distinct elements in ascending order. It waits to learn how many there are.
    ///
    /// As in NumPy, -0 and +0 are one value, and all NaNs are one value that comes last.
    ///
    /// # Errors
    ///
    /// If the stream is recording a graph.
    #[doc(alias = "unique_values")]
    pub fn unique(&self) -> Result<Array1<T>> {
        let (stream, sorted) = (self.stream(), sort_all::<T>(&self.raw())?);
        let mut values = stream.uninit::<T>(sorted.len())?;
        let len = unique(stream, &sorted, &mut values.cast_mut()?)?;
        truncated(stream, values, len)
    }

    /// The values of [`unique`](Self::unique), and how often each occurs.
    ///
    /// # Errors
    ///
    /// If the stream is recording a graph.
    #[doc(alias("return_counts", "value_counts"))]
    pub fn unique_counts(&self) -> Result<(Array1<T>, Array1<usize>)> {
        let (stream, sorted) = (self.stream(), sort_all::<T>(&self.raw())?);
        let mut values = stream.uninit::<T>(sorted.len())?;
        let mut counts = stream.uninit(sorted.len())?;
        let len = run_length_encode(stream, &sorted, &mut values.cast_mut()?, &mut counts)?;
        drop(sorted);
        Ok((truncated(stream, values, len)?, truncated(stream, counts, len)?))
    }
}

/// `from` holds `T`s.
fn sort_all<T: Real>(from: &RawArray<'_>) -> Result<Buffer<NansLast<T>>> {
    let stream = from.storage.stream;
    if stream.is_recording() {
        bail!("can't find unique values while recording a graph, as the host must learn how many");
    }
    let (input, mut sorted) = (Dense::<T>::unordered(from)?, stream.uninit(from.layout.len())?);
    sort_into(stream, &input.slice().cast()?, &mut sorted, Order::Ascending)?;
    Ok(sorted)
}

/// The first `len` elements of `buffer`, in an allocation that is no larger.
fn truncated<T: Pod>(stream: &Stream, mut buffer: Buffer<T>, len: usize) -> Result<Array1<T>> {
    if len < buffer.len() {
        let whole = std::mem::replace(&mut buffer, stream.uninit(len)?);
        stream.copy(&whole.slice(..len), &mut buffer)?;
    }
    Array1::from_shape_buffer(stream, len, buffer)
}
