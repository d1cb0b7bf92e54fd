//! Binary search for many values at once.

use crate::common::host::check_len;
use crate::common::length::{Length, LengthArg};
use crate::index::check_fits;
use crate::{Index, Input, Key, Result};
use kernel_runtime::Element;
use kernel_runtime::prelude::*;
use kernel_runtime::storage::StorageMut;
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
    sorted: &impl Input<K>,
    needles: &impl Input<K>,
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
    sorted: &impl Input<T>,
    needles: &impl Input<N>,
    output: &mut Buffer<I, impl StorageMut>,
    side: Side,
    compare: impl Fn(&T, &N) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    let ((sorted, sorted_length), (needles, length)) = (sorted.parts(), needles.parts());
    check_len("output", output.len(), needles.len())?;
    check_fits::<I>("a position", sorted.len())?;
    let threads = sorted_length.at_least_one(length.at_least_one(needles.len()));
    let call =
        search(&sorted, &needles, output, side == Side::Right, compare, sorted_length, length);
    stream.launch(threads, call)
}

#[kernel]
fn search<T: Element, N: Element, I: Index, S: Length, L: Length>(
    sorted: &[T],
    needles: &[N],
    output: &[Slot<I>],
    skips_equal: bool,
    compare: impl Fn(&T, &N) -> Ordering,
    sorted_length: S::InKernel<'_>,
    length: L::InKernel<'_>,
) {
    let sorted = S::truncate(sorted, S::get(&sorted_length, sorted.len()));
    let needles = L::truncate(needles, L::get(&length, needles.len()));
    let index = thread::global_index();
    if let Some(&needle) = needles.get(index) {
        let position = sorted.partition_point(|element| {
            let order = compare(element, &needle);
            order.is_lt() | (skips_equal & order.is_eq())
        });
        output[index].set(I::from_usize(position));
    }
}
