//! Binary search for many values at once.

use crate::common::host::check_len;
use crate::index::check_fits;
use crate::{Index, Key, Result};
use kernel_runtime::Element;
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};
use std::cmp::Ordering;

/// Which end of a run of equal elements a search finds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Side {
    /// The count of the elements that are less than the needle.
    #[default]
    Left,
    /// The count of the elements that are not greater than the needle.
    Right,
}

/// Sets `output[i]` to where `needles[i]` would go in `sorted`, which is ascending in the order
/// of [`Key`], as [`sort`](crate::sort) leaves it.
///
/// # Errors
///
/// `Error::Invalid` if `output` and `needles` differ in length, or `sorted`'s length does not fit
/// an `I`. See also [the common errors](crate#errors).
#[doc(alias("lower_bound", "upper_bound"))]
pub fn searchsorted<K: Key, I: Index>(
    stream: &Stream,
    sorted: &Buffer<K, impl Storage>,
    needles: &Buffer<K, impl Storage>,
    output: &mut Buffer<I, impl StorageMut>,
    side: Side,
) -> Result<()> {
    #[inline(always)]
    fn compare<K: Key>(element: &K, needle: &K) -> Ordering {
        element.to_ordered().cmp(&needle.to_ordered())
    }
    searchsorted_by(stream, sorted, needles, output, side, compare::<K>)
}

/// Like [`searchsorted`], in the order of `compare(element, needle)`.
///
/// # Errors
///
/// `Error::Invalid` if `output` and `needles` differ in length, or `sorted`'s length does not fit
/// an `I`. See also [the common errors](crate#errors).
pub fn searchsorted_by<T: Element, N: Element, I: Index>(
    stream: &Stream,
    sorted: &Buffer<T, impl Storage>,
    needles: &Buffer<N, impl Storage>,
    output: &mut Buffer<I, impl StorageMut>,
    side: Side,
    compare: impl Fn(&T, &N) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    check_len("output", output.len(), needles.len())?;
    check_fits::<I>("a position", sorted.len())?;
    stream.launch(needles.len(), search(sorted, needles, output, side == Side::Right, compare))
}

#[kernel]
fn search<T: Element, N: Element, I: Index>(
    sorted: &[T],
    needles: &[N],
    output: &[Slot<I>],
    skips_equal: bool,
    compare: impl Fn(&T, &N) -> Ordering,
) {
    let index = thread::global_index();
    if let Some(&needle) = needles.get(index) {
        let position = sorted.partition_point(|element| {
            let order = compare(element, &needle);
            order.is_lt() | (skips_equal & order.is_eq())
        });
        output[index].set(I::from_usize(position));
    }
}
