//! Other shapes to try. Each is one more kernel to build, so edit the lists for the GPU at hand.

use crate::measure::Bench;
use crate::works::{Ours, Work, is_odd};
use kernel_algorithms::Order::Ascending;
use kernel_algorithms::tuning::{self, Tile, Tuned};

struct Trial<
    const THREADS: usize,
    const BYTES: usize,
    const BLOCKS: usize,
    const WAVES: usize,
    const REACH: usize,
    const PAUSE: u32,
>;

impl<
    const THREADS: usize,
    const BYTES: usize,
    const BLOCKS: usize,
    const WAVES: usize,
    const REACH: usize,
    const PAUSE: u32,
> Tuned for Trial<THREADS, BYTES, BLOCKS, WAVES, REACH, PAUSE>
{
    const SM75: Tile = Self::SM80;
    const SM80: Tile = Tile {
        threads: THREADS,
        bytes: BYTES,
        blocks: BLOCKS,
        waves: WAVES,
        reach: REACH,
        pause: PAUSE,
    };
}

/// The work `$ours` for each shape, which it knows as the type `$trial`.
macro_rules! trials {
    ($trial:ident in [$($($number:literal)*;)*] $ours:expr) => {
        vec![$({
            type $trial = Trial<$($number),*>;
            (stringify!($($number)*), $ours as Ours)
        }),*]
    };
}

/// Prints each shape's time against CUB's, at each size.
pub fn run(bench: &mut Bench, work: &Work, sizes: &[u32]) -> kernel_benches::Outcome {
    for (tuning, ours) in tunings(work.twin).into_iter().filter(|_| work.target.is_some()) {
        print!("{:<14}{tuning:<22}", work.twin);
        for size in sizes {
            let (ours, cub) = bench.compare(work, ours, 1 << size, 3)?;
            print!(" {:.3}", ours / cub);
        }
        println!();
    }
    Ok(())
}

/// Each shape to try for the twin's function `twin`, and the work with that shape.
fn tunings(twin: &str) -> Vec<(&'static str, Ours)> {
    match twin {
        "sum_f32" => trials! {
            U in [512 64 4 1 1 0; 512 64 4 32 1 0; 512 64 3 8 1 0; 256 128 4 8 1 0; 512 64 4 8 4 0;]
            (|stream, [x, _], [y, _]| tuning::sum_tuned::<U, f32>(stream, &x.cast()?, &mut y.cast_mut()?))
        },
        "scan" => trials! {
            U in [256 144 0 0 16 0; 256 144 0 0 16 600; 128 208 0 0 16 200;]
            (|stream, [x, _], [y, _]| tuning::inclusive_scan_tuned::<U, _>(stream, &x, y, u32::wrapping_add))
        },
        "select_odd" => trials! {
            U in [256 96 0 0 16 200; 384 128 0 0 16 500;]
            (|stream, [x, _], [y, count]| tuning::select_tuned::<U, _>(stream, &x, y, &mut count.cast_mut()?, is_odd))
        },
        "sort_keys" => trials! {
            U in [512 96 2 0 4 0; 512 96 2 0 16 0; 384 160 2 0 8 0; 448 128 2 0 8 0;]
            (|stream, [x, _], [y, _]| tuning::sort_tuned::<U, _>(stream, &x, y, Ascending))
        },
        "sort_pairs" => trials! {
            U in [512 96 2 1 8 0; 512 96 2 0 4 0; 384 144 2 0 8 0; 384 160 2 0 8 0; 1024 96 1 0 8 0;]
            (|stream, [x, v], [y, w]| tuning::sort_pairs_tuned::<U, _, _>(stream, &x, &v, y, w, Ascending))
        },
        _ => Vec::new(),
    }
}
