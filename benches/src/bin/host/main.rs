//! The host runtime beside raw driver calls: launches, graph replays, copies and a pipeline.

mod raw;

use kernel_benches::median;
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, HostBuffer};
use rand::{RngExt, SeedableRng};
use std::time::Instant;

#[kernel]
fn nothing() {}

#[kernel]
fn accumulate(x: &[u32], y: &[Slot<u32>]) {
    let i = thread::global_index();
    if i < y.len() {
        y[i].set(y[i].get().wrapping_add(x[i]));
    }
}

#[derive(Params)]
struct Four<'a> {
    a: &'a [u32],
    b: &'a [u32],
    c: &'a [u32],
    sum: &'a [Slot<u32>],
}

#[kernel]
fn add_three(Four { a, b, c, sum }: Four<'_>) {
    let i = thread::global_index();
    if i < sum.len() {
        sum[i].set(a[i].wrapping_add(b[i]).wrapping_add(c[i]));
    }
}

fn scrambled(rounds: u32, value: u32) -> u32 {
    (0..rounds).fold(value, |value, _| {
        let value = value.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        value ^ value >> 15
    })
}

#[kernel]
fn scramble(rounds: u32, x: &[u32], y: &[Slot<u32>]) {
    let i = thread::global_index();
    if i < y.len() {
        y[i].set(scrambled(rounds, x[i]));
    }
}

/// Which side of a comparison runs.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Ours,
    Raw,
}

struct Bench {
    device: Device,
    raw: raw::Stream,
}

impl Bench {
    /// Prints a row, and gives our median in microseconds. A batch queues `work` `repeats` times
    /// and waits. The sides take turns to go first, after a batch each to warm up.
    fn compare(
        &self,
        (name, target): (&str, &str),
        (batches, repeats): (usize, usize),
        mut work: impl FnMut(Side) -> Result<(), Error>,
    ) -> Result<f64, Error> {
        // For each side: the time until the host has queued the work, and until it is done.
        let mut samples = [(); 2].map(|()| [Vec::new(), Vec::new()]);
        for batch in 0..=batches {
            let sides = [Side::Ours, Side::Raw];
            for side in [sides[batch % 2], sides[1 - batch % 2]] {
                let start = Instant::now();
                (0..repeats).try_for_each(|_| work(side))?;
                let queued = start.elapsed();
                match side {
                    Side::Ours => Stream::synchronize(&self.device)?,
                    Side::Raw => self.raw.synchronize(),
                }
                let times = [queued, start.elapsed()];
                for (all, time) in samples[side as usize].iter_mut().zip(times) {
                    all.extend((batch > 0).then(|| time.as_secs_f64() * 1e6 / repeats as f64));
                }
            }
        }
        let [[our_host, ours], [raw_host, raw]] = samples.map(|side| side.map(median));
        let (ratio, host) = (ours / raw, format!("{our_host:.2} | {raw_host:.2}"));
        println!("| {name} | {ours:.2} | {raw:.2} | {ratio:.3} | {target} | {host} |");
        Ok(ours)
    }
}

fn address<S: kernel_runtime::storage::Storage>(buffer: &Buffer<u32, S>) -> u64 {
    buffer.as_device_ptr().address()
}

fn random(len: usize) -> Vec<u32> {
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(len as u64);
    (0..len).map(|_| rng.random()).collect()
}

fn struct_launches(bench: &Bench) -> Result<(), Error> {
    const LEN: usize = 256;
    let (Bench { device, raw }, data) = (bench, random(3 * LEN));
    let [a, b, c] = &[0, 1, 2].map(|at| &data[at * LEN..][..LEN]);
    let expected = Vec::from_iter((0..LEN).map(|i| a[i].wrapping_add(b[i]).wrapping_add(c[i])));
    let (a, b, c) = (&device.upload(a)?, &device.upload(b)?, &device.upload(c)?);
    let (sum, theirs) = (&mut device.zeros(LEN)?, device.zeros::<u32>(LEN)?);
    let context = device.zeros::<u32>(64)?;
    device.synchronize()?;

    let ptx = device.kernel_info(&add_three(FourArgs { a, b, c, sum }))?.ptx;
    let same = raw::Function::load(ptx.expect("a GPU runs PTX"), c"add_three");
    let block = [a, b, c, &theirs].map(|buffer| [address(buffer), LEN as u64]).concat();
    bench.compare(
        ("Launch, a struct of four buffers; the same PTX", "1.05"),
        (101, 500),
        |side| {
            match side {
                Side::Ours => device.launch(LEN, add_three(FourArgs { a, b, c, sum }))?,
                Side::Raw => raw.launch_ours(same, LEN as u32, address(&context), &block),
            }
            Ok(())
        },
    )?;
    assert!(sum.to_vec()? == expected && theirs.to_vec()? == expected, "the sums are wrong");
    Ok(())
}

fn launches(bench: &Bench) -> Result<(), Error> {
    const LEN: usize = 256;
    let Bench { device, raw } = bench;
    let (empty, twin) = (raw::Function::twin(c"nothing"), raw::Function::twin(c"accumulate"));
    bench.compare(("Launch, no arguments", "1.05"), (101, 500), |side| {
        match side {
            Side::Ours => device.launch(Grid::new(1, 32), nothing())?,
            Side::Raw => raw.launch(empty, (1, 32), []),
        }
        Ok(())
    })?;

    let data = random(LEN);
    let (x, mut y, theirs) = (device.upload(&data)?, device.zeros(LEN)?, device.zeros(LEN)?);
    let context = device.zeros::<u32>(64)?;
    device.synchronize()?;
    let mut count = 0;
    let arguments = [address(&x), address(&theirs), LEN as u64];
    bench.compare(
        ("Launch, two buffers; raw has 20 bytes of arguments", "1.05"),
        (101, 500),
        |side| {
            match side {
                Side::Ours => device.launch(LEN, accumulate(&x, &mut y))?,
                Side::Raw => raw.launch(twin, (1, LEN as u32), arguments),
            }
            count += u32::from(side == Side::Ours);
            Ok(())
        },
    )?;

    // From here on both sides launch the same PTX with the same 40 bytes, which leaves the
    // runtime's own cost. The sums below would show it if rustc laid the arguments out otherwise.
    let ptx = device.kernel_info(&accumulate(&x, &mut y))?.ptx.expect("a GPU runs PTX");
    let (same, context) = (raw::Function::load(ptx, c"accumulate"), address(&context));
    let block = [address(&x), LEN as u64, address(&theirs), LEN as u64];
    let raw_launch = || raw.launch_ours(same, LEN as u32, context, &block);
    bench.compare(("Launch, two buffers; the same PTX", "1.05"), (101, 500), |side| {
        match side {
            Side::Ours => device.launch(LEN, accumulate(&x, &mut y))?,
            Side::Raw => raw_launch(),
        }
        count += u32::from(side == Side::Ours);
        Ok(())
    })?;
    bench.compare(("Launch and wait", ""), (41, 200), |side| {
        if side == Side::Raw {
            raw_launch();
            raw.synchronize();
            return Ok(());
        }
        count += 1;
        device.launch(LEN, accumulate(&x, &mut y))?;
        Stream::synchronize(device)
    })?;

    for (name, nodes) in [("Replay a graph of 1 launch", 1), ("Replay a graph of 20 launches", 20)]
    {
        let ours = device
            .record(|it| (0..nodes).try_for_each(|_| it.launch(LEN, accumulate(&x, &mut y))))?;
        let theirs = raw.capture(|| (0..nodes).for_each(|_| raw_launch()));
        bench.compare((name, "1.05"), (101, 200), |side| {
            match side {
                Side::Ours => device.replay(&ours)?,
                Side::Raw => raw.replay(&theirs),
            }
            count += if side == Side::Ours { nodes } else { 0 };
            Ok(())
        })?;
    }
    let expected: Vec<_> = data.iter().map(|x| x.wrapping_mul(count)).collect();
    assert!(y.to_vec()? == expected && theirs.to_vec()? == expected, "the sums are wrong");

    bench.compare(("Allocate and free 1 MiB", ""), (21, 1000), |side| {
        match side {
            Side::Ours => drop(device.uninit::<u8>(1 << 20)?),
            Side::Raw => raw.allocate_and_free(1 << 20),
        }
        Ok(())
    })?;
    Ok(())
}

/// Gives the gigabytes a second each way. Both sides use the same memory.
fn copies(
    bench: &Bench,
    input: &HostBuffer<u32>,
    output: &mut HostBuffer<u32>,
) -> Result<[f64; 2], Error> {
    let (Bench { device, raw }, bytes) = (bench, 4 * input.len());
    let mut x = device.uninit(input.len())?;
    device.copy(input, &mut x)?;
    device.copy(&x, output)?;
    assert!(*input.read()? == *output.read()?, "the copies are wrong");
    let up = bench.compare(("Pinned upload, 256 MiB", "1.03"), (11, 2), |side| {
        match side {
            Side::Ours => device.copy(input, &mut x)?,
            Side::Raw => raw.upload(address(input), address(&x), bytes),
        }
        Ok(())
    })?;
    let down = bench.compare(("Pinned download, 256 MiB", "1.03"), (11, 2), |side| {
        match side {
            Side::Ours => device.copy(&x, output)?,
            Side::Raw => raw.download(address(&x), address(output), bytes),
        }
        Ok(())
    })?;
    Ok([up, down].map(|microseconds| bytes as f64 / microseconds / 1e3))
}

/// Uploads, computes and downloads in chunks. Gives how much faster three streams are than one.
fn pipeline(
    bench: &Bench,
    input: &HostBuffer<u32>,
    output: &mut HostBuffer<u32>,
) -> Result<f64, Error> {
    const CHUNK: usize = 1 << 21;
    const SLOTS: usize = 3;
    // About as long to compute a chunk as to copy it.
    const ROUNDS: u32 = 400;
    let (device, twin) = (&bench.device, raw::Function::twin(c"scramble"));
    let slot = |_| Ok((device.uninit::<u32>(CHUNK)?, device.uninit::<u32>(CHUNK)?));
    let mut slots = (0..SLOTS).map(slot).collect::<Result<Vec<_>, Error>>()?;
    let (first, second) = (device.stream()?, device.stream()?);
    let (raw_first, raw_second) = (raw::Stream::new(), raw::Stream::new());
    let events = [(); SLOTS].map(|()| [(); 3].map(|()| raw::Event::new()));
    device.synchronize()?;

    let mut run = |side: Side, overlap: bool, output: &mut HostBuffer<u32>| {
        // The bench waits for the last of the three.
        let ours = if overlap { [&first, &second, &**device] } else { [&**device; 3] };
        let raw = if overlap { [&raw_first, &raw_second, &bench.raw] } else { [&bench.raw; 3] };
        for (i, (from, mut to)) in input.chunks(CHUNK).zip(output.chunks_mut(CHUNK)).enumerate() {
            let (x, y) = &mut slots[i % SLOTS];
            if side == Side::Ours {
                ours[0].copy(&from, x)?;
                ours[1].launch(CHUNK, scramble(ROUNDS, &*x, &mut *y))?;
                ours[2].copy(y, &mut to)?;
                continue;
            }
            let [uploaded, computed, downloaded] = &events[i % SLOTS];
            let stage = |n: usize, after: &[&raw::Event], done, work: &dyn Fn(&raw::Stream)| {
                after.iter().filter(|_| overlap).for_each(|event| raw[n].wait(event));
                work(raw[n]);
                overlap.then(|| raw[n].record(done));
            };
            let (x, y) = (address(x), address(y));
            let (grid, arguments) =
                ((CHUNK as u32 / 256, 256), [x, y, CHUNK as u64, ROUNDS.into()]);
            stage(0, &[computed], uploaded, &|it| it.upload(address(&from), x, 4 * CHUNK));
            stage(1, &[uploaded, downloaded], computed, &|it| it.launch(twin, grid, arguments));
            stage(2, &[computed], downloaded, &|it| it.download(y, address(&to), 4 * CHUNK));
        }
        Ok(())
    };
    let name = "Pipeline of 256 MiB, one stream";
    let serial = bench.compare((name, ""), (7, 1), |side| run(side, false, output))?;
    let name = "Pipeline of 256 MiB, three streams";
    let overlapped = bench.compare((name, ""), (15, 1), |side| run(side, true, output))?;
    for side in [Side::Ours, Side::Raw] {
        output.write()?.fill(0);
        run(side, true, output)?;
        bench.raw.synchronize();
        let (input, output) = (input.read()?, output.read()?);
        let mut sample = input.iter().zip(output.iter()).step_by(1021);
        assert!(sample.all(|(&x, &y)| scrambled(ROUNDS, x) == y), "the pipeline is wrong");
    }
    Ok(serial / overlapped)
}

/// Microseconds until a small kernel is done while a large one fills the GPU.
fn latency(device: &Device, priority: u8) -> Result<f64, Error> {
    const LEN: usize = 1 << 24;
    let (urgent, x) = (device.stream_with_priority(priority)?, device.upload(&random(LEN))?);
    let mut y = device.uninit(LEN)?;
    let sample = |_| {
        device.launch(LEN, scramble(400, &x, &mut y))?;
        let start = Instant::now();
        urgent.launch(1, nothing())?;
        urgent.synchronize()?;
        let microseconds = start.elapsed().as_secs_f64() * 1e6;
        device.synchronize().map(|()| microseconds)
    };
    (0..11).map(sample).collect::<Result<_, _>>().map(median)
}

fn main() -> Result<(), Error> {
    const LEN: usize = 1 << 26;
    let bench = Bench { device: Device::gpu(0)?, raw: raw::Stream::new() };
    println!("{}: median microseconds, beside raw driver calls\n", bench.device);
    println!("| Work | Ours | Raw | Ratio | At most | Ours, queueing | Raw, queueing |");
    println!("|---|---|---|---|---|---|---|");
    launches(&bench)?;
    struct_launches(&bench)?;
    let (mut input, mut output) = (bench.device.pinned(LEN)?, bench.device.pinned(LEN)?);
    input.write()?.copy_from_slice(&random(LEN));
    let [up, down] = copies(&bench, &input, &mut output)?;
    let gain = pipeline(&bench, &input, &mut output)?;
    println!("\nPinned copies run at {up:.1} GB/s up and {down:.1} GB/s down.");
    println!("Three streams are {gain:.2} times as fast as one.");
    let (usual, high) = (latency(&bench.device, 0)?, latency(&bench.device, 5)?);
    println!(
        "Behind a large kernel a small one takes {usual:.0} µs, or {high:.0} µs with priority."
    );
    Ok(())
}
