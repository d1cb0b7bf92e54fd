//! How kernels find lines in global memory, and read and write their points.
//!
//! A line is the points of one transform. Addresses and strides are in bytes, and wrap.

use super::float::{Float, Packed, Turn, pack, unpack};
use kernel_runtime::{DevicePtr, Slot, math, unroll};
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

/// # Safety
///
/// `address` must point to a [`Packed`] that the running launch may read.
#[inline(always)]
pub(super) unsafe fn load_packed<T: Float>(address: u64) -> Complex<T> {
    // SAFETY: the caller's promise.
    unpack(unsafe { slot::<Packed<T>>(address) }.get())
}

/// # Safety
///
/// `address` must point to a [`Packed`] that the running launch may write.
#[inline(always)]
pub(super) unsafe fn store_packed<T: Float>(address: u64, z: Complex<T>) {
    // SAFETY: the caller's promise.
    unsafe { slot::<Packed<T>>(address) }.set(pack(z));
}

/// # Safety
///
/// The running launch must be allowed to read a `T` at `address`, and one `to_imaginary` further.
#[inline(always)]
pub(super) unsafe fn load_split<T: Float>(address: u64, to_imaginary: u64) -> Complex<T> {
    let imaginary = address.wrapping_add(to_imaginary);
    // SAFETY: the caller's promise.
    unsafe { Complex { re: slot::<T>(address).get(), im: slot::<T>(imaginary).get() } }
}

/// # Safety
///
/// The running launch must be allowed to write a `T` at `address`, and one `to_imaginary` further.
#[inline(always)]
pub(super) unsafe fn store_split<T: Float>(address: u64, to_imaginary: u64, z: Complex<T>) {
    // SAFETY: the caller's promise.
    unsafe {
        slot::<T>(address).set(z.re);
        slot::<T>(address.wrapping_add(to_imaginary)).set(z.im);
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
    /// Each has `u64::MAX / len`, to divide by multiplying.
    inner: [(BatchAxis, u64); MAX_BATCH_AXES - 1],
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
            ([(BatchAxis::default(), 0); MAX_BATCH_AXES - 1], axes.len().saturating_sub(1));
        for at in 0..depth {
            inner[at] = (axes[at], u64::MAX / axes[at].len);
        }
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
        for at in 0..MAX_BATCH_AXES - 1 {
            unroll!();
            if at >= self.depth {
                break;
            }
            let (axis, reciprocal) = self.inner[at];
            let estimate = math::umul64hi(line, reciprocal);
            let is_short = line.wrapping_sub(estimate.wrapping_mul(axis.len)) >= axis.len;
            let rest = estimate.wrapping_add(is_short.into());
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
    /// Whether a point is just the [`Packed`] at its address.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.is_packed && self.period == usize::MAX
    }

    /// The index in memory of point `j`, which may be past those that are stored.
    #[inline(always)]
    fn source(&self, j: usize) -> usize {
        j.min(self.period.wrapping_sub(j))
    }

    /// Loads what is stored for point `j`, or any other part in place of one that is not. That
    /// needs no branch, so loads overlap. The caller then applies [`finish`](Self::finish).
    ///
    /// # Safety
    ///
    /// `line` must be the address of a line in this format, which stores at least one point and
    /// which the launch may read.
    #[inline(always)]
    pub unsafe fn load_parts<T: Float>(&self, line: u64, j: usize) -> Complex<T> {
        let j = self.source(j).min(self.reals.wrapping_sub(1));
        let to_imaginary = if j < self.imaginaries { self.to_imaginary } else { 0 };
        // SAFETY: the caller's promise, and only parts that are stored are read.
        unsafe { load_split(advance(line, j as u64, self.stride), to_imaginary) }
    }

    /// Point `j`, from what was loaded for it, with its imaginary part multiplied by `sign`.
    #[inline(always)]
    pub fn finish<T: Float>(&self, z: Complex<T>, j: usize, sign: T) -> Complex<T> {
        let source = self.source(j);
        let is_real = source >= self.imaginaries || j == 0 && self.period != usize::MAX;
        Complex {
            re: if source < self.reals { z.re } else { T::zero() },
            im: if is_real { T::zero() } else { z.im * if source == j { sign } else { -sign } },
        }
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
                    return store_packed(address, z);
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
    pub fn input(&self, z: Complex<T>) -> Complex<T> {
        Complex { im: z.im * self.sign, ..z }
    }

    #[inline(always)]
    pub fn output(&self, z: Complex<T>) -> Complex<T> {
        Complex { re: z.re * self.scale[0], im: z.im * self.scale[1] }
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

/// For the pass that holds the spectrum of a transform with several passes.
///
/// Point `j` of its line with index `k` is point `j × lines + k` of the spectrum, whose mirror is in
/// line `lines - k`. So a tile takes those two lines together. Lines 0 and `lines / 2` mirror
/// themselves, and make the first pair.
#[derive(Clone, Copy)]
pub(super) struct LinePairs {
    /// How many lines one transform has, which is a power of two. They come first in the batch.
    pub lines: u32,
    /// A turn, divided by the length of the real signal.
    pub turn: Turn,
}

impl LinePairs {
    /// The number in the batch of the line that comes `nth` in the order of pairs.
    #[inline(always)]
    pub fn line(self, nth: u64) -> u64 {
        let within = nth as u32 & self.lines.wrapping_sub(1);
        let index = match within {
            1 => self.lines / 2,
            _ if within & 1 == 0 => within / 2,
            _ => self.lines.wrapping_sub(within / 2),
        };
        nth ^ u64::from(within ^ index)
    }
}
