//! Softmax and layer norm over rows of `bf16`: wide loads, sums in `f32`, and generic kernels.

use anyhow::{Result, ensure};
use clap::value_parser;
use kernel_algorithms::block;
use kernel_algorithms::random::{Generator, Philox};
use kernel_examples::{seconds, sized, spread};
use kernel_runtime::{bf16, prelude::*};
use std::array::from_fn;

/// Takes the softmax and the layer norm of each row of a random matrix
#[derive(clap::Args)]
struct Args {
    /// The number of rows
    #[arg(long, value_parser = value_parser!(u32).range(1..=1 << 30))]
    rows: Option<u32>,
    /// The length of a row. A multiple of 8 is fastest
    #[arg(long, default_value_t = 4096, value_parser = value_parser!(u32).range(1..=1 << 20))]
    columns: u32,
}

const EPSILON: f32 = 1e-5;

/// The row of this block.
fn own_row<T>(matrix: &[T], columns: usize) -> &[T] {
    &matrix[block::idx().x as usize * columns..][..columns]
}

/// This thread's share of a row, in runs of `N` that each take one load.
fn share<const N: usize>(row: &[bf16]) -> impl Iterator<Item = (usize, [f32; N])> {
    let runs = memory::runs::<N, _>(row).0;
    block::stride(runs.len()).map(|i| (i, runs[i].get().map(bf16::to_f32)))
}

/// The whole block's fold of `term` over a row.
fn fold<const N: usize>(
    row: &[bf16],
    term: impl Fn(f32) -> f32,
    identity: f32,
    op: impl Fn(f32, f32) -> f32,
) -> f32 {
    let own = share::<N>(row).fold(identity, |all, (_, x)| x.map(&term).into_iter().fold(all, &op));
    block::reduce(own, op)
}

/// A block takes a row. Only its first pass reads the device's memory: the rest find it in the cache.
#[kernel(fast_math)]
fn softmax<const N: usize>(columns: usize, input: &[bf16], output: &[Slot<bf16>]) {
    let (row, output) = (own_row(input, columns), memory::runs::<N, _>(own_row(output, columns)).0);
    let top = fold::<N>(row, |x| x, f32::NEG_INFINITY, f32::max);
    let scale = 1.0 / fold::<N>(row, |x| (x - top).exp(), 0.0, |a, b| a + b);
    for (i, x) in share::<N>(row) {
        output[i].set(x.map(|x| bf16::from_f32((x - top).exp() * scale)));
    }
}

#[kernel(fast_math)]
fn layer_norm<const N: usize>(input: &[bf16], gain: &[bf16], bias: &[bf16], output: &[Slot<bf16>]) {
    let columns = gain.len();
    let (row, output) = (own_row(input, columns), memory::runs::<N, _>(own_row(output, columns)).0);
    let mean = fold::<N>(row, |x| x, 0.0, |a, b| a + b) / columns as f32;
    let variance = fold::<N>(row, |x| (x - mean).powi(2), 0.0, |a, b| a + b) / columns as f32;
    let scale = math::rsqrtf(variance + EPSILON);
    let [gain, bias] = [gain, bias].map(|terms| memory::runs::<N, _>(terms).0);
    for (i, x) in share::<N>(row) {
        let [gain, bias] = [gain, bias].map(|terms| terms[i].get().map(bf16::to_f32));
        output[i].set(from_fn(|j| bf16::from_f32((x[j] - mean) * scale * gain[j] + bias[j])));
    }
}

#[kernel]
fn randomise(seed: u64, mean: f32, deviation: f32, output: &mut Exclusive<bf16>) {
    for (i, x) in output.iter_mut() {
        *x = bf16::from_f32(mean + deviation * Philox::new(seed, i as u64).normal::<f32>());
    }
}

fn run(device: &Device, args: Args) -> Result<()> {
    let rows = args.rows.unwrap_or(sized(device, 128, 32_768)) as usize;
    let columns = args.columns as usize;
    let random = |seed, len, mean, deviation| -> Result<Buffer<bf16>> {
        let mut values = device.uninit(len)?;
        device.launch(len, randomise(seed, mean, deviation, &mut values))?;
        Ok(values)
    };
    // The exponentials of these overflow, unless each row's greatest is taken off first.
    let input = random(1, rows * columns, 90.0, 4.0)?;
    let (gain, bias) = (random(2, columns, 1.0, 0.2)?, random(3, columns, 0.0, 0.2)?);
    let (mut soft, mut normal) = (device.uninit(input.len())?, device.uninit(input.len())?);

    // Sixteen bytes can move at once only if every row starts at a multiple of them.
    let (grid, wide) = (Grid::new(rows, 128), columns.is_multiple_of(8));
    let softmax_time = seconds(device, || match wide {
        true => device.launch(grid, softmax::<8>(columns, &input, &mut soft)),
        false => device.launch(grid, softmax::<1>(columns, &input, &mut soft)),
    })?;
    let norm_time = seconds(device, || match wide {
        true => device.launch(grid, layer_norm::<8>(&input, &gain, &bias, &mut normal)),
        false => device.launch(grid, layer_norm::<1>(&input, &gain, &bias, &mut normal)),
    })?;
    println!("{rows} rows of {columns} on {device}");
    for (name, time) in [("softmax", softmax_time), ("layer norm", norm_time)] {
        let rate = 4.0 * input.len() as f64 / time / 1e9;
        println!("{name:11}{:10.1} µs, reading and writing {rate:.2} GB/s", time * 1e6);
    }

    let row = |matrix: &Buffer<bf16>, row: usize| -> Result<Vec<f64>> {
        let values = matrix.slice(row * columns..(row + 1) * columns).to_vec()?;
        Ok(values.into_iter().map(bf16::to_f64).collect())
    };
    let (gain, bias) = (row(&gain, 0)?, row(&bias, 0)?);
    for r in spread(rows, 64) {
        let (x, soft, normal) = (row(&input, r)?, row(&soft, r)?, row(&normal, r)?);
        let total: f64 = x.iter().map(|x| x.exp()).sum();
        let mean = x.iter().sum::<f64>() / columns as f64;
        let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / columns as f64;
        let deviation = (variance + f64::from(EPSILON)).sqrt();
        for c in 0..columns {
            for (name, got, wanted, slack) in [
                ("softmax", soft[c], x[c].exp() / total, 1e-30),
                ("layer norm", normal[c], (x[c] - mean) / deviation * gain[c] + bias[c], 1e-4),
            ] {
                let close = (got - wanted).abs() <= wanted.abs() / 250.0 + slack;
                ensure!(close, "the {name} at ({r}, {c}) is {got}, not {wanted}");
            }
        }
    }
    println!("checked: a sample of rows is within bf16's rounding of the CPU's f64 results");
    Ok(())
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
