//! GEMM for sm_90 with large tiles: a persistent, warp-specialised kernel.
//!
//! A cluster of two blocks computes one tile after another, of 256 rows and 128, 192 or 256 columns.
//! Each block owns half of the rows, and multicasts half of B's tile to both. In a block, one producer
//! thread fills the pipeline, and two consumer warpgroups multiply 64 rows each. The epilogue writes to
//! staging buffers that TMA stores, so the next tile starts while those stores are in flight.

use super::maps::{Loader, Maps, OperandMap, mark_written};
use super::pipeline::{Pipeline, STAGES, Stage, TILE_K};
use super::staging::{Fragment, STAGING_BUFFERS, STAGING_BYTES, store_deferred};
use super::subtiles::{Subtiles, apply_epilogue, scale};
use crate::Result;
use crate::gemm::element::{Half, Scalar};
use crate::gemm::epilogue::{Epilogue, EpilogueScratch, Output};
use crate::gemm::prefetch::Bias;
use crate::gemm::problem::{Launch, Params};
use kernel_runtime::prelude::*;
use kernel_runtime::tma::{self, Tiled};
use kernel_runtime::{SharedParams, cluster, mbarriers, warpgroup};

/// The warps that issue MMAs.
const CONSUMER_WARPS: usize = 8;

/// The rows and columns of a cluster's tile, which is `width` times 64 columns wide.
#[inline(always)]
pub(in crate::gemm) const fn cluster_tile(width: u32) -> [u32; 2] {
    [256, 64 * width]
}

/// C must start aligned, and have 8 or more elements of 2 or 4 bytes. K must not be split.
pub(in crate::gemm) fn launch<T: Half, O: Scalar, X, F, const TA: bool, const TB: bool>(
    launch: Launch<'_, T, O, X, F>,
    width: u32,
) -> Result<()>
where
    X: SharedParams,
    F: Epilogue<f32, X>,
{
    if const { size_of::<O>() == 4 } {
        launch_with::<T, O, X, F, TA, TB, 32>(launch, width)
    } else if const { size_of::<O>() == 2 } {
        launch_with::<T, O, X, F, TA, TB, 64>(launch, width)
    } else {
        unreachable!("the plan does not allow it")
    }
}

/// `WIDTH` is the number of results in a row of a staging buffer.
fn launch_with<T: Half, O: Scalar, X, F, const TA: bool, const TB: bool, const WIDTH: usize>(
    Launch { stream, mut a, mut b, c, extra, params, .. }: Launch<'_, T, O, X, F>,
    width: u32,
) -> Result<()>
where
    X: SharedParams,
    F: Epilogue<f32, X>,
{
    a.align(stream, 8, false)?;
    b.align(stream, 8, false)?;
    let (left, right) = (a.elements(), b.elements());
    let (a, b) = (Maps::new(&a, &left, TA)?, Maps::new(&b, &right, !TB)?);
    // C's tensor map covers each row up to a multiple of eight columns. If TMA can't address the
    // rows, the map is a 1 × 8 dummy that no subtile fits, so every result takes the generic
    // epilogue.
    let Params { batches, m, n, batch_stride, stride, .. } = params;
    let mut c = if m > 1 && n >= 8 && (stride | batch_stride).is_multiple_of(16 / size_of::<O>()) {
        let strides = [if batches > 1 { batch_stride } else { stride }, stride, 1];
        Tiled::new_mut(c, [batches, m, n & !7].map(|size| size as usize), strides)?
    } else {
        Tiled::new_mut(c, [1, 1, 8], [8, 8, 1])?
    };

    let tiles = params.blocks(cluster_tile(width));
    let clusters = tiles.min(stream.info().multiprocessors as usize / 2);
    let shared = STAGES * size_of::<Stage<T>>()
        + CONSUMER_WARPS * STAGING_BUFFERS * STAGING_BYTES
        + 2 * 1024;
    let grid = Grid::new(2 * clusters, 384).with_cluster(2).with_shared(shared);
    let bias = Bias::among(extra.accesses(), n);
    let call = gemm_persistent::<T, O, X, F, TA, TB, WIDTH>(
        a.both(),
        b.both(),
        &mut c,
        extra,
        params,
        width,
        bias,
    );
    stream.launch(grid, call)
}

#[kernel(arch = "sm_90a", max_threads = 384, min_blocks = 1)]
fn gemm_persistent<
    T: Half,
    O: Scalar,
    X: SharedParams,
    F: Epilogue<f32, X>,
    const TA: bool,
    const TB: bool,
    const WIDTH: usize,
>(
    a: [&OperandMap<T, TILE_K>; 2],
    b: [&OperandMap<T, TILE_K>; 2],
    c: &kernel_runtime::TensorMap<Slot<O>, 16, WIDTH, 3>,
    extra: X::InKernel<'_>,
    params: Params<f32, F>,
    width: u32,
    bias: Bias,
) {
    if thread::idx().x == 0 {
        a[0].prefetch();
        b[0].prefetch();
        c.prefetch();
    }
    let (memory, aliased) = (dynamic_shared!(), dynamic_shared!());
    let stages = memory.tiles(6 * STAGES).as_chunks().0;
    if !params.m.is_multiple_of(256) | !params.n.is_multiple_of(64 * width.clamp(2, 4)) {
        mark_written(stages.as_flattened());
    }
    let staging = memory.tiles::<O, 16, WIDTH>(CONSUMER_WARPS * STAGING_BUFFERS);
    // The epilogue's scratch aliases the TMA staging buffers.
    aliased.tiles::<T, TILE_K, TILE_K>(6 * STAGES);
    let scratches: &[EpilogueScratch<f32>] = aliased.tiles(CONSUMER_WARPS * STAGING_BUFFERS);
    let mut pipeline = Pipeline::<T> {
        stages,
        full: mbarriers![1; STAGES],
        empty: mbarriers![2 * CONSUMER_WARPS as u32; STAGES],
        count: 0,
    };
    let (group, cluster_rank, width) =
        (warpgroup::index(), cluster::block_rank() % 2, width.clamp(2, 4));
    // `consume` applies `alpha` to a narrow tile.
    let alpha = params.alpha;
    let params = Params { splits: 1, alpha: if width < 4 { 1.0 } else { alpha }, ..params };
    let tiles = params.tiles(cluster_tile(width)).wrapping_mul(params.batches);
    let k_tiles = params.k.div_ceil(TILE_K as u32);
    let (mut tile, step) = (block::idx().x / 2, grid::dim().x / 2);

    if group == 0 {
        // SAFETY: a panic before this point is uniform across the block, so the whole warpgroup
        // gets here or none of it. The registers add up: 40 + 2 × 232 = 3 × 168.
        unsafe { warpgroup::lower_registers::<40>() };
        let a = Loader { maps: a, is_mn_major: TA, len: params.m };
        let b = Loader { maps: b, is_mn_major: !TB, len: params.n };
        while thread::idx().x == 0 && tile < tiles {
            let work = params.work(tile, cluster_tile(width));
            for k_tile in 0..k_tiles {
                unroll!(1);
                let k = k_tile.wrapping_mul(TILE_K as u32);
                pipeline.produce([a, b], work, k, width, cluster_rank);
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
    let ([_, rows, columns], elements) = (c.shape(), c.elements());
    // A tile's last fragments would have to wait for a free staging buffer. So they stay in
    // registers until the next tile's first MMAs have been issued.
    let mut deferred = [Fragment::NONE; STAGING_BUFFERS];
    while tile < tiles {
        let work = params.work(tile, cluster_tile(width));
        let [top, left] = work.tile_origin;
        let top = top.wrapping_add(128 * cluster_rank + 16 * warp as u32);
        // A narrower tile has only the last accumulators, so that its last fragments are deferred too.
        let unused = 256 - 64 * width;
        let output = Output::<O, X, F>::new(&params, work, elements, None, &extra);
        let subtiles = Subtiles::<WIDTH> { top, left, unused, mapped: [rows, columns] };
        // With `beta`, each subtile's elements of C are loaded one subtile ahead.
        let mut old = [0; 16];
        let overlapped = || {
            store_deferred(&deferred, staging, c);
            bias.prefetch(params.n, left);
            subtiles.prefetch_old(&params, &output, elements);
            subtiles.load_old(0, &params, &output, elements, &mut old);
        };
        let mut accumulators = match width {
            2 => pipeline.consume::<TA, TB, 2, 64>(warp / 4, k_tiles, alpha, overlapped),
            3 => pipeline.consume::<TA, TB, 3, 96>(warp / 4, k_tiles, alpha, overlapped),
            _ => pipeline.consume::<TA, TB, 4, 128>(warp / 4, k_tiles, alpha, overlapped),
        };
        for subtile in 0..256 / WIDTH {
            unroll!();
            let (first, (left, is_used)) = (subtile * WIDTH / 2, subtiles.left(subtile));
            let (buffer, mut fragment) = (subtile % STAGING_BUFFERS, Fragment::NONE);
            let (whole, values) =
                (subtiles.first_if_whole(subtile), &mut accumulators[first..][..WIDTH / 2]);
            if whole.is_some() {
                scale::<O, F>(&params, values, &old);
            }
            if subtile + 1 < 256 / WIDTH {
                subtiles.load_old(subtile + 1, &params, &output, elements, &mut old);
            }
            if let Some([row, column]) = whole {
                apply_epilogue::<O, X, F, WIDTH>(&output, values, row, column);
                fragment = Fragment::new::<O>(values, [work.batch, top, left]);
                if subtile < 256 / WIDTH - STAGING_BUFFERS {
                    fragment.store(&staging[buffer], c);
                }
            } else {
                tma::wait_stores::<0>();
                warp::sync();
                for piece in 0..WIDTH / 32 {
                    unroll!();
                    let left = left.wrapping_add(32 * piece as u32);
                    if is_used & (top < params.m) & (left < params.n) {
                        params.store_scratch(&scratches[buffer], &accumulators, first + 16 * piece);
                        output.put_scratch(&scratches[buffer], [top, left]);
                    }
                }
            }
            deferred[buffer] = fragment;
        }
        tile = tile.wrapping_add(step);
    }
    store_deferred(&deferred, staging, c);
}
