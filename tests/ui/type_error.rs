#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel]
fn scale(x: &[f32], y: &[Slot<f32>]) {
    y[0].set(x[0] * 2);
}

#[kernel]
fn fine() {}

fn main() {}
