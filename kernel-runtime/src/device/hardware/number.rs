//! The tensor cores' operand and accumulator types, and their arithmetic on the simulator.

use crate::{F8E4M3, F8E5M2, Pod, Tf32, bf16, f16};

/// The element type of an MMA's operands, A and B.
pub trait OperandType: Pod {
    fn widen(self) -> f64;
}

macro_rules! operand_types {
    ($($type:ty: $widen:expr;)*) => {$(
        impl OperandType for $type {
            fn widen(self) -> f64 {
                f64::from($widen(self))
            }
        }
    )*};
}

operand_types! {
    f16: f16::to_f32;
    bf16: bf16::to_f32;
    Tf32: Tf32::to_f32;
    F8E4M3: F8E4M3::to_f32;
    F8E5M2: F8E5M2::to_f32;
    i8: i32::from;
    u8: i32::from;
}

/// The element type of an MMA's accumulators.
pub trait AccumulatorType: Pod + crate::ptx::Operand {
    const ZERO: Self;

    fn accumulate(self, dot_product: f64) -> Self;
}

impl AccumulatorType for f32 {
    const ZERO: Self = 0.0;

    fn accumulate(self, dot_product: f64) -> Self {
        (f64::from(self) + dot_product) as f32
    }
}

impl AccumulatorType for i32 {
    const ZERO: Self = 0;

    fn accumulate(self, dot_product: f64) -> Self {
        self.wrapping_add(dot_product as i32)
    }
}

/// Reads `bytes` as elements of type `T`, and converts each to `f64`.
pub fn widen_all<T: OperandType>(bytes: &[u8]) -> impl Iterator<Item = f64> {
    bytes.chunks(size_of::<T>()).map(|one| bytemuck::pod_read_unaligned::<T>(one).widen())
}

/// The dot product of two slices, whose length must be a multiple of 4.
pub fn dot(mut a: &[f64], mut b: &[f64]) -> f64 {
    // Patterns, unlike iterators, are quick in a dev build.
    let mut sum = 0.0;
    while let ([x0, x1, x2, x3, a_rest @ ..], [y0, y1, y2, y3, b_rest @ ..]) = (a, b) {
        sum += *x0 * *y0 + *x1 * *y1 + *x2 * *y2 + *x3 * *y3;
        (a, b) = (a_rest, b_rest);
    }
    sum
}
