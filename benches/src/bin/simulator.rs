//! The simulator on one core, beside plain Rust loops that do the same work.
//!
//! Each measurement is a process of its own, so that its peak memory is its own. That is read from
//! `/proc`, so this needs Linux.

use kernel_benches::{median, random_floats};
use kernel_runtime::Simulator;
use kernel_runtime::prelude::*;
use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const THREADS: usize = 1 << 24;
const BLOCK: usize = 256;

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < y.len() {
        y[i].set(a * x[i] + y[i].get());
    }
}

#[kernel]
fn tree_sums(x: &[f32], sums: &[Slot<f32>]) {
    let (tile, t) = (shared![f32; BLOCK], thread::idx().x as usize);
    tile[t].set(x[thread::global_index()]);
    for level in (0..BLOCK.ilog2()).rev() {
        block::sync();
        if t < 1 << level {
            tile[t].set(tile[t].get() + tile[t + (1 << level)].get());
        }
    }
    if t == 0 {
        sums[block::rank()].set(tile[0].get());
    }
}

#[kernel]
fn shuffle_sums(x: &[f32], sums: &[Slot<f32>]) {
    let (parts, mut sum) = (shared![f32; BLOCK / 32], x[thread::global_index()]);
    for delta in [16, 8, 4, 2, 1] {
        sum += warp::shuffle_down(sum, delta);
    }
    if warp::lane() == 0 {
        parts[warp::index() as usize].set(sum);
    }
    block::sync();
    if thread::idx().x == 0 {
        sums[block::rank()].set(parts.iter().map(|part| part.get()).sum());
    }
}

/// A figure from `/proc/self/status`, in bytes.
fn memory(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("no such field")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? * 1024.0)
}

/// Prints the seconds that the simulator and the loop take, and the bytes that a launch adds.
fn measure(work: &str, checks: bool, threads: usize) -> Result<()> {
    let device = Simulator::new().checks(checks).workers(1).memory(16 << 30).build()?;
    let x = random_floats(1, threads, 0.0..1.0);
    let outputs = if work == "saxpy" { threads } else { threads / BLOCK };
    let mut expected = random_floats(2, outputs, 0.0..1.0);
    let (input, mut output) = (device.upload(&x)?, device.upload(&expected)?);
    device.synchronize()?;
    // This resets the peak.
    std::fs::write("/proc/self/clear_refs", "5")?;
    let (before, grid) = (memory("VmRSS")?, Grid::covering(threads, BLOCK));

    let (mut simulated, mut plain) = (Vec::new(), Vec::new());
    for _ in 0..if work == "saxpy" && threads <= THREADS { 5 } else { 1 } {
        let start = Instant::now();
        match work {
            "saxpy" => device.launch(grid, saxpy(2.0, &input, &mut output))?,
            "tree sum" => device.launch(grid, tree_sums(&input, &mut output))?,
            _ => device.launch(grid, shuffle_sums(&input, &mut output))?,
        }
        device.synchronize()?;
        simulated.push(start.elapsed().as_secs_f64());

        let (start, a) = (Instant::now(), black_box(2.0));
        if work == "saxpy" {
            expected.iter_mut().zip(&x).for_each(|(y, x)| *y += a * x);
        } else {
            expected.iter_mut().zip(x.chunks(BLOCK)).for_each(|(sum, x)| *sum = x.iter().sum());
        }
        black_box(&mut expected);
        plain.push(start.elapsed().as_secs_f64());
    }
    let added = (memory("VmHWM")? - before).max(0.0);
    let tolerance = if work == "saxpy" { 0.0 } else { 1e-3 };
    let close = |(got, expected): (f32, f32)| (got - expected).abs() <= tolerance;
    assert!(output.to_vec()?.into_iter().zip(expected).all(close), "{work} gave wrong results");
    println!("{} {} {added}", median(simulated), median(plain));
    Ok(())
}

fn main() -> Result<ExitCode> {
    if let [work, checks, threads] = &Vec::from_iter(std::env::args().skip(1))[..] {
        return measure(work, checks.parse()?, threads.parse()?).map(|()| ExitCode::SUCCESS);
    }
    println!(
        "| Work | Checks | Threads | ms | Times the loop | Million threads/s | Bytes/thread |"
    );
    println!("|---|---|---|---|---|---|---|");
    let row = |work: &str, checks: bool, threads: usize| -> Result<[f64; 3]> {
        let arguments = [work, &checks.to_string(), &threads.to_string()];
        let output = Command::new(std::env::current_exe()?).args(arguments).output()?;
        let text = String::from_utf8(output.stdout)?;
        let [time, plain, bytes] =
            Vec::from_iter(text.split_whitespace().flat_map(str::parse::<f64>))[..]
        else {
            return Err(String::from_utf8(output.stderr)?.into());
        };
        let (ratio, rate, bytes) =
            (time / plain, threads as f64 / time / 1e6, bytes / threads as f64);
        let checks = if checks { "on" } else { "off" };
        println!(
            "| {work} | {checks} | {threads} | {:.0} | {ratio:.1} | {rate:.1} | {bytes:.2} |",
            time * 1e3
        );
        Ok([ratio, rate, bytes])
    };
    let (unchecked, checked) = (row("saxpy", false, THREADS)?, row("saxpy", true, THREADS)?);
    let large = [row("saxpy", false, 10 * THREADS)?, row("saxpy", true, 10 * THREADS)?];
    row("tree sum", false, THREADS)?;
    row("shuffle sum", false, THREADS)?;
    row("tree sum", true, THREADS / 4)?;
    row("shuffle sum", true, THREADS / 4)?;

    let linear = large[0][1] >= unchecked[1] / 1.5 && large[1][1] >= checked[1] / 1.5;
    // Speeds vary severalfold from one CPU to another, so only what holds on any is a target.
    let targets = [
        ("checks take at most 32 bytes a word", checked[2].max(large[1][2]) <= 32.0),
        ("ten times the size takes at most 15 times as long", linear),
    ];
    println!();
    targets
        .iter()
        .for_each(|(target, met)| println!("{}: {target}", if *met { "met" } else { "MISSED" }));
    Ok(if targets.iter().all(|(_, met)| *met) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
