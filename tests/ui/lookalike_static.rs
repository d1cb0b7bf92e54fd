use kernel_runtime::prelude::*;
use std::sync::atomic::{AtomicU8, Ordering};

// `cpufeatures` has a static of this name and value, which reads as zero in a kernel.
static STORAGE: AtomicU8 = AtomicU8::new(255);

#[kernel]
fn reads(data: &[Slot<u8>]) {
    data[0].set(STORAGE.load(Ordering::Relaxed));
}

fn main() {}
