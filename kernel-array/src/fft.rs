//! Fourier transforms, with the names and the conventions of `numpy.fft`.
//!
//! The transforms are methods of arrays, such as [`fft`](ArrayBase::fft) and
//! [`rfftn`](ArrayBase::rfftn).

use crate::array::{Array, Array1, ArrayBase};
use crate::bits::Item;
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::raw::RawArray;
use crate::reduce::Axes;
use crate::storage::Data;
use kernel_algorithms::fft::{Fft, Kind};
pub use kernel_algorithms::fft::{Float, Norm};
use kernel_runtime::{Pod, Stream};
use ndarray::{Axis, Dimension, Order, Slice};
use num_complex::Complex;

/// What a transform takes: `f32`, `f64`, or a [`Complex`] of either.
pub trait Signal: Pod + Send + sealed::Signal {
    /// The precision of the transform.
    type Real: Float;
}

mod sealed {
    pub trait Signal {}
}

macro_rules! signals {
    ($([$($generics:tt)*] $type:ty => $real:ty;)*) => {$(
        impl<$($generics)*> sealed::Signal for $type {}

        impl<$($generics)*> Signal for $type {
            type Real = $real;
        }
    )*};
}

signals! {
    [] f32 => f32;
    [] f64 => f64;
    [T: Float] Complex<T> => T;
}

/// An axis to transform, and the number of points if that is not the default.
type Step = (Axis, Option<usize>);

/// Queues the transform of `from`, which holds `T` or `Complex<T>`. `O` must be what `kind` gives.
fn transform<T: Float, O: Item, D>(
    from: RawArray<'_>,
    kind: Kind,
    (axis, len): Step,
    norm: Norm,
) -> Result<Array<O, D>> {
    let (stream, layout) = (from.storage.stream, &from.layout);
    let fft = Fft::new(kind, layout.shape(), axis.0).with_strides(layout.strides()).with_norm(norm);
    let fft = len.map_or(fft, |len| fft.with_len(len));
    let fft = if layout.size == size_of::<T>() { fft.with_real_input() } else { fft };
    let dense = Layout::packed(&fft.output_shape()?, fft.output_order(), size_of::<O>())?;
    let mut result = Array::for_output(stream, dense)?;
    // SAFETY: the array holds only `T`s, and nothing else has it yet.
    let mut output = unsafe { result.raw_mut().access().as_slice_mut::<T>() };
    if layout.is_empty() {
        // An empty view may be misaligned.
        fft.run(stream, &stream.uninit(0)?, &mut output)?;
    } else {
        // SAFETY: the span starts and ends with an aligned `T`, any bytes make one, and the
        // transform only reads it.
        fft.run(stream, &unsafe { from.access().as_slice::<T>() }, &mut output)?;
    }
    Ok(result)
}

/// Transforms along the last of `axes` as `kind`, and then along the others as complex numbers.
fn spectrum<T: Float, D>(
    from: RawArray<'_>,
    kind: Kind,
    axes: impl Axes<D>,
    lens: Option<&[usize]>,
    norm: Norm,
) -> Result<Array<Complex<T>, D>> {
    let (last, rest) = steps(&from.layout, &axes.list(from.layout.ndim()), lens)?;
    let first = transform::<T, _, D>(from, kind, last, norm)?;
    let kind = if kind == Kind::Inverse { kind } else { Kind::Forward };
    rest.iter()
        .rev()
        .try_fold(first, |done, &step| transform::<T, _, D>(done.raw(), kind, step, norm))
}

/// The last axis with its length, and the others with theirs.
fn steps(layout: &Layout, axes: &[Axis], lens: Option<&[usize]>) -> Result<(Step, Vec<Step>)> {
    if let Some(lens) = lens.filter(|lens| lens.len() != axes.len()) {
        bail!("an FFT along {} axes must have as many lengths, but has {lens:?}", axes.len());
    }
    axes.iter().try_for_each(|axis| layout.len_of(axis.0).map(drop))?;
    let mut steps: Vec<_> = (0..axes.len()).map(|at| (axes[at], lens.map(|it| it[at]))).collect();
    let Some(last) = steps.pop() else { bail!("an FFT must have at least one axis") };
    Ok((last, steps))
}

fn last_two(layout: &Layout) -> Result<[Axis; 2]> {
    match layout.ndim().checked_sub(2) {
        Some(first) => Ok([Axis(first), Axis(first + 1)]),
        None => bail!("shape {:?} must have at least two axes for a 2-D FFT", layout.shape()),
    }
}

/// Declares the other forms of a transform, from the one with all options.
macro_rules! forms {
    ($(#[$doc:meta])* $one:ident $one_with:ident $two:ident $many:ident $many_with:ident -> $output:ty) => {
        $(#[$doc])*
        ///
        /// It only queues work. The result has no gaps, and its axes lie in memory in the same order
        /// as this array's.
        ///
        /// # Errors
        ///
        /// If there is no such axis, or unless the transform has 1 to 2³² points.
        pub fn $one(&self, axis: Axis) -> Result<Array<$output, D>> {
            self.$one_with(axis, None, Norm::Backward)
        }

        #[doc = concat!("[`", stringify!($one), "`](Self::", stringify!($one), ") with NumPy's `n` and `norm`.")]
        /// The input is cropped or padded with zeros, to what a transform of `len` points takes.
        ///
        /// # Errors
        ///
        /// As for that method.
        pub fn $one_with(&self, axis: Axis, len: Option<usize>, norm: Norm) -> Result<Array<$output, D>> {
            self.$many_with([axis], len.as_ref().map(std::slice::from_ref), norm)
        }

        #[doc = concat!("[`", stringify!($many), "`](Self::", stringify!($many), ") along the last two axes.")]
        ///
        /// # Errors
        ///
        /// As for that method, or if there are fewer axes.
        pub fn $two(&self) -> Result<Array<$output, D>> {
            self.$many(last_two(&self.raw().layout)?)
        }

        #[doc = concat!("[`", stringify!($one), "`](Self::", stringify!($one), ") along the last of some [`Axes`],")]
        /// with complex transforms in the same direction along the others.
        ///
        /// # Errors
        ///
        /// As for that method, or if there are no axes.
        pub fn $many(&self, axes: impl Axes<D>) -> Result<Array<$output, D>> {
            self.$many_with(axes, None, Norm::Backward)
        }
    };
}

impl<E: Signal, D: Dimension, S: Data> ArrayBase<E, D, S> {
    forms! {
        /// The discrete Fourier transform along `axis`.
        #[doc(alias = "cufftExecC2C")]
        fft fft_with fft2 fftn fftn_with -> Complex<E::Real>
    }

    /// [`fftn`](Self::fftn) with NumPy's `s` and `norm`: `lens` has the points along each axis.
    ///
    /// # Errors
    ///
    /// As for that method, or unless there is a length for each axis.
    pub fn fftn_with(
        &self,
        axes: impl Axes<D>,
        lens: Option<&[usize]>,
        norm: Norm,
    ) -> Result<Array<Complex<E::Real>, D>> {
        spectrum(self.raw(), Kind::Forward, axes, lens, norm)
    }

    forms! {
        /// The inverse of [`fft`](Self::fft), which divides by the number of points.
        ifft ifft_with ifft2 ifftn ifftn_with -> Complex<E::Real>
    }

    /// The inverse of [`fftn_with`](Self::fftn_with).
    ///
    /// # Errors
    ///
    /// As for that method.
    pub fn ifftn_with(
        &self,
        axes: impl Axes<D>,
        lens: Option<&[usize]>,
        norm: Norm,
    ) -> Result<Array<Complex<E::Real>, D>> {
        spectrum(self.raw(), Kind::Inverse, axes, lens, norm)
    }
}

impl<T: Float, D: Dimension, S: Data> ArrayBase<T, D, S> {
    forms! {
        /// The first `n / 2 + 1` points of the transform of `n` real numbers along `axis`. The
        /// others are their conjugates.
        #[doc(alias = "cufftExecR2C")]
        rfft rfft_with rfft2 rfftn rfftn_with -> Complex<T>
    }

    /// [`rfftn`](Self::rfftn) with NumPy's `s` and `norm`: `lens` has the points along each axis.
    ///
    /// # Errors
    ///
    /// As for that method, or unless there is a length for each axis.
    pub fn rfftn_with(
        &self,
        axes: impl Axes<D>,
        lens: Option<&[usize]>,
        norm: Norm,
    ) -> Result<Array<Complex<T>, D>> {
        spectrum(self.raw(), Kind::RealForward, axes, lens, norm)
    }
}

impl<T: Float, D: Dimension, S: Data> ArrayBase<Complex<T>, D, S> {
    forms! {
        /// The inverse of [`rfft`](Self::rfft), which gives `2 × (m − 1)` real numbers for `m`
        /// points along `axis`. For an odd number, use [`irfft_with`](Self::irfft_with).
        #[doc(alias = "cufftExecC2R")]
        irfft irfft_with irfft2 irfftn irfftn_with -> T
    }

    /// The inverse of [`rfftn_with`](Self::rfftn_with). `lens` has the result's length along each
    /// axis.
    ///
    /// # Errors
    ///
    /// As for that method.
    pub fn irfftn_with(
        &self,
        axes: impl Axes<D>,
        lens: Option<&[usize]>,
        norm: Norm,
    ) -> Result<Array<T, D>> {
        let (last, rest) = steps(&self.raw().layout, &axes.list(self.ndim()), lens)?;
        let mut done: Option<Array<Complex<T>, D>> = None;
        for step in rest {
            let from = done.as_ref().map_or(self.raw(), Array::raw);
            done = Some(transform::<T, _, D>(from, Kind::Inverse, step, norm)?);
        }
        transform::<T, T, D>(
            done.as_ref().map_or(self.raw(), Array::raw),
            Kind::RealInverse,
            last,
            norm,
        )
    }
}

impl<T: Item, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// A copy in which the zero frequency has moved to the middle of some [`Axes`].
    ///
    /// # Errors
    ///
    /// If an axis is out of bounds.
    pub fn fftshift(&self, axes: impl Axes<D>) -> Result<Array<T, D>> {
        self.rolled(&axes.list(self.ndim()), |len| len / 2)
    }

    /// The inverse of [`fftshift`](Self::fftshift), which differs from it for odd lengths.
    ///
    /// # Errors
    ///
    /// As for that method.
    pub fn ifftshift(&self, axes: impl Axes<D>) -> Result<Array<T, D>> {
        self.rolled(&axes.list(self.ndim()), |len| len.div_ceil(2))
    }

    /// Rotates each of `axes` forwards by the `shift` of its length.
    fn rolled(&self, axes: &[Axis], shift: fn(usize) -> usize) -> Result<Array<T, D>> {
        let mut shifts = vec![0; self.ndim()];
        for axis in axes {
            let len = self.raw().layout.len_of(axis.0)?;
            shifts[axis.0] = (shifts[axis.0] + shift(len)) % len.max(1);
        }
        let moved: Vec<_> = shifts.into_iter().enumerate().filter(|it| it.1 != 0).collect();
        let layout = Layout::ordered(self.shape(), Order::C, size_of::<T>())?;
        let mut result = Array::<T, D>::for_output(self.stream(), layout)?;
        // Each moved axis has two parts, which change places.
        for parts in 0..1_usize << moved.len() {
            let (mut from, mut to) = (self.view(), result.view_mut());
            for (bit, &(axis, shift)) in moved.iter().enumerate() {
                let kept = self.shape()[axis] - shift;
                let (source, target) = match parts >> bit & 1 {
                    0 => (Slice::from(..kept), Slice::from(shift..)),
                    _ => (Slice::from(kept..), Slice::from(..shift)),
                };
                from = from.slice_axis_move(Axis(axis), source);
                to = to.slice_axis_move(Axis(axis), target);
            }
            to.assign(&from)?;
        }
        Ok(result)
    }
}

/// The frequency of each point of [`fft`](ArrayBase::fft), for `len` samples that are `spacing`
/// apart. The negative ones come last.
///
/// # Errors
///
/// If `len` or `spacing` is zero.
pub fn fftfreq<T: Float>(stream: &Stream, len: usize, spacing: f64) -> Result<Array1<T>> {
    frequencies(stream, len, spacing, len, len.div_ceil(2))
}

/// Like [`fftfreq`], for the `len / 2 + 1` points of [`rfft`](ArrayBase::rfft).
///
/// # Errors
///
/// As for that function.
pub fn rfftfreq<T: Float>(stream: &Stream, len: usize, spacing: f64) -> Result<Array1<T>> {
    frequencies(stream, len, spacing, len / 2 + 1, len / 2 + 1)
}

/// `count` frequencies, which are negative from `first_negative` on.
fn frequencies<T: Float>(
    stream: &Stream,
    len: usize,
    spacing: f64,
    count: usize,
    first_negative: usize,
) -> Result<Array1<T>> {
    if len == 0 || spacing == 0.0 {
        bail!(
            "frequencies need a length and a spacing that are not zero, but got {len} and {spacing}"
        );
    }
    let step = 1.0 / (len as f64 * spacing);
    Array::from_shape_fn(stream, count, move |k: usize| {
        T::nearest(step * if k < first_negative { k as f64 } else { k as f64 - len as f64 })
    })
}
