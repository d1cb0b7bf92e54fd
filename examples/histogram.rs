//! Counts the bytes of a file: atomics in shared memory, wide loads, and slices of a buffer.

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use kernel_algorithms::random::{Xoroshiro128Plus, rand_core::SeedableRng};
use kernel_examples::sized;
use kernel_runtime::prelude::*;
use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

/// Counts how often each byte occurs in a file
#[derive(clap::Args)]
struct Args {
    /// The file [default: random bytes]
    file: Option<PathBuf>,
    /// The size of the random input, such as 64MiB
    #[arg(long, conflicts_with = "file")]
    size: Option<ByteSize>,
}

/// A file of any size goes through this much memory at a time. It also keeps counts within `u32`.
const PIECE: u64 = 256 << 20;

/// Each block counts in its own shared memory, then adds that to the totals.
#[kernel]
fn histogram(vectors: &[Vector4<u32>], tail: &[u8], totals: &[Slot<u64>]) {
    let bins = shared![u32; 256];
    let t = thread::idx().x as usize;
    bins[t].set(0);
    block::sync();

    let count = |byte: u8| _ = bins[usize::from(byte)].atomic_add(1);
    for i in grid::stride(vectors.len()) {
        vectors[i].into_iter().flat_map(u32::to_le_bytes).for_each(count);
    }
    for i in grid::stride(tail.len()) {
        count(tail[i]);
    }
    block::sync();
    totals[t].atomic_add(bins[t].get().into());
}

fn run(device: &Device, args: Args) -> Result<()> {
    let name = args.file.as_ref().map_or("random input".into(), |path| path.display().to_string());
    let size = args.size.unwrap_or(sized(device, ByteSize::mib(4), ByteSize::mib(512))).as_u64();
    let mut input: Box<dyn Read> = match &args.file {
        Some(path) => Box::new(File::open(path).context(name.clone())?),
        None => Box::new(rand::RngReader(Xoroshiro128Plus::seed_from_u64(1)).take(size)),
    };

    let mut totals = device.zeros::<u64>(256)?;
    // The first launch loads the kernel, which is no part of its speed.
    count_on(device, &[], &mut totals)?;

    let (mut expected, mut time, mut piece) = ([0_u64; 256], Duration::ZERO, Vec::new());
    while input.by_ref().take(PIECE).read_to_end(&mut piece).context(name.clone())? > 0 {
        time += count_on(device, &piece, &mut totals)?;
        piece.drain(..).for_each(|byte| expected[usize::from(byte)] += 1);
    }
    let totals = totals.to_vec()?;
    ensure!(totals == expected, "{device} and the CPU disagree");

    let (bytes, most) = (totals.iter().sum::<u64>(), totals.iter().fold(1, |most, &n| n.max(most)));
    let mut report = String::new();
    for (byte, &count) in (0..=u8::MAX).zip(&totals).filter(|(_, count)| **count > 0) {
        let (shown, bar) =
            (byte.escape_ascii().to_string(), "#".repeat((count * 40).div_ceil(most) as usize));
        report += &format!("{byte:3} {shown:4} {count:12} {bar}\n");
    }
    let speed = if bytes == 0 { 0.0 } else { bytes as f64 / time.as_secs_f64() / 1e9 };
    report += &format!("counted {bytes} bytes of {name} at {speed:.3} GB/s on {device}\n");
    report += "checked: the CPU has the same counts\n";
    Ok(std::io::stdout().write_all(report.as_bytes())?)
}

/// Adds the counts of `bytes` to `totals`, and gives the kernel's time.
fn count_on(
    device: &Device,
    bytes: &[u8],
    totals: &mut Buffer<u64>,
) -> Result<Duration, kernel_runtime::Error> {
    let data = device.upload(bytes)?;
    let whole = bytes.len() / 16 * 16;
    let (head, tail) = (data.slice(..whole), data.slice(whole..));
    let vectors = head.cast()?;
    let blocks = vectors.len().div_ceil(1024).clamp(1, device.info().multiprocessors as usize * 8);
    device.time(|| device.launch(Grid::new(blocks, 256), histogram(&vectors, &tail, totals)))
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
