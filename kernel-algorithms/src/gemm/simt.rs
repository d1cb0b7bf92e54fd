//! GEMM by fused multiply-adds (SIMT, in CUTLASS's terms): for `f32`, and for 16-bit operands
//! before sm_80.
//!
//! A thread accumulates `SUBTILES_M` × `SUBTILES_N` subtiles of 4 × 4. A warp's lanes are arranged
//! 4 × 8, and a block's warps `WARPS` × `WARPS`. The operands go through a pipeline in shared memory,
//! as `f32`. `mn` is a coordinate along M for A, and along N for B.

use super::element::{Element, Scalar};
use super::epilogue::{Epilogue, EpilogueScratch, Output, deref_unchecked};
use super::operand::Shape;
use super::problem::{Launch, Params};
use crate::Result;
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;
use kernel_runtime::{DynamicShared, SharedParams, ptx};

/// The length of a block tile along K. Each stage of the pipeline holds one such K tile.
const TILE_K: usize = 8;
const STAGES: usize = 4;

/// The rows and columns of a block's tile.
pub(super) const fn tile(subtile_m: usize, subtile_n: usize, warps: usize) -> [u32; 2] {
    [(16 * subtile_m * warps) as u32, (32 * subtile_n * warps) as u32]
}

const fn threads(warps: usize) -> usize {
    32 * warps * warps
}

/// Runs of four elements per row of a stage. One is padding, so that a transposing copy has no bank
/// conflicts.
const fn pitch(span: u32) -> usize {
    span as usize / 4 + 1
}

pub(super) fn launch<
    T: Scalar,
    O: Element<Accumulator = f32>,
    X: SharedParams,
    F: Epilogue<f32, X>,
    const TA: bool,
    const TB: bool,
    const SUBTILES_M: usize,
    const SUBTILES_N: usize,
    const WARPS: usize,
>(
    Launch { stream, mut a, mut b, c, partials, extra, params }: Launch<'_, T, O, X, F>,
) -> Result<()> {
    for (operand, is_mn_major) in [(&mut a, TA), (&mut b, !TB)] {
        if is_mn_major {
            operand.align(stream, 4, true)?;
        }
    }
    let size @ [rows, columns] = tile(SUBTILES_M, SUBTILES_N, WARPS);
    let stages = 16 * STAGES * TILE_K * (pitch(rows) + pitch(columns));
    let grid = Grid::new(params.blocks(size), threads(WARPS))
        .with_shared(stages.max(WARPS * WARPS * size_of::<EpilogueScratch<f32>>() + 1024));
    let (left, right, shapes) = (a.elements(), b.elements(), [a.shape, b.shape]);
    let partials = partials.map(|it| it as _);
    stream.launch(
        grid,
        gemm_simt::<T, O, X, F, TA, TB, SUBTILES_M, SUBTILES_N, WARPS>(
            &left, &right, shapes, c, partials, extra, params,
        ),
    )
}

#[kernel(max_threads = threads(WARPS), min_blocks = if WARPS == 1 { 16 } else { 2 })]
fn gemm_simt<
    T: Scalar,
    O: Element<Accumulator = f32>,
    X: SharedParams,
    F: Epilogue<f32, X>,
    const TA: bool,
    const TB: bool,
    const SUBTILES_M: usize,
    const SUBTILES_N: usize,
    const WARPS: usize,
>(
    a: &[T],
    b: &[T],
    shapes: [Shape; 2],
    c: &[Slot<O>],
    partials: Option<&[Slot<f32>]>,
    extra: X::InKernel<'_>,
    params: Params<f32, F>,
) {
    let size @ [rows, columns] = const { tile(SUBTILES_M, SUBTILES_N, WARPS) };
    let (memory, work) = (dynamic_shared!(), params.work(block::idx().x, size));
    let ([top, left], k_len) = (work.tile_origin, work.k_len);
    let mut a =
        TileLoader::<T, WARPS>::new(memory, shapes[0].share(a, work, TA), shapes[0], TA, top, rows);
    let mut b = TileLoader::<T, WARPS>::new(
        memory,
        shapes[1].share(b, work, !TB),
        shapes[1],
        !TB,
        left,
        columns,
    );
    let (full_k_tiles, k_tiles) = (k_len / TILE_K as u32, k_len.div_ceil(TILE_K as u32));
    let interior_k_tiles = if a.is_interior() & b.is_interior() { full_k_tiles } else { 0 };
    // The last step reads a stage ahead and uses none of it, which the simulator would report.
    let mark_written = || {
        for loader in [a, b].into_iter().filter(|_| k_tiles < STAGES as u32) {
            loader.load_last(k_tiles as usize, k_tiles, k_len);
        }
    };
    // SAFETY: no instruction.
    unsafe { ptx!("", options(nomem), simulator { mark_written() }) };
    let (a_reader, b_reader) = (a, b);
    let mut load_stage = |k_tile: u32, stage: usize| {
        if k_tile < interior_k_tiles {
            a.load_full(stage, true);
            b.load_full(stage, true);
        } else if k_tile < full_k_tiles {
            a.load_full(stage, false);
            b.load_full(stage, false);
        } else if k_tile < k_tiles {
            a.load_last(stage, k_tile, k_len);
            b.load_last(stage, k_tile, k_len);
        }
        memory::commit_copies();
    };
    let wait_for_stage = || {
        memory::wait_copies::<{ STAGES as u32 - 2 }>();
        block::sync();
    };

    // Adjacent lanes read the same elements of `b`, and alternate lanes the same of `a`.
    let rank = rank::<WARPS>();
    let (warp, y, x) = (rank / 32, rank & 1 | rank >> 3 & 2, rank >> 1 & 7);
    let (row, column) = (warp / WARPS * 4 * SUBTILES_M, warp % WARPS * 8 * SUBTILES_N);
    let read = |stage, k| {
        (
            a_reader.read::<SUBTILES_M>(stage, k, row + y, 4),
            b_reader.read::<SUBTILES_N>(stage, k, column + x, 8),
        )
    };
    let mut accumulators = [[[[0.0_f32; 4]; 4]; SUBTILES_N]; SUBTILES_M];

    for stage in 0..STAGES - 1 {
        unroll!(1);
        load_stage(stage as u32, stage);
    }
    wait_for_stage();
    let (mut next, mut stage, mut free) = (read(0, 0), 0, STAGES - 1);
    for k_tile in 0..k_tiles {
        unroll!(1);
        load_stage(k_tile.wrapping_add(STAGES as u32 - 1), free);
        for k in 1..TILE_K {
            unroll!();
            step(&mut accumulators, &mut next, read(stage, k));
        }
        wait_for_stage();
        (free, stage) = (stage, if stage == STAGES - 1 { 0 } else { stage.wrapping_add(1) });
        step(&mut accumulators, &mut next, read(stage, 0));
    }

    block::sync();
    // The epilogue's scratch aliases the pipeline's stages.
    let aliased = dynamic_shared!();
    let scratch: &EpilogueScratch<f32> = &aliased.tiles(WARPS * WARPS)[warp];
    let output = Output::<O, X, F>::new(&params, work, c, partials, &extra);
    output.put_subtiles(
        scratch,
        SUBTILES_M * SUBTILES_N,
        #[inline(always)]
        |subtile| {
            let (subtile_m, subtile_n) = (subtile / SUBTILES_N, subtile % SUBTILES_N);
            for i in 0..4 {
                unroll!();
                // Storing the accumulators directly, without the multiplication, would tie them to
                // register banks that conflict with `b`'s.
                let ([a, b, c, d], alpha) = (accumulators[subtile_m][subtile_n][i], params.alpha);
                scratch.run(4 * y + i, 4 * x).set([alpha * a, alpha * b, alpha * c, alpha * d]);
            }
            let (row, column) = (4 * row + 16 * subtile_m, 4 * column + 32 * subtile_n);
            [top.wrapping_add(row as u32), left.wrapping_add(column as u32)]
        },
    );
}

#[inline(always)]
fn rank<const WARPS: usize>() -> usize {
    thread::idx().x as usize % threads(WARPS)
}

/// One thread's elements of A and B for one `k`.
type Fragments<const SUBTILES_M: usize, const SUBTILES_N: usize> =
    ([[f32; 4]; SUBTILES_M], [[f32; 4]; SUBTILES_N]);

/// Accumulates the outer product of `now`, which was read a step earlier, and replaces it with
/// `next`.
#[inline(always)]
fn step<const SUBTILES_M: usize, const SUBTILES_N: usize>(
    accumulators: &mut [[[[f32; 4]; 4]; SUBTILES_N]; SUBTILES_M],
    now: &mut Fragments<SUBTILES_M, SUBTILES_N>,
    next: Fragments<SUBTILES_M, SUBTILES_N>,
) {
    let (a, b) = std::mem::replace(now, next);
    for i in 0..4 * SUBTILES_M {
        unroll!();
        for step in 0..4 * SUBTILES_N {
            unroll!();
            // In serpentine order, each FMA reuses an operand of the one before.
            let j = if i % 2 == 0 { step } else { 4 * SUBTILES_N - 1 - step };
            let sum = &mut accumulators[i / 4][j / 4][i % 4][j % 4];
            *sum = a[i / 4][i % 4].mul_add(b[j / 4][j % 4], *sum);
        }
    }
}

/// One thread's part in loading an operand into the stages, which have one row for each `k`.
#[derive(Clone, Copy)]
struct TileLoader<'a, T, const WARPS: usize> {
    stages: &'a [Run<Slot<f32>, 4>],
    /// From the first `k` of the block's share on.
    elements: &'a [T],
    shape: Shape,
    /// Whether the operand too has one row for each `k`. If so it is copied in runs of four, and
    /// otherwise it is transposed element by element.
    is_mn_major: bool,
    /// The block tile covers `first..first + span` along M or N.
    first: u32,
    span: u32,
    /// The index of this thread's first element in the next full K tile.
    next: usize,
    /// How many of this thread's copies are inside along M or N. They come first.
    inside: u32,
}

impl<'a, T: Scalar, const WARPS: usize> TileLoader<'a, T, WARPS> {
    const THREADS: usize = threads(WARPS);

    #[inline(always)]
    fn new(
        memory: &'a DynamicShared,
        elements: &'a [T],
        shape: Shape,
        is_mn_major: bool,
        first: u32,
        span: u32,
    ) -> Self {
        let stages = memory::runs(memory.take::<f32>(4 * STAGES * TILE_K * pitch(span))).0;
        let mut loader =
            Self { stages, elements, shape, is_mn_major, first, span, next: 0, inside: 0 };
        let (k, mn) = loader.first_copy_coords();
        loader.next = loader.index(k, first as usize + mn);
        let rest = loader.end().saturating_sub(first as usize + mn).min(span as usize);
        loader.inside = match loader.copy_offset(1) {
            (_, 0) => (loader.copies() * rest.min(1)) as u32,
            (_, step) => rest.div_ceil(step) as u32,
        };
        // The slots of the others stay zero.
        for copy in loader.inside as usize..loader.copies() {
            unroll!(1);
            for stage in 0..STAGES {
                unroll!();
                // SAFETY: both are in range.
                unsafe { loader.copy(stage, copy, None) };
            }
        }
        loader
    }

    /// The operand's extent along M or N.
    #[inline(always)]
    fn end(&self) -> usize {
        (if self.is_mn_major { self.shape.columns } else { self.shape.rows }) as usize
    }

    #[inline(always)]
    fn is_interior(&self) -> bool {
        self.first as usize + self.span as usize <= self.end()
    }

    #[inline(always)]
    fn index(&self, k: usize, mn: usize) -> usize {
        let (row, column) = if self.is_mn_major { (k, mn) } else { (mn, k) };
        row.wrapping_mul(self.shape.stride).wrapping_add(column)
    }

    /// The `(k, mn)` of this thread's first copy in a K tile.
    #[inline(always)]
    fn first_copy_coords(&self) -> (usize, usize) {
        let (rank, runs) = (rank::<WARPS>(), self.span as usize / 4);
        if self.is_mn_major {
            (rank / runs, rank % runs * 4)
        } else {
            (rank % TILE_K, rank / TILE_K)
        }
    }

    /// Copies per thread and K tile.
    #[inline(always)]
    fn copies(&self) -> usize {
        self.span as usize * TILE_K / Self::THREADS / if self.is_mn_major { 4 } else { 1 }
    }

    /// The `(k, mn)` offset of copy number `copy` from the thread's first.
    #[inline(always)]
    fn copy_offset(&self, copy: usize) -> (usize, usize) {
        match self.is_mn_major {
            true => (copy * (4 * Self::THREADS / self.span as usize), 0),
            false => (0, copy * (Self::THREADS / TILE_K)),
        }
    }

    /// The run at `base + (k, run)` in a stage, where both pairs are a row and a run within it.
    #[inline(always)]
    fn at(
        &self,
        stage: usize,
        base: (usize, usize),
        (k, run): (usize, usize),
    ) -> &Run<Slot<f32>, 4> {
        let pitch = pitch(self.span);
        let first = self.stages.as_ptr().wrapping_add(base.0 * pitch + base.1);
        // SAFETY: every caller stays within `STAGES`, `TILE_K` and `span`.
        unsafe {
            deref_unchecked(
                first
                    .wrapping_add(stage.wrapping_mul(TILE_K * pitch))
                    .wrapping_add(k * pitch + run),
            )
        }
    }

    /// Starts one of this thread's copies, or writes zeros if `index` is `None`.
    ///
    /// # Safety
    ///
    /// `index` must be that of this copy's first element, and must be inside the operand. `stage`
    /// must be below `STAGES`, and `copy` below [`Self::copies`].
    #[inline(always)]
    unsafe fn copy(&self, stage: usize, copy: usize, index: Option<usize>) {
        let ((k, mn), (k_offset, mn_offset)) = (self.first_copy_coords(), self.copy_offset(copy));
        let to = self.at(stage, (k, mn / 4), (k_offset, mn_offset / 4));
        // SAFETY: the host has checked the operand against its buffer, and has padded an MN-major
        // one to whole, aligned runs.
        unsafe {
            match (index.map(|index| self.elements.as_ptr().wrapping_add(index)), self.is_mn_major)
            {
                // Only copies of less than 16 bytes use the L1 cache. Without it, the many blocks of one
                // warp would queue up for a small operand that they all read.
                (Some(from), true) if WARPS == 1 => {
                    let to: &[Run<Slot<f32>, 2>; 2] =
                        deref_unchecked(std::ptr::from_ref(to).cast());
                    let from: &[Run<T, 2>; 2] = deref_unchecked(from.cast());
                    T::stage_run(&to[0], &from[0]);
                    T::stage_run(&to[1], &from[1]);
                }
                (Some(from), true) => T::stage_run::<4>(to, deref_unchecked(from.cast())),
                (Some(from), false) => T::stage(&to[mn % 4], deref_unchecked(from)),
                (None, true) => to.set([0.0; 4]),
                (None, false) => to[mn % 4].set(0.0),
            }
        }
    }

    /// Starts to load the next K tile, which must be wholly inside along K.
    #[inline(always)]
    fn load_full(&mut self, stage: usize, is_interior: bool) {
        for copy in 0..self.copies() {
            unroll!();
            let (k_offset, mn_offset) = self.copy_offset(copy);
            let index = self.next.wrapping_add(self.index(k_offset, mn_offset));
            if is_interior || (copy as u32) < self.inside {
                // SAFETY: the kernel calls this only for the K tiles that are inside, in order.
                unsafe { self.copy(stage, copy, Some(index)) };
            }
        }
        self.next = self.next.wrapping_add(self.index(TILE_K, 0));
    }

    /// Starts to load a K tile that may cross the end of K, with zeros outside.
    #[inline(always)]
    fn load_last(&self, stage: usize, k_tile: u32, k_len: u32) {
        let (k, mn) = self.first_copy_coords();
        for copy in 0..self.copies() {
            unroll!(1);
            let (k_offset, mn_offset) = self.copy_offset(copy);
            let (k, mn) =
                (k_tile as usize * TILE_K + k + k_offset, self.first as usize + mn + mn_offset);
            let inside = (k < k_len as usize) & (mn < self.end());
            // SAFETY: the index is passed only if it is inside the operand.
            unsafe { self.copy(stage, copy, inside.then_some(self.index(k, mn))) };
        }
    }

    /// Reads `N` runs of row `k`, from run `first` on and `stride` runs apart.
    #[inline(always)]
    fn read<const N: usize>(
        &self,
        stage: usize,
        k: usize,
        first: usize,
        stride: usize,
    ) -> [[f32; 4]; N] {
        let mut values = [[0.0; 4]; N];
        for at in 0..N {
            unroll!();
            values[at] = self.at(stage, (0, first), (k, at * stride)).get();
        }
        values
    }
}
