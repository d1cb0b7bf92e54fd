//! The numbers of the tensor cores, as the simulator computes with them.

use crate::{F8E4M3, F8E5M2, Pod, Tf32, bf16, f16};

/// A factor.
pub trait Number: Pod {
    fn widen(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty: $widen:expr;)*) => {$(
        impl Number for $type {
            fn widen(self) -> f64 {
                f64::from($widen(self))
            }
        }
    )*};
}

numbers! {
    f16: f16::to_f32;
    bf16: bf16::to_f32;
    Tf32: Tf32::to_f32;
    F8E4M3: F8E4M3::to_f32;
    F8E5M2: F8E5M2::to_f32;
    i8: i32::from;
    u8: i32::from;
}

/// A sum of products.
pub trait Sum: Pod + crate::ptx::Operand {
    const ZERO: Self;

    fn plus(self, products: f64) -> Self;
}

impl Sum for f32 {
    const ZERO: Self = 0.0;

    fn plus(self, products: f64) -> Self {
        (f64::from(self) + products) as f32
    }
}

impl Sum for i32 {
    const ZERO: Self = 0;

    fn plus(self, products: f64) -> Self {
        self.wrapping_add(products as i32)
    }
}

/// The numbers that these bytes hold.
pub fn widen_all<T: Number>(bytes: &[u8]) -> impl Iterator<Item = f64> {
    bytes.chunks(size_of::<T>()).map(|one| bytemuck::pod_read_unaligned::<T>(one).widen())
}

pub fn dot(mut a: &[f64], mut b: &[f64]) -> f64 {
    // Patterns, unlike iterators, are quick in a dev build.
    let mut sum = 0.0;
    while let ([x0, x1, x2, x3, a_rest @ ..], [y0, y1, y2, y3, b_rest @ ..]) = (a, b) {
        sum += *x0 * *y0 + *x1 * *y1 + *x2 * *y2 + *x3 * *y3;
        (a, b) = (a_rest, b_rest);
    }
    sum
}
