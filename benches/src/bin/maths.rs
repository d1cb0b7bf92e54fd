//! The portable maths functions beside libdevice's, as nvcc compiles them. Arguments name the ones
//! to run, as in `tanh_f32`.
//!
//! Each thread sums a function at 64 points, so that arithmetic and not memory sets the time. The
//! kernels use the portable bodies whether or not the build has libdevice.

use kernel_algorithms::gemm::{Matrix, gemm_with};
use kernel_benches::{Outcome, Twin, median, random_floats};
use kernel_runtime::__private::portable_maths;
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, bf16};
use std::ops::Range;
use std::time::Instant;

const LEN: usize = 1 << 20;
const STEPS: u32 = 64;
const ROUNDS: usize = 7;
const LAUNCHES: i32 = 8;

/// Takes the inputs' address, the step, the sums' address, the length and a number of launches.
type Launch = unsafe extern "C" fn(u64, f64, u64, i32, i32) -> i32;

struct Bench {
    device: Device,
    twin: Twin,
    only: Vec<String>,
    ratios: Vec<f64>,
}

impl Bench {
    fn skips(&self, name: &str) -> bool {
        !self.only.is_empty() && !self.only.iter().any(|only| only == name)
    }

    /// Times `ours` and its twin over `range`. The sums may differ by `tolerance`, relative to the
    /// larger of the sum and the number of its terms.
    fn race<T: Pod + From<f32> + Into<f64>>(
        &mut self,
        name: &str,
        range: Range<f32>,
        tolerance: f64,
        ours: impl Fn(&Device, &Buffer<T>, T, &mut Buffer<T>) -> Result<(), Error>,
    ) -> Outcome {
        if self.skips(name) {
            return Ok(());
        }
        let (device, step) = (&self.device, (range.end - range.start) / 65536.0);
        let starts = random_floats(1, LEN / 16, range.start..range.end - 2.0 * STEPS as f32 * step);
        let xs = device.upload(&Vec::from_iter(starts.into_iter().map(T::from)).repeat(16))?;
        let (mut sums, twins_sums) = (device.zeros::<T>(LEN)?, device.zeros::<T>(LEN)?);
        device.synchronize()?;

        // SAFETY: maths.cu exports a launcher of this type for each name.
        let launch: Launch = unsafe { self.twin.function(&format!("launch_{name}"))? };
        let (from, to) = (xs.as_device_ptr().address(), twins_sums.as_device_ptr().address());
        // SAFETY: both buffers have `LEN` elements of the twin's type, and the launcher waits.
        let theirs = || match unsafe { launch(from, step.into(), to, LEN as i32, LAUNCHES) } {
            0 => Ok(()),
            status => Err(format!("{name}'s twin failed with error {status}").into()),
        };
        let [ours, theirs] = times([
            &mut || {
                (0..LAUNCHES).try_for_each(|_| ours(device, &xs, step.into(), &mut sums))?;
                Ok(device.synchronize()?)
            },
            &mut { theirs },
        ])?;

        for (ours, theirs) in sums.to_vec()?.into_iter().zip(twins_sums.to_vec()?) {
            let (ours, theirs): (f64, f64) = (ours.into(), theirs.into());
            let agree = (ours - theirs).abs() <= tolerance * theirs.abs().max(STEPS.into());
            if !agree {
                return Err(format!("{name}: a sum is {ours}, and the twin's is {theirs}").into());
            }
        }
        println!("| {name} | {ours:.1} | {theirs:.1} | {:.3} |", ours / theirs);
        self.ratios.push(ours / theirs);
        Ok(())
    }

    /// A `bf16` GEMM whose epilogue is GELU, with the portable `tanh` and with the build's own.
    fn gelu(&self) -> Outcome {
        const SIZE: usize = 4096;
        const DEPTH: usize = 1024;
        if self.skips("gelu") {
            return Ok(());
        }
        let device = &self.device;
        let halves = random_floats(2, SIZE * DEPTH, -0.3..0.3).into_iter().map(bf16::from_f32);
        let a = device.upload(&Vec::from_iter(halves))?;
        let (a, bias) =
            (Matrix::new(&a, SIZE, DEPTH), device.upload(&random_floats(3, SIZE, -1.0..1.0))?);
        println!("\n| GEMM with GELU | First call (ms) | Time (µs) |\n|---|---|---|");
        let mut results = Vec::new();
        macro_rules! run {
            ($name:literal, |$x:ident| $value:expr) => {
                let mut c = device.zeros::<bf16>(SIZE * SIZE)?;
                let mut run = |launches| -> Outcome {
                    for _ in 0..launches {
                        let c = Matrix::new(&mut c, SIZE, SIZE);
                        gemm_with(device, 1.0, a, a.t(), 0.0, c, &bias, |x, _, column, bias| {
                            let $x = x + bias[column];
                            $value
                        })?;
                    }
                    Ok(device.synchronize()?)
                };
                let start = Instant::now();
                run(1)?;
                let first = start.elapsed().as_secs_f64() * 1e3;
                let [time] = times([&mut || run(LAUNCHES)])?;
                println!("| {} | {first:.0} | {time:.1} |", $name);
                results.push(c.slice(..64 * SIZE).to_vec()?);
            };
        }
        run!("libdevice, if the build has it", |x| gelu(x));
        run!("Portable", |x| {
            portable_maths();
            gelu(x)
        });
        run!("`with_fast_math`", |x| math::with_fast_math(|| gelu(x)));
        let agree = |(a, b): (&bf16, &bf16)| {
            (a.to_f32() - b.to_f32()).abs() <= 0.01 * a.to_f32().abs().max(1.0)
        };
        match results.iter().all(|result| results[0].iter().zip(result).all(agree)) {
            true => Ok(()),
            false => Err("the results of GELU differ".into()),
        }
    }
}

fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh())
}

/// The median microseconds of one launch for each of `runs`, which take turns.
fn times<const N: usize>(
    mut runs: [&mut dyn FnMut() -> Outcome; N],
) -> Result<[f64; N], Box<dyn std::error::Error>> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for (run, samples) in runs.iter_mut().zip(&mut samples) {
            let start = Instant::now();
            run()?;
            samples.push(start.elapsed().as_secs_f64() * 1e6 / f64::from(LAUNCHES));
        }
    }
    Ok(samples.map(median))
}

/// Defines a kernel and races it.
macro_rules! race {
    ($bench:ident, $name:ident, $float:ident, $range:expr, $tolerance:expr, |$x:ident, $y:ident| $value:expr) => {{
        #[kernel(fma)]
        #[allow(unused_variables, unused_assignments)]
        fn $name(xs: &[$float], step: $float, sums: &[Slot<$float>]) {
            portable_maths();
            let i = thread::global_index();
            if i < xs.len() {
                let (mut $x, mut $y, mut sum) = (xs[i], xs[xs.len() - 1 - i], 0.0);
                for _ in 0..STEPS {
                    unroll!(1);
                    sum += $value;
                    ($x, $y) = ($x + step, $y + step);
                }
                sums[i].set(sum);
            }
        }
        let name = concat!(stringify!($name), "_", stringify!($float));
        $bench.race::<$float>(name, $range, $tolerance, |device, xs, step, sums| {
            device.launch(Grid::new(LEN / 256, 256), $name(xs, step, sums))
        })?;
    }};
}

/// Takes rows of `name(range) = f32 value, f64 value;`, where one value may serve both.
macro_rules! functions {
    (@ $bench:ident $xy:tt $name:ident $range:expr, $value:expr) => {
        functions!(@ $bench $xy $name $range, $value, $value)
    };
    (@ $bench:ident [$x:ident $y:ident] $name:ident $range:expr, $single:expr, $double:expr) => {
        race!($bench, $name, f32, $range, 1e-4, |$x, $y| $single);
        race!($bench, $name, f64, $range, 1e-12, |$x, $y| $double);
    };
    ($bench:ident, |$x:ident, $y:ident| $($name:ident($range:expr) = $($value:expr),+;)*) => {
        $(functions!(@ $bench [$x $y] $name $range, $($value),+);)*
    };
}

fn main() -> Outcome {
    let (device, only) = (Device::gpu(0)?, std::env::args().skip(1).collect());
    println!("{device}\n\n| Function | Portable (µs) | CUDA C++ (µs) | Ratio |\n|---|---|---|---|");
    let mut bench = Bench { device, twin: Twin::load("maths")?, only, ratios: Vec::new() };
    functions! { bench, |x, y|
        exp(-20.0..20.0) = x.exp();
        exp2(-20.0..20.0) = x.exp2();
        exp10(-9.0..9.0) = math::exp10f(x), math::exp10(x);
        expm1(-4.0..4.0) = x.exp_m1();
        log(0.01..100.0) = x.ln();
        log2(0.01..100.0) = x.log2();
        log10(0.01..100.0) = x.log10();
        log1p(-0.9..4.0) = x.ln_1p();
        pow(0.1..8.0) = x.powf(y);
        // SAFETY: `y` is in range. C++ converts it with no check either.
        powi(0.1..8.0) = x.powi(unsafe { y.to_int_unchecked() });
        sin(-20.0..20.0) = x.sin();
        cos(-20.0..20.0) = x.cos();
        sincos(-20.0..20.0) = { let (sin, cos) = x.sin_cos(); sin + cos };
        tan(-1.5..1.5) = x.tan();
        asin(-1.0..1.0) = x.asin();
        acos(-1.0..1.0) = x.acos();
        atan(-4.0..4.0) = x.atan();
        atan2(-4.0..4.0) = x.atan2(y);
        sinh(-4.0..4.0) = x.sinh();
        cosh(-4.0..4.0) = x.cosh();
        tanh(-4.0..4.0) = x.tanh();
        asinh(-4.0..4.0) = math::asinhf(x), math::asinh(x);
        acosh(1.0..8.0) = math::acoshf(x), math::acosh(x);
        atanh(-0.99..0.99) = math::atanhf(x), math::atanh(x);
        erf(-4.0..4.0) = math::erff(x), math::erf(x);
        erfc(-4.0..4.0) = math::erfcf(x), math::erfc(x);
        normcdf(-6.0..6.0) = math::normcdff(x), math::normcdf(x);
        cbrt(-100.0..100.0) = x.cbrt();
        rsqrt(0.01..100.0) = math::rsqrtf(x), math::rsqrt(x);
        hypot(-100.0..100.0) = x.hypot(y);
        fmod(0.1..100.0) = x % y;
    }
    race!(bench, fast_exp, f32, -20.0..20.0, 1e-4, |x, y| math::fast_expf(x));
    race!(bench, fast_log, f32, 0.01..100.0, 1e-4, |x, y| math::fast_logf(x));
    race!(bench, fast_pow, f32, 0.1..8.0, 1e-4, |x, y| math::fast_powf(x, y));
    race!(bench, fast_sin, f32, -3.0..3.0, 1e-4, |x, y| math::fast_sinf(x));
    race!(bench, fast_tanh, f32, -4.0..4.0, 1e-4, |x, y| math::fast_tanhf(x));
    if !bench.ratios.is_empty() {
        let logs = bench.ratios.iter().map(|ratio| ratio.ln());
        println!(
            "| Geometric mean | | | {:.3} |",
            (logs.sum::<f64>() / bench.ratios.len() as f64).exp()
        );
    }
    bench.gelu()
}
