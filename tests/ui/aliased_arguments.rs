#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel]
fn copy(from: &[u8], to: &[Slot<u8>]) {
    to[0].set(from[1]);
}

fn main() -> Result<(), kernel_runtime::Error> {
    let device = Device::auto()?;
    let mut data = device.zeros(2)?;
    device.launch(1, copy(&data, &mut data))
}
