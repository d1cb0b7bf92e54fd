//! Stable sort by a comparison.
//!
//! Each block sorts two tiles together in shared memory, and then each round merges pairs of sorted
//! runs, with one block for each tile of its output. Merge Path divides a merge among blocks and
//! threads: a search along a diagonal finds how many of the first `diagonal` outputs come from the
//! left run.
//!
//! With a length on the device, there are as many rounds as the capacity needs. Those that the
//! length does not need have an empty right run, and so only copy.

mod partition;
mod tile;

use crate::common::host::check_len;
use crate::common::length::{Length, LengthArg};
use crate::common::pack::{clamped, slot_vectors, vectors};
use crate::common::{LANES, ThreadIds};
use crate::tuning::{Merge, MergeShort, Policy, Tuned};
use crate::{Input, InputMut, Result};
use kernel_runtime::prelude::*;
use kernel_runtime::storage::StorageMut;
use kernel_runtime::{Slice, SliceMut};
use partition::Runs;
use std::cmp::Ordering;
use tile::{Shape, merge, sort_in_thread, stage, unstage};

/// Sorts `data` by `compare`. Equal elements keep their order. It takes scratch memory of the same
/// size.
///
/// If `compare` is not a total order, the kernel may panic. If it does not, the result is some
/// permutation of the elements.
///
/// # Errors
///
/// `Error::Panic` if the kernel finds that `compare` is not a total order. See also
/// [the common errors](crate#errors).
#[doc(alias("DeviceMergeSort", "StableSortKeys"))]
pub fn sort_by<T: Pod>(
    stream: &Stream,
    data: &mut impl InputMut<T>,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    let (data, length) = data.parts_mut();
    run_by_size(stream, stream.uninit(0)?.slice(..), data, length, compare)
}

/// Like [`sort_by`], but leaves `input` as it is and fills `output`.
///
/// # Errors
///
/// `Error::Invalid` if the buffers differ in length. Also those of [`sort_by`].
#[doc(alias("DeviceMergeSort", "StableSortKeysCopy"))]
pub fn sort_by_into<T: Pod>(
    stream: &Stream,
    input: &impl Input<T>,
    output: &mut Buffer<T, impl StorageMut>,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    check_len("output", output.len(), input.len())?;
    run_by_size(stream, input, output.slice_mut(..), length, compare)
}

/// [`sort_by`] with the policies of `U`.
#[cfg(feature = "tuning")]
pub fn sort_by_tuned<U: Tuned, T: Pod>(
    stream: &Stream,
    data: &mut impl InputMut<T>,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    let (data, length) = data.parts_mut();
    run::<U, T>(stream, stream.uninit(0)?.slice(..), data, length, compare)
}

/// [`sort_by_into`] with the policies of `U`.
#[cfg(feature = "tuning")]
pub fn sort_by_into_tuned<U: Tuned, T: Pod>(
    stream: &Stream,
    input: &impl Input<T>,
    output: &mut Buffer<T, impl StorageMut>,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    let (input, length) = input.parts();
    check_len("output", output.len(), input.len())?;
    run::<U, T>(stream, input, output.slice_mut(..), length, compare)
}

/// Large tiles save rounds, but are slower until there are enough for every multiprocessor.
fn run_by_size<T: Pod>(
    stream: &Stream,
    input: Slice<'_, T>,
    output: SliceMut<'_, T>,
    length: impl LengthArg,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    // The threads of a large block have too few registers for larger elements.
    if const { size_of::<T>() <= 64 } {
        let first_run = Shape::new::<T>(Policy::for_stream::<Merge>(stream)).doubled().len();
        if output.len() >= first_run * stream.info().multiprocessors as usize {
            return run::<Merge, T>(stream, input, output, length, compare);
        }
    }
    run::<MergeShort, T>(stream, input, output, length, compare)
}

/// `input` is empty for a sort in place.
fn run<U: Tuned, T: Pod>(
    stream: &Stream,
    input: Slice<'_, T>,
    mut output: SliceMut<'_, T>,
    length: impl LengthArg,
    compare: impl Fn(&T, &T) -> Ordering + Copy + Send + 'static,
) -> Result<()> {
    let (policy, len) = (Policy::for_stream::<U>(stream), output.len());
    let shape = Shape::new::<T>(policy);
    let tiles = length.at_least_one(len.div_ceil(shape.len()));
    // Round `r` merges runs of `2^r` tiles.
    let rounds = 1..tiles.next_power_of_two().ilog2();
    let mut spare = stream.uninit(if rounds.is_empty() { 0 } else { len })?;
    let (mut from, mut to) = (output.slice_mut(..), spare.slice_mut(..));
    // The first runs go to whichever buffer makes the last round end in `output`.
    let to_spare = rounds.len() % 2 == 1;
    let call = sort_tiles::<U, T, _>(&input, &mut from, &mut to, to_spare, compare, length);
    stream.launch(shape.doubled().grid::<T>(tiles.div_ceil(2)), call)?;
    if to_spare {
        std::mem::swap(&mut from, &mut to);
    }
    // A block can search for its own partition, but slowly. That beats a separate launch only if
    // all blocks are resident at once.
    let is_long = tiles > policy.grid_stride_blocks(stream, tiles);
    let mut starts = stream.uninit(if is_long { tiles } else { 0 })?;
    for round in rounds {
        if is_long {
            partition::queue(stream, &from, &mut starts, (shape.len(), round), compare, length)?;
        }
        let call = merge_runs::<U, T, _>(&from, &mut to, &starts, round, compare, length);
        stream.launch(shape.grid::<T>(tiles), call)?;
        std::mem::swap(&mut from, &mut to);
    }
    Ok(())
}

/// The launch bound for `blocks` resident blocks. Larger elements need the registers more.
const fn resident<T>(blocks: usize) -> usize {
    if size_of::<T>() <= 16 && blocks > 1 { blocks } else { 1 }
}

/// Sorts each pair of tiles of `input`, or of `data` if that is empty, into `data` or `spare`.
#[kernel(
    max_threads = 2 * U::SM80.threads,
    min_blocks = resident::<T>(U::SM80.blocks / 2),
    dependent_launch
)]
fn sort_tiles<U: Tuned, T: Pod, L: Length>(
    input: &[T],
    data: &[Slot<T>],
    spare: &[Slot<T>],
    to_spare: bool,
    compare: impl Fn(&T, &T) -> Ordering,
    length: L::InKernel<'_>,
) {
    let shape = Shape::new::<T>(Policy::current::<U>()).doubled();
    let (memory, block, thread) = (dynamic_shared!(), ThreadIds::current().block, shape.thread());
    let len = L::get(&length, data.len());
    if L::is_idle(block, shape.len(), len) {
        return;
    }
    let (input, data) = (L::truncate(input, len), L::truncate(data, len));
    let to = if to_spare { L::truncate(spare, len) } else { data };
    let (first, staged) = (block * shape.len(), memory.take(shape.len()));
    let to = clamped(to, first, shape.len());
    if input.is_empty() {
        stage(shape, (data, slot_vectors(data)), first..first + to.len(), staged);
    } else {
        stage(shape, (input, vectors(input)), first..first + to.len(), staged);
    }
    memory::wait_all_copies();
    block::sync();
    let own = &staged[thread * shape.items..][..shape.items];
    sort_in_thread(own, to.len().saturating_sub(thread * shape.items), &compare);

    let end = to.len() as u32;
    for round in 0..shape.threads.ilog2() {
        unroll!(1);
        let sync = || if 2 << round <= LANES { warp::sync() } else { block::sync() };
        let (width, leader) = ((shape.items as u32) << round, thread >> (round + 1) << (round + 1));
        let start = (leader * shape.items) as u32;
        let [start, middle, end] = [start, start + width, start + 2 * width].map(|at| at.min(end));
        let diagonal = ((thread - leader) * shape.items) as u32;
        sync();
        merge(staged, [start..middle, middle..end], diagonal, own, sync, &compare);
    }
    unstage(shape, staged, to);
}

/// Merges pairs of runs of `2^round` tiles. `starts` comes from [`partition::queue`]. If it is
/// empty, each block does its own search.
#[kernel(max_threads = U::SM80.threads, min_blocks = resident::<T>(U::SM80.blocks), dependent_launch)]
fn merge_runs<U: Tuned, T: Pod, L: Length>(
    input: &[T],
    output: &[Slot<T>],
    starts: &[usize],
    round: u32,
    compare: impl Fn(&T, &T) -> Ordering,
    length: L::InKernel<'_>,
) {
    let (shape, ThreadIds { block, warp, .. }) =
        (Shape::new::<T>(Policy::current::<U>()), ThreadIds::current());
    let (memory, splits) = (dynamic_shared!(), shared![usize; 2]);
    // Each round starts where the last one ended, which is still in the L2 cache.
    let tile = if round % 2 == 1 { grid::dim().x as usize - 1 - block } else { block };
    let len = L::get(&length, input.len());
    if L::is_idle(tile, shape.len(), len) {
        return;
    }
    let (input, output) = (L::truncate(input, len), L::truncate(output, len));
    let runs = Runs::of(input, tile, shape.len(), round);
    let to = clamped(output, tile * shape.len(), shape.len());
    let ends = [runs.diagonal, runs.diagonal + to.len()];
    let (start, end) = if starts.is_empty() {
        for end in (warp..2).step_by(shape.threads / LANES) {
            let diagonal = if end == 0 { ends[0] } else { ends[1] };
            let split = Runs { diagonal, ..runs }.split_by_warp(&compare);
            if warp::lane() == 0 {
                splits[end].set(split);
            }
        }
        block::sync();
        (splits[0].get(), splits[1].get())
    } else {
        let is_last = ends[1] == runs.left.len() + runs.right.len();
        (starts[tile], if is_last { runs.left.len() } else { starts[tile + 1] })
    };
    assert!(start <= end && end - start <= to.len(), "the comparison must be a total order");

    let (from, staged) = ((input, vectors(input)), memory.take(shape.staged_len::<T>()));
    // `merge` also compares the element after the left part.
    let with_next = runs.start + start..input.len().min(runs.start + end + 1);
    let (left, used) = stage(shape, from, with_next, staged);
    let right_run = runs.start + runs.left.len();
    let right = right_run + ends[0] - start..right_run + ends[1] - end;
    let right = used + stage(shape, from, right, &staged[used as usize..]).0;
    memory::wait_all_copies();
    block::sync();
    let (left_len, first) = ((end - start) as u32, shape.thread() * shape.items);
    let parts = [left..left + left_len, right..right + (to.len() as u32 - left_len)];
    merge(staged, parts, first as u32, &staged[first..][..shape.items], block::sync, &compare);
    unstage(shape, staged, to);
}
