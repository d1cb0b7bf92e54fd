//! Streams data of any size through a little memory. While the host reads one piece, the device
//! uploads, converts and downloads others.

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressStyle};
use kernel_algorithms::random::{Xoroshiro128Plus, rand_core::SeedableRng};
use kernel_examples::sized;
use kernel_runtime::{HostBuffer, bf16, prelude::*};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

/// Halves a file of raw little-endian f32, such as a model's weights, by rounding it to bf16
#[derive(clap::Args)]
struct Args {
    /// The file of f32 [default: random bits]
    file: Option<PathBuf>,
    /// The most memory that buffers may take, on the device and the host together, such as 64MiB
    #[arg(long)]
    memory: Option<ByteSize>,
    /// The size of the random input
    #[arg(long, conflicts_with = "file")]
    size: Option<ByteSize>,
    /// A new file for the bf16 [default: none is kept]
    #[arg(long)]
    output: Option<PathBuf>,
}

/// One piece each for the host, the upload, the kernel and the download.
const LANES: usize = 4;
/// An `f32` and a `bf16`, on each side of the bus.
const BYTES_PER_VALUE: usize = 12;

#[kernel]
fn narrow(input: &[f32], output: &mut Exclusive<bf16>) {
    for (i, out) in output.iter_mut() {
        *out = bf16::from_f32(input[i]);
    }
}

/// A stream, and room for one piece. Copies overlap other work only if the host's side is pinned.
struct Lane {
    stream: Stream,
    host: (HostBuffer<f32>, HostBuffer<bf16>),
    device: (Buffer<f32>, Buffer<bf16>),
    /// The values in flight.
    len: usize,
}

impl Lane {
    fn new(device: &Device, room: usize) -> Result<Self> {
        let stream = device.stream()?;
        let device = (stream.uninit(room)?, stream.uninit(room)?);
        Ok(Self { host: (stream.pinned(room)?, stream.pinned(room)?), device, stream, len: 0 })
    }

    /// Reads the next piece. At the input's end, that is empty.
    fn fill(&mut self, input: &mut dyn Read) -> Result<()> {
        let mut values = self.host.0.write()?;
        let mut room: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        let bytes = io::copy(&mut input.take(room.len() as u64), &mut room)? as usize;
        ensure!(bytes.is_multiple_of(4), "it ends in the middle of an f32");
        self.len = bytes / 4;
        Ok(())
    }

    /// Queues the piece's work, and returns at once.
    fn start(&mut self) -> Result<()> {
        let Self { stream, host, device, len } = self;
        let (mut wide, mut short) = (device.0.slice_mut(..*len), device.1.slice_mut(..*len));
        stream.copy(&host.0.slice(..*len), &mut wide)?;
        stream.launch(*len, narrow(&wide, &mut short))?;
        Ok(stream.copy(&short, &mut host.1.slice_mut(..*len))?)
    }

    /// Waits for this lane alone, checks its piece, and writes it.
    fn finish(&self, output: &mut dyn Write) -> Result<()> {
        let (wide, short) = (self.host.0.read()?, self.host.1.read()?);
        let (wide, short) = (&wide[..self.len], &short[..self.len]);
        let right = |(&x, y): (&f32, &bf16)| {
            (bf16::from_f32(x).to_bits() == y.to_bits()) | (x.is_nan() & y.is_nan())
        };
        ensure!(wide.iter().zip(short).map(right).fold(true, |a, b| a & b), "the CPU disagrees");
        output.write_all(bytemuck::cast_slice(short)).context("writing the output")
    }
}

fn run(device: &Device, args: Args) -> Result<()> {
    let memory = args.memory.unwrap_or(sized(device, ByteSize::mib(1), ByteSize::mib(48)));
    let name = args.file.as_ref().map_or("the input".into(), |path| path.display().to_string());
    let (mut input, size): (Box<dyn Read>, _) = if let Some(path) = &args.file {
        let file = File::open(path).context(name.clone())?;
        let about = file.metadata()?;
        ensure!(!about.is_dir(), "{name}: it is a folder");
        (Box::new(file), about.is_file().then_some(about.len()))
    } else {
        let size = args.size.unwrap_or(sized(device, ByteSize::mib(8), ByteSize::gib(1))).as_u64();
        (Box::new(rand::RngReader(Xoroshiro128Plus::seed_from_u64(1)).take(size)), Some(size))
    };
    ensure!(size.unwrap_or(0).is_multiple_of(4), "{name}: it ends in the middle of an f32");

    // Buffers take whole multiples of 256 bytes.
    let room = memory.as_u64() as usize / (LANES * BYTES_PER_VALUE) / 128 * 128;
    ensure!(room > 0, "--memory must be at least {} bytes", LANES * BYTES_PER_VALUE * 128);
    let room = size.map_or(room, |size| room.min(size as usize / 4 / LANES + 1));
    let mut lanes = (0..LANES).map(|_| Lane::new(device, room)).collect::<Result<Vec<_>>>()?;
    let mut output: Box<dyn Write> = match &args.output {
        Some(path) => Box::new(File::create_new(path).context(path.display().to_string())?),
        None => Box::new(io::sink()),
    };

    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec}")?;
    let bar = size.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style);
    for turn in (0..LANES).cycle() {
        let lane = &mut lanes[turn];
        lane.finish(&mut output)?;
        bar.inc(4 * lane.len as u64);
        lane.fill(&mut input).with_context(|| name.clone())?;
        lane.start()?;
        if lanes.iter().all(|lane| lane.len == 0) {
            break;
        }
    }
    bar.finish_and_clear();
    device.synchronize()?;

    let (done, time) = (ByteSize(bar.position()), bar.elapsed().as_secs_f64());
    println!("converted {done} within {memory} of memory, in {time:.2} s on {device}");
    ensure!(size.is_none_or(|size| size == done.as_u64()), "{name}: its size changed");
    println!("checked: every value is rounded as on the CPU");
    Ok(())
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
