//! `kernel-algorithms` beside CUB, in one process and on the same random inputs.
//!
//! Numbers as arguments are the powers of two to time. Other arguments keep only the works whose
//! names contain one of them. With the feature `sweep`, it also times the tunings of `sweep.rs`.

mod measure;
#[cfg(feature = "sweep")]
mod sweep;
mod works;

use kernel_benches::{Outcome, Twin};
use kernel_runtime::Device;
use measure::Bench;
use works::{WORKS, Work};

/// The powers of two to time. The targets are for the last two, and the others have [`SMALL`].
const SIZES: [u32; 4] = [16, 20, 24, 28];
const SMALL: f64 = 1.25;

/// The argument for the random fills.
const RANDOM: &str = "random";

fn main() -> Outcome {
    let (mut sizes, mut filters) = (Vec::new(), Vec::new());
    for argument in std::env::args().skip(1) {
        match argument.trim().parse() {
            Ok(size @ 10..=30) => sizes.push(size),
            Ok(size) => return Err(format!("the size 2^{size} is not from 2^10 to 2^30").into()),
            Err(_) => filters.push(argument.trim().to_lowercase()),
        }
    }
    if let Some(word) = filters
        .iter()
        .find(|&word| word != RANDOM && !WORKS.iter().any(|work| work.name.contains(word)))
    {
        return Err(format!("no work has {word:?} in its name").into());
    }
    let sizes = if sizes.is_empty() { &SIZES[..] } else { &sizes };
    let chosen =
        |work: &&Work| filters.is_empty() || filters.iter().any(|word| work.name.contains(word));
    let most = 1 << sizes.iter().copied().fold(SIZES[3], u32::max);
    let mut bench = Bench::new(Device::gpu(0)?, Twin::load("algorithms")?, most)?;
    let copy = bench.copy_bandwidth()?;
    println!("{}, which copies at {:.0} GB/s (read plus write)\n", bench.device, copy / 1e9);

    #[cfg(feature = "sweep")]
    WORKS.iter().filter(chosen).try_for_each(|work| sweep::run(&mut bench, work, sizes))?;

    println!("| Work | Size | Ours (µs) | CUB (µs) | Ratio | Target | Share of copy: ours | CUB |");
    println!("|---|---|---|---|---|---|---|---|");
    for work in WORKS.iter().filter(chosen) {
        for &size in sizes {
            let (ours, cub) = bench.compare(work, work.ours, 1 << size, 9)?;
            let share = |seconds: f64| 100.0 * (work.bytes.1 << size) as f64 / seconds / copy;
            let target = match work.target.map(|large| if size < SIZES[2] { SMALL } else { large })
            {
                Some(most) if ours / cub > most => format!("{most:.2} missed"),
                Some(most) => format!("{most:.2}"),
                None => "none".into(),
            };
            println!(
                "| {} | 2^{size} | {:.1} | {:.1} | {:.3} | {target} | {:.0}% | {:.0}% |",
                work.name,
                ours * 1e6,
                cub * 1e6,
                ours / cub,
                share(ours),
                share(cub),
            );
        }
    }
    if filters.is_empty() || filters.iter().any(|word| word == RANDOM) {
        bench.random_fills()?;
    }
    Ok(())
}
