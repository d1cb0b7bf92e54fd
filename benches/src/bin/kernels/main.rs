//! Kernels beside the same algorithms in CUDA C++. Arguments name the ones to run.
//!
//! All are safe Rust with every check on. Those with floats fuse multiply-adds, as nvcc does. Apart
//! from `tuned`, they are written as a newcomer would: `usize` indices, run-time sizes and no tuning.
//! They measure the compiler, so don't edit one to make it faster.

#![allow(clippy::needless_range_loop, reason = "a newcomer writes them")]

mod data;
mod dense;
mod fields;
mod graphs;
mod images;
mod particles;
mod race;
mod sparse;
mod stencils;
mod strings;
mod tuned;

use kernel_benches::{Outcome, Twin};
use kernel_runtime::prelude::*;
use race::Race;

fn main() -> Outcome {
    let device = Device::gpu(0)?;
    let only = std::env::args().skip(1).collect();
    let mut race =
        Race { device: device.clone(), twin: Twin::load("kernels")?, only, ratios: Vec::new() };
    println!("{device}\n\n| Kernel | Rust (µs) | CUDA C++ (µs) | Ratio |\n|---|---|---|---|");
    let groups = [
        dense::run,
        sparse::run,
        stencils::run,
        images::run,
        particles::run,
        graphs::run,
        strings::run,
        fields::run,
        tuned::run,
    ];
    groups.into_iter().try_for_each(|run| run(&mut race, &device))?;
    let mean = race.ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / race.ratios.len() as f64;
    println!("| Geometric mean | | | {:.3} |", mean.exp());
    Ok(())
}
