//! GEMM beside cuBLAS, on random data. Each result is compared with cuBLAS's.
//!
//! An argument keeps only the rows whose names contain it.

mod cublas;

use cublas::Cublas;
use kernel_algorithms::gemm::{Matrix, Scalar, gemm, gemm_with};
use kernel_benches::{Outcome, median};
use kernel_runtime::prelude::*;
use kernel_runtime::{Bf16x2, Error, bf16};

/// About how long one side runs before the other's turn, in seconds.
const BATCH: f64 = 2.5e-3;
const TURNS: usize = 21;

trait Number: Scalar + Into<f32> {
    /// The most relative error of one rounding, or of a long sum in `f32`.
    const ERROR: f32;

    fn nearest(value: f32) -> Self;
}

impl Number for f32 {
    const ERROR: f32 = 1e-4;

    fn nearest(value: f32) -> Self {
        value
    }
}

impl Number for bf16 {
    const ERROR: f32 = 1.0 / 256.0;

    fn nearest(value: f32) -> Self {
        Self::from_f32(value)
    }
}

/// Even between -1 and 1, by SplitMix64.
#[kernel]
fn randomise<T: Number>(values: &[Slot<T>], seed: u64) {
    for at in grid::stride(values.len()) {
        let bits = (at as u64 + (seed << 40)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        values[at].set(T::nearest((bits >> 40) as f32 / (1 << 23) as f32 - 1.0));
    }
}

#[kernel]
fn compare<T: Number>(ours: &[T], theirs: &[T]) {
    for at in grid::stride(ours.len()) {
        let (x, y): (f32, f32) = (ours[at].into(), theirs[at].into());
        assert!((x - y).abs() <= 4.0 * T::ERROR * (y.abs() + 2.0), "result {at} is {x}, not {y}");
    }
}

/// A bias, then GELU.
#[inline(always)]
fn activate(x: f32, bias: f32) -> f32 {
    let x = x + bias;
    let inner = x * (x * x).mul_add(0.035_677_41, 0.797_884_6);
    (0.5 * x).mul_add(math::fast_tanhf(inner), 0.5 * x)
}

/// The pass that follows cuBLAS, with 16 bytes for each thread.
#[kernel]
fn elementwise(c: &[Slot<[u32; 4]>], bias: &[f32]) {
    let (run, row) = thread::global_index_2d();
    let c = memory::runs::<1, _>(c).0;
    let to = &c[row * (bias.len() / 8) + run];
    let ([mut pairs], bias) = (to.get(), memory::runs::<8, _>(bias).0[run].get());
    for (pair, bias) in pairs.iter_mut().zip(bias.as_chunks::<2>().0) {
        let [x, y] = Bf16x2::from_bits(*pair).to_array();
        *pair = Bf16x2::from_f32([activate(x.to_f32(), bias[0]), activate(y.to_f32(), bias[1])])
            .to_bits();
    }
    to.set([pairs]);
}

struct Bench {
    device: Device,
    cublas: Cublas,
    filter: String,
}

type Side<'a, T> = &'a dyn Fn(&Buffer<T>, &Buffer<T>, &mut Buffer<T>) -> Result<(), Error>;

impl Bench {
    fn random<T: Number>(&self, len: usize, seed: u64) -> Result<Buffer<T>, Error> {
        let mut values = self.device.uninit(len)?;
        self.device.launch(len.min(1 << 20), randomise(&mut values, seed))?;
        Ok(values)
    }

    /// The sides take turns, so that both meet the same clocks and heat.
    fn race<T: Number>(
        &self,
        name: &str,
        [m, n, k]: [usize; 3],
        target: &str,
        sides: [Side<'_, T>; 2],
    ) -> Outcome {
        let name = format!("{name} {m}x{n}x{k}");
        if !name.contains(&self.filter) {
            return Ok(());
        }
        let (a, b) = (self.random(m * k, 1)?, self.random(k * n, 2)?);
        let (mut c, mut expected) = (self.random(m * n, 3)?, self.random(m * n, 4)?);
        sides[0](&a, &b, &mut c)?;
        sides[1](&a, &b, &mut expected)?;
        self.device.launch(1 << 18, compare(&c, &expected))?;
        self.device.synchronize().map_err(|error| format!("{name}: {error}"))?;

        let mut time = |side: Side<'_, T>, repeats: usize| -> Result<f64, Error> {
            // One ahead of the clock, so that the first launch's latency does not count.
            side(&a, &b, &mut c)?;
            let all = self.device.time(|| (0..repeats).try_for_each(|_| side(&a, &b, &mut c)))?;
            Ok(all.as_secs_f64() / repeats as f64)
        };
        let repeats = (BATCH / time(sides[1], 1)?).ceil() as usize;
        let mut times = [Vec::new(), Vec::new()];
        for turn in 0..2 * TURNS {
            let side = (turn + turn / 2) % 2;
            times[side].push(time(sides[side], repeats)?);
        }
        // The clock drifts as the GPU meets its power limit, so each turn gives its own ratio.
        let ratio =
            median(times[0].iter().zip(&times[1]).map(|(ours, theirs)| ours / theirs).collect());
        let [ours, theirs] = times.map(median);
        let rate = 2e-12 * (m * n * k) as f64 / ours;
        let (ours, theirs) = (1e6 * ours, 1e6 * theirs);
        println!("{name:<40} {ours:9.1} {rate:8.1} {theirs:11.1} {ratio:6.3} {target:>7}");
        Ok(())
    }

    fn cublas<T>(
        &self,
        size: [usize; 3],
        transposed: bool,
    ) -> impl Fn(&Buffer<T>, &Buffer<T>, &mut Buffer<T>) -> Result<(), Error> {
        move |a, b, c| {
            self.cublas.multiply(size, (a, b), transposed, c);
            Ok(())
        }
    }

    fn plain<T: Number>(&self, name: &str, size @ [m, n, k]: [usize; 3], target: &str) -> Outcome {
        let ours: Side<'_, T> = &|a, b, c| {
            gemm(
                &self.device,
                1.0,
                Matrix::new(a, m, k),
                Matrix::new(b, k, n),
                0.0,
                Matrix::new(c, m, n),
            )
        };
        self.race(name, size, target, [ours, &self.cublas(size, false)])
    }

    fn transposed(&self, size @ [m, n, k]: [usize; 3]) -> Outcome {
        let ours: Side<'_, bf16> = &|a, b, c| {
            let (a, b) = (Matrix::new(a, m, k), Matrix::new(b, n, k).t());
            gemm(&self.device, 1.0, a, b, 0.0, Matrix::new(c, m, n))
        };
        self.race("bf16, b transposed", size, "", [ours, &self.cublas(size, true)])
    }

    fn fused(&self, size @ [m, n, k]: [usize; 3], target: &str) -> Outcome {
        let bias = self.random::<f32>(n, 5)?;
        let ours: Side<'_, bf16> = &|a, b, c| {
            let (a, b, c) = (Matrix::new(a, m, k), Matrix::new(b, k, n), Matrix::new(c, m, n));
            gemm_with(&self.device, 1.0, a, b, 0.0, c, &bias, |x, _, column, bias| {
                activate(x, bias[column])
            })
        };
        let theirs: Side<'_, bf16> = &|a, b, c| {
            self.cublas.multiply(size, (a, b), false, c);
            self.device
                .launch(Grid::covering((n / 8, m), 256), elementwise(&mut c.cast_mut()?, &bias))
        };
        self.race("bf16, bias and GELU", size, target, [ours, theirs])
    }
}

fn main() -> Outcome {
    let device = Device::auto()?;
    device.synchronize()?;
    let filter = std::env::args().nth(1).unwrap_or_default();
    let bench = Bench { cublas: Cublas::on(&device)?, device, filter };
    println!("{}", bench.device);
    println!(
        "{:<40} {:>9} {:>8} {:>11} {:>6} {:>7}",
        "", "ours, µs", "TFLOP/s", "cuBLAS, µs", "ratio", "at most"
    );
    bench.plain::<f32>("f32", [4096; 3], "1.11")?;
    bench.plain::<bf16>("bf16", [4096; 3], "1.09")?;
    bench.plain::<bf16>("bf16", [8192; 3], "1.09")?;
    bench.fused([8192, 8192, 1024], "0.91")?;
    bench.transposed([4096; 3])?;
    bench.transposed([8192; 3])?;
    for size in [[8192, 8192, 1024], [2048; 3], [1024; 3], [4000; 3], [4095; 3]] {
        bench.plain::<bf16>("bf16", size, "")?;
    }
    Ok(())
}
