//! Other policies to try. Each is one more kernel to build, so edit the lists for the GPU at hand.

use crate::measure::{Bench, Data};
use crate::works::{Ours, Work};
use kernel_algorithms::Order::Ascending;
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
    for (tuning, ours) in
        tunings(work.twin).into_iter().filter(|_| !matches!(work.data, Data::Masked(_)))
    {
        print!("{:<14}{tuning:<22}", work.twin);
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
            U in [512 68 0 0 0 0;]
            (|stream, [x, _], [y, _]| stream.copy(&x, y).and_then(|()| tuning::sort_by_tuned::<U, _>(stream, y, u32::cmp)))
        },
        "sort_keys" => trials! {
            U in [384 160 2 0 4 0; 1024 104 1 0 8 0;]
            (|stream, [x, _], [y, _]| tuning::sort_tuned::<U, _>(stream, &x, y, Ascending))
        },
        "sort_pairs" => trials! {
            U in [512 104 2 0 4 0; 1024 104 1 0 4 0; 768 160 1 0 8 0; 1024 80 1 0 4 0;]
            (|stream, [x, v], [y, w]| tuning::sort_pairs_tuned::<U, _, _>(stream, &x, &v, y, w, Ascending))
        },
        _ => Vec::new(),
    }
}
