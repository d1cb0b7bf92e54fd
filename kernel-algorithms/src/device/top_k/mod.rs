//! The first `k` keys of a sort, by radix select, in one cooperative launch.
//!
//! As in Floyd and Rivest's SELECT, a [`sample`] gives two keys that almost surely lie on either
//! side of the `k`th. Each warp then reads its [`share`] of the input once, and keeps the few
//! *candidates* between those. The radix [`select`] narrows a [`span`] of keys around the `k`th,
//! reading only candidates. Last, each warp writes its part of the result.
//!
//! The sample decides only the speed. A warp with too many candidates reads its share again in each
//! pass, and so does every warp if the `k`th key is not where the sample put it. If all
//! the keys that still matter are in a few shares, as in sorted input, the grid divides those anew.

mod all_warps;
mod sample;
mod select;
mod share;
mod span;

use super::segmented_sort::one_tile;
use crate::tuning::TopK;
use crate::{Index, Key, Order, Result, sort_pairs};
use kernel_runtime::storage::{Storage, StorageMut};
use kernel_runtime::{Buffer, Stream};
pub use select::top_k_unsorted_tuned;

/// Fills `top` with the keys that a stable [`sort`](crate::sort) would put first, in that order,
/// and `indices` with their positions in `keys`. So `k` is the outputs' length.
///
/// `Order::Descending` gives the greatest keys, and `Order::Ascending` the least. Of equal keys,
/// those with lower indices win. Floats are in the order of [`Key`], in which a positive NaN is
/// greatest.
///
/// ```
/// # use kernel_runtime::prelude::*;
/// use kernel_algorithms::{Order, top_k};
/// # kernel_runtime::compile_kernels!();
/// # fn main() -> Result<(), kernel_runtime::Error> {
/// # let device = Device::simulator();
/// let scores = device.upload(&[3_u8, 1, 9, 3])?;
/// let (mut top, mut indices) = (device.zeros(2)?, device.zeros::<u32>(2)?);
/// top_k(&device, &scores, &mut top, &mut indices, Order::Descending)?;
/// assert_eq!((top.to_vec()?, indices.to_vec()?), (vec![9, 3], vec![2, 0]));
/// # Ok(())
/// # }
/// ```
///
/// # Errors
///
/// `Error::Invalid` if the outputs differ in length or are longer than `keys`, or the last index
/// does not fit an `I`. See also [the common errors](crate#errors).
#[doc(alias("DeviceTopK", "topk", "partial_sort"))]
pub fn top_k<K: Key, I: Index>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    top: &mut Buffer<K, impl StorageMut>,
    indices: &mut Buffer<I, impl StorageMut>,
    order: Order,
) -> Result<()> {
    top_k_unsorted(stream, keys, top, indices, order)?;
    match top.len() {
        0 | 1 => Ok(()),
        k if k <= one_tile::capacity::<K, I>(stream) => one_tile::sort(stream, top, indices, order),
        _ => sort_pairs(stream, top, indices, order),
    }
}

/// Like [`top_k`], but leaves the same keys in the order of their indices, which saves a sort.
///
/// # Errors
///
/// Those of [`top_k`].
#[doc(alias("DeviceTopK", "MaxPairs", "MinPairs", "MaxKeys", "MinKeys"))]
pub fn top_k_unsorted<K: Key, I: Index>(
    stream: &Stream,
    keys: &Buffer<K, impl Storage>,
    top: &mut Buffer<K, impl StorageMut>,
    indices: &mut Buffer<I, impl StorageMut>,
    order: Order,
) -> Result<()> {
    top_k_unsorted_tuned::<TopK, K, I>(stream, keys, top, indices, order)
}
