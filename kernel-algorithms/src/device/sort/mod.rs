//! Stable LSD radix sort with 8-bit digits: Adinets and Merrill's Onesweep.
//!
//! [`digit_histogram`] reads the keys once, to find where each digit starts in every pass. Each
//! [`pass`] then ranks a tile's keys, finds the tile's offsets by [`look_back`], and scatters the
//! tile ([`output`]). A long input is cut into portions, each with a launch of its own.

mod copy;
mod digit_histogram;
mod look_back;
mod output;
mod pass;

use crate::common::host::check_len;
use crate::common::length::LengthArg;
use crate::index::check_fits;
use crate::tuning::{Policy, Sort, SortLong, SortPairs, SortShort, Tuned};
use crate::{Bits, Index, Input, InputMut, Key, Order, Result};
use kernel_runtime::storage::{Storage, StorageMut};
use kernel_runtime::{Buffer, Grid, Pod, Slice, SliceMut, Stream};
use pass::{PassParams, Shape, sort_pass};

const DIGITS: usize = 256;

#[inline(always)]
fn digit_of(bits: impl Bits, shift: u32) -> usize {
    (bits.shifted_right(shift) % DIGITS as u32) as usize
}

/// Sorts `keys` in the order of [`Key`]. It takes scratch memory of about their size.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
#[doc(alias("DeviceRadixSort", "SortKeys"))]
pub fn sort<K: Key>(stream: &Stream, keys: &mut impl InputMut<K>, order: Order) -> Result<()> {
    let ((keys, length), mut none) = (keys.parts_mut(), stream.uninit::<u8>(0)?);
    run_keys(stream, None, (keys, none.slice_mut(..)), length, order)
}

/// Like [`sort`], but leaves `input` as it is and fills `output`.
///
/// # Errors
///
/// `Error::Invalid` if the buffers differ in length. See also [the common errors](crate#errors).
#[doc(alias("DeviceRadixSort", "SortKeys"))]
pub fn sort_into<K: Key>(
    stream: &Stream,
    input: &impl Input<K>,
    output: &mut Buffer<K, impl StorageMut>,
    order: Order,
) -> Result<()> {
    keys_into(stream, input.parts(), output, order, run_keys)
}

/// [`sort_into`] with the policies of `U`.
#[cfg(feature = "tuning")]
pub fn sort_tuned<U: Tuned, K: Key>(
    stream: &Stream,
    input: &impl Input<K>,
    output: &mut Buffer<K, impl StorageMut>,
    order: Order,
) -> Result<()> {
    keys_into(stream, input.parts(), output, order, run::<U, K, u8, false, _>)
}

fn keys_into<K: Key, A: LengthArg>(
    stream: &Stream,
    (input, length): (Slice<'_, K>, A),
    output: &mut Buffer<K, impl StorageMut>,
    order: Order,
    run: Run<K, u8, A>,
) -> Result<()> {
    check_len("output", output.len(), input.len())?;
    let (from, mut to) = (stream.uninit::<u8>(0)?, stream.uninit::<u8>(0)?);
    let from = Some((input.slice(..), from.slice(..)));
    run(stream, from, (output.slice_mut(..), to.slice_mut(..)), length, order)
}

/// Like [`sort`], and each value moves with its key. Equal keys keep their order.
///
/// # Errors
///
/// `Error::Invalid` if the buffers differ in length. See also [the common errors](crate#errors).
#[doc(alias("DeviceRadixSort", "SortPairs"))]
pub fn sort_pairs<K: Key, V: Pod>(
    stream: &Stream,
    keys: &mut impl InputMut<K>,
    values: &mut Buffer<V, impl StorageMut>,
    order: Order,
) -> Result<()> {
    let (keys, length) = keys.parts_mut();
    check_len("values", values.len(), keys.len())?;
    run_pairs(stream, None, (keys, values.slice_mut(..)), length, order)
}

/// Like [`sort_pairs`], but leaves its inputs as they are.
///
/// # Errors
///
/// `Error::Invalid` if the buffers differ in length. See also [the common errors](crate#errors).
#[doc(alias("DeviceRadixSort", "SortPairs"))]
pub fn sort_pairs_into<K: Key, V: Pod>(
    stream: &Stream,
    keys: &impl Input<K>,
    values: &Buffer<V, impl Storage>,
    sorted_keys: &mut Buffer<K, impl StorageMut>,
    sorted_values: &mut Buffer<V, impl StorageMut>,
    order: Order,
) -> Result<()> {
    pairs_into(stream, (keys.parts(), values), (sorted_keys, sorted_values), order, run_pairs)
}

/// [`sort_pairs_into`] with the policies of `U`.
#[cfg(feature = "tuning")]
pub fn sort_pairs_tuned<U: Tuned, K: Key, V: Pod>(
    stream: &Stream,
    keys: &impl Input<K>,
    values: &Buffer<V, impl Storage>,
    sorted_keys: &mut Buffer<K, impl StorageMut>,
    sorted_values: &mut Buffer<V, impl StorageMut>,
    order: Order,
) -> Result<()> {
    pairs_into(
        stream,
        (keys.parts(), values),
        (sorted_keys, sorted_values),
        order,
        run::<U, K, V, true, _>,
    )
}

fn pairs_into<K: Key, V: Pod, A: LengthArg>(
    stream: &Stream,
    ((keys, length), values): ((Slice<'_, K>, A), &Buffer<V, impl Storage>),
    (sorted_keys, sorted_values): (
        &mut Buffer<K, impl StorageMut>,
        &mut Buffer<V, impl StorageMut>,
    ),
    order: Order,
    run: Run<K, V, A>,
) -> Result<()> {
    check_len("values", values.len(), keys.len())?;
    check_len("sorted_keys", sorted_keys.len(), keys.len())?;
    check_len("sorted_values", sorted_values.len(), keys.len())?;
    let to = (sorted_keys.slice_mut(..), sorted_values.slice_mut(..));
    run(stream, Some((keys.slice(..), values.slice(..))), to, length, order)
}

/// Fills `indices` with the positions of `keys` in sorted order. Equal keys keep their order.
///
/// # Errors
///
/// `Error::Invalid` if the buffers differ in length, or the last index does not fit an `I`. See
/// also [the common errors](crate#errors).
pub fn argsort<K: Key, I: Index>(
    stream: &Stream,
    keys: &impl Input<K>,
    indices: &mut Buffer<I, impl StorageMut>,
    order: Order,
) -> Result<()> {
    let (keys, length) = keys.parts();
    check_len("indices", indices.len(), keys.len())?;
    check_fits::<I>("an index", keys.len().saturating_sub(1))?;
    let (none, mut sorted) = (stream.uninit(0)?, stream.uninit(keys.len())?);
    let to = (sorted.slice_mut(..), indices.slice_mut(..));
    run_pairs(stream, Some((keys.slice(..), none.slice(..))), to, length, order)
}

type Inputs<'a, K, V> = (Slice<'a, K>, Slice<'a, V>);
type Outputs<'a, K, V> = (SliceMut<'a, K>, SliceMut<'a, V>);
type Run<K, V, A> =
    fn(&Stream, Option<Inputs<'_, K, V>>, Outputs<'_, K, V>, A, Order) -> Result<()>;

/// Keys per multiprocessor below which the next larger tile size would leave many of them idle.
const SHORT: usize = 1 << 13;
const MEDIUM: usize = 1 << 17;

fn run_keys<K: Key, A: LengthArg>(
    stream: &Stream,
    input: Option<Inputs<'_, K, u8>>,
    output: Outputs<'_, K, u8>,
    length: A,
    order: Order,
) -> Result<()> {
    let run: Run<K, u8, A> = match output.0.len() / stream.info().multiprocessors as usize {
        ..SHORT => run::<SortShort, K, u8, false, A>,
        _ => run::<Sort, K, u8, false, A>,
    };
    run(stream, input, output, length, order)
}

fn run_pairs<K: Key, V: Pod, A: LengthArg>(
    stream: &Stream,
    input: Option<Inputs<'_, K, V>>,
    output: Outputs<'_, K, V>,
    length: A,
    order: Order,
) -> Result<()> {
    let (info, long) = (stream.info(), Shape::new::<K, V, true>(SortLong::SM80));
    let has_room = long.shared_bytes + pass::STATIC_BYTES <= info.max_shared_per_block;
    let run: Run<K, V, A> = match output.0.len() / info.multiprocessors as usize {
        ..SHORT => run::<SortShort, K, V, true, A>,
        MEDIUM.. if has_room => run::<SortLong, K, V, true, A>,
        _ => run::<SortPairs, K, V, true, A>,
    };
    run(stream, input, output, length, order)
}

/// Sorts `input` into the output, or the output in place if there is no input. The passes alternate
/// between the output and a scratch buffer.
fn run<U: Tuned, K: Key, V: Pod, const PAIRS: bool, A: LengthArg>(
    stream: &Stream,
    input: Option<Inputs<'_, K, V>>,
    (mut keys, mut values): Outputs<'_, K, V>,
    length: A,
    order: Order,
) -> Result<()> {
    let (len, passes, flip) = (keys.len(), size_of::<K::Bits>(), order.flip::<K::Bits>());
    if length.at_least_one(len) == 0 {
        return Ok(());
    }
    let shape = Shape::new::<K, V, PAIRS>(Policy::for_stream::<U>(stream));
    let portion = U::PORTION / shape.len * shape.len;
    let (portions, tiles) = (len.div_ceil(portion), len.div_ceil(shape.len));

    // One zeroed allocation holds the digit starts of each portion and pass, and then the status
    // words.
    let starts_len = (portions + 1) * passes * DIGITS;
    let mut zeros = stream.zeros::<usize>(starts_len + tiles * DIGITS / 2)?;
    let (mut digit_starts, mut status_words) = zeros.split_at_mut(starts_len);
    let mut status_words = status_words.cast_mut::<u32>()?;

    let mut alternate = (stream.uninit(len)?, stream.uninit(values.len())?);
    let (mut from, mut to) = (
        (keys.slice_mut(..), values.slice_mut(..)),
        (alternate.0.slice_mut(..), alternate.1.slice_mut(..)),
    );
    if const { size_of::<K::Bits>() % 2 == 1 } {
        if input.is_none() {
            copy::queue(stream, from.0.slice(..), &mut to.0, length)?;
            copy::queue(stream, from.1.slice(..), &mut to.1, length)?;
        }
        std::mem::swap(&mut from, &mut to);
    }
    for pass in 0..passes {
        let (keys, values) =
            input.filter(|_| pass == 0).unwrap_or((from.0.slice(..), from.1.slice(..)));
        if pass == 0 {
            digit_histogram::queue(
                stream,
                &keys,
                flip,
                &mut digit_starts.slice_mut(..passes * DIGITS),
                length,
            )?;
        }
        for (number, keys) in keys.chunks(portion).enumerate() {
            let (first, tiles) = (number * portion, keys.len().div_ceil(shape.len));
            let values =
                if values.is_empty() { values } else { values.slice(first..first + keys.len()) };
            let (digit_starts, mut digit_ends) =
                digit_starts.split_at_mut((number + 1) * passes * DIGITS);
            let digit_starts = digit_starts.slice((number * passes + pass) * DIGITS..);
            let (digit_starts, mut digit_ends) =
                (digit_starts.slice(..DIGITS), digit_ends.slice_mut(pass * DIGITS..));
            let mut status_words = status_words.slice_mut(first / shape.len * DIGITS..);
            let params = PassParams { pass: pass as u32, flip, first };
            stream.launch(
                Grid::new(tiles, shape.threads).with_shared(shape.shared_bytes),
                sort_pass::<U, K, V, PAIRS, _>(
                    &keys,
                    &values,
                    &mut to.0,
                    &mut to.1,
                    &digit_starts,
                    &mut digit_ends,
                    &mut status_words,
                    params,
                    length,
                ),
            )?;
        }
        std::mem::swap(&mut from, &mut to);
    }
    Ok(())
}
