//! Reducing a buffer to one value.

pub(crate) mod launch;
pub(crate) mod sum;
pub(crate) mod terms;

use crate::common::host::fetch;
use crate::tuning::Reduce;
use crate::{Input, Result};
use kernel_runtime::storage::StorageMut;
use kernel_runtime::{Args, Buffer, Element, Pod, SharedParams, Stream};
use launch::{Associative, queue};
use terms::{FromElements, FromIndices};

// These closures are made in functions with few generic parameters, so that calls on a buffer and
// on a slice have the same closure type and share a kernel.

pub(crate) fn unmapped<T: Element>() -> FromElements<impl Fn(usize, T) -> T + Copy> {
    FromElements(|_, element| element)
}

pub(crate) fn mapped<T, A>(
    map: impl Fn(T) -> A + Copy,
) -> FromElements<impl Fn(usize, T) -> A + Copy> {
    FromElements(move |_, element| map(element))
}

fn prepend_init<A: Copy>(init: A, op: impl Fn(A, A) -> A + Copy) -> impl Fn(Option<A>) -> A + Copy {
    move |total| total.map_or(init, |total| op(init, total))
}

/// Reduces `init` and then the elements with `op`.
///
/// `op` need only be associative, and `init` need not be its identity. The operations are grouped
/// in the same way on every run on one GPU.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
#[doc(alias("DeviceReduce", "DeviceReduce::Reduce"))]
pub fn reduce<T: Pod + Send>(
    stream: &Stream,
    input: &impl Input<T>,
    init: T,
    op: impl Fn(T, T) -> T + Copy + Send + 'static,
) -> Result<T> {
    fetch(stream, stream.uninit(1)?, |result| reduce_into(stream, input, result, init, op))
}

/// Queues [`reduce`] into the one element of `result`.
///
/// # Errors
///
/// `Error::Invalid` if `result`'s length is not 1. See also [the common errors](crate#errors).
pub fn reduce_into<T: Pod + Send>(
    stream: &Stream,
    input: &impl Input<T>,
    result: &mut Buffer<T, impl StorageMut>,
    init: T,
    op: impl Fn(T, T) -> T + Copy + Send + 'static,
) -> Result<()> {
    map_reduce_into(stream, input, result, std::convert::identity::<T>, init, op)
}

/// Like [`reduce`], over `map(element)` for each element.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
#[doc(alias = "TransformReduce")]
pub fn map_reduce<T: Element, A: Pod + Send>(
    stream: &Stream,
    input: &impl Input<T>,
    map: impl Fn(T) -> A + Copy + Send + 'static,
    init: A,
    op: impl Fn(A, A) -> A + Copy + Send + 'static,
) -> Result<A> {
    fetch(stream, stream.uninit(1)?, |result| map_reduce_into(stream, input, result, map, init, op))
}

/// Queues [`map_reduce`] into the one element of `result`.
///
/// # Errors
///
/// `Error::Invalid` if `result`'s length is not 1. See also [the common errors](crate#errors).
pub fn map_reduce_into<T: Element, A: Pod + Send>(
    stream: &Stream,
    input: &impl Input<T>,
    result: &mut Buffer<A, impl StorageMut>,
    map: impl Fn(T) -> A + Copy + Send + 'static,
    init: A,
    op: impl Fn(A, A) -> A + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    let (terms, len) = ((mapped(map), &input, input.len(), length), result.len());
    queue::<Reduce, Associative, &[T], _, A>(
        stream,
        terms,
        (result, len),
        op,
        prepend_init(init, op),
    )
}

/// Like [`reduce`], over `term(data, index)` for each index below `len`. No term is stored.
///
/// `data` is a buffer, or [several](Args), such as `(&x, &y)`.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
pub fn reduce_indices<P: SharedParams, A: Pod + Send>(
    stream: &Stream,
    data: impl Args<Params = P>,
    len: usize,
    term: impl Fn(P::InKernel<'_>, usize) -> A + Copy + Send + 'static,
    init: A,
    op: impl Fn(A, A) -> A + Copy + Send + 'static,
) -> Result<A> {
    fetch(stream, stream.uninit(1)?, |result| {
        reduce_indices_into(stream, data, len, result, term, init, op)
    })
}

/// Queues [`reduce_indices`] into the one element of `result`.
///
/// # Errors
///
/// `Error::Invalid` if `result`'s length is not 1. See also [the common errors](crate#errors).
pub fn reduce_indices_into<P: SharedParams, A: Pod + Send>(
    stream: &Stream,
    data: impl Args<Params = P>,
    len: usize,
    result: &mut Buffer<A, impl StorageMut>,
    term: impl Fn(P::InKernel<'_>, usize) -> A + Copy + Send + 'static,
    init: A,
    op: impl Fn(A, A) -> A + Copy + Send + 'static,
) -> Result<()> {
    let (terms, len) = ((FromIndices(term), data, len, ()), result.len());
    queue::<Reduce, Associative, P, _, A>(stream, terms, (result, len), op, prepend_init(init, op))
}
