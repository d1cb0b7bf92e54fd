//! Counts the bytes of a file on a GPU, or on the simulator where there is none.
//!
//! `cargo run --release --example histogram -- FILE`. With no file it reads its own executable.

use kernel_runtime::prelude::*;
use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// A file of any size goes through this much memory at a time. It also keeps counts within `u32`.
const PIECE: u64 = 256 << 20;

/// Each block counts in its own shared memory, then adds that to the totals.
#[kernel]
fn histogram(vectors: &[Vector4<u32>], tail: &[u8], totals: &[Slot<u64>]) {
    let bins = shared![u32; 256];
    let t = thread::idx().x as usize;
    bins[t].set(0);
    block::sync();

    let count = |byte: u8| bins[usize::from(byte)].atomic_add(1);
    for i in grid::stride(vectors.len()) {
        for byte in vectors[i].into_iter().flat_map(u32::to_le_bytes) {
            count(byte);
        }
    }
    for i in grid::stride(tail.len()) {
        count(tail[i]);
    }
    block::sync();
    totals[t].atomic_add(bins[t].get().into());
}

fn run() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os()
        .nth(1)
        .map_or_else(std::env::current_exe, |arg| Ok(PathBuf::from(arg)))?;
    let about_file = |error| format!("{}: {error}", path.display());
    let mut file = File::open(&path).map_err(about_file)?;

    let device = Device::auto()?;
    let mut totals = device.zeros::<u64>(256)?;
    // The first launch loads the kernel, which is no part of its speed.
    count_on(&device, &[], &mut totals)?;

    let (mut expected, mut time, mut piece) = ([0_u64; 256], Duration::ZERO, Vec::new());
    while file.by_ref().take(PIECE).read_to_end(&mut piece).map_err(about_file)? > 0 {
        time += count_on(&device, &piece, &mut totals)?;
        piece.drain(..).for_each(|byte| expected[usize::from(byte)] += 1);
    }
    let totals = totals.to_vec()?;
    if totals != expected {
        return Err(format!("{device} and the CPU disagree").into());
    }

    let (bytes, most) = (totals.iter().sum::<u64>(), totals.iter().fold(1, |most, &n| n.max(most)));
    let mut report = String::new();
    for (byte, &count) in (0..=u8::MAX).zip(&totals).filter(|(_, count)| **count > 0) {
        let (shown, bar) =
            (byte.escape_ascii().to_string(), "#".repeat((count * 40).div_ceil(most) as usize));
        report += &format!("{byte:3} {shown:4} {count:12} {bar}\n");
    }
    let speed = if bytes == 0 { 0.0 } else { bytes as f64 / time.as_secs_f64() / 1e9 };
    report += &format!("{bytes} bytes of {}, equal to the CPU's count\n", path.display());
    report += &format!("{speed:.3} GB/s on {device}\n");
    Ok(std::io::Write::write_all(&mut std::io::stdout(), report.as_bytes())?)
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

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("histogram: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
