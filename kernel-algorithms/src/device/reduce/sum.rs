//! Sums, and how each type is accumulated.

use super::launch::{Commutative, queue};
use super::mapped;
use crate::common::host::fetch;
use crate::common::length::LengthArg;
use crate::tuning::{Reduce, Tuned};
use crate::{Input, Result};
use kernel_runtime::storage::StorageMut;
use kernel_runtime::{Buffer, Element, Error, Pod, Slice, Stream, bf16, f16};
use std::num::Wrapping;

/// A type in which a buffer or an array can be summed.
///
/// | Type | Added as | A sum that does not fit |
/// |---|---|---|
/// | Integers of up to 32 bits | 64-bit integers | Is a panic in the kernel |
/// | Wider integers, and `Wrapping` ones | Themselves | Wraps |
/// | `f16`, `bf16` | `f32` | Is infinite |
/// | `f32`, `f64` | Themselves | Is infinite |
pub trait Summand: Pod + Send {
    /// The accumulator's type. Its zero must be all zero bytes.
    type Total: Pod + Send;

    /// The most terms for which the accumulator can't overflow unnoticed.
    const MAX_TERMS: u64 = u64::MAX;

    /// Converts one term to the accumulator's type.
    fn widen(self) -> Self::Total;

    /// Adds two accumulators. The order of the terms must not matter, apart from rounding.
    fn plus(left: Self::Total, right: Self::Total) -> Self::Total;

    /// Converts the final accumulator to the result.
    ///
    /// # Panics
    ///
    /// For integers of up to 32 bits, if the sum does not fit.
    fn narrow(total: Self::Total) -> Self;

    /// Checks the number of terms in a sum.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if it is more than [`MAX_TERMS`](Self::MAX_TERMS).
    fn check_terms(terms: usize) -> Result<()> {
        if terms as u64 <= Self::MAX_TERMS {
            return Ok(());
        }
        let (name, most) = (std::any::type_name::<Self>(), Self::MAX_TERMS);
        Err(Error::Invalid(format!(
            "an exact sum in `{name}` must have at most {most} terms, not {terms}; use `sum_as` with \
             a wider type, or `wrapping_sum`"
        )))
    }
}

macro_rules! summands {
    ($($($type:ty),* => $total:ty $([$most:expr])?: $widen:expr, $plus:expr, $narrow:expr;)*) => {$(
        summands!(@each [$($type),*] $total, [$($most)?], $widen, $plus, $narrow);
    )*};
    (@each [$($type:ty),*] $total:ty, $most:tt, $widen:expr, $plus:expr, $narrow:expr) => {$(
        impl Summand for $type {
            type Total = $total;
            summands!(@most $most);

            #[inline(always)]
            fn widen(self) -> Self::Total {
                $widen(self)
            }

            #[inline(always)]
            fn plus(left: Self::Total, right: Self::Total) -> Self::Total {
                $plus(left, right)
            }

            #[inline(always)]
            fn narrow(total: Self::Total) -> Self {
                $narrow(total)
            }
        }
    )*};
    (@most [$($most:expr)?]) => { $(const MAX_TERMS: u64 = $most;)? };
}

macro_rules! exactly {
    ($total:ty) => {
        |total: $total| match Self::try_from(total) {
            Ok(sum) => sum,
            Err(_) => panic!(
                "the sum {total} is outside {}..={}; use `sum_as` for a wider type, or `wrapping_sum`",
                Self::MIN,
                Self::MAX
            ),
        }
    };
}

summands! {
    u8, u16, u32 => u64 [1 << (64 - Self::BITS)]: u64::from, u64::wrapping_add, exactly!(u64);
    i8, i16, i32 => i64 [1 << (64 - Self::BITS)]: i64::from, i64::wrapping_add, exactly!(i64);
    u64, u128, usize, i64, i128, isize => Self: Self::from, Self::wrapping_add, Self::from;
    f16, bf16 => f32: Self::to_f32, std::ops::Add::add, Self::from_f32;
    f32, f64 => Self: Self::from, std::ops::Add::add, Self::from;
}

impl<T: Pod + Send> Summand for Wrapping<T>
where
    Self: std::ops::Add<Output = Self>,
{
    type Total = Self;

    #[inline(always)]
    fn widen(self) -> Self {
        self
    }

    #[inline(always)]
    fn plus(left: Self, right: Self) -> Self {
        left + right
    }

    #[inline(always)]
    fn narrow(total: Self) -> Self {
        total
    }
}

/// The sum of the elements, or zero if there are none.
///
/// A sum of integers narrower than 64 bits is either exact or an error: see [`Summand`]. Floats
/// give the same bits on every run on one GPU.
///
/// # Errors
///
/// `Error::Invalid` if there are more than [`Summand::MAX_TERMS`] elements. `Error::Panic` if an
/// exact sum does not fit. See also [the common errors](crate#errors).
#[doc(alias = "DeviceReduce::Sum")]
pub fn sum<T: Summand>(stream: &Stream, input: &impl Input<T>) -> Result<T> {
    sum_as(stream, input)
}

/// Queues [`sum`] into the one element of `result`.
///
/// # Errors
///
/// `Error::Invalid` if `result`'s length is not 1. Also those of [`sum`].
pub fn sum_into<T: Summand>(
    stream: &Stream,
    input: &impl Input<T>,
    result: &mut Buffer<T, impl StorageMut>,
) -> Result<()> {
    sum_as_into(stream, input, result)
}

/// Like [`sum`], in the wider type `W`: `let total: u64 = sum_as(stream, &bytes)?`.
///
/// # Errors
///
/// `Error::Invalid` if there are more than [`Summand::MAX_TERMS`] elements. `Error::Panic` if an
/// exact sum does not fit. See also [the common errors](crate#errors).
pub fn sum_as<W: Summand + From<T>, T: Element>(
    stream: &Stream,
    input: &impl Input<T>,
) -> Result<W> {
    fetch(stream, stream.uninit(1)?, |result| sum_as_into(stream, input, result))
}

/// Queues [`sum_as`] into the one element of `result`.
///
/// # Errors
///
/// `Error::Invalid` if `result`'s length is not 1. Also those of [`sum_as`].
pub fn sum_as_into<W: Summand + From<T>, T: Element>(
    stream: &Stream,
    input: &impl Input<T>,
    result: &mut Buffer<W, impl StorageMut>,
) -> Result<()> {
    sum_tuned::<Reduce, W, T>(stream, input, result)
}

/// The sum of integers, wrapped around to their type.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
pub fn wrapping_sum<T: Pod>(stream: &Stream, input: &impl Input<T>) -> Result<T>
where
    Wrapping<T>: Summand,
{
    fetch(stream, stream.uninit(1)?, |result| wrapping_sum_into(stream, input, result))
}

/// Queues [`wrapping_sum`] into the one element of `result`.
///
/// # Errors
///
/// `Error::Invalid` if `result`'s length is not 1. See also [the common errors](crate#errors).
pub fn wrapping_sum_into<T: Pod>(
    stream: &Stream,
    input: &impl Input<T>,
    result: &mut Buffer<T, impl StorageMut>,
) -> Result<()>
where
    Wrapping<T>: Summand,
{
    let (input, length) = input.parts();
    queue_sum::<Reduce, Wrapping<T>, Wrapping<T>>(
        stream,
        (input.cast()?, length),
        &mut result.cast_mut()?,
    )
}

/// [`sum_as_into`] with the policies of `U`.
pub fn sum_tuned<U: Tuned, W: Summand + From<T>, T: Element>(
    stream: &Stream,
    input: &impl Input<T>,
    result: &mut Buffer<W, impl StorageMut>,
) -> Result<()> {
    queue_sum::<U, W, T>(stream, input.parts(), result)
}

fn queue_sum<U: Tuned, W: Summand + From<T>, T: Element>(
    stream: &Stream,
    (input, length): (Slice<'_, T>, impl LengthArg),
    result: &mut Buffer<W, impl StorageMut>,
) -> Result<()> {
    W::check_terms(input.len())?;
    let (terms, len) = ((mapped(term::<W, T>), &input, input.len(), length), result.len());
    queue::<U, Commutative, &[T], _, W>(stream, terms, (result, len), W::plus, finalize::<W>)
}

#[inline(always)]
fn term<W: Summand + From<T>, T>(element: T) -> W::Total {
    W::from(element).widen()
}

#[inline(always)]
fn finalize<W: Summand>(total: Option<W::Total>) -> W {
    W::narrow(total.unwrap_or(bytemuck::Zeroable::zeroed()))
}
