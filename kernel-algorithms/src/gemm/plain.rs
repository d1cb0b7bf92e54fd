//! The product by fused multiply-adds: for `f32`, and for GPUs without the others' instructions.
//!
//! A thread has `DOWN` by `ACROSS` squares of 4 by 4 sums, a warp's lanes lie 4 by 8, and a block's
//! warps 2 by 2. The factors come through a ring of stages in shared memory, as `f32`.

use super::finish::{Epilogue, Job, Stash, lend};
use super::matrix::Shape;
use super::{Product, Scalar};
use crate::Result;
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;
use kernel_runtime::{DynamicShared, Element};

const THREADS: usize = 128;
/// The steps of `k` in a layer, and the layers in the ring.
const DEPTH: usize = 8;
const STAGES: usize = 4;

/// The rows and columns of a block's tile.
const fn tile(down: usize, across: usize) -> [u32; 2] {
    [32 * down as u32, 64 * across as u32]
}

/// The runs in one step of a stage. The odd one spreads a transposing copy over the banks.
const fn pitch(span: u32) -> usize {
    span as usize / 4 + 1
}

pub(super) fn launch<
    T: Scalar,
    O: Scalar,
    X: Element,
    F: Epilogue<X>,
    const TA: bool,
    const TB: bool,
    const DOWN: usize,
    const ACROSS: usize,
>(
    Product { stream, mut a, mut b, mut c, extra, job }: Product<'_, T, O, X, F>,
) -> Result<()> {
    for (factor, straight) in [(&mut a, TA), (&mut b, !TB)] {
        if straight {
            factor.align(stream, 4, true)?;
        }
    }
    let size @ [rows, columns] = tile(DOWN, ACROSS);
    let stages = 16 * STAGES * DEPTH * (pitch(rows) + pitch(columns));
    let grid =
        Grid::new(job.tiles(size), THREADS).with_shared(stages.max(4 * size_of::<Stash>() + 1024));
    let (left, right) = (a.elements(), b.elements());
    stream.launch(
        grid,
        gemm_plain::<T, O, X, F, TA, TB, DOWN, ACROSS>(
            &left, a.shape, &right, b.shape, &mut c, &extra, job,
        ),
    )
}

#[kernel(max_threads = 128, min_blocks = 2)]
fn gemm_plain<
    T: Scalar,
    O: Scalar,
    X: Element,
    F: Epilogue<X>,
    const TA: bool,
    const TB: bool,
    const DOWN: usize,
    const ACROSS: usize,
>(
    a: &[T],
    a_shape: Shape,
    b: &[T],
    b_shape: Shape,
    c: &[Slot<O>],
    extra: &[X],
    job: Job<F>,
) {
    let size @ [rows, columns] = const { tile(DOWN, ACROSS) };
    let (memory, [top, left]) = (dynamic_shared!(), job.corner(block::idx().x, size));
    let mut a = Feed::new(memory, a, a_shape, TA, top, rows);
    let mut b = Feed::new(memory, b, b_shape, !TB, left, columns);
    let whole = if a.is_inside() & b.is_inside() { job.k / DEPTH as u32 } else { 0 };
    let (a_reader, b_reader) = (a, b);
    let mut fill = |layer: u32, stage: usize| {
        if layer < whole {
            a.fill_inside(stage);
            b.fill_inside(stage);
        } else {
            a.fill_edge(stage, layer, job.k);
            b.fill_edge(stage, layer, job.k);
        }
        memory::commit_copies();
    };
    let arrive = || {
        memory::wait_copies::<{ STAGES as u32 - 2 }>();
        block::sync();
    };

    // Neighbouring lanes share their loads of `b`, and every other lane those of `a`.
    let (warp, y, x) = (rank() / 32, rank() & 1 | rank() >> 3 & 2, rank() >> 1 & 7);
    let (row, column) = (warp / 2 * 4 * DOWN, warp % 2 * 8 * ACROSS);
    let read = |stage, k| {
        (
            a_reader.read::<DOWN>(stage, k, row + y, 4),
            b_reader.read::<ACROSS>(stage, k, column + x, 8),
        )
    };
    let mut sums = [[[[0.0_f32; 4]; 4]; ACROSS]; DOWN];

    for stage in 0..STAGES - 1 {
        unroll!(1);
        fill(stage as u32, stage);
    }
    arrive();
    let (mut next, mut stage, mut free) = (read(0, 0), 0, STAGES - 1);
    for layer in 0..job.k.div_ceil(DEPTH as u32) {
        unroll!(1);
        fill(layer.wrapping_add(STAGES as u32 - 1), free);
        for k in 1..DEPTH {
            unroll!();
            step(&mut sums, &mut next, read(stage, k));
        }
        arrive();
        (free, stage) = (stage, if stage == STAGES - 1 { 0 } else { stage.wrapping_add(1) });
        step(&mut sums, &mut next, read(stage, 0));
    }

    block::sync();
    let again = dynamic_shared!();
    let stash: &Stash = &again.tiles(4)[warp];
    for square in 0..DOWN * ACROSS {
        unroll!();
        let (down, across) = (square / ACROSS, square % ACROSS);
        for at in 0..16 {
            unroll!();
            // Stored as they are, the sums would be tied to banks of registers that clash with `b`'s.
            let (i, j) = (at / 4, at % 4);
            stash.at(4 * y + i, 4 * x + j).set(job.alpha * sums[down][across][i][j]);
        }
        let (row, column) = (4 * row + 16 * down, 4 * column + 32 * across);
        job.finish(
            stash,
            [top.wrapping_add(row as u32), left.wrapping_add(column as u32)],
            c,
            extra,
        );
    }
}

#[inline(always)]
fn rank() -> usize {
    thread::idx().x as usize % THREADS
}

/// One step's parts of `a` and `b`.
type Operands<const DOWN: usize, const ACROSS: usize> = ([[f32; 4]; DOWN], [[f32; 4]; ACROSS]);

/// Adds the outer product of `now`, which was read a step ahead, and puts `next` in its place.
#[inline(always)]
fn step<const DOWN: usize, const ACROSS: usize>(
    sums: &mut [[[[f32; 4]; 4]; ACROSS]; DOWN],
    now: &mut Operands<DOWN, ACROSS>,
    next: Operands<DOWN, ACROSS>,
) {
    let (a, b) = std::mem::replace(now, next);
    for i in 0..4 * DOWN {
        unroll!();
        for step in 0..4 * ACROSS {
            unroll!();
            // Going back and forth, each product shares a factor with the one before.
            let j = if i % 2 == 0 { step } else { 4 * ACROSS - 1 - step };
            let sum = &mut sums[i / 4][j / 4][i % 4][j % 4];
            *sum = a[i / 4][i % 4].mul_add(b[j / 4][j % 4], *sum);
        }
    }
}

/// One thread's share in bringing a factor to the stages, where each step of `k` is a row.
#[derive(Clone, Copy)]
struct Feed<'a, T> {
    stages: &'a [Run<Slot<f32>, 4>],
    elements: &'a [T],
    shape: Shape,
    /// Whether the factor is stored that way too. It then moves in runs, and otherwise by elements.
    straight: bool,
    /// The block's rows of `a` or columns of `b`.
    first: u32,
    span: u32,
    /// The index of this thread's first element in the next whole layer.
    next: usize,
}

impl<'a, T: Scalar> Feed<'a, T> {
    #[inline(always)]
    fn new(
        memory: &'a DynamicShared,
        elements: &'a [T],
        shape: Shape,
        straight: bool,
        first: u32,
        span: u32,
    ) -> Self {
        let stages = memory::runs(memory.take::<f32>(4 * STAGES * DEPTH * pitch(span))).0;
        let mut feed = Self { stages, elements, shape, straight, first, span, next: 0 };
        let (k, along) = feed.own_place();
        feed.next = feed.index(k, first as usize + along);
        feed
    }

    /// The factor's rows, for `a`, or columns.
    #[inline(always)]
    fn end(&self) -> usize {
        (if self.straight { self.shape.columns } else { self.shape.rows }) as usize
    }

    #[inline(always)]
    fn is_inside(&self) -> bool {
        self.first as usize + self.span as usize <= self.end()
    }

    #[inline(always)]
    fn index(&self, k: usize, along: usize) -> usize {
        let (row, column) = if self.straight { (k, along) } else { (along, k) };
        row.wrapping_mul(self.shape.stride).wrapping_add(column)
    }

    /// The step, and the place along it, of this thread's first copy in a layer.
    #[inline(always)]
    fn own_place(&self) -> (usize, usize) {
        let runs = self.span as usize / 4;
        if self.straight {
            (rank() / runs, rank() % runs * 4)
        } else {
            (rank() % DEPTH, rank() / DEPTH)
        }
    }

    #[inline(always)]
    fn copies(&self) -> usize {
        self.span as usize * DEPTH / THREADS / if self.straight { 4 } else { 1 }
    }

    /// How far one of its copies lies from the first.
    #[inline(always)]
    fn shift(&self, copy: usize) -> (usize, usize) {
        match self.straight {
            true => (copy * (4 * THREADS / self.span as usize), 0),
            false => (0, copy * (THREADS / DEPTH)),
        }
    }

    /// The run that is `k` steps and `run` runs further on than `base` in a stage.
    #[inline(always)]
    fn at(
        &self,
        stage: usize,
        base: (usize, usize),
        (k, run): (usize, usize),
    ) -> &Run<Slot<f32>, 4> {
        let pitch = pitch(self.span);
        let first = self.stages.as_ptr().wrapping_add(base.0 * pitch + base.1);
        // SAFETY: callers keep to the stages, the depth and the span.
        unsafe {
            lend(
                first.wrapping_add(stage.wrapping_mul(DEPTH * pitch)).wrapping_add(k * pitch + run),
            )
        }
    }

    /// Starts one of this thread's copies, or writes zeros in its place.
    ///
    /// # Safety
    ///
    /// The index is that of the copy's place in the factor, which is inside it.
    #[inline(always)]
    unsafe fn copy(&self, stage: usize, copy: usize, index: Option<usize>) {
        let ((k, along), (deeper, further)) = (self.own_place(), self.shift(copy));
        let to = self.at(stage, (k, along / 4), (deeper, further / 4));
        // SAFETY: the host has checked the factor against its buffer, and has made a straight one
        // of whole, aligned runs.
        unsafe {
            match (index.map(|index| self.elements.as_ptr().wrapping_add(index)), self.straight) {
                (Some(from), true) => T::stage_run(to, lend(from.cast())),
                (Some(from), false) => T::stage(&to[along % 4], lend(from)),
                (None, true) => to.set([0.0; 4]),
                (None, false) => to[along % 4].set(0.0),
            }
        }
    }

    /// Starts on the next layer, which is wholly inside the factor.
    #[inline(always)]
    fn fill_inside(&mut self, stage: usize) {
        for copy in 0..self.copies() {
            unroll!();
            let (deeper, further) = self.shift(copy);
            // SAFETY: the kernel calls this only for the layers that are inside, in order.
            unsafe {
                self.copy(stage, copy, Some(self.next.wrapping_add(self.index(deeper, further))))
            };
        }
        self.next = self.next.wrapping_add(self.index(DEPTH, 0));
    }

    #[inline(always)]
    fn fill_edge(&self, stage: usize, layer: u32, depth: u32) {
        let (k, along) = self.own_place();
        for copy in 0..self.copies() {
            unroll!(1);
            let (deeper, further) = self.shift(copy);
            let (k, along) =
                (layer as usize * DEPTH + k + deeper, self.first as usize + along + further);
            let inside = (k < depth as usize) & (along < self.end());
            // SAFETY: just checked.
            unsafe { self.copy(stage, copy, inside.then_some(self.index(k, along))) };
        }
    }

    /// `N` runs of one step, `apart` from each other.
    #[inline(always)]
    fn read<const N: usize>(
        &self,
        stage: usize,
        k: usize,
        first: usize,
        apart: usize,
    ) -> [[f32; 4]; N] {
        let mut values = [[0.0; 4]; N];
        for at in 0..N {
            unroll!();
            values[at] = self.at(stage, (0, first), (k, at * apart)).get();
        }
        values
    }
}
