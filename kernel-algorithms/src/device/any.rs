//! Whether a test holds for any element, or for all.

use super::reduce::launch::{ReduceOp, queue};
use super::reduce::mapped;
use super::reduce::terms::{FromIndices, Terms};
use crate::common::host::fetch;
use crate::common::length::LengthArg;
use crate::tuning::Reduce;
use crate::{Input, Result};
use kernel_runtime::storage::StorageMut;
use kernel_runtime::{
    Access, ArgMut, Args, Buffer, DevicePtr, Element, SharedParams, Slot, Stream,
};

/// Whether `test` is true of some element. It may stop early, leaving elements untested.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
pub fn any<T: Element>(
    stream: &Stream,
    input: &impl Input<T>,
    test: impl Fn(T) -> bool + Copy + Send + 'static,
) -> Result<bool> {
    fetch(stream, stream.zeros(1)?, |result| any_into(stream, input, result, test))
}

/// Queues [`any`] into the one element of `result`.
///
/// # Errors
///
/// `Error::Invalid` if `result`'s length is not 1. See also [the common errors](crate#errors).
pub fn any_into<T: Element>(
    stream: &Stream,
    input: &impl Input<T>,
    result: &mut Buffer<bool, impl StorageMut>,
    test: impl Fn(T) -> bool + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    look_for::<true, &[T], _>(
        stream,
        (test_equals(test, true), &input, input.len(), length),
        result,
    )
}

/// Whether `test` is true of every element. It may stop early, leaving elements untested.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
pub fn all<T: Element>(
    stream: &Stream,
    input: &impl Input<T>,
    test: impl Fn(T) -> bool + Copy + Send + 'static,
) -> Result<bool> {
    fetch(stream, stream.zeros(1)?, |result| all_into(stream, input, result, test))
}

/// Queues [`all`] into the one element of `result`.
///
/// # Errors
///
/// `Error::Invalid` if `result`'s length is not 1. See also [the common errors](crate#errors).
pub fn all_into<T: Element>(
    stream: &Stream,
    input: &impl Input<T>,
    result: &mut Buffer<bool, impl StorageMut>,
    test: impl Fn(T) -> bool + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    look_for::<false, &[T], _>(
        stream,
        (test_equals(test, false), &input, input.len(), length),
        result,
    )
}

/// Like [`any`], for `test(data, index)` and each index below `len`.
///
/// `data` is a buffer, or [several](Args), such as `(&x, &y)`.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
pub fn any_index<P: SharedParams>(
    stream: &Stream,
    data: impl Args<Params = P>,
    len: usize,
    test: impl Fn(P::InKernel<'_>, usize) -> bool + Copy + Send + 'static,
) -> Result<bool> {
    fetch(stream, stream.zeros(1)?, |result| any_index_into(stream, data, len, result, test))
}

/// Queues [`any_index`] into the one element of `result`.
///
/// # Errors
///
/// `Error::Invalid` if `result`'s length is not 1. See also [the common errors](crate#errors).
pub fn any_index_into<P: SharedParams>(
    stream: &Stream,
    data: impl Args<Params = P>,
    len: usize,
    result: &mut Buffer<bool, impl StorageMut>,
    test: impl Fn(P::InKernel<'_>, usize) -> bool + Copy + Send + 'static,
) -> Result<()> {
    look_for::<true, P, _>(stream, (test_at_index(test), data, len, ()), result)
}

fn test_equals<T: Element>(
    test: impl Fn(T) -> bool + Copy + Send + 'static,
    answer: bool,
) -> impl Terms<&'static [T], Term = u32> {
    mapped(move |element| u32::from(test(element) == answer))
}

fn test_at_index<P: SharedParams>(
    test: impl Fn(P::InKernel<'_>, usize) -> bool + Copy + Send + 'static,
) -> impl Terms<P, Term = u32> {
    FromIndices(move |data: P::InKernel<'_>, index| u32::from(test(data, index)))
}

/// Writes `IF_FOUND` if a term is not zero, and otherwise its opposite.
fn look_for<const IF_FOUND: bool, P: SharedParams, S: Terms<P, Term = u32>>(
    stream: &Stream,
    terms: (S, impl Args<Params = P>, usize, impl LengthArg),
    result: &mut Buffer<bool, impl StorageMut>,
) -> Result<()> {
    #[inline(always)]
    fn answer<const IF_FOUND: bool>(found: Option<u32>) -> u8 {
        u8::from(found.is_some_and(|found| found != 0) == IF_FOUND)
    }
    let (len, or) = (result.len(), <u32 as std::ops::BitOr>::bitor);
    queue::<Reduce, Or, P, S, u8>(
        stream,
        terms,
        (&mut BoolsAsBytes(result), len),
        or,
        answer::<IF_FOUND>,
    )
}

struct Or;

impl ReduceOp<u32> for Or {
    const ORDERED: bool = false;

    #[inline(always)]
    fn short_circuits(found: u32) -> Option<bool> {
        Some(found != 0)
    }
}

/// Lets the reduction, whose result must be `Pod`, write to a buffer of `bool`.
struct BoolsAsBytes<'a, S>(&'a mut Buffer<bool, S>);

// SAFETY: the access covers exactly the elements, and `look_for` writes only 0 or 1 to them.
unsafe impl<S: StorageMut> ArgMut<[Slot<u8>]> for BoolsAsBytes<'_, S> {
    fn bind_mut(&mut self) -> ((DevicePtr<u8>, usize), Access<'_>) {
        ((self.0.access().as_device_ptr(), self.0.len()), self.0.access_mut())
    }
}
