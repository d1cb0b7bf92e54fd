//! Other policies to try. Each is one more kernel to build, so edit the lists for the GPU at hand.

use crate::measure::{Bench, Data};
use crate::works::{Ours, Work};
use kernel_algorithms::Order::{Ascending, Descending};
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
    let is_variant = work.twin == "sort_keys" && matches!(work.data, Data::Masked(_));
    for (tuning, ours) in tunings(work.twin).into_iter().filter(|_| !is_variant) {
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
        "top_k_u32" => trials! {
            U in [512 64 1 0 0 0; 1024 64 1 0 0 0; 256 128 2 0 0 0;]
            (|stream, [x, _], [y, at]| tuning::top_k_unsorted_tuned::<U, _, _>(stream, &x, y, at, Descending))
        },
        "reduce_by_key" => trials! {
            U in [256 96 6 0 16 200; 256 224 3 0 16 200; 384 160 3 0 16 200; 256 160 5 0 16 200;]
            (|stream, [x, v], [y, rest]| {
                let (mut count, mut totals) = rest.split_at_mut(4);
                let mut count = count.slice_mut(..2);
                let count = &mut count.cast_mut()?;
                tuning::reduce_by_key_tuned::<U, _, _>(stream, &x, &v, y, &mut totals, count, u32::wrapping_add)
            })
        },
        "inclusive_by_key" => trials! {
            U in [256 96 6 0 16 200; 256 224 3 0 16 200; 384 160 3 0 16 200; 256 160 5 0 16 200;]
            (|stream, [x, v], [y, _]| tuning::scan_by_key_tuned::<U, _, _, false>(stream, &x, &v, y, 0, u32::wrapping_add))
        },
        "segmented_keys" => trials! {
            U in [512 64 2 0 0 0; 256 32 6 0 0 0; 256 128 3 0 0 0;]
            (|stream, [x, offsets], [y, _]| tuning::segmented_sort_tuned::<U, _, _>(stream, &x, &offsets, y, Ascending))
        },
        "segmented_pairs" => trials! {
            U in [256 64 4 0 0 0; 512 32 2 0 0 0; 512 64 1 0 0 0;]
            (|stream, [both, offsets], [y, w]| {
                let (x, v) = (both.slice(..y.len()), both.slice(y.len()..));
                tuning::segmented_sort_pairs_tuned::<U, _, _, _>(stream, &x, &v, &offsets, y, w, Ascending)
            })
        },
        _ => Vec::new(),
    }
}
