//! The least or greatest element, and where it is.

use super::reduce::launch::{Commutative, queue};
use super::reduce::terms::{Terms, for_each_pack, loads_in_flight};
use crate::common::host::fetch;
use crate::common::length::{Length, LengthArg};
use crate::common::pack::Pack;
use crate::tuning::{Policy, Reduce};
use crate::{Input, Result};
use bytemuck::Zeroable;
use kernel_runtime::storage::StorageMut;
use kernel_runtime::{Buffer, Error, Pod, Slice, Stream, unroll};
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
            input: &impl Input<T>,
        ) -> Result<Option<Indexed<T>>> {
            min_by(stream, input, nan_first::<T, $greatest>)
        }

        #[doc = concat!("Queues [`", stringify!($name), "`] into the one element of `result`.")]
        ///
        /// # Errors
        ///
        /// `Error::Invalid` if `input` is an empty buffer, or `result`'s length is not 1.
        /// `Error::Panic` if its count on the device is zero. See also [the common errors](crate#errors).
        pub fn $into<T: Pod + PartialOrd + Send>(
            stream: &Stream,
            input: &impl Input<T>,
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
    input: &impl Input<T>,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<Option<Indexed<T>>> {
    let (input, length) = input.parts();
    if length.at_least_one(input.len()) == 0 {
        return Ok(None);
    }
    let least = fetch(stream, stream.uninit(1)?, |result| {
        queue_min(stream, (input, length), result, compare, true)
    })?;
    Ok(Some(least).filter(|least| least.index() != NO_INDEX))
}

/// Queues [`min_by`] into the one element of `result`.
///
/// # Errors
///
/// `Error::Invalid` if `input` is an empty buffer, or `result`'s length is not 1. `Error::Panic` if
/// its count on the device is zero. See also [the common errors](crate#errors).
pub fn min_by_into<T: Pod + Send>(
    stream: &Stream,
    input: &impl Input<T>,
    result: &mut Buffer<Indexed<T>, impl StorageMut>,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    if length.at_least_one(input.len()) == 0 {
        return Err(Error::Invalid(
            "`input` must not be empty: it has no least or greatest element".into(),
        ));
    }
    queue_min(stream, (input, length), result, compare, false)
}

/// The index in the result for a count of zero, where that is allowed.
const NO_INDEX: usize = usize::MAX;

fn queue_min<T: Pod + Send, A: LengthArg>(
    stream: &Stream,
    (input, length): (Slice<'_, T>, A),
    result: &mut Buffer<Indexed<T>, impl StorageMut>,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
    may_be_empty: bool,
) -> Result<()> {
    let (terms, len) = ((ArgMin(compare), &input, input.len(), length), result.len());
    let finalize = finalize::<T, A::Params>(length.extra(may_be_empty));
    queue::<Reduce, Commutative, &[T], _, _>(
        stream,
        terms,
        (result, len),
        arg_min_op(compare),
        finalize,
    )
}

fn finalize<T: Pod, L: Length>(
    may_be_empty: L::Extra<bool>,
) -> impl Fn(Option<Indexed<T>>) -> Indexed<T> + Copy + Send + 'static {
    move |least| match (least, L::unwrap::<bool>(may_be_empty)) {
        (Some(least), _) => least,
        (None, Some(true)) => Indexed { index: NO_INDEX, value: T::zeroed() },
        (None, _) => panic!("the count must not be 0: there is no least or greatest element"),
    }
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
