//! Other policies to try. Each is one more kernel to build, so edit the lists for the GPU at hand.

use crate::measure::Bench;
use crate::works::{Ours, Work};
use kernel_algorithms::tuning::{self, Policy, Tuned};

struct Trial<
    const THREADS: usize,
    const BYTES: usize,
    const BLOCKS: usize,
    const WAVES: usize,
    const LOOK_BACK_SPAN: usize,
    const BACKOFF_NS: u32,
>;

impl<
    const THREADS: usize,
    const BYTES: usize,
    const BLOCKS: usize,
    const WAVES: usize,
    const LOOK_BACK_SPAN: usize,
    const BACKOFF_NS: u32,
> Tuned for Trial<THREADS, BYTES, BLOCKS, WAVES, LOOK_BACK_SPAN, BACKOFF_NS>
{
    const SM75: Policy = Self::SM80;
    const SM80: Policy = Policy {
        threads: THREADS,
        bytes: BYTES,
        blocks: BLOCKS,
        waves: WAVES,
        look_back_span: LOOK_BACK_SPAN,
        backoff_ns: BACKOFF_NS,
    };
}

/// The work `$ours` for each policy, which it knows as the type `$trial`.
macro_rules! trials {
    ($trial:ident in [$($($number:literal)*;)*] $ours:expr) => {
        vec![$({
            type $trial = Trial<$($number),*>;
            (stringify!($($number)*), $ours as Ours)
        }),*]
    };
}

/// Prints each policy's time against CUB's, at each size.
pub fn run(bench: &mut Bench, work: &Work, sizes: &[u32]) -> kernel_benches::Outcome {
    for (tuning, ours) in tunings(work.twin) {
        print!("{:<42}{tuning:<22}", work.name);
        for size in sizes {
            let (ours, cub) = bench.compare(work, ours, 1 << size, 3)?;
            print!(" {:.3}", ours / cub);
        }
        println!();
    }
    Ok(())
}

/// Each policy to try for the twin's function `twin`, and the work with that policy.
fn tunings(twin: &str) -> Vec<(&'static str, Ours)> {
    match twin {
        "merge_sort" => trials! {
            U in [256 136 4 0 0 0; 256 136 5 0 0 0; 512 136 2 0 0 0; 128 136 8 0 0 0; 128 72 8 0 0 0; 256 40 6 0 0 0;]
            (|stream, [x, _], [y, _]| tuning::sort_by_into_tuned::<U, _>(stream, &x, y, u32::cmp))
        },
        _ => Vec::new(),
    }
}
