//! Multiplies two vectors with a device function that is written in CUDA C++.

use kernel_runtime::{Error, link_cuda, prelude::*};

#[link_cuda(file = "functions.cu", numba)]
unsafe extern "C" {
    /// Only the simulator runs this body.
    safe fn mul_f32_f32(a: f32, b: f32) -> f32 {
        a * b
    }
}

#[kernel]
fn multiply(x: &[f32], y: &[f32], products: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < products.len() {
        products[i].set(mul_f32_f32(x[i], y[i]));
    }
}

fn main() -> Result<(), Error> {
    const LEN: usize = 1000;
    let x = Vec::from_iter((0..LEN).map(|i| (i as f32).sin()));
    let y = Vec::from_iter((0..LEN).map(|i| (i as f32).sqrt()));

    let device = Device::from_args()?;
    let mut products = device.zeros(LEN)?;
    device.launch(LEN, multiply(&device.upload(&x)?, &device.upload(&y)?, &mut products))?;

    assert_eq!(products.to_vec()?, Vec::from_iter(x.iter().zip(&y).map(|(x, y)| x * y)));
    println!("all {LEN} products are right on {device}");
    Ok(())
}
