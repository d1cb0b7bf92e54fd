//! Fast Fourier transforms (FFT) of any length, along one axis of a strided buffer.
//!
//! The arrays of `kernel-array` have NumPy's functions as methods, which call this. Here buffers
//! hold `f32` or `f64`, and a complex number is its real part followed by its imaginary part.
//! [`Buffer::cast`] gives a buffer of `Complex` that type.
//!
//! ```no_run
//! use kernel_algorithms::fft::{Fft, Kind};
//! # fn main() -> Result<(), kernel_runtime::Error> {
//! let device = kernel_runtime::Device::auto()?;
//! let signal = device.upload(&[1.0_f32, 2.0, 3.0, 4.0])?;
//! let mut spectrum = device.uninit(6)?;
//! Fft::new(Kind::RealForward, &[4], 0).run(&device, &signal, &mut spectrum)?;
//! assert_eq!(spectrum.to_vec()?, [10.0, 0.0, -2.0, 2.0, -2.0, 0.0]);
//! # Ok(()) }
//! ```
//!
//! Lengths, layouts and directions are run-time data, so a program builds four kernels for each
//! precision that it uses.

// Layers: float, butterfly, address, prefetch, tile, staging, real, power_of_two, mixed_radix, short, pointwise, plan, tables, lines, launch, steps

mod address;
mod butterfly;
mod float;
mod launch;
mod lines;
mod mixed_radix;
mod plan;
mod pointwise;
mod power_of_two;
mod prefetch;
mod real;
mod short;
mod staging;
mod steps;
mod tables;
mod tile;

pub use float::Float;
#[doc(hidden)]
pub use plan::Tuning;

use crate::Result;
use crate::common::host::check_len;
use address::Scaling;
use kernel_runtime::storage::{Storage, StorageMut};
use kernel_runtime::{Buffer, Error, Stream};
use launch::Job;
use lines::Lines;
use plan::Planner;

const MAX_AXES: usize = 8;

const MAX_PASSES: usize = 6;

/// The longest transform. The square of an index then fits in 64 bits.
const MAX_LEN: u64 = 1 << 32;

/// What a transform of `n` points takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// `n` complex numbers to their spectrum: NumPy's `fft`.
    Forward,
    /// The inverse of that: `ifft`.
    Inverse,
    /// `n` real numbers to the first `n / 2 + 1` points of their spectrum: `rfft`.
    RealForward,
    /// The inverse of that: `irfft`.
    RealInverse,
}

/// Which direction divides its results by the number of points: NumPy's `norm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Norm {
    /// The inverse does.
    #[default]
    Backward,
    /// Both divide by its square root, which keeps a signal's energy.
    Ortho,
    /// The forward transform does.
    Forward,
}

/// Transforms along one axis of a shape. This only describes them, and is cheap to make.
#[doc(alias("cufftPlanMany", "cufftHandle"))]
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Fft<'a> {
    kind: Kind,
    shape: &'a [usize],
    axis: usize,
    strides: Option<&'a [isize]>,
    len: Option<usize>,
    norm: Norm,
    is_real_input: bool,
}

impl<'a> Fft<'a> {
    /// Transforms along `axis` of an input of `shape`, in C order.
    pub fn new(kind: Kind, shape: &'a [usize], axis: usize) -> Self {
        let is_real_input = kind == Kind::RealForward;
        Self { kind, shape, axis, strides: None, len: None, norm: Norm::Backward, is_real_input }
    }

    /// Gives the input these strides, in its real or complex elements. They may be negative or
    /// zero. The element with the lowest address is the buffer's first.
    pub fn with_strides(self, strides: &'a [isize]) -> Self {
        Self { strides: Some(strides), ..self }
    }

    /// Sets the number of points, to which the input is cropped or padded with zeros: NumPy's `n`.
    ///
    /// It is otherwise the axis's length `m`, or `2 × (m − 1)` for [`Kind::RealInverse`].
    pub fn with_len(self, len: usize) -> Self {
        Self { len: Some(len), ..self }
    }

    /// Sets the normalisation.
    pub fn with_norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// Takes an input of real numbers, as if they were complex.
    pub fn with_real_input(self) -> Self {
        Self { is_real_input: true, ..self }
    }

    /// The number of points, once the shape, the axis and that number are checked.
    fn checked_len(&self) -> Result<usize> {
        let Self { shape, axis, .. } = *self;
        let len = self.len.or(shape.get(axis).map(|&len| match self.kind {
            Kind::RealInverse => len.saturating_sub(1).saturating_mul(2),
            _ => len,
        }));
        Err(Error::Invalid(match len.filter(|_| axis < shape.len()) {
            None => format!("shape {shape:?} has no axis {axis}"),
            _ if shape.len() > MAX_AXES => format!("a shape must have at most {MAX_AXES} axes"),
            Some(len) if (1..=MAX_LEN).contains(&(len as u64)) => return Ok(len),
            Some(len) => format!(
                "an FFT must have 1 to {MAX_LEN} points, but that along axis {axis} of shape \
                 {shape:?} has {len}"
            ),
        }))
    }

    /// The shape of the output, in its real or complex elements.
    ///
    /// # Errors
    ///
    /// `Error::Invalid` if the shape has over eight axes or lacks the one to transform, or unless
    /// there are 1 to 2³² points.
    pub fn output_shape(&self) -> Result<Vec<usize>> {
        let (len, mut shape) = (self.checked_len()?, self.shape.to_vec());
        shape[self.axis] = if self.kind == Kind::RealForward { len / 2 + 1 } else { len };
        Ok(shape)
    }

    /// The output's axes, from the fastest-varying to the slowest. It has no gaps.
    ///
    /// They are in the order of the input's strides, or in C order if one of those is zero.
    pub fn output_order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.shape.len()).rev().collect();
        let stride = |&axis: &usize| {
            self.strides.and_then(|it| it.get(axis)).map_or(0, |it| it.unsigned_abs())
        };
        let used = || order.iter().filter(|&&axis| self.shape[axis] > 1).map(stride);
        if !used().is_sorted() && used().all(|stride| stride > 0) {
            order.sort_by_key(stride);
        }
        order
    }

    /// The input's first element and its strides, in bytes, if it fits a buffer of `len` numbers.
    fn checked_input<T>(&self, len: usize) -> Result<(u64, [i64; MAX_AXES])> {
        let (shape, parts) = (self.shape, if self.is_real_input { 1 } else { 2 });
        let mut strides = vec![1_isize; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] =
                strides[axis].saturating_mul(shape[axis].try_into().unwrap_or(isize::MAX));
        }
        let strides = self.strides.unwrap_or(&strides);
        check_len("strides", strides.len(), shape.len())?;
        if shape.contains(&0) {
            return Ok((0, [0; MAX_AXES]));
        }
        let reach = |axis: usize| (shape[axis] - 1).saturating_mul(strides[axis].unsigned_abs());
        let needed =
            (0..shape.len()).map(reach).fold(1, usize::saturating_add).saturating_mul(parts);
        if needed > len {
            return Err(Error::Invalid(format!(
                "`input` has {len} numbers, but shape {shape:?} with strides {strides:?} needs {needed}"
            )));
        }
        let (size, mut bytes) = (parts * size_of::<T>(), [0; MAX_AXES]);
        for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1) {
            bytes[axis] = strides[axis] as i64 * size as i64;
        }
        let first: usize = (0..shape.len()).filter(|&axis| strides[axis] < 0).map(reach).sum();
        Ok(((first * size) as u64, bytes))
    }

    /// Queues the transforms. It does not wait, and can be recorded in a graph.
    ///
    /// # Errors
    ///
    /// Those of [`output_shape`](Self::output_shape). `Error::Invalid` if `input` is too short for
    /// its shape and strides, or `output` does not have just the numbers of its shape. See also
    /// [the common errors](crate#errors).
    #[doc(alias("cufftExecC2C", "cufftExecR2C", "cufftExecC2R", "cufftExecZ2Z"))]
    pub fn run<T: Float>(
        &self,
        stream: &Stream,
        input: &Buffer<T, impl Storage>,
        output: &mut Buffer<T, impl StorageMut>,
    ) -> Result<()> {
        let Self { kind, shape, axis, .. } = *self;
        let (len, output_len) = (self.checked_len()?, self.output_shape()?[axis]);
        let (first, strides) = self.checked_input::<T>(input.len())?;
        let planner = Planner { info: stream.info(), tuning: stream.with_local(|it| *it) };
        let job = Job { stream, planner, shape, axis, order: &self.output_order() };
        let is_real_output = kind == Kind::RealInverse;
        let (dense, bytes) = job.dense(output_len, size_of::<T>() << usize::from(!is_real_output));
        check_len("output", output.len(), bytes.div_ceil(size_of::<T>()))?;
        if output.is_empty() {
            return Ok(());
        } else if shape[axis] == 0 {
            return stream.fill(output, T::zero());
        }

        let read = shape[axis].min(if is_real_output { len / 2 + 1 } else { len });
        let mut from = Lines::new::<T>(input.access(), first, strides, read);
        let mut to = Lines::new::<T>(output.access_mut(), 0, dense, output_len);
        if self.is_real_input {
            from.imaginaries = 0;
        }
        if is_real_output {
            to.imaginaries = 0;
        }
        let is_inverse = matches!(kind, Kind::Inverse | Kind::RealInverse);
        let scale = match (self.norm, is_inverse) {
            (Norm::Backward, false) | (Norm::Forward, true) => 1.0,
            (Norm::Backward, true) | (Norm::Forward, false) => 1.0 / len as f64,
            (Norm::Ortho, _) => 1.0 / (len as f64).sqrt(),
        };
        match kind {
            Kind::Forward | Kind::Inverse => {
                job.complex(len, [from, to], Scaling::<T>::new(scale, is_inverse))
            }
            Kind::RealForward => job.real_forward::<T>(len, [from, to], scale),
            Kind::RealInverse => job.real_inverse::<T>(len, [from, to], scale),
        }
    }
}

/// Internal and unstable: sets the tuning of the transforms that `stream` runs at once.
#[doc(hidden)]
pub fn set_tuning(stream: &Stream, tuning: Tuning) {
    stream.with_local(|kept| *kept = tuning);
}
