#![allow(dead_code)]
use kernel_runtime::prelude::*;

#[kernel(fastmath, launch_bounds = 256, quickly)]
fn misspelt() {}

#[kernel(max_threads = 2048, arch = "hopper", max_registers, fma = true)]
fn bad_values() {}

#[kernel(min_blocks = 2, debug, debug)]
fn incomplete() {}

fn main() {}
