//! `kernel-array` beside CuPy and NumPy, which it runs with `python3`.
//!
//! With `--numpy-hard`, NumPy takes on its own hard overlap case too, which is slow.

use kernel_array::prelude::*;
use kernel_array::{Error, shares_memory};
use kernel_benches::{Outcome, median, random_floats};
use kernel_runtime::Device;
use std::collections::HashMap;
use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::Instant;

kernel_runtime::compile_kernels!();

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SIDE: usize = 8192;
const LEN: usize = SIDE * SIDE;
const BATCHES: usize = 7;
const REPEATS: usize = 10;

/// The peers' seconds, by name.
fn peers() -> Result<HashMap<String, f64>> {
    let output = Command::new("python3")
        .args(["-c", include_str!("../../array_peers.py")])
        .args(std::env::args().skip(1))
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err("the peers failed; `python3` needs CuPy and NumPy".into());
    }
    let entry = |line: &str| {
        let (name, seconds) = line.split_once(' ').ok_or("a line has no time")?;
        Ok((name.into(), seconds.parse()?))
    };
    String::from_utf8(output.stdout)?.lines().map(entry).collect()
}

/// The median seconds of queued work, after a batch to warm up.
fn time<T>(
    device: &Device,
    mut work: impl FnMut() -> std::result::Result<T, Error>,
) -> Result<f64> {
    let mut samples = Vec::new();
    for _ in 0..=BATCHES {
        let mut outcome = Ok(());
        let batch = device.time(|| {
            outcome = (0..REPEATS).try_for_each(|_| work().map(drop));
            Ok(())
        })?;
        outcome?;
        samples.push(batch.as_secs_f64() / REPEATS as f64);
    }
    Ok(median(samples.split_off(1)))
}

fn check(name: &str, is_right: bool) -> Outcome {
    if is_right { Ok(()) } else { Err(format!("{name} gave a wrong result").into()) }
}

fn saxpy(a: f32, x: &ArrayView<f32, Ix1>, y: &mut Array1<f32>) -> std::result::Result<(), Error> {
    Zip::from(y).and(x).for_each(move |y, x| *y += a * x)
}

fn kernels(device: &Device, peers: &HashMap<String, f64>) -> Outcome {
    let [host_m, host_y] = [1, 2].map(|seed| random_floats(seed, LEN, 0.0..1.0));
    let m = Array::from_shape_slice(device, (SIDE, SIDE), &host_m)?;
    let (x, mut y) =
        (m.view().into_shape_with_order(LEN)?, Array::from_shape_slice(device, LEN, &host_y)?);

    saxpy(0.5, &x, &mut y)?;
    check(
        "saxpy",
        y.to_vec()?.into_iter().eq(host_m.iter().zip(host_y).map(|(x, y)| y + 0.5 * x)),
    )?;
    let symmetric = (0..LEN).map(|at| host_m[at] + host_m[at % SIDE * SIDE + at / SIDE]);
    check("m + m.T", (&m + m.t()).to_vec()?.into_iter().eq(symmetric))?;
    let mut sums = [vec![0.0; SIDE], vec![0.0; SIDE]];
    for (at, &value) in host_m.iter().enumerate() {
        sums[0][at % SIDE] += f64::from(value);
        sums[1][at / SIDE] += f64::from(value);
    }
    for (axis, exact) in sums.iter().enumerate() {
        let is_close = |(&ours, exact): (&f32, &f64)| (f64::from(ours) / exact - 1.0).abs() < 1e-5;
        check("a sum", m.sum_axis(Axis(axis))?.to_vec()?.iter().zip(exact).all(is_close))?;
    }

    let (from, mut to) = (x.as_slice().ok_or("no slice")?, device.uninit(LEN)?);
    let copy = time(device, || Ok(device.copy(&from, &mut to)?))?;
    println!("{device}: a copy moves {:.0} GB/s\n", 8.0 * LEN as f64 / copy / 1e9);
    println!(
        "| 2^26 `f32` | Ours (µs) | CuPy (µs) | Times as fast | Of the copy's bandwidth | Target |"
    );
    println!("|---|---|---|---|---|---|");
    let row = |name: &str, peer: &str, passes: f64, target: &str, ours: f64| {
        let (peer, share) = (peers[peer], 100.0 * passes / 2.0 * copy / ours);
        let times = format!("{:.1} | {:.1} | {:.2}", ours * 1e6, peer * 1e6, peer / ours);
        println!("| {name} | {times} | {share:.0}% | {target} |");
    };
    row("saxpy", "saxpy", 3.0, "1.5 times, and 92%", time(device, || saxpy(0.5, &x, &mut y))?);
    row("`m + m.T`", "transpose", 3.0, "2 times", time(device, || Ok(&m + m.t()))?);
    for axis in 0..2 {
        let ours = time(device, || m.sum_axis(Axis(axis)))?;
        row(
            &format!("Sum along axis {axis}"),
            &format!("sum{axis}"),
            1.0,
            "1.5 times, or 90%",
            ours,
        );
    }
    Ok(())
}

fn overlap(device: &Device, peers: &HashMap<String, f64>) -> Outcome {
    println!("\n| `shares_memory` | Ours | NumPy | Target |\n|---|---|---|---|");
    let x = Array1::<f32>::zeros(device, LEN)?;
    let (even, odd, calls) = (x.slice(s![..;2]), x.slice(s![1..;2]), 10_000);
    let batch = |_| {
        let start = Instant::now();
        for _ in 0..calls {
            check("x[::2]", !shares_memory(black_box(&even), black_box(&odd), Effort::Exact)?)?;
        }
        Ok(start.elapsed().as_secs_f64() / f64::from(calls))
    };
    let ours = median((0..BATCHES).map(batch).collect::<Result<_>>()?);
    let numpy = peers["interleaved"];
    println!("| `x[::2]`, `x[1::2]` | {:.0} ns | {:.0} ns | No slower |", ours * 1e9, numpy * 1e9);

    let memory = device.zeros::<i8>(192_163_377)?;
    let rest = memory.slice(64_023_025..);
    let a =
        ArrayView::from_shape(device, (1049, 1049, 1049).strides((36674, 61119, 85569)), &memory)?;
    let b = ArrayView::from_shape(device, (1049, 1049, 1).strides((12223, 12224, 1)), &rest)?;
    let decide = || -> Result<f64> {
        let start = Instant::now();
        check("the hard case", !shares_memory(&a, &b, Effort::Exact)?)?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    };
    // The pool keeps what it has taken, so the driver's free memory shows the peak.
    device.synchronize()?;
    device.trim()?;
    let context = cudarc::driver::CudaContext::new(0)?;
    let (before, first) = (context.mem_get_info()?.0, decide()?);
    let scratch = before.saturating_sub(context.mem_get_info()?.0) >> 20;
    let later = median((0..BATCHES).map(|_| decide()).collect::<Result<_>>()?);
    let numpy = peers.get("hard").map_or("not run".into(), |seconds| format!("{seconds:.1} s"));
    println!(
        "| NumPy's hard case | {later:.2} ms; the first call {first:.1} ms and {scratch} MiB | {numpy} | 1 s, and 256 MiB |"
    );
    Ok(())
}

fn main() -> Outcome {
    let (device, peers) = (Device::gpu(0)?, peers()?);
    kernels(&device, &peers)?;
    overlap(&device, &peers)
}
