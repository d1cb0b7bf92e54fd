//! How kernels find lines in global memory, and read and write their points.
//!
//! A line is the points of one transform. Addresses and strides are in bytes, and wrap.

use super::float::{Float, Packed, pack, unpack, zero};
use kernel_runtime::{DevicePtr, Slot, unroll};
use num_complex::Complex;

/// The most axes of a batch: those of an array, and one for each further pass.
const MAX_BATCH_AXES: usize = super::MAX_AXES + super::MAX_PASSES - 1;

/// `start + count × step`, wrapping.
#[inline(always)]
pub(super) fn advance(start: u64, count: u64, step: u64) -> u64 {
    start.wrapping_add(count.wrapping_mul(step))
}

/// # Safety
///
/// `address` must point to a `P`, in memory that the running launch may access.
#[inline(always)]
pub(super) unsafe fn slot<'a, P>(address: u64) -> &'a Slot<P> {
    #[allow(clippy::transmute_ptr_to_ref, reason = "`&*` would put checks into dev builds")]
    // SAFETY: the caller's promise, and a slot has its value's layout.
    unsafe {
        std::mem::transmute(DevicePtr::<P>::new(address).as_ptr())
    }
}

/// An axis along which lines lie.
#[derive(Clone, Copy, Default)]
pub(super) struct BatchAxis {
    pub len: u64,
    /// The steps of the input's address, of the output's, and of an index for the kernel.
    pub steps: [i64; 3],
}

/// Maps a line's number to its two addresses and its index. The first axis varies fastest.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub lines: u64,
    starts: [u64; 3],
    depth: usize,
    inner: [BatchAxis; MAX_BATCH_AXES - 1],
    /// The slowest axis needs no division.
    last: [i64; 3],
}

impl Batch {
    /// Puts `axes` in the order of their strides, and merges those that it can.
    pub fn simplify(mut axes: Vec<BatchAxis>) -> Vec<BatchAxis> {
        axes.retain(|axis| axis.len > 1);
        axes.sort_by_key(|&BatchAxis { steps: [from, to, _], .. }| match from {
            0 => to.unsigned_abs(),
            _ => from.unsigned_abs(),
        });
        axes.dedup_by(|outer, inner| {
            let follows = outer.steps == inner.steps.map(|it| it.wrapping_mul(inner.len as i64));
            inner.len *= if follows { outer.len } else { 1 };
            follows
        });
        axes
    }

    pub fn new(from: u64, to: u64, axes: &[BatchAxis]) -> Self {
        let (mut inner, depth) =
            ([BatchAxis::default(); MAX_BATCH_AXES - 1], axes.len().saturating_sub(1));
        inner[..depth].copy_from_slice(&axes[..depth]);
        let last = axes.last().map_or([0; 3], |axis| axis.steps);
        let lines = axes.iter().map(|axis| axis.len).product();
        Self { lines, starts: [from, to, 0], depth, inner, last }
    }

    #[inline(always)]
    pub fn locate(&self, mut line: u64) -> [u64; 3] {
        #[inline(always)]
        fn step([a, b, c]: [u64; 3], count: u64, [x, y, z]: [i64; 3]) -> [u64; 3] {
            [advance(a, count, x as u64), advance(b, count, y as u64), advance(c, count, z as u64)]
        }
        let mut found = self.starts;
        for at in 0..self.depth {
            unroll!(1);
            let axis = &self.inner[at];
            let rest = line / axis.len;
            found = step(found, line.wrapping_sub(rest.wrapping_mul(axis.len)), axis.steps);
            line = rest;
        }
        step(found, line, self.last)
    }
}

/// How a line's points are stored.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub stride: u64,
    /// From a real part to its imaginary part.
    pub to_imaginary: u64,
    /// How many points have a real part in memory. The others read as zero and are not written.
    pub reals: usize,
    /// The same for imaginary parts.
    pub imaginaries: usize,
    /// For a Hermitian line, point `j` is the conjugate of point `period - j`. Others have
    /// `usize::MAX`.
    pub period: usize,
    /// Whether each point is an aligned [`Packed`].
    pub is_packed: bool,
}

impl Format {
    /// Loads what is stored for point `j`. It leaves [`finish`](Self::finish) to the caller, who
    /// can so start many loads before waiting for one.
    ///
    /// # Safety
    ///
    /// `line` must be the address of a line in this format, which the launch may read.
    #[inline(always)]
    pub unsafe fn load<T: Float>(&self, line: u64, j: usize) -> Complex<T> {
        let j = j.min(self.period.wrapping_sub(j));
        let (address, mut z) = (advance(line, j as u64, self.stride), zero());
        // SAFETY: the caller's promise, and only parts that are stored are read.
        unsafe {
            if j < self.reals {
                if self.is_packed {
                    return unpack(slot::<Packed<T>>(address).get());
                }
                z.re = slot::<T>(address).get();
                if j < self.imaginaries {
                    z.im = slot::<T>(address.wrapping_add(self.to_imaginary)).get();
                }
            }
        }
        z
    }

    /// Point `j`, from what was loaded for it, with its imaginary part multiplied by `sign`.
    #[inline(always)]
    pub fn finish<T: Float>(&self, z: Complex<T>, j: usize, sign: T) -> Complex<T> {
        let sign = if j > self.period / 2 { -sign } else { sign };
        let is_real = j == 0 && self.period != usize::MAX;
        Complex { re: z.re, im: if is_real { T::zero() } else { z.im * sign } }
    }

    /// # Safety
    ///
    /// `line` must be the address of a line in this format, which the launch may write.
    #[inline(always)]
    pub unsafe fn store<T: Float>(&self, line: u64, j: usize, z: Complex<T>) {
        let address = advance(line, j as u64, self.stride);
        // SAFETY: the caller's promise, and only parts that are stored are written.
        unsafe {
            if j < self.reals {
                if self.is_packed {
                    return slot::<Packed<T>>(address).set(pack(z));
                }
                slot::<T>(address).set(z.re);
                if j < self.imaginaries {
                    slot::<T>(address.wrapping_add(self.to_imaginary)).set(z.im);
                }
            }
        }
    }
}

/// Factors for the parts of each point. Kernels transform only forwards, so an inverse conjugates
/// its input and its output.
#[derive(Clone, Copy)]
pub(super) struct Scaling<T> {
    /// For the input's imaginary parts.
    pub sign: T,
    /// For the output's real and imaginary parts.
    pub scale: [T; 2],
}

impl<T: Float> Scaling<T> {
    pub fn new(scale: f64, is_inverse: bool) -> Self {
        let sign = if is_inverse { -1.0 } else { 1.0 };
        Self { sign: T::nearest(sign), scale: [scale, sign * scale].map(T::nearest) }
    }

    pub fn none() -> Self {
        Self::new(1.0, false)
    }

    /// For the first of several launches.
    pub fn input_only(self) -> Self {
        Self { sign: self.sign, ..Self::none() }
    }

    /// For the last of several launches.
    pub fn output_only(self) -> Self {
        Self { scale: self.scale, ..Self::none() }
    }

    #[inline(always)]
    pub fn output(&self, z: Complex<T>) -> Complex<T> {
        Complex { re: z.re * self.scale[0], im: z.im * self.scale[1] }
    }

    /// Prepares points `k` and `h - k` of a real signal's spectrum for
    /// [`unfold`](super::butterfly::unfold). The first point and the last count as real.
    #[inline(always)]
    pub fn spectrum(&self, [a, b]: [Complex<T>; 2], k: usize) -> [Complex<T>; 2] {
        let [x, y] = if k == 0 { [T::zero(); 2] } else { [a.im * self.sign, b.im * self.sign] };
        [Complex { re: a.re, im: x }, Complex { re: b.re, im: y }]
    }
}

/// Which side of a launch holds the `h + 1` points of the spectrum of `2h` real numbers, in place of
/// the transform of `h` complex ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spectrum {
    Neither,
    Input,
    Output,
}
