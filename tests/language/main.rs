//! Ordinary Rust in kernels: signatures, other crates, data, panics, printing and options.

mod arguments;
mod constants;
mod crates;
mod dependent_launch;
mod features;
mod miscompiles;
mod options;
mod panics;
mod printing;
mod shapes;
mod stack;
mod tools;
mod versioning;

use kernel_runtime::prelude::*;
use kernel_runtime::{Call, Error};
use kernel_tests::library::mapped;
use rand::RngExt;

/// Requires `f` to give the same bits in a kernel as on the host, for 200 seeded inputs.
#[track_caller]
fn agrees<U: Pod + std::fmt::Debug>(
    device: &Device,
    f: impl Fn(u64) -> U + Copy + Send + 'static,
) -> Result<(), Error> {
    let mut rng = kernel_tests::seeded(1);
    let inputs: Vec<u64> = (0..8).chain((8..200).map(|_| rng.random())).collect();
    for (&input, found) in inputs.iter().zip(mapped(device, &inputs, f)?) {
        let expected = f(input);
        let same = bytemuck::bytes_of(&found) == bytemuck::bytes_of(&expected);
        assert!(same, "for {input:#x} the kernel gave {found:?}, and the host {expected:?}");
    }
    Ok(())
}

/// The PTX that `device` would run for `call`.
fn ptx(device: &Device, call: &impl Call) -> &'static str {
    device.kernel_info(call).unwrap().ptx.expect("this build compiles kernels")
}
