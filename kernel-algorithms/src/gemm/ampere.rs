//! GEMM for sm_80 and later, with `cp.async` and `mma.sync`.
//!
//! Eight warps compute a 128 × 128 block tile, through a three-stage pipeline in shared memory.

use super::element::{Element, Half};
use super::epilogue::{Epilogue, EpilogueScratch, Output};
use super::operand::Shape;
use super::problem::{Launch, Params};
use crate::Result;
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;
use kernel_runtime::{SharedParams, Tile, mma};

pub(super) const BLOCK_TILE: [u32; 2] = [128, 128];
const THREADS: u32 = 256;
const STAGES: usize = 3;
const TILE_K: u32 = 64;

/// Two tiles of `a`, then two of `b`.
type Stage<T> = [Tile<T, 64, 64>; 4];

pub(super) fn launch<T, O, X, F, const TA: bool, const TB: bool>(
    Launch { stream, mut a, mut b, c, partials, extra, params }: Launch<'_, T, O, X, F>,
) -> Result<()>
where
    T: Half,
    O: Element<Accumulator = f32>,
    X: SharedParams,
    F: Epilogue<f32, X>,
{
    a.align(stream, 8, true)?;
    b.align(stream, 8, true)?;
    let grid = Grid::new(params.blocks(BLOCK_TILE), THREADS)
        .with_shared(STAGES * size_of::<Stage<T>>() + 1024);
    let (left, right, shapes) = (a.elements(), b.elements(), [a.shape, b.shape]);
    let partials = partials.map(|it| it as _);
    stream.launch(
        grid,
        gemm_ampere::<T, O, X, F, TA, TB>(&left, &right, shapes, c, partials, extra, params),
    )
}

#[kernel(arch = 80, max_threads = 256, min_blocks = 2)]
fn gemm_ampere<
    T: Half,
    O: Element<Accumulator = f32>,
    X: SharedParams,
    F: Epilogue<f32, X>,
    const TA: bool,
    const TB: bool,
>(
    a: &[T],
    b: &[T],
    shapes: [Shape; 2],
    c: &[Slot<O>],
    partials: Option<&[Slot<f32>]>,
    extra: X::InKernel<'_>,
    params: Params<f32, F>,
) {
    let memory = dynamic_shared!();
    let stages: &[Stage<T>] = memory.tiles(4 * STAGES).as_chunks().0;
    let (work, [a_shape, b_shape]) = (params.work(block::idx().x, BLOCK_TILE), shapes);
    let a = memory::runs::<8, T>(a_shape.matrix(a, work.batch)).0;
    let b = memory::runs::<8, T>(b_shape.matrix(b, work.batch)).0;
    let ([top, left], k_tiles) = (work.tile_origin, work.k_len.div_ceil(TILE_K));
    // The warp tile is 64 × 32.
    let warp = thread::idx().x as usize / 32 % 8;
    let (warp_row, warp_column) = (warp / 4, warp % 4 * 32);
    let mut accumulators = [[0.0; 16]; 4];

    // The loads run two K tiles ahead of the MMAs.
    for ahead in 0..k_tiles + 2 {
        unroll!(1);
        memory::wait_copies::<1>();
        block::sync();
        if ahead < k_tiles {
            let stage = &stages[ahead as usize % STAGES];
            let k = ahead.wrapping_mul(TILE_K).wrapping_add(work.k_start);
            for half in 0..2 {
                unroll!();
                let [row, column] = [top, left].map(|first| first.wrapping_add(64 * half as u32));
                load(&stage[half], a, a_shape, if TA { [k, row] } else { [row, k] });
                load(&stage[2 + half], b, b_shape, if TB { [column, k] } else { [k, column] });
            }
        }
        memory::commit_copies();
        if let Some(k_tile) = ahead.checked_sub(2) {
            let stage = &stages[k_tile as usize % STAGES];
            multiply::<T, TA, TB>(
                &mut accumulators,
                &stage[warp_row],
                &stage[2 + warp_column / 64],
                warp_column % 64,
            );
        }
    }

    block::sync();
    // The epilogue's scratch aliases the pipeline's stages.
    let aliased = dynamic_shared!();
    let scratch: &EpilogueScratch<f32> = &aliased.tiles(8)[warp];
    let output = Output::<O, X, F>::new(&params, work, c, partials, &extra);
    output.put_subtiles(
        scratch,
        4,
        #[inline(always)]
        |subtile| {
            params.store_scratch(scratch, &accumulators[subtile], 0);
            let row = 64 * warp_row + 16 * subtile;
            [top.wrapping_add(row as u32), left.wrapping_add(warp_column as u32)]
        },
    );
}

/// Starts the block's asynchronous copy of the tile at row `top` and column `left`. Elements
/// outside the matrix are zeros.
#[inline(always)]
fn load<T: Half>(to: &Tile<T, 64, 64>, from: &[Run<T, 8>], shape: Shape, [top, left]: [u32; 2]) {
    let rank = (thread::idx().x % THREADS) as usize;
    for pass in 0..2 {
        unroll!();
        let (row, column) = (32 * pass + rank / 8, rank % 8 * 8);
        let (to, row, column) =
            (to.run::<8>(row, column), top as usize + row, left as usize + column);
        if (row < shape.rows as usize) & (column < shape.columns as usize) {
            memory::copy_async(
                to,
                &from[row.wrapping_mul(shape.stride / 8).wrapping_add(column / 8)],
            );
        } else {
            to.set([T::zeroed(); 8]);
        }
    }
}

/// Accumulates one K tile's MMAs, for `a` and the 32 columns of `b` from `left` on.
#[inline(always)]
fn multiply<T: Half, const TA: bool, const TB: bool>(
    accumulators: &mut [[f32; 16]; 4],
    a: &Tile<T, 64, 64>,
    b: &Tile<T, 64, 64>,
    left: usize,
) {
    for step in 0..4 {
        unroll!();
        let k = 16 * step;
        let pair = |at| if TB { mma::B::load(b, at, k) } else { mma::B::load_transposed(b, k, at) };
        let b = [pair(left), pair(left + 16)];
        for mma_row in 0..4 {
            unroll!();
            let row = 16 * mma_row;
            let a = if TA { mma::A::load_transposed(a, k, row) } else { mma::A::load(a, row, k) };
            let accumulators = accumulators[mma_row].as_chunks_mut::<4>().0;
            for at in 0..4 {
                unroll!();
                accumulators[at] = mma::multiply(a, b[at / 2][at % 2], accumulators[at]);
            }
        }
    }
}
