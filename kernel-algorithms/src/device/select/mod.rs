//! Select, partition, unique and run-length encoding. All keep the elements' order.
//!
//! An output may be shorter than the input. If it turns out to be too short, the kernel panics with
//! the length that was needed. Elements past the count are left as they were.

mod compact;

use crate::common::host::{check_len, fetch};
use crate::index::check_fits;
use crate::tuning::{Select, Tuned};
use crate::{Index, Input, Result};
use compact::{Selector, queue};
use kernel_runtime::storage::{Storage, StorageMut};
use kernel_runtime::{Buffer, Element, Pod, Stream};
use std::marker::PhantomData;

/// Copies the elements that pass `test` to the start of `output`, in order, and counts them.
///
/// `output` may be shorter than `input`. Its elements past the count are left as they were.
///
/// # Errors
///
/// `Error::Panic` if an output is too short. See also [the common errors](crate#errors).
#[doc(alias("DeviceSelect", "DeviceSelect::If", "copy_if"))]
pub fn select<T: Pod>(
    stream: &Stream,
    input: &impl Input<T>,
    output: &mut Buffer<T, impl StorageMut>,
    test: impl Fn(T) -> bool + Copy + Send + 'static,
) -> Result<usize> {
    fetch(stream, stream.uninit(1)?, |count| select_into(stream, input, output, count, test))
}

/// Queues [`select`], with the count going into the one element of `count`.
///
/// # Errors
///
/// `Error::Invalid` if `count`'s length is not 1. Also those of [`select`].
pub fn select_into<T: Pod>(
    stream: &Stream,
    input: &impl Input<T>,
    output: &mut Buffer<T, impl StorageMut>,
    count: &mut Buffer<usize, impl StorageMut>,
    test: impl Fn(T) -> bool + Copy + Send + 'static,
) -> Result<()> {
    select_tuned::<Select, T>(stream, input, output, count, test)
}

/// [`select_into`] with the policies of `U`.
pub fn select_tuned<U: Tuned, T: Pod>(
    stream: &Stream,
    input: &impl Input<T>,
    output: &mut Buffer<T, impl StorageMut>,
    count: &mut Buffer<usize, impl StorageMut>,
    test: impl Fn(T) -> bool + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    let (output, mut none) = output.split_at_mut(output.len());
    let outputs = (&mut { output }, &mut none);
    queue::<U, T, _>(
        stream,
        (&input, &input.slice(..0), length),
        outputs,
        count,
        Predicate::<_, false>(test),
    )
}

/// Like [`select`], for the elements whose flag passes `test`.
///
/// # Errors
///
/// `Error::Invalid` if `flags` and `input` differ in length. `Error::Panic` if an output is too
/// short. See also [the common errors](crate#errors).
#[doc(alias = "DeviceSelect::Flagged")]
pub fn select_flagged<T: Pod, F: Element>(
    stream: &Stream,
    input: &impl Input<T>,
    flags: &Buffer<F, impl Storage>,
    output: &mut Buffer<T, impl StorageMut>,
    test: impl Fn(F) -> bool + Copy + Send + 'static,
) -> Result<usize> {
    fetch(stream, stream.uninit(1)?, |count| {
        select_flagged_into(stream, input, flags, output, count, test)
    })
}

/// Queues [`select_flagged`], with the count going into the one element of `count`.
///
/// # Errors
///
/// `Error::Invalid` if `count`'s length is not 1. Also those of [`select_flagged`].
pub fn select_flagged_into<T: Pod, F: Element>(
    stream: &Stream,
    input: &impl Input<T>,
    flags: &Buffer<F, impl Storage>,
    output: &mut Buffer<T, impl StorageMut>,
    count: &mut Buffer<usize, impl StorageMut>,
    test: impl Fn(F) -> bool + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    check_len("flags", flags.len(), input.len())?;
    let (mut output, mut none) = output.split_at_mut(output.len());
    let (inputs, selector) = ((&input, flags, length), Flagged(test, PhantomData));
    queue::<Select, T, _>(stream, inputs, (&mut output, &mut none), count, selector)
}

/// Like [`select`], and copies the other elements to the start of `rejected`, also in order.
///
/// # Errors
///
/// `Error::Panic` if an output is too short. See also [the common errors](crate#errors).
#[doc(alias = "DevicePartition")]
pub fn partition<T: Pod>(
    stream: &Stream,
    input: &impl Input<T>,
    selected: &mut Buffer<T, impl StorageMut>,
    rejected: &mut Buffer<T, impl StorageMut>,
    test: impl Fn(T) -> bool + Copy + Send + 'static,
) -> Result<usize> {
    fetch(stream, stream.uninit(1)?, |count| {
        partition_into(stream, input, selected, rejected, count, test)
    })
}

/// Queues [`partition`], with the count of the selected going into the one element of `count`.
///
/// # Errors
///
/// `Error::Invalid` if `count`'s length is not 1. Also those of [`partition`].
pub fn partition_into<T: Pod>(
    stream: &Stream,
    input: &impl Input<T>,
    selected: &mut Buffer<T, impl StorageMut>,
    rejected: &mut Buffer<T, impl StorageMut>,
    count: &mut Buffer<usize, impl StorageMut>,
    test: impl Fn(T) -> bool + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    let (inputs, selector) = ((&input, &input.slice(..0), length), Predicate::<_, true>(test));
    queue::<Select, T, _>(stream, inputs, (selected, rejected), count, selector)
}

/// Like [`select`], for the first of each run of equal elements, as in `Vec::dedup`.
///
/// # Errors
///
/// `Error::Panic` if an output is too short. See also [the common errors](crate#errors).
#[doc(alias = "DeviceSelect::Unique")]
pub fn unique<T: Pod + PartialEq>(
    stream: &Stream,
    input: &impl Input<T>,
    output: &mut Buffer<T, impl StorageMut>,
) -> Result<usize> {
    fetch(stream, stream.uninit(1)?, |count| unique_into(stream, input, output, count))
}

/// Queues [`unique`], with the count going into the one element of `count`.
///
/// # Errors
///
/// `Error::Invalid` if `count`'s length is not 1. Also those of [`unique`].
pub fn unique_into<T: Pod + PartialEq>(
    stream: &Stream,
    input: &impl Input<T>,
    output: &mut Buffer<T, impl StorageMut>,
    count: &mut Buffer<usize, impl StorageMut>,
) -> Result<()> {
    let (input, length) = input.parts();
    let (inputs, selector) =
        ((&input, &input.slice(..0), length), RunHeads::<usize, false>(PhantomData));
    queue::<Select, T, _>(stream, inputs, (output, &mut stream.uninit(0)?), count, selector)
}

/// Like [`unique`], and writes the length of each run to `lengths`.
///
/// # Errors
///
/// `Error::Invalid` if the input's length does not fit an `I`. `Error::Panic` if an output is too
/// short. See also [the common errors](crate#errors).
#[doc(alias = "DeviceRunLengthEncode")]
pub fn run_length_encode<T: Pod + PartialEq, I: Index>(
    stream: &Stream,
    input: &impl Input<T>,
    values: &mut Buffer<T, impl StorageMut>,
    lengths: &mut Buffer<I, impl StorageMut>,
) -> Result<usize> {
    fetch(stream, stream.uninit(1)?, |count| {
        run_length_encode_into(stream, input, values, lengths, count)
    })
}

/// Queues [`run_length_encode`], with the count of runs going into the one element of `count`.
///
/// # Errors
///
/// `Error::Invalid` if `count`'s length is not 1. Also those of [`run_length_encode`].
pub fn run_length_encode_into<T: Pod + PartialEq, I: Index>(
    stream: &Stream,
    input: &impl Input<T>,
    values: &mut Buffer<T, impl StorageMut>,
    lengths: &mut Buffer<I, impl StorageMut>,
    count: &mut Buffer<usize, impl StorageMut>,
) -> Result<()> {
    let (input, length) = input.parts();
    check_fits::<I>("a run's length", input.len())?;
    let (inputs, selector) =
        ((&input, &input.slice(..0), length), RunHeads::<I, true>(PhantomData));
    queue::<Select, T, _>(stream, inputs, (values, lengths), count, selector)
}

#[derive(Clone, Copy)]
struct Predicate<F, const REJECTS: bool>(F);

impl<T: Pod, F: Fn(T) -> bool + Copy + Send + 'static, const REJECTS: bool> Selector<T>
    for Predicate<F, REJECTS>
{
    type Flag = T;
    type Second = T;
    const REJECTS: bool = REJECTS;

    #[inline(always)]
    fn keeps(self, element: T, _: impl Fn() -> Option<T>, _: impl Fn() -> T) -> bool {
        self.0(element)
    }

    #[inline(always)]
    fn second(element: T, _: usize) -> T {
        element
    }
}

#[derive(Clone, Copy)]
struct Flagged<F, G>(F, PhantomData<fn(G)>);

impl<T: Pod, G: Element, F: Fn(G) -> bool + Copy + Send + 'static> Selector<T> for Flagged<F, G> {
    type Flag = G;
    type Second = T;

    #[inline(always)]
    fn keeps(self, _: T, _: impl Fn() -> Option<T>, flag: impl Fn() -> G) -> bool {
        self.0(flag())
    }
}

#[derive(Clone, Copy)]
struct RunHeads<I, const LENGTHS: bool>(PhantomData<I>);

impl<T: Pod + PartialEq, I: Index, const LENGTHS: bool> Selector<T> for RunHeads<I, LENGTHS> {
    type Flag = T;
    type Second = I;
    const LENGTHS: bool = LENGTHS;

    #[inline(always)]
    fn keeps(self, element: T, previous: impl Fn() -> Option<T>, _: impl Fn() -> T) -> bool {
        previous() != Some(element)
    }

    #[inline(always)]
    fn second(_: T, length: usize) -> I {
        I::from_usize(length)
    }
}
