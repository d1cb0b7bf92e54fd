//! GEMM in `f64`: on the tensor cores from sm_80 on, and otherwise by fused multiply-adds.
//!
//! Four warps compute a 128 × 64 block tile, through a pipeline in shared memory.

use super::element::Element;
use super::epilogue::{Epilogue, EpilogueScratch, Output, deref_unchecked};
use super::operand::Shape;
use super::problem::{Launch, Params, Work};
use crate::Result;
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;
use kernel_runtime::tile::Matrix;
use kernel_runtime::{SharedParams, Tile, mma};

pub(super) const BLOCK_TILE: [u32; 2] = [128, 64];
const THREADS: u32 = 128;
const TILE_K: u32 = 16;

/// 64 indices along M or N by one K tile. If it is K-major, the tiles lie below each other, and
/// otherwise side by side.
type Panel<T> = [Tile<T, 16, 16>; 4];
/// Two panels of `a`, then one of `b`.
type Stage<T> = [Panel<T>; 3];

/// The epilogue's scratch fits in two stages.
const fn stages(is_from_sm_80: bool) -> usize {
    if is_from_sm_80 { 4 } else { 2 }
}

pub(super) fn launch<T, O, X, F, const TA: bool, const TB: bool>(
    Launch { stream, mut a, mut b, c, partials, extra, params }: Launch<'_, T, O, X, F>,
) -> Result<()>
where
    T: Element<Accumulator = f64>,
    O: Element<Accumulator = f64>,
    X: SharedParams,
    F: Epilogue<f64, X>,
{
    a.align(stream, 2, true)?;
    b.align(stream, 2, true)?;
    let shared = stages(stream.info().arch >= 80) * size_of::<Stage<T>>() + 1024;
    let grid = Grid::new(params.blocks(BLOCK_TILE), THREADS).with_shared(shared);
    let (left, right, shapes) = (a.elements(), b.elements(), [a.shape, b.shape]);
    let partials = partials.map(|it| it as _);
    stream.launch(
        grid,
        gemm_double::<T, O, X, F, TA, TB>(&left, &right, shapes, c, partials, extra, params),
    )
}

#[kernel(max_threads = THREADS, min_blocks = 2)]
fn gemm_double<
    T: Element<Accumulator = f64>,
    O: Element<Accumulator = f64>,
    X: SharedParams,
    F: Epilogue<f64, X>,
    const TA: bool,
    const TB: bool,
>(
    a: &[T],
    b: &[T],
    shapes: [Shape; 2],
    c: &[Slot<O>],
    partials: Option<&[Slot<f64>]>,
    extra: X::InKernel<'_>,
    params: Params<f64, F>,
) {
    assert!(block::size() == THREADS);
    let (memory, count) = (dynamic_shared!(), stages(arch::at_least::<80>()));
    let stages: &[Stage<T>] = memory.tiles(12 * count).as_chunks().0.as_chunks().0;
    let work = params.work(block::idx().x, BLOCK_TILE);
    let ([top, left], k_tiles) = (work.tile_origin, work.k_len.div_ceil(TILE_K));
    let is_interior = (params.m.wrapping_sub(top) >= 128) & (params.n.wrapping_sub(left) >= 64);
    let full_k_tiles = if is_interior { work.k_len / TILE_K } else { 0 };
    let mut copiers =
        [Copier::new(a, shapes[0], work, TA, top), Copier::new(b, shapes[1], work, !TB, left)];
    let (a, b) = (matrix(a, shapes[0], work), matrix(b, shapes[1], work));
    // The warp tile is 64 × 32.
    let warp = thread::idx().x as usize / 32 % 4;
    let (warp_row, warp_column) = (warp / 2, warp % 2);
    let mut accumulators = [[0.0; 16]; 4];

    let lead = count as u32 - 1;
    for ahead in 0..k_tiles + lead {
        unroll!(1);
        if arch::at_least::<80>() {
            memory::wait_copies::<2>();
        } else {
            memory::wait_copies::<0>();
        }
        block::sync();
        let stage = &stages[ahead as usize % count];
        if ahead < full_k_tiles {
            // SAFETY: this K tile and each before it are inside.
            unsafe {
                copiers[0].load(stage[..2].as_flattened());
                copiers[1].load(&stage[2]);
            }
        } else if ahead < k_tiles {
            let k = ahead.wrapping_mul(TILE_K).wrapping_add(work.k_start);
            load(&stage[0], a, TA, top, k);
            load(&stage[1], a, TA, top.wrapping_add(64), k);
            load(&stage[2], b, !TB, left, k);
        }
        memory::commit_copies();
        if let Some(k_tile) = ahead.checked_sub(lead) {
            let stage = &stages[k_tile as usize % count];
            let b = &stage[2].as_chunks().0[warp_column];
            multiply::<T, TA, TB>(&mut accumulators, &stage[warp_row], b);
        }
    }

    block::sync();
    // The epilogue's scratch aliases the pipeline's stages.
    let aliased = dynamic_shared!();
    let scratch: &EpilogueScratch<f64> = &aliased.tiles(4)[warp];
    let output = Output::<O, X, F>::new(&params, work, c, partials, &extra);
    output.put_subtiles(
        scratch,
        4,
        #[inline(always)]
        |subtile| {
            params.store_scratch(scratch, &accumulators[subtile], 0);
            let (row, column) = (64 * warp_row + 16 * subtile, 32 * warp_column);
            [top.wrapping_add(row as u32), left.wrapping_add(column as u32)]
        },
    );
}

#[inline(always)]
fn matrix<T>(all: &[T], shape: Shape, work: Work) -> Matrix<'_, T> {
    Matrix::new(
        shape.matrix(all, work.batch),
        [shape.rows as usize, shape.columns as usize],
        shape.stride,
    )
}

/// One thread's part in copying K tiles that need no tests: a run in each 16 × 16.
struct Copier<T> {
    next: *const T,
    /// The distances to the next 16 along M or N, and along K.
    steps: [usize; 2],
}

impl<T: Pod> Copier<T> {
    #[inline(always)]
    fn position() -> (usize, usize) {
        let rank = (thread::idx().x % THREADS) as usize;
        (rank / 8, rank % 8 * 2)
    }

    #[inline(always)]
    fn new(all: &[T], shape: Shape, work: Work, is_mn_major: bool, mn: u32) -> Self {
        let ((row, column), stride) = (Self::position(), shape.stride);
        let strides = if is_mn_major { [1, stride] } else { [stride, 1] };
        let first = shape.share(all, work, is_mn_major).as_ptr().wrapping_add(column);
        let first = first.wrapping_add(strides[0].wrapping_mul(mn as usize));
        Self {
            next: first.wrapping_add(row.wrapping_mul(stride)),
            steps: [strides[0] << 4, strides[1] << 4],
        }
    }

    /// Starts to copy the next K tile.
    ///
    /// # Safety
    ///
    /// All that `to` has room for must be inside the operand, whose rows must be aligned.
    #[inline(always)]
    unsafe fn load(&mut self, to: &[Tile<T, 16, 16>]) {
        let ((row, column), mut from) = (Self::position(), self.next);
        for tile in to {
            unroll!();
            // SAFETY: the caller's promise.
            memory::copy_async(tile.run::<2>(row, column), unsafe {
                deref_unchecked::<Run<T, 2>>(from.cast())
            });
            from = from.wrapping_add(self.steps[0]);
        }
        self.next = self.next.wrapping_add(self.steps[1]);
    }
}

/// Starts the block's copy of the panel at `mn` and `k`, with zeros outside the matrix.
#[inline(always)]
fn load<T: Pod>(to: &Panel<T>, from: Matrix<'_, T>, is_mn_major: bool, mn: u32, k: u32) {
    if is_mn_major {
        from.load_async(to, [k as usize, mn as usize]);
    } else {
        // SAFETY: tiles below each other have the layout of one taller tile.
        let to: &Tile<T, 64, 16> = unsafe { deref_unchecked(to.as_ptr().cast()) };
        from.load_async(to, [mn as usize, k as usize]);
    }
}

/// The element at `k` of row or column `mn`.
#[inline(always)]
fn element<T: Element<Accumulator = f64>, const N: usize>(
    tiles: &[Tile<T, 16, 16>; N],
    is_mn_major: bool,
    mn: usize,
    k: usize,
) -> f64 {
    let (tile, mn) = (&tiles[mn / 16 % N], mn % 16);
    if is_mn_major { tile.at(k, mn) } else { tile.at(mn, k) }.get().widen()
}

/// Accumulates one K tile, in the layout of [`mma::position`].
#[inline(always)]
fn multiply<T: Element<Accumulator = f64>, const TA: bool, const TB: bool>(
    accumulators: &mut [[f64; 16]; 4],
    a: &Panel<T>,
    b: &[Tile<T, 16, 16>; 2],
) {
    if !arch::at_least::<80>() {
        for k in 0..TILE_K as usize {
            unroll!(1);
            for at in 0..64 {
                unroll!();
                let ((row, column), sum) =
                    (mma::position(at % 16), &mut accumulators[at / 16][at % 16]);
                *sum = element(a, TA, at & 48 | row, k).mul_add(element(b, !TB, column, k), *sum);
            }
        }
        return;
    }
    let (mn, part) = (warp::lane() as usize / 4 % 8, warp::lane() as usize % 4);
    for half in 0..2 {
        unroll!();
        // Any order of K will do. This one has no bank conflicts in either layout.
        let k = |step: usize| part & 1 | (part ^ (2 * half + step)) << 1 | (part & 2) << 2;
        let mut columns = [[0.0; 2]; 4];
        for at in 0..8 {
            unroll!();
            columns[at / 2][at % 2] = element(b, !TB, (at / 2) << 3 | mn, k(at % 2));
        }
        for mma_row in 0..4 {
            unroll!();
            let mut rows = [[0.0; 2]; 2];
            for at in 0..4 {
                unroll!();
                rows[at / 2][at % 2] = element(a, TA, mma_row << 4 | (at / 2) << 3 | mn, k(at % 2));
            }
            let sums = accumulators[mma_row].as_chunks_mut::<4>().0;
            for at in 0..4 {
                unroll!();
                sums[at] = mma::multiply_f64(rows, columns[at], sums[at]);
            }
        }
    }
}
