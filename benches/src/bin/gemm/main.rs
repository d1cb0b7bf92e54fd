//! GEMM beside cuBLAS, on random data. Each result is compared with cuBLAS's.
//!
//! An argument keeps only the rows whose names contain it. With the feature `sweep`, the argument
//! `sweep` times the other plans.

mod capture;
mod cases;
mod cublas;
mod fused;
mod number;
#[cfg(feature = "sweep")]
mod sweep;

use capture::Captured;
use cases::Case;
use cublas::Cublas;
use kernel_algorithms::gemm::gemm;
use kernel_benches::{Outcome, geometric_mean, median};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, F8E4M3, bf16};
use number::{Number, compare, random};

/// About how long one side runs before the other's turn, in seconds.
const BATCH: f64 = 2e-3;
const TURNS: usize = 15;

/// Calls `$gemm` with the first arguments given, and the rest from a case and its buffers.
macro_rules! multiply {
    ($gemm:ident($($first:expr),*), $case:expr, $operands:expr, $c:expr) => {{
        use kernel_algorithms::gemm::Matrix;
        let Case { batches, size: [m, n, k], transposed, beta } = $case;
        let [a, b]: [&kernel_runtime::Buffer<T>; 2] = $operands;
        let c: &mut kernel_runtime::Buffer<T::Result> = $c;
        let (alpha, beta, c) = (1.0.into(), beta.into(), Matrix::new(c, m, n).batched(batches));
        let matrix = |buffer, rows, columns| Matrix::new(buffer, rows, columns).batched(batches);
        // Each form builds kernels of its own, so only `bf16` has all three.
        if const { size_of::<T>() <= 2 } && transposed == [false, true] {
            $gemm($($first,)* alpha, matrix(a, m, k), matrix(b, n, k).t(), beta, c)
        } else if const { size_of::<T>() == 2 } && transposed == [true, false] {
            $gemm($($first,)* alpha, matrix(a, k, m).t(), matrix(b, k, n), beta, c)
        } else if const { size_of::<T>() >= 2 } && transposed == [false, false] {
            $gemm($($first,)* alpha, matrix(a, m, k), matrix(b, k, n), beta, c)
        } else {
            unreachable!("no case has this form")
        }
    }};
}
#[cfg(feature = "sweep")]
use multiply;

struct Bench {
    device: Device,
    cublas: Cublas,
    filter: String,
}

type Ours<'a, T> =
    &'a dyn Fn(&Stream, [&Buffer<T>; 2], &mut Buffer<<T as Number>::Result>) -> Result<(), Error>;
type Theirs<'a, T> = &'a dyn Fn([&Buffer<T>; 2], &mut Buffer<<T as Number>::Result>) -> Outcome;
type Measured<T> = Result<Option<T>, Box<dyn std::error::Error>>;

impl Bench {
    /// Each side's seconds, and their ratio, unless the filter leaves the row out. Both replay graphs,
    /// so that the host's time does not count. They take turns, so that both meet the same clocks.
    fn time_both<T: Number>(
        &self,
        name: &str,
        Case { batches, size: [m, n, k], .. }: Case,
        ours: Ours<'_, T>,
        theirs: Theirs<'_, T>,
        turns: usize,
    ) -> Measured<[f64; 3]> {
        if !name.contains(&self.filter) {
            return Ok(None);
        }
        let device = &self.device;
        let (a, b) = (random(device, batches * m * k, 1)?, random(device, batches * k * n, 2)?);
        let (mut c, mut expected) =
            (random(device, batches * m * n, 3)?, random(device, batches * m * n, 3)?);
        ours(device, [&a, &b], &mut c)?;
        theirs([&a, &b], &mut expected)?;
        compare(device, [&c, &expected], k).map_err(|error| format!("{name}: {error}"))?;

        let once = device.time(|| theirs([&a, &b], &mut c))?.as_secs_f64();
        let repeats = (BATCH / once).ceil() as usize;
        let graph = device
            .record(|stream| (0..repeats).try_for_each(|_| ours(stream, [&a, &b], &mut c)))?;
        let stream = device.as_raw().ok_or("this benchmark needs a GPU")?;
        // SAFETY: each replay is waited for before the buffers go.
        let captured = unsafe {
            Captured::new(stream, || (0..repeats).try_for_each(|_| theirs([&a, &b], &mut c)))
        }?;
        let sides: [&dyn Fn() -> Outcome; 2] =
            [&|| Ok(device.replay(&graph)?), &|| captured.replay()];
        let mut times = [Vec::new(), Vec::new()];
        for turn in 0..2 * turns {
            // One ahead of the clock, so that the latency of a launch does not count.
            let side = (turn + turn / 2) % 2;
            sides[side]()?;
            times[side].push(device.time(sides[side])?.as_secs_f64() / repeats as f64);
        }
        // The clock drifts as the GPU meets its power limit, so each turn gives its own ratio.
        let ratio =
            median(times[0].iter().zip(&times[1]).map(|(ours, theirs)| ours / theirs).collect());
        let [ours, theirs] = times.map(median);
        Ok(Some([ours, theirs, ratio]))
    }

    /// Prints a row, and gives its ratio.
    fn race<T: Number>(
        &self,
        name: &str,
        case: Case,
        ours: Ours<'_, T>,
        theirs: Theirs<'_, T>,
    ) -> Measured<f64> {
        Ok(self.time_both(name, case, ours, theirs, TURNS)?.map(|[ours, theirs, ratio]| {
            let rate = 2e-12 * (case.batches * case.size.iter().product::<usize>()) as f64 / ours;
            println!(
                "| {name} | {:.1} | {rate:.0} | {:.1} | {ratio:.2} |",
                1e6 * ours,
                1e6 * theirs
            );
            ratio
        }))
    }

    fn table<T: Number>(&self, cases: &[Case]) -> Outcome {
        let mut ratios = Vec::new();
        for &case in cases {
            ratios.extend(self.race::<T>(
                &format!("`{}`, {case}", T::NAME),
                case,
                &|stream, operands, c| multiply!(gemm(stream), case, operands, c),
                &|operands, c| self.cublas.multiply(case, operands, c),
            )?);
        }
        if !ratios.is_empty() {
            println!(
                "| **Geometric mean of `{}`** | | | | **{:.2}** |",
                T::NAME,
                geometric_mean(&ratios)
            );
        }
        Ok(())
    }
}

fn main() -> Outcome {
    let device = Device::auto()?;
    device.synchronize()?;
    let filter = std::env::args().nth(1).unwrap_or_default();
    let bench = Bench { cublas: Cublas::on(&device)?, device, filter };
    println!("{}\n", bench.device);
    #[cfg(feature = "sweep")]
    if bench.filter == "sweep" {
        return sweep::run(&Bench { filter: std::env::args().nth(2).unwrap_or_default(), ..bench });
    }
    println!(
        "| Work, as M × N × K | Ours (µs) | TFLOP/s | cuBLAS (µs) | Ratio |\n|---|---|---|---|---|"
    );
    bench.table::<bf16>(cases::BF16)?;
    bench.table::<f32>(cases::F32)?;
    bench.table::<f64>(cases::F64)?;
    bench.table::<F8E4M3>(cases::FP8)?;
    fused::run(&bench, cases::plain(8192, 8192, 1024))
}
