#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel]
fn many_arguments(_table: [f64; 600]) {}

#[kernel]
fn much_shared_memory(output: &[Slot<f64>]) {
    let tile = shared![f64; 7000];
    tile[thread::global_index()].set(1.0);
    block::sync();
    output[0].set(tile[0].get());
}

device_static! {
    static WEIGHTS: Constant<[f32; 10_000]> = [0.0; 10_000];
    static BIASES: Constant<[f32; 10_000]> = [0.0; 10_000];
}

#[kernel]
fn much_constant_memory(output: &[Slot<f32>]) {
    let i = thread::global_index();
    output[i].set(WEIGHTS.with(|all| all[i]) + BIASES.with(|all| all[i]));
}

#[kernel]
fn from_the_future() {
    arch::require::<900>();
}

fn main() {}
