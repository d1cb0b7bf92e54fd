//! Evenly spaced numbers. Floats are computed in `f64` and rounded once, as NumPy does, so that an
//! index above 2²⁴ is still exact.

use crate::array::Array1;
use crate::error::{Result, bail};
use crate::number::{Float, Real};
use kernel_runtime::Stream;
use std::fmt::Debug;

impl<T: Real + Debug> Array1<T> {
    /// The numbers from `start` up to but not including `end`, `step` apart. There are none if `step`
    /// leads away from `end`.
    ///
    /// # Errors
    ///
    /// If `step` is zero, a number is not finite, or there would be too many elements.
    #[doc(alias("arange", "iota"))]
    pub fn range(stream: &Stream, start: T, end: T, step: T) -> Result<Self> {
        let Some(len) = T::steps(start, end, step) else {
            bail!(
                "can't count from {start:?} to {end:?} in steps of {step:?}: all must be finite, and \
                 the step must not be zero"
            );
        };
        Self::from_shape_fn(stream, len, move |index| T::stepped(start, step, index))
    }
}

impl<T: Float> Array1<T> {
    /// `len` evenly spaced numbers. The first is `start`, and the last of several is `end`.
    ///
    /// # Errors
    ///
    /// If the size overflows.
    pub fn linspace(stream: &Stream, start: T, end: T, len: usize) -> Result<Self> {
        let line = Line::new(start.to_f64(), end.to_f64(), len);
        Self::from_shape_fn(stream, len, move |index| T::from_f64(line.at(index)))
    }

    /// `base` to the power of each number of [`linspace`](Self::linspace). As in `ndarray`, a
    /// negative base gives the negated powers of its absolute value.
    ///
    /// # Errors
    ///
    /// If the size overflows.
    pub fn logspace(stream: &Stream, base: T, start: T, end: T, len: usize) -> Result<Self> {
        let (base, line) = (base.to_f64(), Line::new(start.to_f64(), end.to_f64(), len));
        Self::from_shape_fn(stream, len, move |index| {
            T::from_f64(base.abs().powf(line.at(index)).copysign(base))
        })
    }

    /// `len` numbers with a constant ratio. The first is `start`, and the last of several is `end`.
    ///
    /// # Errors
    ///
    /// If `start` or `end` is zero or NaN, their signs differ, or the size overflows.
    pub fn geomspace(stream: &Stream, start: T, end: T, len: usize) -> Result<Self> {
        let (first, last) = (start.to_f64(), end.to_f64());
        if !(first > 0.0 && last > 0.0 || first < 0.0 && last < 0.0) {
            bail!(
                "a geometric sequence can't run from {first} to {last}: both must be positive, or both negative"
            );
        }
        let line = Line::new(first.abs().ln(), last.abs().ln(), len);
        Self::from_shape_fn(stream, len, move |index| match index {
            0 => start,
            _ if index == line.last => end,
            _ => T::from_f64(line.at(index).exp().copysign(first)),
        })
    }
}

#[derive(Clone, Copy)]
struct Line {
    start: f64,
    step: f64,
    /// The index whose value is `end` itself.
    last: usize,
    end: f64,
}

impl Line {
    fn new(start: f64, end: f64, len: usize) -> Self {
        match len {
            0 | 1 => Self { start, step: 0.0, last: 0, end: start },
            _ => Self { start, step: (end - start) / (len - 1) as f64, last: len - 1, end },
        }
    }

    #[inline(always)]
    fn at(self, index: usize) -> f64 {
        if index == self.last { self.end } else { self.start + self.step * index as f64 }
    }
}
