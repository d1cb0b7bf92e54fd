//! Random arrays, from the fills of `kernel_algorithms::random`.

use crate::array::{Array, Array1};
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::number::{Cast, Float, Real};
use crate::zip::Zip;
use kernel_algorithms::random::{Generator, fill_bits, fill_normal, fill_uniform};
use kernel_algorithms::{Order, argsort};
use kernel_runtime::{Buffer, Pod, Stream};
use ndarray::{Dimension, Shape, ShapeBuilder};
use num_traits::Float as _;
use std::fmt::Debug;
use std::ops::Range;

impl<T: Float, D: Dimension> Array<T, D> {
    /// Random numbers from 0 up to but not including 1.
    ///
    /// In memory order they are those of [`fill_uniform`]. Like the other random arrays it advances
    /// `rng`, and a graph replays the same numbers.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros).
    #[doc(alias = "rand")]
    pub fn random(
        stream: &Stream,
        shape: impl ShapeBuilder<Dim = D>,
        rng: &mut impl Generator,
    ) -> Result<Self> {
        filled(stream, shape.into_shape_with_order(), |buffer| fill_uniform(stream, buffer, rng))
    }

    /// Random numbers, spread evenly over `range`.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros), or if `range` is empty or its width is not finite.
    pub fn uniform(
        stream: &Stream,
        shape: impl ShapeBuilder<Dim = D>,
        Range { start, end }: Range<T>,
        rng: &mut impl Generator,
    ) -> Result<Self> {
        if !(start < end && (end.widen() - start.widen()).is_finite()) {
            let range = start.to_f64()..end.to_f64();
            bail!("can't draw from {range:?}: it must not be empty, and its width must be finite");
        }
        let mut array = Self::random(stream, shape, rng)?;
        array.mapv_inplace(stretch(start, end))?;
        Ok(array)
    }

    /// Random numbers from the normal distribution with mean 0 and standard deviation 1. In memory
    /// order they are those of [`fill_normal`].
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros).
    #[doc(alias = "randn")]
    pub fn standard_normal(
        stream: &Stream,
        shape: impl ShapeBuilder<Dim = D>,
        rng: &mut impl Generator,
    ) -> Result<Self> {
        filled(stream, shape.into_shape_with_order(), |buffer| fill_normal(stream, buffer, rng))
    }

    /// Random numbers from the normal distribution with this mean and standard deviation.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros), or if `std_dev` is negative or NaN.
    pub fn normal(
        stream: &Stream,
        shape: impl ShapeBuilder<Dim = D>,
        mean: T,
        std_dev: T,
        rng: &mut impl Generator,
    ) -> Result<Self> {
        if !std_dev.ge(&T::zeroed()) {
            bail!("a standard deviation must be at least 0, but is {}", std_dev.to_f64());
        }
        let mut array = Self::standard_normal(stream, shape, rng)?;
        array.mapv_inplace(shift(mean, std_dev))?;
        Ok(array)
    }
}

impl<T: Real + Ord + Debug + Cast<u64>, D: Dimension> Array<T, D>
where
    u64: Cast<T>,
{
    /// Random integers in `range`. Their probabilities differ by less than one part in 2³².
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros), or if `range` is empty.
    #[doc(alias = "randint")]
    pub fn integers(
        stream: &Stream,
        shape: impl ShapeBuilder<Dim = D>,
        range: Range<T>,
        rng: &mut impl Generator,
    ) -> Result<Self> {
        if range.is_empty() {
            bail!("can't draw from {range:?}, which is empty");
        }
        let [start, end] = [range.start, range.end].map(Cast::<u64>::cast);
        let (width, shape) = (end.wrapping_sub(start), shape.into_shape_with_order());
        let mut draw =
            || filled::<u64, D>(stream, shape.clone(), |bits| fill_bits(stream, bits, rng));
        // A wide range needs a fraction of more than 64 bits.
        let (high, low) = (draw()?, (width > u32::MAX.into()).then(draw).transpose()?);
        Zip::from(&high).and(low.as_ref().unwrap_or(&high)).map_collect(scale(start, width))
    }
}

impl Array1<usize> {
    /// The numbers below `len`, in a random order. To shuffle an array, [`select`](Self::select)
    /// them.
    ///
    /// # Errors
    ///
    /// If the size overflows.
    #[doc(alias("shuffle", "randperm"))]
    pub fn permutation(stream: &Stream, len: usize, rng: &mut impl Generator) -> Result<Self> {
        let mut keys = stream.uninit::<u64>(len)?;
        fill_bits(stream, &mut keys, rng)?;
        filled(stream, len.into_shape_with_order(), |order| {
            argsort(stream, &keys, order, Order::Ascending)
        })
    }
}

fn filled<T: Pod, D: Dimension>(
    stream: &Stream,
    shape: Shape<D>,
    fill: impl FnOnce(&mut Buffer<T>) -> std::result::Result<(), kernel_runtime::Error>,
) -> Result<Array<T, D>> {
    let mut buffer = stream.uninit(Layout::of(shape.clone().into(), size_of::<T>())?.len())?;
    fill(&mut buffer)?;
    Array::from_shape_buffer(stream, shape, buffer)
}

// The closures are made in free functions, so that their kernels depend on neither rank nor
// generator.

/// Maps `0..1` to `start..end`. A number that rounds to `end` wraps to `start`.
fn stretch<T: Float>(start: T, end: T) -> impl Fn(T) -> T + Copy + Send + 'static {
    move |x| {
        let y = T::narrow(start.widen() + (end.widen() - start.widen()) * x.widen());
        if y < end { y } else { start }
    }
}

fn shift<T: Float>(mean: T, std_dev: T) -> impl Fn(T) -> T + Copy + Send + 'static {
    move |x| T::narrow(mean.widen() + std_dev.widen() * x.widen())
}

/// Maps the halves of a fraction of 128 bits to one of `width` integers from `start` on.
fn scale<T>(start: u64, width: u64) -> impl Fn(u64, u64) -> T + Copy + Send + 'static
where
    u64: Cast<T>,
    T: 'static,
{
    move |high, low| {
        let product = |half: u64| u128::from(half).wrapping_mul(width.into());
        let offset = product(high).wrapping_add(product(low) >> u64::BITS) >> u64::BITS;
        start.wrapping_add(offset as u64).cast()
    }
}
