//! Single-pass prefix scan, by [decoupled look-back](crate::common::look_back).
//!
//! A tile stays in shared memory while it waits for its prefix, which keeps more bytes in flight
//! than registers could.

use crate::common::host::check_len;
use crate::common::length::{Length, LengthArg};
use crate::common::look_back::{Epoch, StatusLayout, TileState, with_tile_state};
use crate::common::pack::{
    Pack, clamped, finish_staging, slot_vectors, start_staging, unstage, vectors,
};
use crate::common::{LANES, ThreadIds, append, join};
use crate::tuning::{Policy, Scan, Tuned};
use crate::warp::scan::scan_active;
use crate::{Input, InputMut, Result};
use kernel_runtime::Slice;
use kernel_runtime::prelude::*;
use kernel_runtime::storage::StorageMut;

/// Sets `output[i]` to the reduction of `input[..=i]` with `op`.
///
/// `op` need only be associative. How the operations are grouped varies from run to run, so sums of
/// floats may differ in their last bits.
///
/// # Errors
///
/// `Error::Invalid` if the buffers differ in length. See also [the common errors](crate#errors).
#[doc(alias("DeviceScan", "InclusiveScan", "InclusiveSum"))]
pub fn inclusive_scan<T: Pod + Send>(
    stream: &Stream,
    input: &impl Input<T>,
    output: &mut Buffer<T, impl StorageMut>,
    op: impl Fn(T, T) -> T + Copy + Send + 'static,
) -> Result<()> {
    inclusive_scan_tuned::<Scan, T>(stream, input, output, op)
}

/// [`inclusive_scan`] with the policies of `U`.
pub fn inclusive_scan_tuned<U: Tuned, T: Pod + Send>(
    stream: &Stream,
    input: &impl Input<T>,
    output: &mut Buffer<T, impl StorageMut>,
    op: impl Fn(T, T) -> T + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    check_len("output", output.len(), input.len())?;
    queue::<U, T, false>(stream, (input, length), output, T::zeroed(), op)
}

/// [`inclusive_scan`], with one buffer as input and output.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
pub fn inclusive_scan_in_place<T: Pod + Send>(
    stream: &Stream,
    data: &mut impl InputMut<T>,
    op: impl Fn(T, T) -> T + Copy + Send + 'static,
) -> Result<()> {
    let (mut data, length) = data.parts_mut();
    queue::<Scan, T, false>(
        stream,
        (stream.uninit(0)?.slice(..), length),
        &mut data,
        T::zeroed(),
        op,
    )
}

/// Like [`inclusive_scan`], but sets `output[i]` to the reduction of `init` and then `input[..i]`.
///
/// # Errors
///
/// `Error::Invalid` if the buffers differ in length. See also [the common errors](crate#errors).
#[doc(alias("DeviceScan", "ExclusiveScan", "ExclusiveSum"))]
pub fn exclusive_scan<T: Pod + Send>(
    stream: &Stream,
    input: &impl Input<T>,
    output: &mut Buffer<T, impl StorageMut>,
    init: T,
    op: impl Fn(T, T) -> T + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    check_len("output", output.len(), input.len())?;
    queue::<Scan, T, true>(stream, (input, length), output, init, op)
}

/// [`exclusive_scan`], with one buffer as input and output.
///
/// # Errors
///
/// Only [the common ones](crate#errors).
pub fn exclusive_scan_in_place<T: Pod + Send>(
    stream: &Stream,
    data: &mut impl InputMut<T>,
    init: T,
    op: impl Fn(T, T) -> T + Copy + Send + 'static,
) -> Result<()> {
    let (mut data, length) = data.parts_mut();
    queue::<Scan, T, true>(stream, (stream.uninit(0)?.slice(..), length), &mut data, init, op)
}

#[derive(Clone, Copy)]
struct Shape {
    threads: usize,
    /// Packs per thread. The number is odd, to avoid bank conflicts.
    packs: usize,
    /// Elements per thread.
    items: usize,
    layout: StatusLayout,
}

impl Shape {
    #[inline(always)]
    fn new<T: Pod>(policy: Policy) -> Self {
        let packs = (policy.bytes / Pack::<T>::BYTES).saturating_sub(1) | 1;
        let layout = StatusLayout::new(size_of::<T>(), policy.look_back_span);
        Self { threads: policy.threads_for::<T>(), packs, items: packs * Pack::<T>::LEN, layout }
    }
}

fn queue<U: Tuned, T: Pod + Send, const EXCLUSIVE: bool>(
    stream: &Stream,
    (input, length): (Slice<'_, T>, impl LengthArg),
    output: &mut Buffer<T, impl StorageMut>,
    init: T,
    op: impl Fn(T, T) -> T + Copy + Send + 'static,
) -> Result<()> {
    let Shape { threads, items, layout, .. } = Shape::new::<T>(Policy::for_stream::<U>(stream));
    let tiles = length.at_least_one(output.len().div_ceil(threads * items));
    let grid = Grid::new(tiles, threads).with_shared(threads * items * size_of::<T>());
    with_tile_state(stream, tiles * layout.words, |tile_state, epoch| {
        let call = scan::<U, T, EXCLUSIVE, _>(&input, output, init, op, tile_state, epoch, length);
        stream.launch(grid, call)
    })
}

/// If `input` is empty, it scans `output` in place.
#[kernel(max_threads = U::SM80.threads)]
fn scan<U: Tuned, T: Pod, const EXCLUSIVE: bool, L: Length>(
    input: &[T],
    output: &[Slot<T>],
    init: T,
    op: impl Fn(T, T) -> T + Copy,
    tile_state: &[Slot<u64>],
    epoch: Epoch,
    length: L::InKernel<'_>,
) {
    let (policy, ThreadIds { block, warp, lane, .. }) =
        (Policy::current::<U>(), ThreadIds::current());
    let Shape { threads, packs, items, layout } = Shape::new::<T>(policy);
    let len = L::get(&length, output.len());
    if L::is_idle(block, threads * items, len) {
        return;
    }
    let (input, output) = (L::truncate(input, len), L::truncate(output, len));
    let (memory, totals, tile_prefix) = (dynamic_shared!(), shared![T; LANES], shared![T]);
    let (warps, per_warp) = (threads / LANES, LANES * items);
    let stage = &memory.take::<T>(threads * items)[warp * per_warp..][..per_warp];
    let first = (block * warps + warp) * per_warp;
    let to = clamped(output, first, per_warp);
    if input.is_empty() {
        start_staging(stage, to, slot_vectors(to), lane);
    } else {
        let from = clamped(input, first, per_warp);
        start_staging(stage, from, vectors(from), lane);
    }
    finish_staging();

    // The operator might panic, so it is never given a value that the output does not need. A
    // thread's total is needed only if it has a successor.
    let own = &stage[lane * items..][..items];
    let has_successor = first + (lane + 1) * items < output.len();
    let mut total = None;
    if has_successor {
        for pack in 0..packs {
            unroll!();
            let pack = Pack::load(own, pack);
            for index in 0..Pack::<T>::LEN {
                unroll!();
                total = Some(append(total, pack.get(index), op));
            }
        }
    }
    let inclusive = scan_active(has_successor, total.unwrap_or(init), op);
    let earlier_lanes = Some(warp::shuffle_up(inclusive, 1)).filter(|_| lane > 0);
    if lane == LANES - 1 {
        totals[warp].set(inclusive);
    }
    block::sync();

    let fold_warps = |mut total, count| {
        for warp in 0..count {
            total = Some(append(total, totals[warp].get(), op));
        }
        total
    };
    let seed = (EXCLUSIVE && block == 0).then_some(init);
    if warp == 0 {
        let tiles = L::blocks(len.div_ceil(threads * items));
        let total = if block + 1 < tiles { fold_warps(seed, warps) } else { None };
        let tile_state = TileState { words: tile_state, epoch, layout };
        let earlier_tiles = tile_state.look_back((block, lane), total, policy.backoff_ns, op);
        if lane == 0 {
            tile_prefix.set(earlier_tiles.unwrap_or(init));
        }
    }
    block::sync();

    if lane * items < to.len() {
        let earlier_tiles = (EXCLUSIVE || block > 0).then(|| tile_prefix.get());
        let mut prefix = join(fold_warps(earlier_tiles, warp), earlier_lanes, op);
        let mut step = |element: T, has_successor: bool| {
            let previous = prefix.unwrap_or(init);
            let inclusive =
                if EXCLUSIVE && !has_successor { element } else { append(prefix, element, op) };
            prefix = Some(inclusive);
            if EXCLUSIVE { previous } else { inclusive }
        };
        if has_successor {
            for at in 0..packs {
                unroll!();
                let pack = Pack::load(own, at);
                Pack::from_fn(|index| step(pack.get(index), true)).store(own, at);
            }
        } else {
            let len = to.len() - lane * items;
            for at in 0..len {
                unroll!(1);
                own[at].set(step(own[at].get(), at + 1 < len));
            }
        }
    }
    warp::sync();
    unstage(stage, to, lane);
}
