//! Selection by indices.

use crate::array::{Array, ArrayBase};
use crate::bits::Item;
use crate::elementwise::gather::gather;
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::storage::Data;
use kernel_algorithms::Index;
use ndarray::{Axis, DimAdd, Dimension, Ix1, Order, RemoveAxis};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::Scope;

/// How many of the host's indices are checked and uploaded at a time. They stay in its cache.
const CHUNK: usize = 1 << 17;

/// The fewest chunks that are worth a thread, and the most threads.
const CHUNKS_PER_THREAD: usize = 4;
const MAX_THREADS: usize = 4;

/// What [`select`](ArrayBase::select) takes: a reference to a slice, an array or a `Vec` of `usize`
/// on the host, or to an array of one axis on the device, of any [`Index`] type.
pub trait Indices: sealed::Indices {}

mod sealed {
    use super::*;

    pub trait Indices {
        fn select_from<T: Item, D: Dimension>(
            self,
            from: &ArrayBase<T, D, impl Data>,
            axis: Axis,
        ) -> Result<Array<T, D>>;
    }
}

impl<I: Index, S: Data> Indices for &ArrayBase<I, Ix1, S> {}

impl<I: Index, S: Data> sealed::Indices for &ArrayBase<I, Ix1, S> {
    fn select_from<T: Item, D: Dimension>(
        self,
        from: &ArrayBase<T, D, impl Data>,
        axis: Axis,
    ) -> Result<Array<T, D>> {
        from.gathered(axis, self)
    }
}

macro_rules! on_the_host {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> Indices for &$type {}

        impl<$($generics)*> sealed::Indices for &$type {
            fn select_from<T: Item, D: Dimension>(
                self,
                from: &ArrayBase<T, D, impl Data>,
                axis: Axis,
            ) -> Result<Array<T, D>> {
                from.gathered_by_host(axis, self)
            }
        }
    )*};
}
on_the_host!([] [usize], [] Vec<usize>, [const N: usize] [usize; N]);

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// A copy of the subviews at `indices` along `axis`, in that order. Indices may repeat, and a
    /// negative one counts from the end. The result has this array's memory order.
    ///
    /// # Errors
    ///
    /// If there is no such axis, or an index is out of bounds. An index on the device is checked
    /// there, so its error comes from the next wait, and only if the result has elements.
    #[doc(alias("index_select", "gather"))]
    pub fn select(&self, axis: Axis, indices: impl Indices) -> Result<Array<T, D>> {
        indices.select_from(self, axis)
    }

    /// Like [`select`](Self::select), for indices of any shape. Their axes replace `axis`, so
    /// `table.take(&ids, Axis(0))` looks up a row for each element of `ids`.
    ///
    /// # Errors
    ///
    /// As for [`select`](Self::select), or if the result has over [`MAX_AXES`](crate::MAX_AXES)
    /// axes.
    #[doc(alias = "embedding")]
    pub fn take<I: Index, E: Dimension>(
        &self,
        indices: &ArrayBase<I, E, impl Data>,
        axis: Axis,
    ) -> Result<Array<T, <D::Smaller as DimAdd<E>>::Output>>
    where
        D: RemoveAxis<Smaller: DimAdd<E>>,
    {
        self.gathered(axis, indices)
    }

    /// `R` must have the result's number of axes.
    fn gathered<I: Index, E, R>(
        &self,
        Axis(axis): Axis,
        indices: &ArrayBase<I, E, impl Data>,
    ) -> Result<Array<T, R>> {
        let (from, indices) = (self.raw(), indices.raw());
        let layout = result_layout(&from.layout, axis, indices.layout.shape())?;
        let mut result = Array::for_output(self.stream(), layout)?;
        // SAFETY: the result is new and has the shape, and an `Index` has 4 or 8 bytes.
        unsafe { gather::<T>(&from, axis, (&indices, I::IS_SIGNED), &result.raw_mut())? };
        Ok(result)
    }

    fn gathered_by_host(&self, axis: Axis, indices: &[usize]) -> Result<Array<T, D>> {
        let (stream, len) = (self.stream(), self.raw().layout.len_of(axis.0)?);
        let check = |first: usize, chunk: &[usize]| match chunk.iter().position(|&at| at >= len) {
            None => Ok(()),
            Some(at) => bail!(
                "index {} at position {} is out of bounds for axis {}, whose length is {len}",
                chunk[at],
                first + at,
                axis.0
            ),
        };
        if u32::try_from(len).is_err() {
            check(0, indices)?;
            return self.gathered(axis, &Array::from_shape_slice(stream, indices.len(), indices)?);
        }
        // The upload takes longer than the kernel, and narrow indices halve it.
        let mut uploaded = stream.uninit::<u32>(indices.len())?;
        std::thread::scope(|scope| -> Result<()> {
            let ahead = narrow_ahead(scope, indices, len);
            let chunks = indices.chunks(CHUNK).zip(uploaded.chunks_mut(CHUNK));
            for (at, (chunk, mut to)) in chunks.enumerate() {
                let ready = ahead.get(at % ahead.len().max(1)).and_then(|it| it.recv().ok());
                let (narrow, is_suspect) = ready.unwrap_or_else(|| narrowed(chunk, len));
                if is_suspect {
                    check(at * CHUNK, chunk)?;
                }
                stream.upload_into(&narrow, &mut to)?;
            }
            Ok(())
        })?;
        self.gathered(axis, &Array::from_shape_buffer(stream, indices.len(), uploaded)?)
    }
}

/// `indices` in 32 bits, and whether any may be outside `0..len`.
fn narrowed(indices: &[usize], len: usize) -> (Vec<u32>, bool) {
    // An index that is out of bounds sets the top bit. With no branch, the loop is vectorised.
    let (last, mut bits) = (len.wrapping_sub(1), 0);
    let narrow = Vec::from_iter(indices.iter().map(|&index| {
        bits |= index | last.wrapping_sub(index);
        index as u32
    }));
    (narrow, bits.cast_signed() < 0)
}

/// Starts threads that take turns to send each chunk, [`narrowed`], if there are enough chunks. One
/// thread reads memory more slowly than the device uploads it.
fn narrow_ahead<'s>(
    scope: &'s Scope<'s, '_>,
    indices: &'s [usize],
    len: usize,
) -> Vec<Receiver<(Vec<u32>, bool)>> {
    let mut threads = (indices.len() / (CHUNKS_PER_THREAD * CHUNK)).min(MAX_THREADS);
    if threads > 0 {
        threads = threads.min(std::thread::available_parallelism().map_or(0, |it| it.get() - 1));
    }
    let start = |first| {
        let (sender, receiver) = sync_channel(1);
        let mut own = indices.chunks(CHUNK).skip(first).step_by(threads);
        let work = move || _ = own.try_for_each(|chunk| sender.send(narrowed(chunk, len)));
        // If it can't start, its channel closes and the caller does its work.
        _ = std::thread::Builder::new().spawn_scoped(scope, work);
        receiver
    };
    (0..threads).map(start).collect()
}

/// A dense layout in the memory order of `from`, with the axes of `indices` in place of `axis`.
fn result_layout(from: &Layout, axis: usize, indices: &[usize]) -> Result<Layout> {
    from.len_of(axis)?;
    let shape = [&from.shape()[..axis], indices, &from.shape()[axis + 1..]].concat();
    if from.is_in(Order::C) || from.repeats() {
        return Layout::ordered(&shape, Order::C, from.size);
    }
    let start = |old: usize| if old <= axis { old } else { old + indices.len() - 1 };
    let order = from.by_stride().flat_map(|old| (start(old)..start(old + 1)).rev());
    Layout::packed(&shape, order, from.size)
}
