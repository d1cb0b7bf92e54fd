//! How a kernel learns its input's length: from the buffer, or from a count on the device.
//!
//! A kernel is generic over a [`Length`]. For `()` the length is the buffer's, the parameter has no
//! bytes, and every method folds away. For a [`Count`] the host sizes the grid and the scratch
//! memory for the buffer's capacity. Each thread then reads the count, cuts its slices down to it,
//! and returns at once if its block has no tile.
//!
//! All launches of one call see the same count, since the call borrows its buffer.

use kernel_runtime::{Args, Params, SharedParams};
use std::fmt::Display;

/// The kernel's side of a length.
pub trait Length: SharedParams {
    const IS_ON_DEVICE: bool;

    /// A kernel argument that only a length on the device needs. Otherwise it has no bytes.
    type Extra<T: Copy + Send + 'static>: Copy + Send + 'static;

    fn wrap<T: Copy + Send + 'static>(value: T) -> Self::Extra<T>;

    fn unwrap<T: Copy + Send + 'static>(extra: Self::Extra<T>) -> Option<T>;

    /// The length, which is at most `capacity`. Panics if the count is not.
    fn get(length: &Self::InKernel<'_>, capacity: usize) -> usize;

    /// The elements of `all` below `len`, which came from [`Self::get`]. `all` may be empty.
    #[inline(always)]
    fn truncate<E>(all: &[E], len: usize) -> &[E] {
        if const { Self::IS_ON_DEVICE } { &all[..len.min(all.len())] } else { all }
    }

    /// How many blocks have a tile, which is `needed` for a length on the device.
    #[inline(always)]
    fn blocks(needed: usize) -> usize {
        if const { Self::IS_ON_DEVICE } { needed } else { kernel_runtime::grid::dim().x as usize }
    }

    /// Whether `block` has none of the `len` elements, in tiles of `tile_len`.
    #[inline(always)]
    fn is_idle(block: usize, tile_len: usize, len: usize) -> bool {
        Self::IS_ON_DEVICE && block * tile_len >= len
    }
}

/// The host's side of a [`Length`].
pub trait LengthArg: Args<Params: Length> + Copy {
    /// How many blocks or threads to launch, if the capacity needs `needed`. A count is checked
    /// even against a capacity of zero, which takes one.
    fn at_least_one(self, needed: usize) -> usize {
        needed.max(Self::Params::IS_ON_DEVICE.into())
    }

    fn extra<T: Copy + Send + 'static>(self, value: T) -> <Self::Params as Length>::Extra<T> {
        Self::Params::wrap(value)
    }
}

impl LengthArg for () {}

impl Length for () {
    const IS_ON_DEVICE: bool = false;
    type Extra<T: Copy + Send + 'static> = ();

    fn wrap<T: Copy + Send + 'static>(_: T) {}

    #[inline(always)]
    fn unwrap<T: Copy + Send + 'static>((): ()) -> Option<T> {
        None
    }

    #[inline(always)]
    fn get((): &(), capacity: usize) -> usize {
        capacity
    }
}

/// A count of any [`Index`](crate::Index) type. Erasing the type lets them all share a kernel.
#[derive(Debug, Params)]
pub struct Count<'a> {
    /// One or two words, the low one first.
    pub words: &'a [u32],
    pub is_signed: bool,
}

impl LengthArg for CountArgs<'_> {}

impl Length for Count<'static> {
    const IS_ON_DEVICE: bool = true;
    type Extra<T: Copy + Send + 'static> = T;

    fn wrap<T: Copy + Send + 'static>(value: T) -> T {
        value
    }

    #[inline(always)]
    fn unwrap<T: Copy + Send + 'static>(extra: T) -> Option<T> {
        Some(extra)
    }

    #[inline(always)]
    fn get(&Count { words, is_signed }: &Count<'_>, capacity: usize) -> usize {
        let (low, top) = (words[0], words[usize::from(words.len() > 1)]);
        let is_negative = is_signed && top.cast_signed() < 0;
        let high = if words.len() > 1 { top } else { u32::from(is_negative).wrapping_neg() };
        let count = (high as usize) << u32::BITS | low as usize;
        if count > capacity {
            if is_negative {
                out_of_range(count.cast_signed(), capacity);
            }
            out_of_range(count, capacity);
        }
        count
    }
}

#[inline(always)]
fn out_of_range(count: impl Display, capacity: usize) -> ! {
    panic!("the count is {count}, but it must be from 0 to the capacity, {capacity}")
}
