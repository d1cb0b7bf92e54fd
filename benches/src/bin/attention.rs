//! Attention beside the fastest back end of PyTorch's, which it runs with `python3`. The data is random
//! `bf16`, and some rows of each result are checked against `f64`.
//!
//! An argument keeps only the rows whose names contain it.

use kernel_algorithms::attention::{Attention, Heads};
use kernel_benches::{Outcome, geometric_mean, hashed, median};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, bf16};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// About how long a graph runs, in seconds, and how often it is timed. The peer has the same.
const BATCH: f64 = 4e-3;
const TURNS: usize = 7;

#[derive(Clone, Copy)]
struct Case {
    sequences: usize,
    heads: usize,
    key_heads: usize,
    queries: usize,
    keys: usize,
    size: usize,
    is_causal: bool,
}

impl Case {
    fn name(self) -> String {
        let Self { sequences, heads, key_heads, keys, size, .. } = self;
        let kind = if self.queries == 1 {
            "Decoding"
        } else if self.is_causal {
            "Causal"
        } else {
            "Full"
        };
        let grouped =
            if key_heads < heads { format!(", {key_heads} of keys") } else { String::new() };
        format!("{kind}, {sequences} × {heads} × {keys} × {size}{grouped}")
    }
}

fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (size, is_causal) in [(64, false), (64, true), (128, false), (128, true)] {
        for keys in [1024, 2048, 4096, 8192, 16384] {
            let (sequences, heads) = (16384 / keys, 16);
            cases.push(Case {
                sequences,
                heads,
                key_heads: heads,
                queries: keys,
                keys,
                size,
                is_causal,
            });
        }
    }
    cases.push(Case {
        sequences: 1,
        heads: 32,
        key_heads: 8,
        queries: 3000,
        keys: 3000,
        size: 128,
        is_causal: true,
    });
    for [sequences, heads, key_heads, keys, size] in [
        [1, 12, 12, 1024, 64],
        [32, 16, 16, 4096, 64],
        [1, 32, 8, 4096, 128],
        [1, 32, 8, 32768, 128],
        [8, 32, 8, 4096, 128],
        [64, 32, 8, 1024, 128],
        [16, 32, 32, 2048, 128],
    ] {
        cases.push(Case { sequences, heads, key_heads, queries: 1, keys, size, is_causal: false });
    }
    cases
}

/// About normal, with a variance of 1.
#[inline]
fn element(seed: u64, at: usize) -> bf16 {
    bf16::from_f32(hashed(seed, at) + hashed(seed + 10, at) + hashed(seed + 20, at))
}

#[kernel]
fn randomise(values: &mut Exclusive<bf16>, seed: u64) {
    for (at, value) in values.iter_mut() {
        *value = element(seed, at);
    }
}

/// Compares the first, the last and another row of the result with `f64`.
fn check(case: Case, out: &Buffer<bf16>) -> Outcome {
    let Case { heads, key_heads, queries, keys, size, .. } = case;
    let token =
        |seed, row: usize| (0..size).map(move |at| f64::from(element(seed, row * size + at)));
    let rows = out.len() / size;
    for row in [0, rows * 5 / 13, rows - 1] {
        let (first, q) =
            (row / queries / (heads / key_heads) * keys, Vec::from_iter(token(1, row)));
        let (mut expected, mut sum) = (vec![0.0; size], 0.0);
        for key in first..first + if case.is_causal { row % queries + 1 } else { keys } {
            let score: f64 = token(2, key).zip(&q).map(|(k, q)| k * q).sum();
            let weight = (score / (size as f64).sqrt()).exp();
            expected.iter_mut().zip(token(3, key)).for_each(|(total, v)| *total += weight * v);
            sum += weight;
        }
        let found = out.slice(row * size..(row + 1) * size).to_vec()?;
        let error: f64 =
            found.iter().zip(&expected).map(|(&x, y)| (f64::from(x) * sum - y).powi(2)).sum();
        let error = (error / expected.iter().map(|y| y * y).sum::<f64>()).sqrt();
        if error.is_nan() || error > 0.01 {
            return Err(
                format!("{}: row {row} has a relative error of {error}", case.name()).into()
            );
        }
    }
    Ok(())
}

type Side<'a> = &'a dyn Fn(
    &Stream,
    [Heads<&Buffer<bf16>>; 3],
    Heads<&mut Buffer<bf16>>,
) -> std::result::Result<(), Error>;

/// The median seconds of `work`, in a graph.
fn time(device: &Device, case: Case, work: Side<'_>) -> Result<f64> {
    let of_queries = [case.sequences, case.heads, case.queries];
    let of_keys = [case.sequences, case.key_heads, case.keys];
    let random = |shape: [usize; 3], seed| -> Result<_> {
        let mut values = device.uninit(shape.iter().product::<usize>() * case.size)?;
        device.launch(values.len(), randomise(&mut values, seed))?;
        Ok(values)
    };
    let (q, k, v, mut out) =
        (random(of_queries, 1)?, random(of_keys, 2)?, random(of_keys, 3)?, random(of_queries, 4)?);
    let inputs = [Heads::new(&q, of_queries), Heads::new(&k, of_keys), Heads::new(&v, of_keys)];
    work(device, inputs, Heads::new(&mut out, of_queries))?;
    check(case, &out)?;
    let mut queue = |stream: &Stream| work(stream, inputs, Heads::new(&mut out, of_queries));
    let repeats = (BATCH / device.time(|| queue(device))?.as_secs_f64()).ceil() as usize;
    let graph = device.record(|stream| (0..repeats).try_for_each(|_| queue(stream)))?;
    let mut samples = Vec::new();
    for _ in 0..TURNS {
        device.replay(&graph)?;
        samples.push(device.time(|| device.replay(&graph))?.as_secs_f64() / repeats as f64);
    }
    Ok(median(samples))
}

/// Our seconds. Decoding reads its length on the device.
fn ours<const SIZE: usize>(device: &Device, case: Case) -> Result<f64> {
    let length = device.upload(&[case.keys as u32])?;
    let attention = match case {
        Case { queries: 1, .. } => Attention::<SIZE>::new().with_lengths(&length),
        Case { is_causal: true, .. } => Attention::new().causal(),
        _ => Attention::new(),
    };
    time(device, case, &|stream, [q, k, v], out| attention.run(stream, q, k, v, out))
}

/// PyTorch's seconds, and the back end that took them.
fn theirs(peer: &mut Child, case: Case) -> Result<(f64, String)> {
    let Case { sequences, heads, key_heads, queries, keys, size, is_causal } = case;
    let (Some(input), Some(output)) = (&mut peer.stdin, &mut peer.stdout) else {
        unreachable!("both are piped")
    };
    writeln!(
        input,
        "{sequences} {heads} {key_heads} {queries} {keys} {size} {}",
        u8::from(is_causal)
    )?;
    let mut line = String::new();
    BufReader::new(output).read_line(&mut line)?;
    let (seconds, name) =
        line.trim().split_once(' ').ok_or("the peer failed; `python3` needs PyTorch")?;
    Ok((seconds.parse()?, name.into()))
}

fn main() -> Outcome {
    let (device, filter) = (Device::gpu(0)?, std::env::args().nth(1).unwrap_or_default());
    let mut peer = Command::new("python3")
        .args([
            "-c",
            include_str!("../../attention_peer.py"),
            &BATCH.to_string(),
            &TURNS.to_string(),
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    println!("{device}\n");
    println!(
        "| Sequences × heads × keys × size | Ours (µs) | TFLOP/s | PyTorch (µs) | Its back end | Ratio |"
    );
    println!("|---|---|---|---|---|---|");
    let mut ratios = [Vec::new(), Vec::new()];
    for case in cases().into_iter().filter(|case| case.name().contains(&filter)) {
        let (peer, back_end) = theirs(&mut peer, case)?;
        let ours =
            if case.size == 64 { ours::<64>(&device, case) } else { ours::<128>(&device, case) }?;
        let products = case.sequences * case.heads * case.queries * case.keys * case.size;
        let rate = if case.is_causal { 2e-12 } else { 4e-12 } * products as f64 / ours;
        let (name, ratio) = (case.name(), ours / peer);
        println!(
            "| {name} | {:.1} | {rate:.0} | {:.1} | {back_end} | {ratio:.2} |",
            1e6 * ours,
            1e6 * peer
        );
        ratios[usize::from(case.queries == 1)].push(ratio);
    }
    for (ratios, kind) in ratios.iter().zip(["prompts", "decoding"]).filter(|it| !it.0.is_empty()) {
        println!("| **Geometric mean of {kind}** | | | | | **{:.2}** |", geometric_mean(ratios));
    }
    peer.wait()?;
    Ok(())
}
