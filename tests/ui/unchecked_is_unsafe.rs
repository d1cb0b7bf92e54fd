#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel(unchecked)]
fn first(data: &[Slot<u8>]) {
    data[0].set(1);
}

fn main() -> Result<(), kernel_runtime::Error> {
    let device = Device::auto()?;
    device.launch(1, first(&mut device.zeros(1)?))
}
