#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel]
fn clear(data: &mut [f32]) {
    data[thread::global_index()] = 0.0;
}

fn main() -> Result<(), kernel_runtime::Error> {
    let device = Device::auto()?;
    device.launch(4, clear(&mut device.zeros::<f32>(4)?))
}
