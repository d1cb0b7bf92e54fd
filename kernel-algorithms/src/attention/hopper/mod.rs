//! Attention for sm_90, with TMA and `wgmma`: a persistent, warp-specialised kernel.
//!
//! A block takes one tile of queries after another, and each of its consumer warpgroups has 64 of the
//! rows. Two producer threads keep rings of queries, keys and values filled. The tensor cores are kept
//! busy in the two ways of FlashAttention-3. A warpgroup starts a tile's Q × Kᵀ together with the
//! previous tile's P × V, and runs the softmax of the first during the second. And the warpgroups take
//! turns to start products, so that one's softmax overlaps the others'.

mod consumer;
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

/// The kernel's choices for one head size.
#[derive(Clone, Copy, Debug)]
pub struct TilePolicy {
    /// The consumer warpgroups: 2 or 3.
    pub groups: usize,
    /// Whether they take turns.
    pub takes_turns: bool,
}

/// The choices for each head size.
pub trait Tuning: 'static {
    /// For heads of 64 elements, and of 128.
    const POLICIES: [TilePolicy; 2];
}

/// The choices that were measured to be the fastest.
pub(super) struct Standard;

impl Tuning for Standard {
    const POLICIES: [TilePolicy; 2] =
        [TilePolicy { groups: 3, takes_turns: true }, TilePolicy { groups: 2, takes_turns: true }];
}

/// The keys in a tile.
const KEYS: usize = 128;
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

pub(super) fn launch<U: Tuning, T: Element, X: SharedParams, M: Modify<X>, const D: usize>(
    problem: Problem<'_, T, X, M>,
) -> Result<()> {
    if const { D == 128 } {
        launch_with::<U, T, X, M, 128, 64, 2, 2, 2>(problem)
    } else if const { U::POLICIES[0].groups == 2 } {
        launch_with::<U, T, X, M, 64, 32, 1, 2, 4>(problem)
    } else {
        launch_with::<U, T, X, M, 64, 32, 1, 3, 4>(problem)
    }
}

/// A head of `D` elements is `PANELS` tiles wide, and a thread has `N` accumulators for it.
fn launch_with<
    U: Tuning,
    T: Element,
    X: SharedParams,
    M: Modify<X>,
    const D: usize,
    const N: usize,
    const PANELS: usize,
    const GROUPS: usize,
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
    let call = attention_hopper::<U, T, X, M, D, N, PANELS, GROUPS, STAGES>(
        &q, &k, &v, &mut out, extra, params, schedule,
    );
    stream.launch(grid, call)
}

#[kernel(arch = "sm_90a", max_threads = 128 * (GROUPS + 1), min_blocks = 1)]
fn attention_hopper<
    U: Tuning,
    T: Element,
    X: SharedParams,
    M: Modify<X>,
    const D: usize,
    const N: usize,
    const PANELS: usize,
    const GROUPS: usize,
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

    let group = warpgroup::index();
    if group > 0 {
        // SAFETY: a panic before this point is uniform across the block, so the whole warpgroup gets
        // here or none of it. The registers add up: 40 + 2 × 232 = 3 × 168, and 32 + 3 × 160 = 4 × 128.
        unsafe {
            if const { GROUPS == 2 } {
                warpgroup::raise_registers::<232>()
            } else {
                warpgroup::raise_registers::<160>()
            }
        };
        let group = (group as usize - 1).min(GROUPS - 1);
        let turns = U::POLICIES[D / 128].takes_turns.then_some(turns);
        let consumer = Consumer::<T, X, M, PANELS, GROUPS, STAGES> {
            queries,
            keys,
            values,
            turns,
            group,
            out,
            extra: &extra,
            params: &params,
        };
        return consumer.run::<D, N>(schedule);
    }
    // SAFETY: as above.
    unsafe {
        if const { GROUPS == 2 } {
            warpgroup::lower_registers::<40>()
        } else {
            warpgroup::lower_registers::<32>()
        }
    };
    // The keys' and the values' stages come free at different times, so each has a thread of its own.
    let (map, ring, loads_queries) = match thread::idx().x {
        0 => (k, keys, true),
        32 => (v, values, false),
        _ => return,
    };
    let (mut round, mut count) = (0, 0_u32);
    while let Some(tile) = schedule.tile(&params, round) {
        unroll!(1);
        let (sequence, head) = (tile.sequence as i32, tile.head as i32);
        if loads_queries {
            let (stage, full) = queries.fill(round);
            for at in 0..GROUPS * PANELS {
                unroll!();
                let from = [
                    sequence,
                    head,
                    tile.top.wrapping_add(64 * (at / PANELS) as u32) as i32,
                    64 * (at % PANELS) as i32,
                ];
                // SAFETY: the barrier expects the whole stage, and the consumers wait for it.
                unsafe { q.load(&stage[at / PANELS][at % PANELS], from, full) };
            }
        }
        let head = (tile.head / params.group.max(1)) as i32;
        for key_tile in 0..tile.key_tiles {
            unroll!(1);
            let (stage, full) = ring.fill(count);
            for panel in 0..PANELS {
                unroll!();
                let from =
                    [sequence, head, key_tile.wrapping_mul(KEYS as u32) as i32, 64 * panel as i32];
                // SAFETY: as above.
                unsafe { map.load(&stage[panel], from, full) };
            }
            count = count.wrapping_add(1);
        }
        round = round.wrapping_add(1);
    }
}
