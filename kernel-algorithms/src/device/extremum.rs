//! The least or greatest element, and where it is.

use super::reduce::launch::{Commutative, queue};
use super::reduce::terms::{Terms, for_each_pack, loads_in_flight};
use crate::Result;
use crate::common::host::fetch;
use crate::common::pack::Pack;
use crate::tuning::{Policy, Reduce};
use bytemuck::Zeroable;
use kernel_runtime::storage::{Storage, StorageMut};
use kernel_runtime::{Buffer, Error, Pod, Stream, unroll};
use std::cmp::Ordering;
use std::fmt;

/// An element and its index. It is packed, so that a buffer can hold it whatever `T` is.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Indexed<T: Copy> {
    index: usize,
    value: T,
}

// SAFETY: both fields can be zero.
unsafe impl<T: Pod> Zeroable for Indexed<T> {}
// SAFETY: both fields are `Pod`, and packing leaves no padding.
unsafe impl<T: Pod> Pod for Indexed<T> {}

impl<T: Copy> Indexed<T> {
    /// Where the element is.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.index
    }

    /// The element.
    #[inline(always)]
    pub fn value(self) -> T {
        self.value
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for Indexed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {}", self.value(), self.index())
    }
}

macro_rules! extrema {
    ($($name:ident $into:ident $which:literal $greatest:literal $alias:literal;)*) => {$(
        #[doc = concat!("The first of the ", $which, " elements, or `None` if there are no elements.")]
        ///
        /// If there is a NaN, the result is the first NaN.
        ///
        /// # Errors
        ///
        /// Only [the common ones](crate#errors).
        #[doc(alias = $alias)]
        pub fn $name<T: Pod + PartialOrd + Send>(
            stream: &Stream,
            input: &Buffer<T, impl Storage>,
        ) -> Result<Option<Indexed<T>>> {
            min_by(stream, input, nan_first::<T, $greatest>)
        }

        #[doc = concat!("Queues [`", stringify!($name), "`] into the one element of `result`.")]
        ///
        /// # Errors
        ///
        /// `Error::Invalid` if `input` is empty, or `result`'s length is not 1. See also
        /// [the common errors](crate#errors).
        pub fn $into<T: Pod + PartialOrd + Send>(
            stream: &Stream,
            input: &Buffer<T, impl Storage>,
            result: &mut Buffer<Indexed<T>, impl StorageMut>,
        ) -> Result<()> {
            min_by_into(stream, input, result, nan_first::<T, $greatest>)
        }
    )*};
}

extrema! {
    min min_into "least" false "ArgMin";
    max max_into "greatest" true "ArgMax";
}

#[inline(always)]
fn nan_first<T: PartialOrd, const REVERSED: bool>(a: &T, b: &T) -> Ordering {
    let is_number = |value: &T| value.partial_cmp(value).is_some();
    let beats =
        |a: &T, b: &T| (if REVERSED { a > b } else { a < b }) | (!is_number(a) & is_number(b));
    if beats(a, b) {
        Ordering::Less
    } else if beats(b, a) {
        Ordering::Greater
    } else {
        Ordering::Equal
    }
}

/// The first of the least elements by `compare`, or `None` if there are no elements. For the first
/// of the greatest, reverse the comparison.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
#[doc(alias = "ArgMin")]
pub fn min_by<T: Pod + Send>(
    stream: &Stream,
    input: &Buffer<T, impl Storage>,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<Option<Indexed<T>>> {
    if input.is_empty() {
        return Ok(None);
    }
    fetch(stream, stream.uninit(1)?, |result| min_by_into(stream, input, result, compare)).map(Some)
}

/// Queues [`min_by`] into the one element of `result`.
///
/// # Errors
///
/// `Error::Invalid` if `input` is empty, or `result`'s length is not 1. See also
/// [the common errors](crate#errors).
pub fn min_by_into<T: Pod + Send>(
    stream: &Stream,
    input: &Buffer<T, impl Storage>,
    result: &mut Buffer<Indexed<T>, impl StorageMut>,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    if input.is_empty() {
        return Err(Error::Invalid(
            "`input` must not be empty: it has no least or greatest element".into(),
        ));
    }
    let (terms, len) = ((ArgMin(compare), input, input.len()), result.len());
    let finish = Option::<Indexed<T>>::unwrap;
    queue::<Reduce, Commutative, &[T], _, _>(
        stream,
        terms,
        (result, len),
        arg_min_op(compare),
        finish,
    )
}

/// Terms that pair each element with its index. A lane visits its elements in order, so it breaks
/// ties without comparing indices.
#[derive(Clone, Copy)]
struct ArgMin<F>(F);

impl<T: Pod, F: Fn(&T, &T) -> Ordering + Copy + Send + 'static> Terms<&'static [T]> for ArgMin<F> {
    type Term = Indexed<T>;
    const PACK: usize = Pack::<T>::LEN;

    #[inline(always)]
    fn loads(policy: Policy) -> usize {
        loads_in_flight::<T>(policy)
    }

    #[inline(always)]
    fn term(self, data: &&[T], index: usize) -> Indexed<T> {
        Indexed { index, value: data[index] }
    }

    #[inline(always)]
    fn strip(
        self,
        data: &&[T],
        (first, lane): (usize, usize),
        loads: usize,
        _: impl Fn(Indexed<T>, Indexed<T>) -> Indexed<T>,
        mut each: impl FnMut(Indexed<T>),
    ) {
        let (mut at, mut value) = (0_u32, T::zeroed());
        for_each_pack(data, (first, lane), loads, |start, pack| {
            for index in 0..Pack::<T>::LEN {
                unroll!();
                if start + index == 0 || self.0(&pack.get(index), &value).is_lt() {
                    (at, value) = ((start + index) as u32, pack.get(index));
                }
            }
        });
        each(Indexed { index: first + lane * Pack::<T>::LEN + at as usize, value });
    }
}

/// The lesser of two elements. The lower index wins a tie, which makes the operator commutative.
fn arg_min_op<T: Copy>(
    compare: impl Fn(&T, &T) -> Ordering + Copy,
) -> impl Fn(Indexed<T>, Indexed<T>) -> Indexed<T> + Copy {
    move |a, b| {
        let order = compare(&b.value(), &a.value());
        let later_wins = order.is_lt() || order.is_eq() && b.index() < a.index();
        let Indexed { index, value } = if later_wins { b } else { a };
        Indexed { index, value }
    }
}
