use kernel_runtime::prelude::*;

#[kernel]
fn hoards(data: &[Slot<u32>]) {
    let mut counts = [0_u32; 200_000];
    counts[data[0].get() as usize] = 1;
    data[0].set(counts[data[1].get() as usize]);
}

fn main() {}
