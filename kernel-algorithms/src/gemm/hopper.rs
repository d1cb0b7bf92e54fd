//! GEMM for sm_90, with TMA and `wgmma`: a persistent, warp-specialised kernel.
//!
//! A cluster of two blocks computes one 256 × 256 tile after another. Each block owns half of the
//! rows, and multicasts half of B's tile to both. In a block, one producer thread fills the
//! pipeline, and two consumer warpgroups multiply 64 rows each. The epilogue writes to staging
//! buffers that TMA stores, so the next tile starts while those stores are in flight.

use super::Scalar;
use super::bias::Bias;
use super::epilogue::{Epilogue, EpilogueScratch, deref_unchecked};
use super::matrix::{Operand, Shape, is_aligned};
use super::problem::{Params, Problem};
use super::scalar::Half;
use crate::Result;
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;
use kernel_runtime::tma::{self, Tiled};
use kernel_runtime::wgmma::{self, Accumulator, transposed_if};
use kernel_runtime::{Mbarrier, SharedParams, TensorMap, Tile, cluster, mbarriers, mma, warpgroup};

const CLUSTER_TILE: [u32; 2] = [256, 256];
/// The K extent of a stage, and the side of the square tiles that TMA loads.
const TILE_K: usize = 64;
const STAGES: usize = 4;
/// The warps that issue MMAs.
const CONSUMER_WARPS: usize = 8;
/// Staging buffers per consumer warp.
const STAGING_BUFFERS: usize = 2;
/// The size of one staging buffer, which holds 16 rows of results for a TMA store.
const STAGING_BYTES: usize = 2048;

/// Two tiles of `a`, then four of `b`.
type Stage<T> = [Tile<T, TILE_K, TILE_K>; 6];
type Accumulators = [f32; 128];

/// Whether this kernel can run the problem: K is not zero, and C can have a tensor map.
pub(super) fn supports<T, O, X: SharedParams, F>(
    Problem { c, params, .. }: &Problem<'_, T, O, X, F>,
) -> bool {
    params.k > 0 && c.len() >= 8 && is_aligned(c, 16)
}

pub(super) fn launch<
    T: Half,
    O: Scalar,
    X: SharedParams,
    F: Epilogue<X>,
    const TA: bool,
    const TB: bool,
>(
    problem: Problem<'_, T, O, X, F>,
) -> Result<()> {
    if const { size_of::<O>() == 4 } {
        launch_with::<T, O, X, F, TA, TB, 32>(problem)
    } else {
        launch_with::<T, O, X, F, TA, TB, 64>(problem)
    }
}

/// `WIDTH` is the number of results in a row of a staging buffer.
fn launch_with<
    T: Half,
    O: Scalar,
    X: SharedParams,
    F: Epilogue<X>,
    const TA: bool,
    const TB: bool,
    const WIDTH: usize,
>(
    Problem { stream, mut a, mut b, mut c, extra, params }: Problem<'_, T, O, X, F>,
) -> Result<()> {
    a.align(stream, 8, false)?;
    b.align(stream, 8, false)?;
    let layout = |Operand { shape: Shape { rows, columns, stride }, .. }: &Operand<'_, T>| {
        ([*rows as usize, *columns as usize], [*stride, 1])
    };
    let (a_elements, (a_shape, a_strides)) = (a.elements(), layout(&a));
    let (b_elements, (b_shape, b_strides)) = (b.elements(), layout(&b));
    let a = Tiled::new(&a_elements, a_shape, a_strides)?;
    let b = Tiled::new(&b_elements, b_shape, b_strides)?;
    // C's tensor map covers each row up to a multiple of eight columns. If TMA can't address the
    // rows, the map is a 1 × 8 dummy that no subtile fits, so every result takes the generic
    // epilogue.
    let mut c = match params.m > 1
        && params.n >= 8
        && (params.stride * size_of::<O>()).is_multiple_of(16)
    {
        true => {
            Tiled::new_mut(&mut c, [params.m as usize, params.n as usize & !7], [params.stride, 1])?
        }
        false => Tiled::new_mut(&mut c, [1, 8], [8, 1])?,
    };

    let clusters = params.tiles(CLUSTER_TILE).min(stream.info().multiprocessors / 2);
    let shared = STAGES * size_of::<Stage<T>>()
        + CONSUMER_WARPS * STAGING_BUFFERS * STAGING_BYTES
        + 2 * 1024;
    let grid = Grid::new(2 * clusters, 384).with_cluster(2).with_shared(shared);
    let bias = Bias::among(extra.accesses(), params.n);
    stream
        .launch(grid, gemm_hopper::<T, O, X, F, TA, TB, WIDTH>(&a, &b, &mut c, extra, params, bias))
}

#[kernel(arch = "sm_90a", max_threads = 384, min_blocks = 1)]
fn gemm_hopper<
    T: Half,
    O: Scalar,
    X: SharedParams,
    F: Epilogue<X>,
    const TA: bool,
    const TB: bool,
    const WIDTH: usize,
>(
    a: &TensorMap<T, TILE_K, TILE_K>,
    b: &TensorMap<T, TILE_K, TILE_K>,
    c: &TensorMap<Slot<O>, 16, WIDTH>,
    extra: X::InKernel<'_>,
    params: Params<F>,
    bias: Bias,
) {
    if thread::idx().x == 0 {
        a.prefetch();
        b.prefetch();
        c.prefetch();
    }
    let (memory, aliased) = (dynamic_shared!(), dynamic_shared!());
    let stages = memory.tiles(6 * STAGES).as_chunks().0;
    let staging = memory.tiles::<O, 16, WIDTH>(CONSUMER_WARPS * STAGING_BUFFERS);
    // The epilogue's scratch aliases the TMA staging buffers.
    aliased.tiles::<T, TILE_K, TILE_K>(6 * STAGES);
    let scratches: &[EpilogueScratch] = aliased.tiles(CONSUMER_WARPS * STAGING_BUFFERS);
    let mut pipeline = Pipeline::<T> {
        stages,
        full: mbarriers![1; STAGES],
        empty: mbarriers![2 * CONSUMER_WARPS as u32; STAGES],
        count: 0,
    };
    let (group, cluster_rank) = (warpgroup::index(), cluster::block_rank() % 2);
    let (tiles, k_tiles) = (params.tiles(CLUSTER_TILE), params.k.div_ceil(TILE_K as u32));
    let (mut tile, step) = (block::idx().x / 2, grid::dim().x / 2);

    if group == 0 {
        // SAFETY: a panic before this point is uniform across the block, so the whole warpgroup
        // gets here or none of it. The registers add up: 40 + 2 × 232 = 3 × 168.
        unsafe { warpgroup::lower_registers::<40>() };
        while thread::idx().x == 0 && tile < tiles {
            let [top, left] = params.tile_origin(tile, CLUSTER_TILE);
            for k_tile in 0..k_tiles {
                unroll!(1);
                pipeline.produce::<TA, TB>(
                    a,
                    b,
                    [top, left, k_tile.wrapping_mul(TILE_K as u32)],
                    cluster_rank,
                );
            }
            tile = tile.wrapping_add(step);
        }
        return;
    }
    // SAFETY: as above.
    unsafe { warpgroup::raise_registers::<232>() };
    let warp = warp::shuffle(warp::index(), 0).wrapping_sub(4) as usize % CONSUMER_WARPS;
    let (staging, scratches) = (
        &staging[warp * STAGING_BUFFERS..][..STAGING_BUFFERS],
        &scratches[warp * STAGING_BUFFERS..][..STAGING_BUFFERS],
    );
    let (mut accumulator, [rows, columns], elements) =
        (Accumulator::zeros(), c.shape(), c.elements());
    // A tile's last fragments would have to wait for a free staging buffer. So they stay in
    // registers until the next tile's first MMAs have been issued.
    let mut deferred = [Fragment::NONE; STAGING_BUFFERS];
    while tile < tiles {
        let [top, left] = params.tile_origin(tile, CLUSTER_TILE);
        let top = top.wrapping_add(128 * cluster_rank + 16 * warp as u32);
        let accumulators = pipeline.consume::<TA, TB>(&mut accumulator, warp / 4, k_tiles, || {
            store_deferred(&deferred, staging, c);
            bias.prefetch(params.n, left);
        });
        for subtile in 0..256 / WIDTH {
            unroll!();
            let (left, first) = (left.wrapping_add((subtile * WIDTH) as u32), subtile * WIDTH / 2);
            let (buffer, mut fragment) = (subtile % STAGING_BUFFERS, Fragment::NONE);
            if (top as usize + 16 <= rows) & (left as usize + WIDTH <= columns) {
                let (values, tile_origin) = (&mut accumulators[first..][..WIDTH / 2], [top, left]);
                scale(&params, values, tile_origin, elements);
                apply_epilogue::<X, F, WIDTH>(&params, values, tile_origin, &extra);
                fragment = Fragment { words: O::pack(values), tile_origin, is_pending: true };
                if subtile < 256 / WIDTH - STAGING_BUFFERS {
                    fragment.store(&staging[buffer], c);
                }
            } else {
                tma::wait_stores::<0>();
                warp::sync();
                for piece in 0..WIDTH / 32 {
                    unroll!();
                    let left = left.wrapping_add(32 * piece as u32);
                    if (top < params.m) & (left < params.n) {
                        params.store_scratch(&scratches[buffer], accumulators, first + 16 * piece);
                        params.run_epilogue::<O, X>(
                            &scratches[buffer],
                            [top, left],
                            elements,
                            &extra,
                        );
                    }
                }
            }
            deferred[buffer] = fragment;
        }
        tile = tile.wrapping_add(step);
    }
    store_deferred(&deferred, staging, c);
}

/// One lane's packed results for one staging buffer, and their position in C.
struct Fragment {
    words: [u32; 16],
    tile_origin: [u32; 2],
    is_pending: bool,
}

impl Fragment {
    const NONE: Self = Self { words: [0; 16], tile_origin: [0; 2], is_pending: false };

    /// Writes the warp's fragments to a staging buffer and starts its TMA store. Calls must use the
    /// buffers in rotation.
    #[inline(always)]
    fn store<O: Scalar, const WIDTH: usize>(
        &self,
        buffer: &Tile<O, 16, WIDTH>,
        c: &TensorMap<Slot<O>, 16, WIDTH>,
    ) {
        tma::wait_stores::<{ STAGING_BUFFERS - 1 }>();
        warp::sync();
        O::store_fragment(buffer, self.words);
        tma::fence();
        warp::sync();
        if warp::lane() == 0 {
            // The mask changes no value, but lets the compiler drop the store's checks.
            let [top, left] = self.tile_origin;
            c.store([(top & 0x7FFF_FFF0) as i32, (left & 0x7FFF_FFF0) as i32], buffer);
        }
    }
}

#[inline(always)]
fn store_deferred<O: Scalar, const WIDTH: usize>(
    deferred: &[Fragment; STAGING_BUFFERS],
    staging: &[Tile<O, 16, WIDTH>],
    c: &TensorMap<Slot<O>, 16, WIDTH>,
) {
    for buffer in 0..STAGING_BUFFERS {
        unroll!();
        if deferred[buffer].is_pending {
            deferred[buffer].store(&staging[buffer], c)
        } else {
            tma::wait_stores::<0>()
        }
    }
}

/// The ring of stages between the producer and the consumers. Each thread has its own copy of this.
struct Pipeline<'a, T> {
    stages: &'a [Stage<T>],
    /// Completes when TMA has filled the stage.
    full: &'a [Mbarrier; STAGES],
    /// Each consumer warp of both blocks arrives here when it has read the stage.
    empty: &'a [Mbarrier; STAGES],
    /// How many stages this thread has passed through.
    count: u32,
}

impl<T: Half> Pipeline<'_, T> {
    /// Moves to the next stage. Returns its index and the phase of its barriers.
    #[inline(always)]
    fn advance(&mut self) -> (usize, u32) {
        let count = self.count;
        self.count = count.wrapping_add(1);
        ((count % STAGES as u32) as usize, count / STAGES as u32)
    }

    /// Waits for the next stage to be empty, and starts this block's TMA loads into it.
    #[inline(always)]
    fn produce<const TA: bool, const TB: bool>(
        &mut self,
        a: &TensorMap<T, TILE_K, TILE_K>,
        b: &TensorMap<T, TILE_K, TILE_K>,
        [top, left, k]: [u32; 3],
        cluster_rank: u32,
    ) {
        let (at, phase) = self.advance();
        let (stage, full, k) = (&self.stages[at], &self.full[at], k as i32);
        self.empty[at].wait(phase.wrapping_sub(1));
        full.arrive_expecting(size_of::<Stage<T>>() as u32);
        for own in 0..2 {
            unroll!();
            let tile = 2 * cluster_rank + own;
            let [row, column] =
                [top.wrapping_add(64 * tile) as i32, left.wrapping_add(64 * tile) as i32];
            // SAFETY: each block expects all six tiles, and its warpgroups wait for every stage.
            unsafe {
                a.load(&stage[own as usize], if TA { [k, row] } else { [row, k] }, full);
                let from = if TB { [column, k] } else { [k, column] };
                b.multicast(&stage[2 + tile as usize], from, full, 0b11);
            }
        }
    }

    /// The main loop of one consumer warpgroup, over `k_tiles` stages, which must be at least one.
    /// It calls `overlapped` while the first stage's MMAs run.
    #[inline(always)]
    fn consume<'s, const TA: bool, const TB: bool>(
        &mut self,
        accumulator: &'s mut Accumulator<f32, 128>,
        group: usize,
        k_tiles: u32,
        overlapped: impl FnOnce(),
    ) -> &'s mut Accumulators {
        let (lane, empty) = (warp::lane(), self.empty);
        // Asserting the cluster's size here removes its checks from the loop.
        assert!(cluster::size() == 2);
        let release = |at: usize| {
            if lane < 2 {
                empty[at].arrive_in(lane);
            }
        };
        let mut last = self.issue_mma::<TA, TB, true>(accumulator, group);
        overlapped();
        for _ in 1..k_tiles {
            unroll!(1);
            // Waiting for all MMAs releases the stage sooner, and the other warpgroup keeps the
            // tensor cores busy meanwhile.
            wgmma::wait::<0>();
            release(last);
            last = self.issue_mma::<TA, TB, false>(accumulator, group);
        }
        let accumulators = accumulator.wait();
        release(last);
        accumulators
    }

    /// Waits for the next stage to be full, issues its MMAs, and returns its index.
    #[inline(always)]
    fn issue_mma<const TA: bool, const TB: bool, const FIRST: bool>(
        &mut self,
        accumulator: &mut Accumulator<f32, 128>,
        group: usize,
    ) -> usize {
        let (at, phase) = self.advance();
        let (stage, [_, _, b @ ..]) = (&self.stages[at], &self.stages[at]);
        let (a, b) =
            (transposed_if::<TA, _>(&stage[group]), transposed_if::<TB, _>(wgmma::transposed(b)));
        self.full[at].wait(phase);
        if FIRST {
            accumulator.set_product(a, b)
        } else {
            accumulator.add_product(a, b)
        }
        at
    }
}

/// Applies `alpha` and `beta` to the accumulators of one subtile, which must be wholly inside C.
#[inline(always)]
fn scale<O: Scalar, F>(
    params: &Params<F>,
    accumulators: &mut [f32],
    [top, left]: [u32; 2],
    c: &[Slot<O>],
) {
    if (params.alpha == 1.0) & (params.beta == 0.0) {
        return;
    }
    let column_groups = const { STAGING_BYTES / 16 / 8 / size_of::<O>() };
    for at in 0..4 * column_groups {
        unroll!();
        accumulators[at] *= params.alpha;
    }
    if params.beta == 0.0 {
        return;
    }
    for pair in 0..2 * column_groups {
        unroll!();
        let (row, column) = mma::position(2 * (pair % 2));
        let first =
            c.as_ptr().wrapping_add(params.index(top as usize + row, left as usize + column));
        // SAFETY: the pair is within the result, whose rows are aligned, at an even column.
        let [x, y] =
            unsafe { deref_unchecked(first.wrapping_add(pair / 2 * 8).cast::<Run<Slot<O>, 2>>()) }
                .get();
        accumulators[2 * pair] = params.beta.mul_add(x.to_f32(), accumulators[2 * pair]);
        accumulators[2 * pair + 1] = params.beta.mul_add(y.to_f32(), accumulators[2 * pair + 1]);
    }
}

/// Applies the user's closure to the values of one subtile.
#[inline(always)]
fn apply_epilogue<X: SharedParams, F: Epilogue<X>, const WIDTH: usize>(
    params: &Params<F>,
    values: &mut [f32],
    [top, left]: [u32; 2],
    extra: &X::InKernel<'_>,
) {
    let (row, column) = mma::position(0);
    let (row, column) =
        (top.wrapping_add(row as u32) as usize, left.wrapping_add(column as u32) as usize);
    for step in 1..WIDTH / 2 + 1 {
        unroll!();
        // From the last to the first, so that one bounds check in the closure proves the rest.
        let at = WIDTH / 2 - step;
        values[at] = (params.epilogue)(
            values[at],
            row + (at & 2) * 4,
            column + (at / 4 * 8 + at % 2),
            X::copy(extra),
        );
    }
}
