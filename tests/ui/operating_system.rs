#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel]
fn reads_a_file(output: &[Slot<u8>]) {
    output[0].set(std::fs::File::open("input").is_ok().into());
}

#[kernel]
fn reads_the_clock(output: &[Slot<u32>]) {
    std::hint::black_box(std::time::Instant::now());
    output[0].set(0);
}

unsafe extern "C" {
    safe fn getpid() -> i32;
}

#[kernel]
fn calls_c(output: &[Slot<i32>]) {
    output[0].set(getpid());
}

fn main() {}
