//! The product on sm_90, by the copy engine and `wgmma`.
//!
//! A cluster of two blocks stays resident and takes one square of 256 after another. Each block has
//! half its rows, and loads half of `b` for both. In a block, one thread fills a ring of stages, and
//! two warpgroups multiply 64 rows each. Results leave through the copy engine too, so the next
//! square starts while they are on their way.

use super::finish::{Epilogue, Job, Stash, lend};
use super::matrix::{Factor, Shape, is_aligned};
use super::scalar::Half;
use super::{Product, Scalar};
use crate::Result;
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;
use kernel_runtime::tma::{self, Tiled};
use kernel_runtime::wgmma::{self, Accumulator, transposed_if};
use kernel_runtime::{Element, Mbarrier, TensorMap, Tile, cluster, mbarriers, mma, ptx, warpgroup};

const SQUARE: [u32; 2] = [256, 256];
/// The side of a factor's tile, and so the depth of a stage.
const SIDE: usize = 64;
const STAGES: usize = 4;
/// The warps that multiply, and the trays that each has.
const WARPS: usize = 8;
const TRAYS: usize = 2;
/// The bytes of one tray: 16 rows of results, on their way out.
const TRAY: usize = 2048;

/// Two tiles of `a`, then four of `b`.
type Stage<T> = [Tile<T, SIDE, SIDE>; 6];
type Sums = [f32; 128];

/// Whether there is a product to sum, and a tensor map can be made of the result.
pub(super) fn takes<T, O, X, F>(Product { c, job, .. }: &Product<'_, T, O, X, F>) -> bool {
    job.k > 0 && c.len() >= 8 && is_aligned(c, 16)
}

pub(super) fn launch<
    T: Half,
    O: Scalar,
    X: Element,
    F: Epilogue<X>,
    const TA: bool,
    const TB: bool,
>(
    product: Product<'_, T, O, X, F>,
) -> Result<()> {
    if const { size_of::<O>() == 4 } {
        launch_with::<T, O, X, F, TA, TB, 32>(product)
    } else {
        launch_with::<T, O, X, F, TA, TB, 64>(product)
    }
}

/// `WIDE` results fill a row of a tray.
fn launch_with<
    T: Half,
    O: Scalar,
    X: Element,
    F: Epilogue<X>,
    const TA: bool,
    const TB: bool,
    const WIDE: usize,
>(
    Product { stream, mut a, mut b, mut c, extra, job }: Product<'_, T, O, X, F>,
) -> Result<()> {
    a.align(stream, 8, false)?;
    b.align(stream, 8, false)?;
    let layout = |Factor { shape: Shape { rows, columns, stride }, .. }: &Factor<'_, T>| {
        ([*rows as usize, *columns as usize], [*stride, 1])
    };
    let (a_elements, (a_shape, a_strides)) = (a.elements(), layout(&a));
    let (b_elements, (b_shape, b_strides)) = (b.elements(), layout(&b));
    let a = Tiled::new(&a_elements, a_shape, a_strides)?;
    let b = Tiled::new(&b_elements, b_shape, b_strides)?;
    // The map has the whole runs of each row. Where the copy engine can't reach the rows, it has
    // one run, in which no tray fits.
    let mut c = match job.m > 1 && job.n >= 8 && (job.stride * size_of::<O>()).is_multiple_of(16) {
        true => Tiled::new_mut(&mut c, [job.m as usize, job.n as usize & !7], [job.stride, 1])?,
        false => Tiled::new_mut(&mut c, [1, 8], [8, 1])?,
    };

    let clusters = job.tiles(SQUARE).min(stream.info().multiprocessors / 2);
    let shared = STAGES * size_of::<Stage<T>>() + WARPS * TRAYS * TRAY + 2 * 1024;
    let grid = Grid::new(2 * clusters, 384).with_cluster(2).with_shared(shared);
    stream.launch(grid, gemm_hopper::<T, O, X, F, TA, TB, WIDE>(&a, &b, &mut c, &extra, job))
}

#[kernel(arch = "sm_90a", max_threads = 384, min_blocks = 1)]
fn gemm_hopper<
    T: Half,
    O: Scalar,
    X: Element,
    F: Epilogue<X>,
    const TA: bool,
    const TB: bool,
    const WIDE: usize,
>(
    a: &TensorMap<T, SIDE, SIDE>,
    b: &TensorMap<T, SIDE, SIDE>,
    c: &TensorMap<Slot<O>, 16, WIDE>,
    extra: &[X],
    job: Job<F>,
) {
    if thread::idx().x == 0 {
        a.prefetch();
        b.prefetch();
        c.prefetch();
    }
    let (memory, again) = (dynamic_shared!(), dynamic_shared!());
    let stages = memory.tiles(6 * STAGES).as_chunks().0;
    let trays = memory.tiles::<O, 16, WIDE>(WARPS * TRAYS);
    // The stashes are the trays, under another type.
    again.tiles::<T, SIDE, SIDE>(6 * STAGES);
    let stashes: &[Stash] = again.tiles(WARPS * TRAYS);
    let mut ring = Ring::<T> {
        stages,
        full: mbarriers![1; STAGES],
        free: mbarriers![2 * WARPS as u32; STAGES],
        turn: 0,
    };
    let (group, half) = (warpgroup::index(), cluster::block_rank() % 2);
    let (squares, depth) = (job.tiles(SQUARE), job.k.div_ceil(SIDE as u32));
    let (mut square, step) = (block::idx().x / 2, grid::dim().x / 2);

    if group == 0 {
        // SAFETY: any panic before this is the whole block's. 40 + 2 × 232 is 3 × 168.
        unsafe { warpgroup::lower_registers::<40>() };
        while thread::idx().x == 0 && square < squares {
            let [top, left] = job.corner(square, SQUARE);
            for layer in 0..depth {
                unroll!(1);
                ring.fill::<TA, TB>(a, b, [top, left, layer.wrapping_mul(SIDE as u32)], half);
            }
            square = square.wrapping_add(step);
        }
        return;
    }
    // SAFETY: as above.
    unsafe { warpgroup::raise_registers::<232>() };
    let warp = warp::shuffle(warp::index(), 0).wrapping_sub(4) as usize % WARPS;
    let (trays, stashes) = (&trays[warp * TRAYS..][..TRAYS], &stashes[warp * TRAYS..][..TRAYS]);
    let (mut accumulator, [rows, columns], elements) =
        (Accumulator::zeros(), c.shape(), c.elements());
    // A square's last results would have to wait for their trays. So they stay in registers until
    // the tensor cores are at work on the next.
    let mut held = [Parcel::NONE; TRAYS];
    while square < squares {
        let [top, left] = job.corner(square, SQUARE);
        let top = top.wrapping_add(128 * half + 16 * warp as u32);
        let sums = ring.multiply::<TA, TB>(&mut accumulator, warp / 4, depth, || {
            send_all(&held, trays, c);
            warm(&job, extra, left);
        });
        for part in 0..256 / WIDE {
            unroll!();
            let (left, first) = (left.wrapping_add((part * WIDE) as u32), part * WIDE / 2);
            let (tray, mut parcel) = (part % TRAYS, Parcel::NONE);
            if (top as usize + 16 <= rows) & (left as usize + WIDE <= columns) {
                let (values, corner) = (&mut sums[first..][..WIDE / 2], [top, left]);
                scale(&job, values, corner, elements);
                apply::<X, F, WIDE>(&job, values, corner, extra);
                parcel = Parcel { words: O::pack(values), corner, is_due: true };
                if part < 256 / WIDE - TRAYS {
                    parcel.send(&trays[tray], c);
                }
            } else {
                tma::wait_stores::<0>();
                warp::sync();
                for piece in 0..WIDE / 32 {
                    unroll!();
                    let left = left.wrapping_add(32 * piece as u32);
                    if (top < job.m) & (left < job.n) {
                        job.stash(&stashes[tray], sums, first + 16 * piece);
                        job.finish(&stashes[tray], [top, left], elements, extra);
                    }
                }
            }
            held[tray] = parcel;
        }
        square = square.wrapping_add(step);
    }
    send_all(&held, trays, c);
}

/// A lane's part of the results for one tray.
struct Parcel {
    words: [u32; 16],
    corner: [u32; 2],
    is_due: bool,
}

impl Parcel {
    const NONE: Self = Self { words: [0; 16], corner: [0; 2], is_due: false };

    /// Has the warp fill a tray and hand it to the copy engine. Trays are taken in turn.
    #[inline(always)]
    fn send<O: Scalar, const WIDE: usize>(
        &self,
        tray: &Tile<O, 16, WIDE>,
        c: &TensorMap<Slot<O>, 16, WIDE>,
    ) {
        tma::wait_stores::<{ TRAYS - 1 }>();
        warp::sync();
        O::stow(tray, self.words);
        tma::fence();
        warp::sync();
        if warp::lane() == 0 {
            // The mask changes nothing, but shows that the store's checks can't fail.
            let [top, left] = self.corner;
            c.store([(top & 0x7FFF_FFF0) as i32, (left & 0x7FFF_FFF0) as i32], tray);
        }
    }
}

#[inline(always)]
fn send_all<O: Scalar, const WIDE: usize>(
    held: &[Parcel; TRAYS],
    trays: &[Tile<O, 16, WIDE>],
    c: &TensorMap<Slot<O>, 16, WIDE>,
) {
    for tray in 0..TRAYS {
        unroll!();
        if held[tray].is_due { held[tray].send(&trays[tray], c) } else { tma::wait_stores::<0>() }
    }
}

/// The stages, and how many turns this thread has taken through them.
struct Ring<'a, T> {
    stages: &'a [Stage<T>],
    full: &'a [Mbarrier; STAGES],
    /// Each warp of both blocks arrives here when it has read the stage.
    free: &'a [Mbarrier; STAGES],
    turn: u32,
}

impl<T: Half> Ring<'_, T> {
    /// The next stage, and how often the ring has gone round.
    #[inline(always)]
    fn advance(&mut self) -> (usize, u32) {
        let turn = self.turn;
        self.turn = turn.wrapping_add(1);
        ((turn % STAGES as u32) as usize, turn / STAGES as u32)
    }

    #[inline(always)]
    fn fill<const TA: bool, const TB: bool>(
        &mut self,
        a: &TensorMap<T, SIDE, SIDE>,
        b: &TensorMap<T, SIDE, SIDE>,
        [top, left, k]: [u32; 3],
        half: u32,
    ) {
        let (at, round) = self.advance();
        let (stage, full, k) = (&self.stages[at], &self.full[at], k as i32);
        self.free[at].wait(round.wrapping_sub(1));
        full.arrive_expecting(size_of::<Stage<T>>() as u32);
        for own in 0..2 {
            unroll!();
            let tile = 2 * half + own;
            let [row, column] =
                [top.wrapping_add(64 * tile) as i32, left.wrapping_add(64 * tile) as i32];
            // SAFETY: each block expects all six tiles, and its warpgroups wait for every turn.
            unsafe {
                a.load(&stage[own as usize], if TA { [k, row] } else { [row, k] }, full);
                let from = if TB { [column, k] } else { [k, column] };
                b.multicast(&stage[2 + tile as usize], from, full, 0b11);
            }
        }
    }

    /// Runs one of the two warpgroups through `depth` stages, which is at least one.
    #[inline(always)]
    fn multiply<'s, const TA: bool, const TB: bool>(
        &mut self,
        accumulator: &'s mut Accumulator<f32, 128>,
        group: usize,
        depth: u32,
        meanwhile: impl FnOnce(),
    ) -> &'s mut Sums {
        let (lane, free) = (warp::lane(), self.free);
        // Known here, the cluster's size needs no check in the loop.
        assert!(cluster::size() == 2);
        let release = |at: usize| {
            if lane < 2 {
                free[at].arrive_in(lane);
            }
        };
        let mut last = self.start::<TA, TB, true>(accumulator, group);
        meanwhile();
        for _ in 1..depth {
            unroll!(1);
            // The other warpgroup keeps the tensor cores busy, and the stage is free the sooner.
            wgmma::wait::<0>();
            release(last);
            last = self.start::<TA, TB, false>(accumulator, group);
        }
        let sums = accumulator.wait();
        release(last);
        sums
    }

    /// Starts the next stage's product, and says which stage that is.
    #[inline(always)]
    fn start<const TA: bool, const TB: bool, const FIRST: bool>(
        &mut self,
        accumulator: &mut Accumulator<f32, 128>,
        group: usize,
    ) -> usize {
        let (at, round) = self.advance();
        let (stage, [_, _, b @ ..]) = (&self.stages[at], &self.stages[at]);
        let (a, b) =
            (transposed_if::<TA, _>(&stage[group]), transposed_if::<TB, _>(wgmma::transposed(b)));
        self.full[at].wait(round);
        if FIRST {
            accumulator.set_product(a, b)
        } else {
            accumulator.add_product(a, b)
        }
        at
    }
}

/// Applies `alpha` and `beta` to a tray's worth of sums, all of which are within the result.
#[inline(always)]
fn scale<O: Scalar, F>(job: &Job<F>, sums: &mut [f32], [top, left]: [u32; 2], c: &[Slot<O>]) {
    if (job.alpha == 1.0) & (job.beta == 0.0) {
        return;
    }
    let eighths = const { TRAY / 16 / 8 / size_of::<O>() };
    for at in 0..4 * eighths {
        unroll!();
        sums[at] *= job.alpha;
    }
    if job.beta == 0.0 {
        return;
    }
    for pair in 0..2 * eighths {
        unroll!();
        let (row, column) = mma::position(2 * (pair % 2));
        let first = c.as_ptr().wrapping_add(job.index(top as usize + row, left as usize + column));
        // SAFETY: the pair is within the result, whose rows are aligned, at an even column.
        let [x, y] =
            unsafe { lend(first.wrapping_add(pair / 2 * 8).cast::<Run<Slot<O>, 2>>()) }.get();
        sums[2 * pair] = job.beta.mul_add(x.to_f32(), sums[2 * pair]);
        sums[2 * pair + 1] = job.beta.mul_add(y.to_f32(), sums[2 * pair + 1]);
    }
}

/// Passes a tray's worth of values through the epilogue.
#[inline(always)]
fn apply<X, F: Epilogue<X>, const WIDE: usize>(
    job: &Job<F>,
    values: &mut [f32],
    [top, left]: [u32; 2],
    extra: &[X],
) {
    let (row, column) = mma::position(0);
    let (row, column) =
        (top.wrapping_add(row as u32) as usize, left.wrapping_add(column as u32) as usize);
    for step in 1..WIDE / 2 + 1 {
        unroll!();
        // From the last to the first, so that one bounds check in the closure proves the rest.
        let at = WIDE / 2 - step;
        values[at] =
            (job.epilogue)(values[at], row + (at & 2) * 4, column + (at / 4 * 8 + at % 2), extra);
    }
}

/// If `extra` has an element for each column, as a bias does, has the warp bring those from `left`
/// on into the cache.
#[inline(always)]
fn warm<X, F>(job: &Job<F>, extra: &[X], left: u32) {
    let at = left as usize + 8 * (warp::lane() as usize % 32);
    if const { size_of::<X>() > 0 } && extra.len() == job.n as usize && at < extra.len() {
        // Unless something depends on the byte, ptxas drops its load.
        // SAFETY: it reads the first byte of an element.
        unsafe {
            ptx!(
                "{{ .reg .u32 %byte; .reg .pred %rare; ld.global.u8 %byte, [{}];",
                "setp.eq.u32 %rare, %byte, 0xA5; @%rare nanosleep.u32 0; }}",
                in(reg) &raw const extra[at],
                options(readonly),
                simulator {},
            );
        }
    }
}
