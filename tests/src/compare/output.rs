//! Results, packed into words, and the distance between two.

use super::Tolerance;
use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use std::{cmp::Ordering, fmt, time::Duration};

/// The result of one call, as a list of numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Output {
    words: [u64; 7],
    /// The width of each word that is a float, or zero.
    floats: [u8; 7],
    count: u8,
}

impl Output {
    /// Packs `value`.
    #[inline(always)]
    pub fn of(value: impl Record) -> Self {
        let mut output = Self { words: [0; 7], floats: [0; 7], count: 0 };
        value.record(&mut output);
        output
    }

    #[inline(always)]
    fn push(&mut self, word: u64, float: u8) {
        self.words[usize::from(self.count)] = word;
        self.floats[usize::from(self.count)] = float;
        self.count += 1;
    }

    fn float(&self, n: usize) -> Option<f64> {
        match self.floats[n] {
            32 => Some(f32::from_bits(self.words[n] as u32).into()),
            64 => Some(f64::from_bits(self.words[n])),
            _ => None,
        }
    }

    /// The largest distance from `other`, in ULPs for floats, that `tolerance` does not allow.
    /// Any NaN equals any other. The two zeros differ whatever the tolerance in ULPs.
    pub fn miss(&self, other: &Self, tolerance: Tolerance) -> Option<u64> {
        if (self.count, self.floats) != (other.count, other.floats) {
            return Some(u64::MAX);
        }
        let misses = (0..self.words.len()).filter(|&n| self.words[n] != other.words[n]);
        let distances = misses.filter_map(|n| {
            let Some((x, y)) = self.float(n).zip(other.float(n)) else {
                return Some(self.words[n].abs_diff(other.words[n]));
            };
            if x.is_nan() || y.is_nan() {
                return (x.is_nan() != y.is_nan()).then_some(u64::MAX);
            }
            let sign = 1 << (self.floats[n] - 1);
            let place =
                |word: u64| if word & sign == 0 { word as i64 } else { -((word ^ sign) as i64) };
            let ulps = place(self.words[n]).abs_diff(place(other.words[n]));
            let near = (1..=(tolerance.libdevice + tolerance.host) as u64).contains(&ulps);
            (!near && (x - y).abs() >= tolerance.absolute).then_some(ulps)
        });
        distances.max()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts =
            (0..usize::from(self.count).min(self.words.len())).map(|n| match self.float(n) {
                Some(x) if self.floats[n] == 32 => format!("{:?}", x as f32),
                Some(x) => format!("{x:?}"),
                None => format!("{:#x}", self.words[n]),
            });
        write!(f, "[{}]", parts.collect::<Vec<_>>().join(", "))
    }
}

/// A type that a compared function can return.
pub trait Record {
    /// Appends the value's numbers to `output`.
    fn record(self, output: &mut Output);
}

macro_rules! records {
    ($($($type:ty),*: |$value:ident, $output:ident| $body:expr;)*) => {$(
        records!(@each [$($type),*] $value $output $body);
    )*};
    (@each [$($type:ty),*] $value:ident $output:ident $body:expr) => {$(
        impl Record for $type {
            #[inline(always)]
            fn record(self, $output: &mut Output) {
                let $value = self;
                $body
            }
        }
    )*};
}

records! {
    u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, bool, char, Ordering:
        |n, output| output.push(n as u64, 0);
    u128, i128: |n, output| ((n >> 64) as u64, n as u64).record(output);
    f32: |x, output| output.push(x.to_bits().into(), 32);
    f64: |x, output| output.push(x.to_bits(), 64);
    f16, bf16: |x, output| x.to_f32_const().record(output);
    Duration: |time, output| (time.as_secs(), time.subsec_nanos()).record(output);
}

impl<T: Record> Record for Option<T> {
    #[inline(always)]
    fn record(self, output: &mut Output) {
        self.is_some().record(output);
        if let Some(value) = self {
            value.record(output);
        }
    }
}

impl<T: Record, const N: usize> Record for [T; N] {
    #[inline(always)]
    fn record(self, output: &mut Output) {
        self.into_iter().for_each(|value| value.record(output));
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type: Record),*> Record for ($($type,)*) {
            #[inline(always)]
            fn record(self, output: &mut Output) {
                $(self.$index.record(output);)*
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
