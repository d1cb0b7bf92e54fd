//! The one kernel behind every whole-buffer reduction.
//!
//! Each worker block reduces its share and publishes the result in its status words. One more
//! block, the last, waits for those results and reduces them. A single worker writes the result
//! itself.
//!
//! With a length on the device, the kernel uses the blocks that the host would launch for that
//! length. So the operations are grouped alike, whatever the capacity.

use super::terms::{Terms, WarpShare, fold};
use crate::Result;
use crate::block::reduce::reduce_warps;
use crate::common::host::check_len;
use crate::common::length::{Length, LengthArg};
use crate::common::look_back::{Epoch, StatusLayout, TileState, TileStatus, with_tile_state};
use crate::common::{LANES, ThreadIds, Total};
use crate::tuning::{Policy, Tuned};
use crate::warp::reduce::reduce_valid;
use kernel_runtime::prelude::*;
use kernel_runtime::{ArgMut, Args, SharedParams};

/// With fewer tiles for each block, another wave would cost more than it saves.
const MIN_TILES_PER_BLOCK: usize = 4;

/// What a reduction may assume of its operator.
pub(crate) trait ReduceOp<A>: 'static {
    /// Whether operands must keep their order, because the operator does not commute.
    const ORDERED: bool;

    /// Whether `total` is final whatever terms follow, so that the grid can stop early. `None` if
    /// the operator never stops early.
    #[inline(always)]
    fn short_circuits(_total: A) -> Option<bool> {
        None
    }
}

pub(crate) struct Associative;

impl<A> ReduceOp<A> for Associative {
    const ORDERED: bool = true;
}

pub(crate) struct Commutative;

impl<A> ReduceOp<A> for Commutative {
    const ORDERED: bool = false;
}

/// Queues the reduction of `length` terms, up to `capacity`, and stores `finalize(total)` in the
/// one element of `result`. The order of the operations depends only on the length and the device.
pub(crate) fn queue<U: Tuned, O: ReduceOp<S::Term>, P: SharedParams, S: Terms<P>, R: Pod>(
    stream: &Stream,
    (terms, data, capacity, length): (S, impl Args<Params = P>, usize, impl LengthArg),
    (result, result_len): (&mut impl ArgMut<[Slot<R>]>, usize),
    op: impl Fn(S::Term, S::Term) -> S::Term + Copy + Send + 'static,
    finalize: impl Fn(Option<S::Term>) -> R + Copy + Send + 'static,
) -> Result<()> {
    const { assert!(matches!(size_of::<S::Term>(), 1..=256), "an accumulator must be 1 to 256 bytes") };
    check_len("result", result_len, 1)?;
    let policy = Policy::for_stream::<U>(stream);
    let resident = policy.grid_stride_blocks(stream, usize::MAX);
    let workers = count_workers::<P, S>(policy, resident, capacity);
    let (grid, resident) =
        (Grid::new(count_blocks(workers), policy.threads), length.extra(resident));
    with_tile_state(stream, 1 + workers * layout::<S::Term>(policy).words, |tile_state, epoch| {
        let call = reduce::<U, O, P, S, R, _>(
            data, capacity, terms, op, finalize, result, tile_state, epoch, length, resident,
        );
        stream.launch(grid, call)
    })
}

/// The worker blocks for `len` terms, on a GPU that holds `resident` blocks at once. It never
/// decreases as `len` grows.
#[inline(always)]
fn count_workers<P: SharedParams, S: Terms<P>>(
    policy: Policy,
    resident: usize,
    len: usize,
) -> usize {
    let tiles = len.div_ceil(policy.threads * S::loads(policy) * S::PACK);
    // Blocks that start early fill some multiprocessors before others, which a second wave evens out.
    let waves = (tiles / (resident * MIN_TILES_PER_BLOCK)).max(2).min(policy.waves).max(1);
    tiles.min(resident * waves - 1).max(1)
}

/// One more block gathers the workers' totals as they arrive.
#[inline(always)]
fn count_blocks(workers: usize) -> usize {
    workers + usize::from(workers > 1)
}

#[inline(always)]
fn layout<A>(policy: Policy) -> StatusLayout {
    StatusLayout::new(size_of::<A>(), policy.look_back_span)
}

#[kernel(max_threads = U::SM80.threads, min_blocks = U::SM80.blocks, dependent_launch)]
fn reduce<U: Tuned, O: ReduceOp<S::Term>, P: SharedParams, S: Terms<P>, R: Pod, L: Length>(
    input: P::InKernel<'_>,
    capacity: usize,
    terms: S,
    op: impl Fn(S::Term, S::Term) -> S::Term + Copy,
    finalize: impl Fn(Option<S::Term>) -> R,
    result: &[Slot<R>],
    tile_state: &[Slot<u64>],
    epoch: Epoch,
    length: L::InKernel<'_>,
    resident: L::Extra<usize>,
) {
    let (policy, ThreadIds { block, thread, warp, lane }) =
        (Policy::current::<U>(), ThreadIds::current());
    let len = L::get(&length, capacity);
    let needed = L::unwrap::<usize>(resident)
        .map_or(0, |resident| count_blocks(count_workers::<P, S>(policy, resident, len)));
    if L::IS_ON_DEVICE && block >= needed {
        return;
    }
    let (warps, workers) = (policy.threads / LANES, (L::blocks(needed) - 1).max(1));
    let (early_exit, tile_state) = (
        &tile_state[0],
        TileState { words: &tile_state[1..], epoch, layout: layout::<S::Term>(policy) },
    );
    let total = if block < workers {
        let share = WarpShare { warp: block * warps + warp, warps: workers * warps, lane };
        let stop = |total| match O::short_circuits(total) {
            Some(true) => {
                early_exit.atomic_store(epoch.flag());
                true
            }
            Some(false) => early_exit.atomic_load() == epoch.flag(),
            None => false,
        };
        if const { O::ORDERED } {
            fold::<P, S, true>((terms, &input), 0..len, share, S::loads(policy), op, stop)
        } else {
            fold::<P, S, false>((terms, &input), 0..len, share, S::loads(policy), op, stop)
        }
    } else {
        let (per_thread, mut total) = (workers.div_ceil(policy.threads), Total::none());
        for round in 0..per_thread {
            unroll!(1);
            let worker = if O::ORDERED {
                thread * per_thread + round
            } else {
                round * policy.threads + thread
            };
            if worker < workers {
                let mut status = TileStatus::not_ready();
                thread::spin_until(|| {
                    status = tile_state.read(worker);
                    status.is_ready
                });
                if status.is_inclusive {
                    total.push(status.value, op);
                }
            }
        }
        reduce_valid(total, op)
    };
    let total = reduce_warps(total, warps, op);
    if thread == 0 && block + 1 == L::blocks(needed) {
        result[0].set(finalize(total.get()));
    } else if thread == 0 {
        // Here the status's inclusive bit says whether the block had any terms.
        tile_state.publish(block, total.value, total.is_some);
    }
}
