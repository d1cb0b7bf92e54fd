//! The element types, their random values, and the comparison of results.

use kernel_algorithms::gemm::Element;
use kernel_benches::hashed;
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, F8E4M3, bf16};

pub trait Number: Element<Accumulator: From<f32>> {
    /// What a product of it is stored as.
    type Result: Number<Accumulator = Self::Accumulator>;

    const NAME: &str;
    /// The `cudaDataType` of it and of its result.
    const CUDA_TYPES: [i32; 2];
    /// The most relative error of one rounding of the result, or of a long sum.
    const ERROR: f64;

    fn nearest(value: f32) -> Self;

    fn exactly(self) -> f64;
}

macro_rules! numbers {
    ($($type:ident => $result:ident, $cuda:expr, $error:expr, $nearest:expr, $widen:expr;)*) => {$(
        impl Number for $type {
            type Result = $result;

            const NAME: &str = stringify!($type);
            const CUDA_TYPES: [i32; 2] = $cuda;
            const ERROR: f64 = $error;

            fn nearest(value: f32) -> Self {
                $nearest(value)
            }

            fn exactly(self) -> f64 {
                $widen(self).into()
            }
        }
    )*};
}

numbers! {
    f64 => f64, [1, 1], 1e-12, f64::from, f64::from;
    f32 => f32, [0, 0], 1e-4, f32::from, f32::from;
    bf16 => bf16, [14, 14], 1.0 / 256.0, bf16::from_f32, f32::from;
    F8E4M3 => bf16, [28, 14], 1.0 / 256.0, F8E4M3::from_f32, f32::from;
}

#[kernel]
fn randomise<T: Number>(values: &[Slot<T>], seed: u64) {
    for at in grid::stride(values.len()) {
        values[at].set(T::nearest(hashed(seed, at)));
    }
}

/// Even between -1 and 1.
pub fn random<T: Number>(device: &Device, len: usize, seed: u64) -> Result<Buffer<T>, Error> {
    let mut values = device.uninit(len)?;
    device.launch(len.min(1 << 20), randomise(&mut values, seed))?;
    Ok(values)
}

/// `typical` is the size of the sums on the way.
#[kernel]
fn assert_close<T: Number>(ours: &[T], theirs: &[T], typical: f64) {
    for at in grid::stride(ours.len()) {
        let (x, y) = (ours[at].exactly(), theirs[at].exactly());
        assert!(
            (x - y).abs() <= 4.0 * T::ERROR * (y.abs() + typical),
            "result {at} is {x}, not {y}"
        );
    }
}

/// Checks two results whose sums had `k` terms.
pub fn compare<T: Number>(
    device: &Device,
    [ours, theirs]: [&Buffer<T>; 2],
    k: usize,
) -> Result<(), Error> {
    device.launch(1 << 18, assert_close(ours, theirs, 1.0 + (k as f64).sqrt() / 2.0))?;
    device.synchronize()
}
