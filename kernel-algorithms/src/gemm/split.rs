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

/// Each part of K starts at a multiple of this.
pub(super) const GRANULE: u32 = 128;

const THREADS: usize = 256;

/// Runs a product in up to `splits` parts, whose kernel `multiply` launches.
pub(super) fn run<T, O: Element, X: SharedParams, F: Epilogue<O::Accumulator, X>>(
    Problem { stream, a, b, mut c, mut extra, mut params, .. }: Problem<'_, T, O, X, F>,
    splits: u32,
    multiply: impl FnOnce(Launch<'_, T, O, X, F>) -> Result<()>,
) -> Result<()> {
    params.split_len = params.k.div_ceil(splits).next_multiple_of(GRANULE).max(GRANULE);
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
    let ways = (params.splits as usize / 4).next_power_of_two().min(32);
    let grid = Grid::covering((len, ways), (THREADS / ways, ways));
    stream.launch(grid, gemm_reduce::<O, X, F>(&sums, len, &mut c, extra, params))
}

/// Each column of a block's threads shares one of the `len` elements.
#[kernel(max_threads = THREADS, dependent_launch)]
fn gemm_reduce<O: Element, X: SharedParams, F: Epilogue<O::Accumulator, X>>(
    partials: &[O::Accumulator],
    len: usize,
    c: &[Slot<O>],
    extra: X::InKernel<'_>,
    params: Params<O::Accumulator, F>,
) {
    const IN_FLIGHT: usize = 4;
    let (at, way) = thread::global_index_2d();
    let (width, ways) = (block::dim().x as usize, block::dim().y as usize);
    let (mut sum, mut split) = (O::Accumulator::ZERO, way);
    while (at < len) & (split < params.splits as usize) {
        let mut terms = [Real::ZERO; IN_FLIGHT];
        for term in &mut terms {
            unroll!();
            *term =
                partials.get(split.wrapping_mul(len).wrapping_add(at)).map_or(Real::ZERO, |it| *it);
            split = split.wrapping_add(ways);
        }
        sum = sum + ((terms[0] + terms[1]) + (terms[2] + terms[3]));
    }
    let (sums, rank) = (shared![O::Accumulator; THREADS], thread::rank() as usize);
    sums[rank % THREADS].set(sum);
    block::sync();
    if (way == 0) & (at < len) {
        for other in 1..ways {
            sum = sum + sums[other.wrapping_mul(width).wrapping_add(rank) % THREADS].get();
        }
        let (m, n) = (params.m.max(1) as usize, params.n.max(1) as usize);
        let work = params.work_at([0, 0], (at / n / m) as u32, 0);
        Output::<O, X, F>::new(&params, work, c, None, &extra).put(at / n % m, at % n, sum);
    }
}
