#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel(max_threads = THREADS)]
fn bounded<const THREADS: usize>() {}

fn main() -> Result<(), kernel_runtime::Error> {
    Device::auto()?.launch(1, bounded::<4096>())
}
