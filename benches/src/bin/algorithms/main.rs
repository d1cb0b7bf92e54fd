//! `kernel-algorithms` beside CUB, in one process and on the same random inputs.
//!
//! Arguments keep only the works whose names contain one of them. With the feature `sweep`, it also
//! times the tunings of `sweep.rs`.

mod measure;
#[cfg(feature = "sweep")]
mod sweep;

use kernel_algorithms::{Order, histogram_even, inclusive_scan, select_into, sort_into};
use kernel_algorithms::{sort_pairs_into, sum_into};
use kernel_benches::{Outcome, Twin};
use kernel_runtime::{Device, Error, Slice, SliceMut, Stream};
use measure::{Bench, Data};

/// The powers of two to time. The targets are for the last two, and the others have [`SMALL`].
const SIZES: [u32; 4] = [16, 20, 24, 28];
const SMALL: f64 = 1.25;

/// Two inputs and two outputs, as words.
type Ours = fn(&Stream, [Slice<'_, u32>; 2], &mut [SliceMut<'_, u32>; 2]) -> Result<(), Error>;

struct Work {
    name: &'static str,
    /// The function of the CUB twin.
    twin: &'static str,
    data: Data,
    /// The bytes of an element, and those that must be read and written for each.
    bytes: (usize, usize),
    /// The words of each output, for a number of elements.
    outputs: fn(usize) -> [usize; 2],
    /// The most time against CUB at the large sizes.
    target: Option<f64>,
    ours: Ours,
}

fn is_odd(x: u32) -> bool {
    x % 2 == 1
}

const HISTOGRAM: Work = Work {
    name: "histogram u8, uniform",
    twin: "histogram",
    data: Data::Bits,
    bytes: (1, 1),
    outputs: |_| [256, 0],
    target: Some(1.0),
    ours: |stream, [x, _], [counts, _]| histogram_even(stream, &x.cast::<u8>()?, .., counts),
};

const SORT: Work = Work {
    name: "sort u32 keys",
    twin: "sort_keys",
    data: Data::Bits,
    bytes: (4, 4 + 4 * 8),
    outputs: |len| [len, 0],
    target: Some(1.1),
    ours: |stream, [x, _], [y, _]| sort_into(stream, &x, y, Order::Ascending),
};

const WORKS: [Work; 10] = [
    Work {
        name: "sum f32",
        twin: "sum_f32",
        data: Data::Floats,
        bytes: (4, 4),
        outputs: |_| [1, 0],
        target: Some(1.0),
        ours: |stream, [x, _], [y, _]| sum_into::<f32>(stream, &x.cast()?, &mut y.cast_mut()?),
    },
    Work {
        name: "sum u64",
        twin: "sum_u64",
        data: Data::Bits,
        bytes: (8, 8),
        outputs: |_| [2, 0],
        target: Some(1.0),
        ours: |stream, [x, _], [y, _]| sum_into::<u64>(stream, &x.cast()?, &mut y.cast_mut()?),
    },
    HISTOGRAM,
    Work { name: "histogram u8, all equal", data: Data::Equal, ..HISTOGRAM },
    Work {
        name: "inclusive scan u32",
        twin: "scan",
        data: Data::Bits,
        bytes: (4, 8),
        outputs: |len| [len, 0],
        target: Some(1.03),
        ours: |stream, [x, _], [y, _]| inclusive_scan(stream, &x, y, u32::wrapping_add),
    },
    Work {
        name: "select half of u32",
        twin: "select_odd",
        data: Data::Bits,
        bytes: (4, 6),
        outputs: |len| [len, 2],
        target: Some(1.03),
        ours: |stream, [x, _], [y, count]| {
            select_into(stream, &x, y, &mut count.cast_mut()?, is_odd)
        },
    },
    SORT,
    Work {
        name: "sort u32 keys, 2 bits a byte",
        data: Data::Masked(0x0303_0303),
        target: None,
        ..SORT
    },
    Work { name: "sort u32 keys below 2^16", data: Data::Masked(0xFFFF), target: None, ..SORT },
    Work {
        name: "sort u32 pairs",
        twin: "sort_pairs",
        data: Data::Bits,
        bytes: (4, 4 + 4 * 16),
        outputs: |len| [len, len],
        target: Some(1.1),
        ours: |stream, [x, v], [y, w]| sort_pairs_into(stream, &x, &v, y, w, Order::Ascending),
    },
];

fn main() -> Outcome {
    let filters: Vec<_> = std::env::args().skip(1).collect();
    let chosen =
        |work: &&Work| filters.is_empty() || filters.iter().any(|word| work.name.contains(word));
    let mut bench = Bench::new(Device::gpu(0)?, Twin::load("algorithms")?, 1 << SIZES[3])?;
    let copy = bench.copy_bandwidth()?;
    println!("{}, which copies at {:.0} GB/s (read plus write)\n", bench.device, copy / 1e9);

    #[cfg(feature = "sweep")]
    WORKS.iter().filter(chosen).try_for_each(|work| sweep::run(&mut bench, work))?;

    println!("| Work | Size | Ours (µs) | CUB (µs) | Ratio | Target | Share of copy: ours | CUB |");
    println!("|---|---|---|---|---|---|---|---|");
    for work in WORKS.iter().filter(chosen) {
        for size in SIZES {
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
    Ok(())
}
