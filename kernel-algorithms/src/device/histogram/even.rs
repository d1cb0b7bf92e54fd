//! Finding a number's bin among bins of equal width.

use kernel_runtime::{Pod, bf16, f16};
use std::ops::Bound::{self, Excluded, Included, Unbounded};

/// What [`histogram_even`](crate::histogram_even) counts: floats, and integers of up to 64 bits.
pub trait Sample: Pod + sealed::Binned {}

mod sealed {
    pub trait Binned: Sized {
        type Even: Copy + Send + 'static;

        /// Divides a range into `bins` bins, or says why it can't.
        fn even(
            start: super::Bound<Self>,
            end: super::Bound<Self>,
            bins: usize,
        ) -> super::BinsResult<Self::Even>;

        fn bin(self, even: Self::Even) -> Option<usize>;
    }
}

type BinsResult<E> = Result<E, &'static str>;

const EMPTY: &str = "the range must not be empty";

fn check_bins(bins: usize) -> BinsResult<u64> {
    if matches!(bins, 1..=0xFFFF_FFFF) {
        Ok(bins as u64)
    } else {
        Err("there must be 1 to 2^32 - 1 bins")
    }
}

/// Bins over integers. A fixed-point multiplication stands in for the division.
#[derive(Clone, Copy, Debug)]
pub struct IntegerBins {
    low: u64,
    /// One less than the number of values.
    span: u64,
    bins: u64,
    /// Bins per value in 64.64 fixed point, rounded down.
    scale: u128,
}

impl IntegerBins {
    fn new(low: i128, high: i128, bins: usize) -> BinsResult<Self> {
        let (bins, span) = (check_bins(bins)?, u64::try_from(high - low).map_err(|_| EMPTY)?);
        Ok(Self {
            low: low as u64,
            span,
            bins,
            scale: (u128::from(bins) << 64) / (u128::from(span) + 1),
        })
    }

    #[inline(always)]
    fn bin<T>(self, value: u64) -> Option<usize> {
        let offset = value.wrapping_sub(self.low);
        let times =
            |offset: u64, scale: u128| (u128::from(offset).wrapping_mul(scale) >> 64) as u64;
        let bin = if size_of::<T>() <= 4 {
            // With the scale rounded up, the error is too small to carry a 32-bit value into the
            // next bin.
            times((offset as u32).into(), self.scale.wrapping_add(1))
        } else {
            let (low, wide) = (times(offset, self.scale), u128::from);
            let next = wide(low.wrapping_add(1));
            let edge = next.wrapping_mul(wide(self.span)).wrapping_add(next);
            low.wrapping_add(u64::from(edge <= wide(offset).wrapping_mul(wide(self.bins))))
        };
        (offset <= self.span).then_some(bin as usize)
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Sample for $type {}

        impl sealed::Binned for $type {
            type Even = IntegerBins;

            fn even(start: Bound<Self>, end: Bound<Self>, bins: usize) -> BinsResult<IntegerBins> {
                let inclusive = |bound, inward: i128, limit: Self| match bound {
                    Included(value) => value as i128,
                    Excluded(value) => value as i128 + inward,
                    Unbounded => limit as i128,
                };
                IntegerBins::new(inclusive(start, 1, Self::MIN), inclusive(end, -1, Self::MAX), bins)
            }

            #[inline(always)]
            fn bin(self, even: IntegerBins) -> Option<usize> {
                even.bin::<Self>(self as u64)
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

/// Bins over floats.
#[derive(Clone, Copy, Debug)]
pub struct FloatBins {
    low: f64,
    /// The greatest value that is counted.
    last: f64,
    width: f64,
    bins: f64,
    scale: f64,
    count: u32,
    fast: FastBins,
}

/// A fast path in `f32`, which is exact for any value that is not close to an edge.
#[derive(Clone, Copy, Debug)]
struct FastBins {
    low: f32,
    scale: f32,
    /// A value closer than this to the middle of a bin, in bin widths, is certainly in that bin.
    safe_distance: f32,
}

impl FastBins {
    /// Adding this rounds a small float to an integer, which is left in the low bits of the
    /// mantissa.
    const ROUNDING_BIAS: f32 = (3 << 22) as f32;

    fn new(low: f64, width: f64, bins: f64) -> Self {
        let scale = (bins / width) as f32;
        // Each of three roundings moves a value by up to 2^-24 of the whole range.
        let safe_distance =
            if scale.is_normal() { 0.5 - bins as f32 / (1 << 21) as f32 } else { 0.0 };
        Self { low: low as f32, scale, safe_distance }
    }

    /// The bin, or `None` if the value is too close to an edge. A value outside the range gives an
    /// index past the last bin.
    #[inline(always)]
    fn bin(self, value: f32) -> Option<u32> {
        let position = (value - self.low).mul_add(self.scale, -0.5);
        let rounded = position + Self::ROUNDING_BIAS;
        let is_safe = (position - (rounded - Self::ROUNDING_BIAS)).abs() < self.safe_distance;
        is_safe.then_some(rounded.to_bits().wrapping_sub(Self::ROUNDING_BIAS.to_bits()))
    }
}

impl FloatBins {
    fn new(start: Bound<f64>, end: Bound<f64>, bins: usize) -> BinsResult<Self> {
        let (Included(low), Included(high) | Excluded(high)) = (start, end) else {
            return Err("a range of floats must be `low..high` or `low..=high`");
        };
        let (bins, width) = (check_bins(bins)? as f64, high - low);
        let last = if matches!(end, Included(_)) { high } else { high.next_down() };
        if width <= 0.0 {
            Err(EMPTY)
        } else if !(width * bins).is_finite() || !(bins / width).is_finite() {
            Err("the width must be a finite number, not too large or too small to divide")
        } else {
            Ok(Self {
                low,
                last,
                width,
                bins,
                scale: bins / width,
                fast: FastBins::new(low, width, bins),
                count: bins as u32,
            })
        }
    }

    #[inline(always)]
    fn bin(self, value: f64) -> Option<usize> {
        let offset = value - self.low;
        // The scale is rounded, so a value on an edge could land on either side of it.
        let nearest = (offset * self.scale).round_ties_even();
        let is_below = offset * self.bins < nearest * self.width;
        let bin = (nearest as u32).saturating_sub(is_below.into()).min(self.count.wrapping_sub(1));
        (self.low <= value && value <= self.last).then_some(bin as usize)
    }
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Sample for $type {}

        impl sealed::Binned for $type {
            type Even = FloatBins;

            fn even(start: Bound<Self>, end: Bound<Self>, bins: usize) -> BinsResult<FloatBins> {
                FloatBins::new(start.map(f64::from), end.map(f64::from), bins)
            }

            #[inline(always)]
            fn bin(self, even: FloatBins) -> Option<usize> {
                if size_of::<Self>() <= size_of::<f32>()
                    && let Some(bin) = even.fast.bin(f64::from(self) as f32)
                {
                    return (bin < even.count).then_some(bin as usize);
                }
                even.bin(self.into())
            }
        }
    )*};
}

floats!(f16, bf16, f32, f64);
