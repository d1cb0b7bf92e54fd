#![allow(dead_code)]
use kernel_runtime::prelude::*;

fn squares(len: usize) -> Vec<usize> {
    vec![2; len]
}

fn total(len: usize) -> usize {
    squares(len).iter().sum()
}

#[kernel]
fn allocates(output: &[Slot<usize>]) {
    output[0].set(total(thread::global_index()));
}

fn main() {}
