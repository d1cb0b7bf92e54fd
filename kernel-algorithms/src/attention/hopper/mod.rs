//! Attention for sm_90, with TMA and `wgmma`: a persistent, warp-specialised kernel.
//!
//! A block takes one tile of queries after another, and each of its consumer warpgroups has 64 of the
//! rows. Three producer warps keep rings of queries, keys and values filled. The tensor cores are kept
//! busy in the two ways of FlashAttention-3. A warpgroup starts a tile's Q × Kᵀ together with the
//! previous tile's P × V, and runs the softmax of the first during the second. And the warpgroups take
//! turns to start products, so that one's softmax overlaps the others'.

mod consumer;
mod producer;
mod ring;
mod schedule;

use super::Element;
use super::ampere::MAX_DECODED;
use super::problem::{Params, Problem};
use super::scores::Modify;
use crate::Result;
use crate::common::host::is_aligned;
use consumer::Consumer;
use kernel_runtime::prelude::*;
use kernel_runtime::tma::Tiled;
use kernel_runtime::{SharedParams, Slice, TensorMap, Tile, mbarriers, warpgroup};
use ring::Ring;
use schedule::Schedule;

/// A tile of queries can be loaded while the one before is in use.
const QUERY_STAGES: usize = 2;

/// A tensor's sequences, heads, tokens and elements, in tiles of `ROWS` tokens.
type HeadsMap<T, const ROWS: usize> = TensorMap<T, ROWS, 64, 4>;

/// Whether this kernel can run the problem, and is the faster one for it.
pub(super) fn suits<T, X: SharedParams, M>(problem: &Problem<'_, T, X, M>) -> bool {
    let Problem { stream, inputs, lengths, params, .. } = problem;
    let has_map = |(input, strides): (&Slice<'_, T>, &[usize; 3])| {
        is_aligned(input, 16)
            && strides.iter().all(|&stride| stride > 0 && stride.is_multiple_of(8))
    };
    let tiles =
        params.sequences as usize * params.heads as usize * params.queries.div_ceil(128) as usize;
    // With few tiles of queries and many keys, it pays more to split the keys.
    let is_too_narrow = 4 * tiles <= stream.info().multiprocessors as usize && params.keys > 1024;
    (stream.info().arch == 90
        && lengths.is_none()
        && inputs.iter().zip(&params.strides).all(has_map))
        && (params.queries > MAX_DECODED && params.keys > 0 && tiles < 1 << 30 && !is_too_narrow)
}

/// These tiles were measured to be the fastest. Larger ones spill registers.
pub(super) fn launch<T: Element, X: SharedParams, M: Modify<X>, const D: usize>(
    problem: Problem<'_, T, X, M>,
) -> Result<()> {
    if const { D == 64 } {
        launch_with::<T, X, M, 64, 32, 1, 3, 112, 56, 4>(problem)
    } else {
        launch_with::<T, X, M, 128, 64, 2, 2, 128, 64, 2>(problem)
    }
}

/// A head of `D` elements is `PANELS` tiles wide, and a thread has `N` accumulators for it. There are 2
/// or 3 `GROUPS` of consumers. A tile has `KEYS` keys, and a thread `SCORES` accumulators for those.
fn launch_with<
    T: Element,
    X: SharedParams,
    M: Modify<X>,
    const D: usize,
    const N: usize,
    const PANELS: usize,
    const GROUPS: usize,
    const KEYS: usize,
    const SCORES: usize,
    const STAGES: usize,
>(
    Problem { stream, inputs: [q, k, v], mut out, extra, params, .. }: Problem<'_, T, X, M>,
) -> Result<()> {
    let Params { sequences, heads, group, queries, keys, strides, .. } = params;
    let shape = |heads: u32, tokens: u32| [sequences as usize, heads as usize, tokens as usize, D];
    let strides = strides.map(|[sequence, head, token]| [sequence, head, token, 1]);
    let q = Tiled::new(&q, shape(heads, queries), strides[0])?;
    let k = Tiled::new(&k, shape(heads / group, keys), strides[1])?;
    let v = Tiled::new(&v, shape(heads / group, keys), strides[2])?;
    let schedule = Schedule::new(&params, 64 * GROUPS as u32, D, stream.info());
    let shared = 2 * D * (QUERY_STAGES * 64 * GROUPS + 2 * STAGES * KEYS) + 2 * 1024;
    let grid = Grid::new(schedule.blocks(), 128 * (GROUPS + 1)).with_shared(shared);
    let call = attention_hopper::<T, X, M, D, N, PANELS, GROUPS, KEYS, SCORES, STAGES>(
        &q, &k, &v, &mut out, extra, params, schedule,
    );
    stream.launch(grid, call)
}

#[kernel(arch = "sm_90a", max_threads = 128 * (GROUPS + 1), min_blocks = 1)]
fn attention_hopper<
    T: Element,
    X: SharedParams,
    M: Modify<X>,
    const D: usize,
    const N: usize,
    const PANELS: usize,
    const GROUPS: usize,
    const KEYS: usize,
    const SCORES: usize,
    const STAGES: usize,
>(
    q: &HeadsMap<T, 64>,
    k: &HeadsMap<T, KEYS>,
    v: &HeadsMap<T, KEYS>,
    out: &[Slot<T>],
    extra: X::InKernel<'_>,
    params: Params<M>,
    schedule: Schedule,
) {
    if thread::idx().x == 0 {
        q.prefetch();
        k.prefetch();
        v.prefetch();
    }
    assert!(block::size() == 128 * (GROUPS as u32 + 1));
    let memory = dynamic_shared!();
    let q_stages: &[[[Tile<T, 64, 64>; PANELS]; GROUPS]; QUERY_STAGES] =
        &memory.tiles(QUERY_STAGES * GROUPS * PANELS).as_chunks().0.as_chunks().0.as_chunks().0[0];
    let kv_stages: &[[[Tile<T, KEYS, 64>; PANELS]; STAGES]] =
        memory.tiles(2 * STAGES * PANELS).as_chunks().0.as_chunks().0;
    // No ring has more than four stages.
    let (full, empty, turns) =
        (mbarriers![1; 12], mbarriers![4 * GROUPS as u32; 12], mbarriers![4; GROUPS]);
    let (full, empty) = (full.as_chunks().0, empty.as_chunks().0);
    let queries = Ring { stages: q_stages, full: &full[0], empty: &empty[0] };
    let keys = Ring { stages: &kv_stages[0], full: &full[1], empty: &empty[1] };
    let values = Ring { stages: &kv_stages[1], full: &full[2], empty: &empty[2] };

    // A shuffle shows ptxas that the index is the same in the whole warp.
    let warp = warp::shuffle(thread::idx().x / 32, 0);
    if warp >= 4 {
        // SAFETY: a panic before this point is uniform across the block, so the whole warpgroup gets
        // here or none of it. The registers add up: 40 + 2 × 232 = 3 × 168, and 32 + 3 × 160 = 4 × 128.
        unsafe {
            if GROUPS == 2 {
                warpgroup::raise_registers::<232>()
            } else {
                warpgroup::raise_registers::<160>()
            }
        };
        let (warp, extra, params) = ((warp - 4).min(4 * GROUPS as u32 - 1), &extra, &params);
        let consumer = Consumer::<T, X, M, PANELS, GROUPS, KEYS, SCORES, STAGES> {
            queries,
            keys,
            values,
            turns,
            warp,
            out,
            extra,
            params,
        };
        return consumer.run::<D, N>(schedule);
    }
    // SAFETY: as above.
    unsafe {
        if GROUPS == 2 {
            warpgroup::lower_registers::<40>()
        } else {
            warpgroup::lower_registers::<32>()
        }
    };
    // The rings' stages come free at different times, so each has a producer warp of its own.
    match warp {
        0 => producer::queries::<T, M, PANELS, GROUPS, KEYS>(q, &queries, &params, &schedule),
        1 => producer::keys(k, &keys, &params, &schedule),
        2 => producer::keys(v, &values, &params, &schedule),
        _ => {}
    }
}
