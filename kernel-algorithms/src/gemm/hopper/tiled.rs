//! GEMM for sm_90 with small tiles, for results that would leave the persistent kernel's multiprocessors
//! idle.
//!
//! A block computes one tile of 64 or 128 rows and columns, with a warpgroup for each 64 rows. The
//! size, the number of stages and the cluster are all chosen at the launch, so one kernel serves every
//! shape. The blocks of a cluster share K, and add up their sums through distributed shared memory.

use super::maps::{Loader, Maps, OperandMap, mark_written};
use super::sums::{ClusterSums, store_sums};
use crate::Result;
use crate::gemm::element::{Narrow, Scalar};
use crate::gemm::epilogue::{Epilogue, Output, deref_unchecked};
use crate::gemm::plan::TiledPolicy;
use crate::gemm::problem::{Launch, Params};
use kernel_runtime::prelude::*;
use kernel_runtime::wgmma::{self, Accumulator, transposed, transposed_if};
use kernel_runtime::{Mbarrier, SharedParams, Tile, cluster, mbarriers, ptx};

pub const MAX_STAGES: usize = 12;
/// The bytes of one TMA load.
const LOAD_BYTES: usize = 64 * 128;
/// The distance between the rows of a tile's sums in shared memory, in addition to their length. It
/// avoids bank conflicts.
const PADDING: usize = 8;

impl TiledPolicy {
    /// The sums alias the stages.
    pub(in crate::gemm) fn shared_bytes(self) -> usize {
        let [rows, columns] = self.tile.map(|size| size as usize);
        let stages = self.stages as usize * (rows + columns) / 64 * LOAD_BYTES + 1024;
        stages.max(rows * (columns + PADDING) * size_of::<f32>())
    }
}

/// `TILE_K` elements must make 128 bytes.
pub(in crate::gemm) fn launch<T, O, X, F, const TA: bool, const TB: bool, const TILE_K: usize>(
    Launch { stream, mut a, mut b, c, partials, extra, params }: Launch<'_, T, O, X, F>,
    policy: TiledPolicy,
) -> Result<()>
where
    T: Narrow,
    O: Scalar,
    X: SharedParams,
    F: Epilogue<f32, X>,
{
    a.align(stream, TILE_K / 8, false)?;
    b.align(stream, TILE_K / 8, false)?;
    let (left, right, partials) = (a.elements(), b.elements(), partials.map(|it| it as _));
    let (a, b) = (Maps::new(&a, &left, TA)?, Maps::new(&b, &right, !TB)?);
    let grid = Grid::new(params.blocks(policy.tile) * policy.cluster as usize, 2 * policy.tile[0])
        .with_cluster(policy.cluster)
        .with_shared(policy.shared_bytes());
    let call = gemm_tiled::<T, O, X, F, TA, TB, TILE_K>(
        a.both(),
        b.both(),
        c,
        partials,
        extra,
        params,
        policy,
    );
    stream.launch(grid, call)
}

/// fp8 has two sets of accumulators, so only one block of it fits.
#[kernel(arch = "sm_90a", max_threads = 256, min_blocks = 128 / TILE_K)]
fn gemm_tiled<
    T: Narrow,
    O: Scalar,
    X: SharedParams,
    F: Epilogue<f32, X>,
    const TA: bool,
    const TB: bool,
    const TILE_K: usize,
>(
    a: [&OperandMap<T, TILE_K>; 2],
    b: [&OperandMap<T, TILE_K>; 2],
    c: &[Slot<O>],
    partials: Option<&[Slot<f32>]>,
    extra: X::InKernel<'_>,
    params: Params<f32, F>,
    policy: TiledPolicy,
) {
    let [groups, panels] = [1 + u32::from(policy.tile[0] > 64), 1 + u32::from(policy.tile[1] > 64)];
    let (memory, aliased, stages) =
        (dynamic_shared!(), dynamic_shared!(), policy.stages.clamp(2, MAX_STAGES as u32));
    let tiles = memory.tiles((stages * (groups + panels)) as usize);
    let pitch = 64 * panels as usize + PADDING;
    let sums = aliased.take::<f32>(64 * groups as usize * pitch);
    let full = mbarriers![groups + panels; MAX_STAGES];

    let (blocks, rank) = (cluster::size().max(1), cluster::block_rank());
    let work = params.work(cluster::idx().x, [64 * groups, 64 * panels]);
    let k_tiles = work.k_len.div_ceil(TILE_K as u32);
    let [first, end] = [rank, rank.wrapping_add(1)].map(|rank| k_tiles.wrapping_mul(rank) / blocks);
    let warp = warp::shuffle(thread::idx().x / 32, 0) % 8;
    let [top, left] = work.tile_origin;
    if (params.m.wrapping_sub(top) < 64 * groups) | (params.n.wrapping_sub(left) < 64 * panels) {
        mark_written(tiles);
    }
    let (a, b) = (
        Loader { maps: a, is_mn_major: TA, len: params.m },
        Loader { maps: b, is_mn_major: !TB, len: params.n },
    );
    let (loader, matrix, mn) = match warp.checked_sub(groups) {
        None => (a, work.matrices[0], top.wrapping_add(warp << 6)),
        Some(panel) => (b, work.matrices[1], left.wrapping_add(panel << 6)),
    };
    if warp::lane() == 0 {
        loader.map(mn).prefetch();
    }
    let origin = [matrix, mn, work.k_start];
    let pipeline = Pipeline::<T, TA, TB, TILE_K> {
        loader,
        origin,
        tiles,
        full,
        groups,
        stages,
        warp,
        first,
        end,
    };
    for stage in 0..stages {
        unroll!(1);
        pipeline.load(stage, panels, first.wrapping_add(stage));
    }
    if panels == 1 {
        store_sums(pipeline.multiply::<32, 1>(), sums, pitch);
    } else {
        store_sums(pipeline.multiply::<64, 2>(), sums, pitch);
    }
    if blocks > 1 {
        // Only shared memory is published. It has no cache, and the proxy fence waits until the writes
        // have reached it, which a block's fence alone does not. ptxas makes the same of PTX 8.6's
        // `fence.sync_restrict`. A releasing arrival would add a fence for global memory, which takes
        // longer than the rest of a small product.
        // SAFETY: a barrier.
        unsafe {
            ptx!(
                "fence.proxy.async.shared::cta; barrier.cluster.arrive.relaxed; barrier.cluster.wait;",
                simulator { cluster::sync() },
            );
        }
    } else {
        block::sync();
    }

    let alpha = params.alpha;
    let size =
        [params.m.wrapping_sub(top).min(64 * groups), params.n.wrapping_sub(left).min(64 * panels)];
    // Warps of different blocks take turns, so that a small tile still spreads over the cluster.
    let thread =
        warp.wrapping_mul(blocks).wrapping_add(rank).wrapping_mul(32) | (warp::lane() % 32);
    let sums = ClusterSums {
        own: sums,
        pitch,
        blocks,
        thread,
        threads: blocks.wrapping_mul(128 * groups),
    };
    let output = Output::<O, X, F>::new(&params, work, c, partials, &extra);
    sums.for_each_patch(
        size,
        3 + panels,
        #[inline(always)]
        |[row, column], mut patch| {
            for at in 0..16 {
                unroll!();
                patch[at / 4][at % 4] *= alpha;
            }
            output.put_patch([top.wrapping_add(row), left.wrapping_add(column)], patch);
        },
    );
    sums.for_each_leftover(
        size,
        #[inline(always)]
        |[row, column], sum| {
            output.put(
                top.wrapping_add(row) as usize,
                left.wrapping_add(column) as usize,
                alpha * sum,
            );
        },
    );
}

/// The ring of stages. Each has a tile of A for each warpgroup, and then those of B.
struct Pipeline<'a, T, const TA: bool, const TB: bool, const TILE_K: usize> {
    /// The operand of which this warp loads a tile for each stage.
    loader: Loader<'a, T, TILE_K>,
    /// Its matrix, and where along M or N and along K this warp's tiles start.
    origin: [u32; 3],
    tiles: &'a [Tile<T, 64, TILE_K>],
    /// Completes when TMA has filled the stage. Each load arrives once.
    full: &'a [Mbarrier; MAX_STAGES],
    groups: u32,
    stages: u32,
    warp: u32,
    /// This block's K tiles, counted from the origin.
    first: u32,
    end: u32,
}

impl<T: Narrow, const TA: bool, const TB: bool, const TILE_K: usize>
    Pipeline<'_, T, TA, TB, TILE_K>
{
    /// `N` tiles of a stage, from number `tile` on. The stage must exist and have them.
    #[inline(always)]
    fn tiles<const N: usize>(
        &self,
        stage: u32,
        panels: u32,
        tile: u32,
    ) -> &[Tile<T, 64, TILE_K>; N] {
        let index = stage.wrapping_mul(self.groups.wrapping_add(panels)).wrapping_add(tile);
        // SAFETY: the kernel allocated `stages` stages of `groups + panels` tiles.
        unsafe { deref_unchecked(self.tiles.as_ptr().wrapping_add(index as usize).cast()) }
    }

    /// Has one thread in each of the first warps start a load of `k_tile`, if that is this block's.
    #[inline(always)]
    fn load(&self, stage: u32, panels: u32, k_tile: u32) {
        let &Self { loader, origin: [matrix, mn, k_start], groups, warp, .. } = self;
        if (warp::lane() == 0) & (warp < groups.wrapping_add(panels)) & (k_tile < self.end) {
            let ([to], full) =
                (self.tiles(stage, panels, warp), &self.full[stage as usize % MAX_STAGES]);
            let k = k_tile.wrapping_mul(TILE_K as u32).wrapping_add(k_start);
            full.arrive_expecting(loader.bytes(mn, 1));
            if mn < loader.len {
                // SAFETY: the bytes are expected, and the main loop waits for every K tile below `end`.
                unsafe { loader.map(mn).load(to, loader.coordinates([matrix, mn, k]), full) };
            }
        }
    }

    /// The main loop, for `PANELS` tiles of B. Afterwards no thread of the block reads the stages.
    #[inline(always)]
    fn multiply<const N: usize, const PANELS: usize>(&self) -> [f32; N] {
        let (panels, is_fp8) = (PANELS as u32, const { size_of::<T>() == 1 });
        let (mut accumulator, mut promoted) = (Accumulator::<f32, N>::zeros(), [0.0; N]);
        // This has the liveness barrier that would otherwise be in the loop.
        accumulator.wait();
        let (mut stage, mut last_stage, mut phase) = (0, 0, 0_u32);
        for k_tile in self.first..self.end {
            unroll!(1);
            let a = transposed_if::<TA, _>(self.tiles::<1>(
                stage,
                panels,
                (self.warp / 4).min(self.groups - 1),
            ));
            let b = transposed_if::<TB, _>(transposed(self.tiles::<PANELS>(
                stage,
                panels,
                self.groups,
            )));
            self.full[stage as usize % MAX_STAGES].wait(phase);
            if is_fp8 {
                accumulator.set_product(a, b);
            } else {
                accumulator.add_product(a, b);
                wgmma::wait::<1>();
            }
            block::sync();
            if k_tile > self.first {
                self.load(last_stage, panels, k_tile.wrapping_sub(1).wrapping_add(self.stages));
            }
            if is_fp8 {
                // The tensor cores add fp8 products with fewer bits than an `f32` has, so each K tile's
                // sums are added up outside them.
                let product = accumulator.wait();
                for at in 0..N {
                    unroll!();
                    promoted[at] += product[at];
                }
            }
            let wraps = stage.wrapping_add(1) == self.stages;
            (last_stage, stage) = (stage, if wraps { 0 } else { stage.wrapping_add(1) });
            phase ^= u32::from(wraps);
        }
        let sums = if is_fp8 { promoted } else { *accumulator.wait() };
        block::sync();
        sums
    }
}
