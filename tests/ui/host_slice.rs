#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel]
fn read(_data: &[f32]) {}

fn main() -> Result<(), kernel_runtime::Error> {
    Device::auto()?.launch(1, read(&vec![1.0_f32]))
}
