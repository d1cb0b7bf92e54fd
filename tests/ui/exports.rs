use kernel_runtime::{export_cuda, prelude::*};

device_static! {
    static GAIN: Constant<f32> = 1.0;
}

#[export_cuda]
fn gain() -> f32 {
    GAIN.get()
}

#[export_cuda]
fn delete() {}

#[export_cuda]
fn allocates(len: usize) -> usize {
    std::hint::black_box(vec![0_u8; len]).len()
}

fn main() {}
