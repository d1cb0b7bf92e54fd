//! Inline PTX, the tensor cores, TMA, clusters, and the GEMM and attention that are made of them.

mod attention;
mod bugs;
mod clusters;
mod copies;
mod fragments;
mod gemm;
mod inline;
mod machine_code;
mod numbers;
mod panics;
mod products;

use kernel_runtime::Device;
use rand::RngExt;

/// Whether the device is sm_90, which most of these tests need. If not, the test is skipped.
fn is_hopper(device: &Device) -> bool {
    let hopper = device.info().arch == 90;
    if !hopper {
        kernel_tests::skip("it needs sm_90");
    }
    hopper
}

/// Small whole numbers, whose products and sums every type holds exactly.
fn small<T>(seed: u64, len: usize, make: impl Fn(i8) -> T) -> Vec<T> {
    let mut rng = kernel_tests::seeded(seed);
    (0..len).map(|_| make(rng.random_range(-4..=4))).collect()
}
