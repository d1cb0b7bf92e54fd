//! Many threads launch, allocate and panic at once. Each error must reach its own stream, every
//! other result must be right, and memory must stay flat.
//!
//! `soak [launches=N] [threads=N] [panics=N] [device=D]`

use kernel_runtime::Error;
use kernel_runtime::prelude::*;
use rand::{RngExt, SeedableRng};
use std::sync::Barrier;
use std::time::Instant;

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Launches between two waits.
const CHAIN: usize = 25;
const MAX_LEN: usize = 256;

/// The run has this many parts, and memory is measured after each.
const PHASES: usize = 5;

/// What memory may grow by after the first part. That is 20 bytes a launch in a full run.
const SLACK: usize = 16 << 20;

/// `y = 3x + salt`. One thread reads `salt[probe]`, which panics if that is past the end.
#[kernel]
fn advance(probe: usize, salt: &[u32], x: &[u32], y: &[Slot<u32>]) {
    let i = thread::global_index();
    if i < y.len() {
        y[i].set(x[i].wrapping_mul(3).wrapping_add(salt[if i == 0 { probe } else { i }]));
    }
}

/// One chain of launches, each into a new buffer. Gives whether its panic, if any, came back.
fn chain(
    stream: &Stream,
    salt: (&Buffer<u32>, &[u32]),
    number: usize,
    panics: bool,
) -> Outcome<bool> {
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(number as u64);
    let mut model: Vec<u32> = (0..rng.random_range(1..=MAX_LEN)).map(|_| rng.random()).collect();
    let (failing, tag) = (panics.then(|| rng.random_range(0..CHAIN)), MAX_LEN + number);
    let mut x = stream.upload(&model)?;
    for link in 0..CHAIN {
        let mut y = stream.uninit(x.len())?;
        let probe = if failing == Some(link) { tag } else { 0 };
        stream.launch(x.len(), advance(probe, salt.0, &x, &mut y))?;
        model
            .iter_mut()
            .zip(salt.1)
            .for_each(|(x, &salt)| *x = x.wrapping_mul(3).wrapping_add(salt));
        x = y;
    }
    match x.to_vec() {
        Ok(result) if !panics && result == model => Ok(false),
        Err(Error::Panic(panic))
            if panics && panic.out_of_bounds.is_some_and(|it| it.index == tag) =>
        {
            Ok(true)
        }
        other => Err(format!("chain {number}, with a panic at {failing:?}, gave {other:?}").into()),
    }
}

fn setting(name: &str, default: usize) -> Outcome<usize> {
    let given = std::env::args().rev().find_map(|arg| {
        let (key, value) = arg.split_once('=')?;
        key.trim()
            .trim_start_matches('-')
            .eq_ignore_ascii_case(name)
            .then(|| value.trim().to_owned())
    });
    let parse = |text: String| text.parse().map_err(|_| format!("{name}={text} is not a count"));
    Ok(given.map_or(Ok(default), parse)?)
}

/// The bytes that the process has in the host's memory.
fn resident() -> Outcome<usize> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<usize>()? << 10)
}

fn main() -> Outcome<()> {
    let device = Device::from_args()?;
    let usual = if device.info().ordinal.is_some() { 1_000_000 } else { 10_000 };
    let (launches, threads) = (setting("launches", usual)?, setting("threads", 16)?.max(1));
    let each = launches.div_ceil(CHAIN * PHASES * threads).max(1);
    let chains = each * PHASES * threads;
    let panics = setting("panics", launches.div_ceil(1000))?;
    if panics > chains {
        return Err(format!("there is room for at most {chains} panics").into());
    }

    let salt: Vec<u32> = (0..MAX_LEN as u32).map(|i| i.wrapping_mul(0x9e37_79b9)).collect();
    let salt = (&device.upload(&salt)?, &salt[..]);
    let streams = (0..threads).map(|_| device.stream()).collect::<Result<Vec<_>, _>>()?;
    let (pause, start) = (Barrier::new(threads + 1), Instant::now());
    let work = |id: usize| {
        let mut caught: Outcome<usize> = Ok(0);
        for phase in 0..PHASES {
            for number in (0..each).map(|i| (phase * threads + id) * each + i) {
                let fails = (number + 1) * panics / chains > number * panics / chains;
                let run = || chain(&streams[id], salt, number, fails);
                caught = caught.and_then(|caught| Ok(caught + usize::from(run()?)));
            }
            // Memory is measured between these.
            pause.wait();
            pause.wait();
        }
        caught
    };
    let (caught, memory) = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|id| scope.spawn(move || work(id))).collect();
        let measure = || Ok([resident()?, device.info().memory - device.free_memory()?]);
        let memory: [Outcome<_>; PHASES] = std::array::from_fn(|_| {
            pause.wait();
            let used = measure();
            pause.wait();
            used
        });
        let caught = workers.into_iter().map(|worker| worker.join().expect("no worker panics"));
        (caught.sum::<Outcome<usize>>(), memory.into_iter().collect::<Outcome<Vec<_>>>())
    });
    let (caught, memory, seconds) = (caught?, memory?, start.elapsed().as_secs_f64());
    device.synchronize()?;

    println!("{device}: {} launches on {threads} threads in {seconds:.1} s", chains * CHAIN);
    println!("{caught} of {panics} panics reached their own streams; all other results were right");
    for (i, side) in ["host", "device"].into_iter().enumerate() {
        let used: Vec<_> = memory.iter().map(|used| used[i]).collect();
        println!(
            "{side} memory in KiB: {:?}",
            Vec::from_iter(used.iter().map(|bytes| bytes >> 10))
        );
        if used[PHASES - 1] > used[0] + SLACK {
            return Err(format!("{side} memory grew").into());
        }
    }
    Ok(())
}
