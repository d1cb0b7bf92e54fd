//! A stable sort of each of many adjacent ranges, in three launches whatever their lengths.
//!
//! 1. [`classify`] lists the segments by how many threads each needs: a power of two, up to a whole
//!    block. It cuts a longer segment into *pieces* of one tile.
//! 2. [`groups`] fills each block with segments of one class, or with one piece, and sorts them: by
//!    a [`network`] within a warp, and by merging the warps' runs in a shared [`tile`].
//! 3. [`merge`] merges the pieces of all long segments together, in rounds, on the whole device.
//!
//! The host never learns the lengths. The last two kernels have as many blocks as are resident at
//! once, and those loop over the lists.

mod classify;
mod groups;
mod merge;
mod network;
pub(super) mod one_tile;
mod tile;

use crate::common::host::check_len;
use crate::tuning::{Policy, SegmentedSort, SegmentedSortPairs, Tuned};
use crate::{Index, Key, Order, Result};
use classify::Lists;
use kernel_runtime::storage::{Storage, StorageMut};
use kernel_runtime::{Buffer, Error, Pod, Slice, SliceMut, Stream};
use tile::Shape;

/// Sorts each range `keys[offsets[i]..offsets[i + 1]]` in the order of [`Key`]. Keys before the
/// first offset and from the last one on are left as they were.
///
/// The segments may have any mix of lengths, and may be empty. It takes scratch memory of a little
/// more than the keys' size, and 8 bytes for each segment.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// use kernel_algorithms::{Order, segmented_sort};
/// # kernel_runtime::compile_kernels!();
/// # fn main() -> Result<(), kernel_runtime::Error> {
/// # let device = Device::simulator();
/// let (mut keys, offsets) = (device.upload(&[9, 4, 7, 1, 3])?, device.upload(&[0, 2, 2, 5])?);
/// segmented_sort(&device, &mut keys, &offsets, Order::Ascending)?;
/// assert_eq!(keys.to_vec()?, [4, 9, 1, 3, 7]);
/// # Ok(())
/// # }
/// ```
///
/// # Errors
///
/// `Error::Invalid` if `offsets` is empty. `Error::Panic` if the offsets decrease or pass the end
/// of `keys`. See also [the common errors](crate#errors).
#[doc(alias("DeviceSegmentedSort", "DeviceSegmentedRadixSort", "StableSortKeys"))]
pub fn segmented_sort<K: Key, I: Index>(
    stream: &Stream,
    keys: &mut Buffer<K, impl StorageMut>,
    offsets: &Buffer<I, impl Storage>,
    order: Order,
) -> Result<()> {
    let (none, mut no_values) = ((stream.uninit(0)?, stream.uninit(0)?), stream.uninit(0)?);
    let (from, to) =
        ((none.0.slice(..), none.1.slice(..)), (keys.slice_mut(..), no_values.slice_mut(..)));
    run::<SegmentedSort, K, u8, I, false>(stream, from, to, offsets, order)
}

/// Like [`segmented_sort`], but leaves `input` as it is and puts the segments in `output`.
///
/// # Errors
///
/// `Error::Invalid` if `input` and `output` differ in length. Also those of [`segmented_sort`].
#[doc(alias("DeviceSegmentedSort", "DeviceSegmentedRadixSort", "StableSortKeys"))]
pub fn segmented_sort_into<K: Key, I: Index>(
    stream: &Stream,
    input: &Buffer<K, impl Storage>,
    offsets: &Buffer<I, impl Storage>,
    output: &mut Buffer<K, impl StorageMut>,
    order: Order,
) -> Result<()> {
    segmented_sort_tuned::<SegmentedSort, K, I>(stream, input, offsets, output, order)
}

/// [`segmented_sort_into`] with the policies of `U`.
pub fn segmented_sort_tuned<U: Tuned, K: Key, I: Index>(
    stream: &Stream,
    input: &Buffer<K, impl Storage>,
    offsets: &Buffer<I, impl Storage>,
    output: &mut Buffer<K, impl StorageMut>,
    order: Order,
) -> Result<()> {
    check_len("output", output.len(), input.len())?;
    let (none, mut no_values) = (stream.uninit(0)?, stream.uninit(0)?);
    let (from, to) =
        ((input.slice(..), none.slice(..)), (output.slice_mut(..), no_values.slice_mut(..)));
    run::<U, K, u8, I, false>(stream, from, to, offsets, order)
}

/// Like [`segmented_sort`], and each value moves with its key. Equal keys keep their order.
///
/// # Errors
///
/// `Error::Invalid` if `keys` and `values` differ in length. Also those of [`segmented_sort`].
#[doc(alias("DeviceSegmentedSort", "DeviceSegmentedRadixSort", "StableSortPairs"))]
pub fn segmented_sort_pairs<K: Key, V: Pod, I: Index>(
    stream: &Stream,
    keys: &mut Buffer<K, impl StorageMut>,
    values: &mut Buffer<V, impl StorageMut>,
    offsets: &Buffer<I, impl Storage>,
    order: Order,
) -> Result<()> {
    check_len("values", values.len(), keys.len())?;
    let none = (stream.uninit(0)?, stream.uninit(0)?);
    let (from, to) =
        ((none.0.slice(..), none.1.slice(..)), (keys.slice_mut(..), values.slice_mut(..)));
    run::<SegmentedSortPairs, K, V, I, true>(stream, from, to, offsets, order)
}

/// Like [`segmented_sort_pairs`], but leaves its inputs as they are.
///
/// # Errors
///
/// `Error::Invalid` if the buffers of keys and values differ in length. Also those of
/// [`segmented_sort`].
#[doc(alias("DeviceSegmentedSort", "DeviceSegmentedRadixSort", "StableSortPairs"))]
pub fn segmented_sort_pairs_into<K: Key, V: Pod, I: Index>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    values: &Buffer<V, impl Storage>,
    offsets: &Buffer<I, impl Storage>,
    sorted_keys: &mut Buffer<K, impl StorageMut>,
    sorted_values: &mut Buffer<V, impl StorageMut>,
    order: Order,
) -> Result<()> {
    let run = segmented_sort_pairs_tuned::<SegmentedSortPairs, K, V, I>;
    run(stream, keys, values, offsets, sorted_keys, sorted_values, order)
}

/// [`segmented_sort_pairs_into`] with the policies of `U`.
pub fn segmented_sort_pairs_tuned<U: Tuned, K: Key, V: Pod, I: Index>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    values: &Buffer<V, impl Storage>,
    offsets: &Buffer<I, impl Storage>,
    sorted_keys: &mut Buffer<K, impl StorageMut>,
    sorted_values: &mut Buffer<V, impl StorageMut>,
    order: Order,
) -> Result<()> {
    check_len("values", values.len(), keys.len())?;
    check_len("sorted_keys", sorted_keys.len(), keys.len())?;
    check_len("sorted_values", sorted_values.len(), keys.len())?;
    let to = (sorted_keys.slice_mut(..), sorted_values.slice_mut(..));
    run::<U, K, V, I, true>(stream, (keys.slice(..), values.slice(..)), to, offsets, order)
}

type Inputs<'a, K, V> = (Slice<'a, K>, Slice<'a, V>);
type Outputs<'a, K, V> = (SliceMut<'a, K>, SliceMut<'a, V>);

/// Sorts the segments of `input` into `output`, or those of `output` in place if `input` is empty.
fn run<U: Tuned, K: Key, V: Pod, I: Index, const PAIRS: bool>(
    stream: &Stream,
    input: Inputs<'_, K, V>,
    mut output: Outputs<'_, K, V>,
    offsets: &Buffer<I, impl Storage>,
    order: Order,
) -> Result<()> {
    if offsets.is_empty() {
        let why = "`offsets` is empty, but it must have one more element than there are segments";
        return Err(Error::Invalid(why.into()));
    }
    let (shape, len) = (Shape::new::<K, V, PAIRS>(Policy::for_stream::<U>(stream)), output.0.len());
    let lists = Lists::build(stream, offsets, len, shape)?;
    let is_long = len > shape.len();
    let spare_len = |len| if is_long { len } else { 0 };
    let mut spare = (stream.uninit(spare_len(len))?, stream.uninit(spare_len(output.1.len()))?);
    let mut spare = (spare.0.slice_mut(..), spare.1.slice_mut(..));
    groups::queue::<U, K, V, PAIRS>(stream, input, &mut output, &mut spare, &lists, order)?;
    if is_long {
        merge::queue::<U, K, V, PAIRS>(stream, &mut output, &mut spare, &lists, order)?;
    }
    Ok(())
}
