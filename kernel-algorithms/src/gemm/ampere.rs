//! The product on sm_80 and later, by `cp.async` and `mma.sync`.
//!
//! A block of eight warps takes a square of 128, through a ring of three stages.

use super::finish::{Epilogue, Job, Stash};
use super::matrix::Shape;
use super::scalar::Half;
use super::{Product, Scalar};
use crate::Result;
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;
use kernel_runtime::{Element, Tile, mma};

const SQUARE: [u32; 2] = [128, 128];
const THREADS: u32 = 256;
const STAGES: usize = 3;
const DEPTH: u32 = 64;

/// Two tiles of `a`, then two of `b`.
type Stage<T> = [Tile<T, 64, 64>; 4];

pub(super) fn launch<
    T: Half,
    O: Scalar,
    X: Element,
    F: Epilogue<X>,
    const TA: bool,
    const TB: bool,
>(
    Product { stream, mut a, mut b, mut c, extra, job }: Product<'_, T, O, X, F>,
) -> Result<()> {
    a.align(stream, 8, true)?;
    b.align(stream, 8, true)?;
    let grid =
        Grid::new(job.tiles(SQUARE), THREADS).with_shared(STAGES * size_of::<Stage<T>>() + 1024);
    let (left, right) = (a.elements(), b.elements());
    stream.launch(
        grid,
        gemm_ampere::<T, O, X, F, TA, TB>(&left, a.shape, &right, b.shape, &mut c, &extra, job),
    )
}

#[kernel(arch = 80, max_threads = 256, min_blocks = 2)]
fn gemm_ampere<T: Half, O: Scalar, X: Element, F: Epilogue<X>, const TA: bool, const TB: bool>(
    a: &[T],
    a_shape: Shape,
    b: &[T],
    b_shape: Shape,
    c: &[Slot<O>],
    extra: &[X],
    job: Job<F>,
) {
    let memory = dynamic_shared!();
    let stages: &[Stage<T>] = memory.tiles(4 * STAGES).as_chunks().0;
    let (a, b) = (memory::runs::<8, T>(a).0, memory::runs::<8, T>(b).0);
    let ([top, left], layers) = (job.corner(block::idx().x, SQUARE), job.k.div_ceil(DEPTH));
    // A warp has 64 rows and 32 columns.
    let warp = thread::idx().x as usize / 32 % 8;
    let (lower, across) = (warp / 4, warp % 4 * 32);
    let mut sums = [[0.0; 16]; 4];

    // The loads run two layers ahead of the products.
    for ahead in 0..layers + 2 {
        unroll!(1);
        memory::wait_copies::<1>();
        block::sync();
        if ahead < layers {
            let (stage, k) = (&stages[ahead as usize % STAGES], ahead.wrapping_mul(DEPTH));
            for half in 0..2 {
                unroll!();
                let [row, column] = [top, left].map(|first| first.wrapping_add(64 * half as u32));
                load(&stage[half], a, a_shape, if TA { [k, row] } else { [row, k] });
                load(&stage[2 + half], b, b_shape, if TB { [column, k] } else { [k, column] });
            }
        }
        memory::commit_copies();
        if let Some(layer) = ahead.checked_sub(2) {
            let stage = &stages[layer as usize % STAGES];
            multiply::<T, TA, TB>(&mut sums, &stage[lower], &stage[2 + across / 64], across % 64);
        }
    }

    block::sync();
    let again = dynamic_shared!();
    let stash: &Stash = &again.tiles(8)[warp];
    for part in 0..4 {
        unroll!();
        job.stash(stash, &sums[part], 0);
        let corner =
            [top.wrapping_add((64 * lower + 16 * part) as u32), left.wrapping_add(across as u32)];
        job.finish(stash, corner, c, extra);
    }
}

/// Has the block start to copy the tile from `top` and `left` on, with zeros outside the matrix.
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

/// Adds the product of `a` and the 32 columns of `b` from `left` on.
#[inline(always)]
fn multiply<T: Half, const TA: bool, const TB: bool>(
    sums: &mut [[f32; 16]; 4],
    a: &Tile<T, 64, 64>,
    b: &Tile<T, 64, 64>,
    left: usize,
) {
    for step in 0..4 {
        unroll!();
        let k = 16 * step;
        let pair = |at| if TB { mma::B::load(b, at, k) } else { mma::B::load_transposed(b, k, at) };
        let b = [pair(left), pair(left + 16)];
        for down in 0..4 {
            unroll!();
            let row = 16 * down;
            let a = if TA { mma::A::load_transposed(a, k, row) } else { mma::A::load(a, row, k) };
            let sums = sums[down].as_chunks_mut::<4>().0;
            for at in 0..4 {
                unroll!();
                sums[at] = mma::multiply(a, b[at / 2][at % 2], sums[at]);
            }
        }
    }
}
