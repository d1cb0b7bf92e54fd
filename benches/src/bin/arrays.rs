//! `kernel-array` beside CuPy and NumPy, which it runs with `python3`.
//!
//! With `--numpy-hard`, NumPy takes on its own hard overlap case too, which is slow.

use kernel_array::ndarray::Dimension;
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
        let (name, seconds) = line.rsplit_once(' ').ok_or("a line has no time")?;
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
        let batch = device.time(|| (0..REPEATS).try_for_each(|_| work().map(drop)))?;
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

/// Prints rows, beside the peers and the time of a copy.
struct Table<'a> {
    device: &'a Device,
    peers: &'a HashMap<String, f64>,
    copy: f64,
}

impl Table<'_> {
    /// The work reads and writes `passes` times as many bytes as the matrix has.
    fn print(&self, name: &str, passes: f64, target: &str, ours: f64) {
        let (peer, share) = (self.peers[name], 100.0 * passes / 2.0 * self.copy / ours);
        let times = format!("{:.1} | {:.1} | {:.2}", ours * 1e6, peer * 1e6, ours / peer);
        println!("| `{name}` | {times} | {share:.0}% | {target} |");
    }

    /// Checks each element of the result against `exact` of its index in C order, and times it.
    fn row<D: Dimension>(
        &self,
        (name, passes, target): (&str, f64, &str),
        work: impl Fn() -> std::result::Result<Array<f32, D>, Error>,
        exact: impl Fn(usize) -> f64,
    ) -> Outcome {
        let is_close = |(at, &ours): (usize, &f32)| {
            let exact = exact(at);
            (f64::from(ours) - exact).abs() <= 1e-5 * exact
        };
        check(name, work()?.to_vec()?.iter().enumerate().all(is_close))?;
        self.print(name, passes, target, time(self.device, work)?);
        Ok(())
    }
}

fn kernels(device: &Device, peers: &HashMap<String, f64>) -> Outcome {
    let [host_m, host_y] = [1, 2].map(|seed| random_floats(seed, LEN, 0.0..1.0));
    let m = Array::from_shape_slice(device, (SIDE, SIDE), &host_m)?;
    let x = m.view().into_shape_with_order(LEN)?;
    let tall = m.view().into_shape_with_order((LEN / 4, 4))?;
    let mut y = Array::from_shape_slice(device, LEN, &host_y)?;

    let (from, mut to) = (x.as_slice().ok_or("no slice")?, device.uninit(LEN)?);
    let copy = time(device, || Ok(device.copy(&from, &mut to)?))?;
    let table = Table { device, peers, copy };
    println!("{device}: a copy moves {:.0} GB/s\n", 8.0 * LEN as f64 / copy / 1e9);
    println!("| 2^26 `f32` | Ours (µs) | CuPy (µs) | Ratio | Of the copy's rate | Target |");
    println!("|---|---|---|---|---|---|");

    saxpy(0.5, &x, &mut y)?;
    let exact = host_m.iter().zip(host_y).map(|(x, y)| y + 0.5 * x);
    check("saxpy", y.to_vec()?.into_iter().eq(exact))?;
    table.print("saxpy", 3.0, "0.67, and 92%", time(device, || saxpy(0.5, &x, &mut y))?);

    let at = |at: usize| f64::from(host_m[at]);
    let across = |i: usize| at(i % SIDE * SIDE + i / SIDE);
    let run = |first: usize, len: usize| (first..first + len).map(at).sum::<f64>();
    let columns = |width: usize| {
        let mut sums = vec![0.0; width];
        (0..LEN).for_each(|i| sums[i % width] += at(i));
        move |i: usize| sums[i]
    };
    let either = "0.67, or 90%";
    table.row(("m + m.T", 3.0, "0.50"), || Ok(&m + m.t()), |i| at(i) + across(i))?;
    table.row(("m.sum(0)", 1.0, either), || m.sum_axis(Axis(0)), columns(SIDE))?;
    table.row(("m.sum(1)", 1.0, either), || m.sum_axis(Axis(1)), |i| run(i * SIDE, SIDE))?;
    table.row(("m.sum()", 1.0, ""), || m.sum_axis(..), |_| run(0, LEN))?;
    table.row(("x.reshape(-1, 4).sum(0)", 1.0, ""), || tall.sum_axis(Axis(0)), columns(4))?;
    table.row(
        ("x.reshape(-1, 4).sum(1)", 1.25, ""),
        || tall.sum_axis(Axis(1)),
        |i| run(4 * i, 4),
    )?;
    table.row(("m + m[0]", 2.0, ""), || Ok(&m + m.row(0)), |i| at(i) + at(i % SIDE))?;
    let (even, odd) = (x.slice(s![..;2]), x.slice(s![1..;2]));
    table.row(("x[::2] + x[1::2]", 1.5, ""), || Ok(even + odd), |i| run(2 * i, 2))?;
    let (head, tail) = (x.slice(s![..-1]), x.slice(s![1..]));
    table.row(("x[:-1] + x[1:]", 2.0, ""), || Ok(head + tail), |i| run(i, 2))?;
    let few = x.slice(s![..1024]);
    table.row(("x[:1024] + x[:1024]", 0.0, ""), || Ok(few + few), |i| 2.0 * at(i))?;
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
