//! Kernels written by one who knows GPUs, with tiles, vectors and shuffles.

mod kernels;

use crate::data::floats;
use crate::race::Argument::Output;
use crate::race::{Case, Match, Race};
use kernel_benches::{Outcome, random_words};
use kernel_runtime::prelude::*;
use kernels::*;

pub fn run(race: &mut Race, device: &Device) -> Outcome {
    memory_bound(race, device)?;
    compute_bound(race, device)
}

fn memory_bound(race: &mut Race, device: &Device) -> Outcome {
    let (n, len) = (8192, 1 << 26);
    let x = floats::<f32>(device, 1, len, 0.0..1.0)?;
    let resident = [device.info().multiprocessors as usize * 8, 1, 256, 1];

    let arguments = &[1.5.into(), (&x).into(), Output, len.into()];
    let case =
        Case { name: "saxpy", shape: [len / 256, 1, 256, 1], arguments, len, results: Match::Bits };
    race.run(case, |grid, y| device.launch(grid, saxpy(1.5, &x, y)))?;

    let (vectors, arguments) = (x.cast()?, &[(&x).into(), Output, (len / 4).into()]);
    let case =
        Case { name: "sum", shape: resident, arguments, len: 1, results: Match::Floats(1e-5) };
    race.run(case, |grid, total| device.launch(grid, sum(&vectors, total)))?;

    let arguments = &[n.into(), (&x).into(), Output];
    let case = Case {
        name: "transpose",
        shape: [n / 32, n / 32, 32, 8],
        arguments,
        len,
        results: Match::Bits,
    };
    race.run(case, |grid, output| device.launch(grid, transpose(n, &x, output)))?;

    let results = Match::Floats(1e-6);
    let case = Case { name: "stencil", shape: [n / 32, n / 8, 32, 8], arguments, len, results };
    race.run(case, |grid, output| device.launch(grid, stencil(n, &x, output)))?;

    let bytes = device.upload(&random_words(2, 1 << 25))?;
    let (vectors, arguments) =
        (bytes.cast()?, &[(&bytes).into(), Output, (bytes.len() / 2).into()]);
    let case =
        Case { name: "histogram", shape: resident, arguments, len: 256, results: Match::Bits };
    race.run(case, |grid, counts| device.launch(grid, histogram(&vectors, counts)))
}

fn compute_bound(race: &mut Race, device: &Device) -> Outcome {
    let results = Match::Floats(1e-5);
    let len = 1 << 17;
    let bodies = floats(device, 3, len * 4, 0.0..1.0)?;
    let arguments = &[(&bodies).into(), Output, len.into()];
    let case = Case { name: "nbody", shape: [len / 256, 1, 256, 1], arguments, len, results };
    race.run(case, |grid, pull| device.launch(grid, nbody(&bodies, pull)))?;

    let n = 4096;
    let (left, top, step) = (-2.0, -1.5, 3.0 / n as f32);
    let arguments = &[n.into(), left.into(), top.into(), step.into(), Output];
    // The two compilers may fuse different products, and points near the edge are chaotic.
    let chaotic = Match::Floats(0.05);
    let case = Case {
        name: "mandelbrot",
        shape: [n / 16, n / 16, 16, 16],
        arguments,
        len: n * n,
        results: chaotic,
    };
    race.run(case, |grid, output| {
        device.launch(grid, mandelbrot(n, left, top, step, output))
    })?;

    let (a, b) = (floats(device, 4, n * n, -1.0..1.0)?, floats(device, 5, n * n, -1.0..1.0)?);
    let arguments = &[n.into(), (&a).into(), (&b).into(), Output];
    let case = Case {
        name: "sgemm",
        shape: [n / 128, n / 128, 256, 1],
        arguments,
        len: n * n / 4,
        results,
    };
    race.run(case, |grid, c| device.launch(grid, sgemm(n, &a, &b, c)))?;

    let len = 1 << 25;
    let (spot, strike) = (floats(device, 6, len, 5.0..30.0)?, floats(device, 7, len, 1.0..100.0)?);
    let years = floats(device, 8, len, 0.25..10.0)?;
    let arguments = &[
        0.02.into(),
        0.3.into(),
        (&spot).into(),
        (&strike).into(),
        (&years).into(),
        Output,
        len.into(),
    ];
    let case =
        Case { name: "black_scholes", shape: [len / 256, 1, 256, 1], arguments, len, results };
    race.run(case, |grid, prices| {
        device.launch(grid, black_scholes(0.02, 0.3, &spot, &strike, &years, prices))
    })?;

    let len = 1 << 21;
    let seeds = device.upload(&random_words(9, len))?;
    let arguments =
        &[128_usize.into(), 1e-4.into(), 0.02.into(), (&seeds).into(), Output, len.into()];
    let case = Case { name: "monte_carlo", shape: [len / 256, 1, 256, 1], arguments, len, results };
    race.run(case, |grid, payoffs| {
        device.launch(grid, monte_carlo(128, 1e-4, 0.02, &seeds, payoffs))
    })
}
