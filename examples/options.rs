//! Monte Carlo option prices: random numbers in a kernel, a block's reduction, and atomics.

use anyhow::{Result, ensure};
use clap::value_parser;
use kernel_algorithms::block;
use kernel_algorithms::random::{Generator, Philox};
use kernel_examples::{seconds, sized};
use kernel_runtime::prelude::*;

/// Prices European and Asian call options by simulating the asset's paths
#[derive(clap::Args, Clone, Copy)]
#[command(allow_negative_numbers = true)]
struct Args {
    /// The asset's price now
    #[arg(long, default_value_t = 100.0)]
    spot: f64,
    /// The price that the option lets its holder pay
    #[arg(long, default_value_t = 105.0)]
    strike: f64,
    /// The yearly rate of interest, as a fraction
    #[arg(long, default_value_t = 0.05)]
    rate: f64,
    /// The yearly volatility, as a fraction
    #[arg(long, default_value_t = 0.2)]
    volatility: f64,
    /// The time to expiry
    #[arg(long, default_value_t = 1.0)]
    years: f64,
    /// The evenly spaced prices that an Asian option averages
    #[arg(long, default_value_t = 252, value_parser = value_parser!(u32).range(1..=10_000))]
    fixings: u32,
    /// The paths to simulate
    #[arg(long, value_parser = value_parser!(u64).range(1000..))]
    paths: Option<u64>,
    /// Chooses the random numbers
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

const KINDS: [&str; 3] = ["European", "geometric Asian", "arithmetic Asian"];

/// One path's last price, geometric mean and arithmetic mean, over the spot price.
fn walk(fixings: u32, drift: f32, shake: f32, mut rng: Philox) -> [f32; 3] {
    let (mut log, mut logs, mut prices) = (0.0_f32, 0.0, 0.0);
    let mut step = |noise: f32| {
        log += drift + shake * noise;
        logs += log;
        prices += log.exp();
    };
    for _ in 0..fixings / 2 {
        rng.normal_pair().into_iter().for_each(&mut step);
    }
    if fixings % 2 == 1 {
        step(rng.normal());
    }
    [log.exp(), (logs / fixings as f32).exp(), prices / fixings as f32]
}

/// Adds up each kind's payoffs and their squares. Each path has a random stream of its own, so the
/// prices do not depend on the grid.
#[kernel(fast_math)]
fn simulate(terms: Args, paths: usize, totals: &[Slot<[f64; 2]>]) {
    let interval = terms.years / f64::from(terms.fixings);
    let drift = (terms.rate - terms.volatility.powi(2) / 2.0) * interval;
    let shake = terms.volatility * interval.sqrt();
    let mut sums = [[0.0; 2]; 3];
    for path in grid::stride(paths) {
        let rng = Philox::new(terms.seed, path as u64);
        let growths = walk(terms.fixings, drift as f32, shake as f32, rng);
        for ([sum, squares], growth) in sums.iter_mut().zip(growths) {
            let payoff = (terms.spot * f64::from(growth) - terms.strike).max(0.0);
            *sum += payoff;
            *squares += payoff * payoff;
        }
    }
    for (total, sums) in totals.iter().zip(sums) {
        let [sum, squares] = block::reduce(sums, |a, b| [a[0] + b[0], a[1] + b[1]]);
        if thread::rank() == 0 {
            total[0].atomic_add(sum);
            total[1].atomic_add(squares);
        }
    }
}

/// The expected payoff on the geometric mean of `fixings` prices. For one, it is Black and Scholes's.
fn exact_payoff(terms: &Args, fixings: u32) -> f64 {
    let (n, square) = (f64::from(fixings), terms.volatility.powi(2));
    let mean = terms.spot.ln() + (terms.rate - square / 2.0) * terms.years * (n + 1.0) / (2.0 * n);
    let variance = square * terms.years * (n + 1.0) * (2.0 * n + 1.0) / (6.0 * n * n);
    let d = (mean - terms.strike.ln()) / variance.sqrt();
    (mean + variance / 2.0).exp() * math::normcdf(d + variance.sqrt())
        - terms.strike * math::normcdf(d)
}

fn run(device: &Device, terms: Args) -> Result<()> {
    for (flag, value, range) in [
        ("spot", terms.spot, 1e-6..=1e12),
        ("strike", terms.strike, 1e-6..=1e12),
        ("rate", terms.rate, -0.5..=0.5),
        ("volatility", terms.volatility, 1e-6..=2.0),
        ("years", terms.years, 1e-6..=50.0),
    ] {
        let (low, high) = (range.start(), range.end());
        ensure!(range.contains(&value), "--{flag} is {value}, but must be from {low} to {high}");
    }
    let paths = terms.paths.unwrap_or(sized(device, 100_000, 100_000_000)) as usize;
    let mut totals = device.uninit(KINDS.len())?;
    let time = seconds(device, || {
        device.fill(&mut totals, [0.0; 2])?;
        let blocks = paths.div_ceil(4096).min(1 << 16);
        device.launch(Grid::new(blocks, 256), simulate(terms, paths, &mut totals))
    })?;
    println!("walked {paths} paths of {} steps in {time:.3} s on {device}", terms.fixings);

    let (count, discount) = (paths as f64, (-terms.rate * terms.years).exp());
    let formulas = [Some(1), Some(terms.fixings), None];
    let totals = totals.to_vec()?;
    for ((kind, [sum, squares]), fixings) in KINDS.iter().zip(&totals).zip(formulas) {
        let (mean, mean_square) = (sum / count, squares / count);
        let error = discount * ((mean_square - mean * mean).max(0.0) / count).sqrt();
        let price = discount * mean;
        let Some(exact) = fixings.map(|n| discount * exact_payoff(&terms, n)) else {
            println!("{kind:17}{price:10.4} ± {error:.4}, which has no formula");
            continue;
        };
        println!("{kind:17}{price:10.4} ± {error:.4}, and {exact:.4} by formula");
        // Rounding, and payoffs so rare that no path met one, are not in the standard error.
        let allowed = 5.0 * error + terms.spot * (2e-5 + 1.0 / count);
        ensure!((price - exact).abs() <= allowed, "the {kind} price is too far from its formula");
    }
    ensure!(totals[2][0] >= totals[1][0] * (1.0 - 1e-4), "the arithmetic mean is the smaller one");
    println!("checked: both formulas are within five standard errors");
    Ok(())
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
