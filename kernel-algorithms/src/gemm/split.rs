//! Split-K: several blocks share one tile, each over a part of K.
//!
//! They write partial sums to a buffer, and a second kernel adds those up in a fixed order and runs
//! the epilogue. So the result is the same from run to run.

use super::element::{Element, Real};
use super::epilogue::{Epilogue, Output};
use super::problem::{Launch, Params, Problem};
use crate::Result;
use kernel_runtime::SharedParams;
use kernel_runtime::prelude::*;

/// Each part of K starts at a multiple of this many elements, which is one of any kernel's K tile.
pub(super) const fn granule(element_bytes: usize) -> u32 {
    128 / element_bytes as u32
}

const THREADS: usize = 256;

/// Runs a product in up to `splits` parts, whose kernel `multiply` launches.
pub(super) fn run<T, O: Element, X: SharedParams, F: Epilogue<O::Accumulator, X>>(
    Problem { stream, a, b, mut c, mut extra, mut params, .. }: Problem<'_, T, O, X, F>,
    splits: u32,
    multiply: impl FnOnce(Launch<'_, T, O, X, F>) -> Result<()>,
) -> Result<()> {
    params.split_len = params.k.div_ceil(splits).max(1).next_multiple_of(granule(size_of::<T>()));
    params.splits = params.k.div_ceil(params.split_len);
    if params.splits == 1 {
        return multiply(Launch { stream, a, b, c: &mut c, partials: None, extra, params });
    }
    // With no K there are no parts, and only the second kernel runs.
    let len = params.batches as usize * params.m as usize * params.n as usize;
    let mut sums = stream.uninit(params.splits as usize * len)?;
    if params.splits > 0 {
        let (c, partials, extra) = (&mut c.slice_mut(..), Some(&mut sums), extra.reborrow());
        multiply(Launch { stream, a, b, c, partials, extra, params })?;
    }
    // A thread takes four elements if that leaves enough threads, and the rows allow it.
    let is_wide = params.n.is_multiple_of(4) && len >= 1 << 15;
    let runs = if is_wide { len / 4 } else { len };
    let ways = (params.splits as usize).div_ceil(IN_FLIGHT).next_power_of_two().min(32);
    let grid = Grid::covering((runs, ways), (THREADS / ways, ways));
    stream.launch(grid, gemm_reduce::<O, X, F>(&sums, runs, is_wide, &mut c, extra, params))
}

/// The parts whose loads a thread has in flight.
const IN_FLIGHT: usize = 8;

/// Each column of a block's threads shares one of the `runs`, which have four elements or one.
#[kernel(max_threads = THREADS, dependent_launch)]
fn gemm_reduce<O: Element, X: SharedParams, F: Epilogue<O::Accumulator, X>>(
    partials: &[O::Accumulator],
    runs: usize,
    is_wide: bool,
    c: &[Slot<O>],
    extra: X::InKernel<'_>,
    params: Params<O::Accumulator, F>,
) {
    let (at, way) = thread::global_index_2d();
    let (width, ways) = (block::dim().x as usize, block::dim().y as usize);
    let (first, m, n) =
        (if is_wide { at << 2 } else { at }, params.m.max(1) as usize, params.n.max(1) as usize);
    let (batch, row, column) = (first / n / m, first / n % m, first % n);
    let (zeros, wide) = ([Real::ZERO; 4], memory::runs::<4, _>(partials).0);
    let (mut sum, mut split) = (zeros, way);
    while (at < runs) & (split < params.splits as usize) {
        unroll!(1);
        let mut terms = [zeros; IN_FLIGHT];
        for term in &mut terms {
            unroll!();
            let index = split.wrapping_mul(runs).wrapping_add(at);
            match (is_wide, wide.get(index), partials.get(index)) {
                (true, Some(run), _) => *term = run.get(),
                (false, _, Some(&one)) => term[0] = one,
                _ => {}
            }
            split = split.wrapping_add(ways);
        }
        for term in terms {
            unroll!();
            sum = add(sum, term);
        }
    }
    let (sums, rank) = (shared![[O::Accumulator; 4]; THREADS], thread::rank() as usize);
    if ways > 1 {
        sums[rank % THREADS].set(sum);
        block::sync();
    }
    if (way == 0) & (at < runs) {
        for other in 1..ways {
            sum = add(sum, sums[other.wrapping_mul(width).wrapping_add(rank) % THREADS].get());
        }
        let work = params.work_at([0, 0], batch as u32, 0);
        let output = Output::<O, X, F>::new(&params, work, c, None, &extra);
        if is_wide {
            output.put_patch([row as u32, column as u32], [sum]);
        } else {
            output.put(row, column, sum[0]);
        }
    }
}

#[inline(always)]
fn add<A: Real>([a, b, c, d]: [A; 4], [w, x, y, z]: [A; 4]) -> [A; 4] {
    [a + w, b + x, c + y, d + z]
}
