//! Gather, scatter and random fills of 16-bit floats beside PyTorch, which it runs with `python3`.
//!
//! The arguments are the powers of two to time, up to 28. The default is `24 28`. Gather and
//! scatter move 32-bit elements by `i64` indices, the only type that all of PyTorch's forms take.

use kernel_algorithms::random::{Float, Generator, Philox, fill_normal, fill_uniform};
use kernel_algorithms::{gather, scatter};
use kernel_benches::{Outcome, run_python, time};
use kernel_runtime::{Device, bf16, f16};
use std::collections::HashMap;

kernel_runtime::compile_kernels!();

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// PyTorch's seconds and checksum, by row.
type Peers = HashMap<String, (f64, u64)>;

fn peers(sizes: &[u32]) -> Result<Peers> {
    let source = include_str!("../../gather_fill_peers.py");
    let output = run_python(source, sizes.iter().map(u32::to_string), "PyTorch")?;
    let entry = |line: &str| match line.split('\t').collect::<Vec<_>>()[..] {
        [name, seconds, checksum] => Ok((name.into(), (seconds.parse()?, checksum.parse()?))),
        _ => Err(format!("the peer's line `{line}` must have three fields").into()),
    };
    output.lines().map(entry).collect()
}

/// A permutation of `0..len`, which is a power of two. The peer computes the same one.
fn shuffled(len: usize) -> Vec<i64> {
    let round = |x: i64, _| {
        let x = (x * 0x2C1B_3C6D + 1) & (len as i64 - 1);
        x ^ x >> 11
    };
    (0..len as i64).map(|position| (0..3).fold(position, round)).collect()
}

/// The rows for `2^bits` elements.
struct Table<'a> {
    device: &'a Device,
    peers: &'a Peers,
    bits: u32,
}

impl Table<'_> {
    /// `plain` is the time of a copy or a constant fill that moves as many bytes.
    fn print(&self, name: &str, ours: f64, plain: f64, checksum: u64) -> Outcome {
        let name = format!("2^{} {name}", self.bits);
        let (peer, peer_checksum) = self.peers[&name];
        if checksum != peer_checksum {
            return Err(format!("{name} differs from PyTorch's result").into());
        }
        let times = format!("{:.1} | {:.1} | {:.2}", ours * 1e6, peer * 1e6, ours / peer);
        println!("| {name} | {times} | {:.0}% |", 100.0 * plain / ours);
        Ok(())
    }

    fn copies(&self) -> Outcome {
        let (device, len) = (self.device, 1 << self.bits);
        let permutation = shuffled(len);
        let x = device.upload(&permutation.iter().map(|&x| x as u32).collect::<Vec<_>>())?;
        let mut y = device.uninit(len)?;
        // The indices are as many bytes as both sides of a copy.
        let plain = 2.0 * time(device, || device.copy(&x, &mut y))?;
        for (order, indices) in
            [("random", permutation), ("consecutive", (0..len as i64).collect())]
        {
            let indices = device.upload(&indices)?;
            for name in ["gather", "scatter"] {
                device.fill(&mut y, 0)?;
                let ours = time(device, || match name {
                    "gather" => gather(device, &x, &indices, &mut y),
                    _ => scatter(device, &x, &indices, &mut y),
                })?;
                let terms =
                    y.to_vec()?.into_iter().zip(0..).map(|(y, at)| u64::from(y) * (at % 101));
                self.print(&format!("{name}, {order}"), ours, plain, terms.sum())?;
            }
        }
        Ok(())
    }

    /// PyTorch draws other numbers, so the end of each fill is checked against the host's.
    fn fills<F: Float + Into<f32>>(&self, name: &str, ulp: f32) -> Outcome {
        let (device, len) = (self.device, 1_usize << self.bits);
        let (mut x, start) = (device.uninit::<F>(len)?, Philox::new(1, 0));
        let plain = time(device, || device.fill(&mut x, F::zeroed()))?;
        for (distribution, is_normal) in [("uniform", false), ("normal", true)] {
            let fill = if is_normal { fill_normal } else { fill_uniform };
            let ours = time(device, || fill(device, &mut x, &mut { start }))?;
            let (first, mut host) = (len.saturating_sub(1 << 20), start);
            host.skip(first as u64 / 2);
            let draw =
                || -> [F; 2] { if is_normal { host.normal_pair() } else { host.uniform_pair() } };
            let is_close = |(found, expected): (F, F)| {
                let (found, expected): (f32, f32) = (found.into(), expected.into());
                let bound = if is_normal { ulp * expected.abs() + 1.0 / 1024.0 } else { 0.0 };
                (found - expected).abs() <= bound
            };
            let (found, expected) =
                (x.slice(first..).to_vec()?, std::iter::repeat_with(draw).flatten());
            if !found.into_iter().zip(expected).all(is_close) {
                return Err(
                    format!("{distribution} `{name}` differs from the host's numbers").into()
                );
            }
            self.print(&format!("{distribution} `{name}`"), ours, plain, 0)?;
        }
        Ok(())
    }
}

fn main() -> Outcome {
    let sizes =
        std::env::args().skip(1).map(|bits| Ok(bits.parse()?)).collect::<Result<Vec<u32>>>()?;
    let sizes = if sizes.is_empty() { vec![24, 28] } else { sizes };
    let (device, peers) = (Device::gpu(0)?, peers(&sizes)?);
    println!("{device}\n");
    println!("| Elements | Ours (µs) | PyTorch (µs) | Ratio | Of a plain copy's or fill's rate |");
    println!("|---|---|---|---|---|");
    for bits in sizes {
        let table = Table { device: &device, peers: &peers, bits };
        table.copies()?;
        table.fills::<f16>("f16", f16::EPSILON.into())?;
        table.fills::<bf16>("bf16", bf16::EPSILON.into())?;
    }
    Ok(())
}
