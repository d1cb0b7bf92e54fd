//! Gather and scatter: copies through a buffer of indices.
//!
//! A warp moves its indices and its part of the contiguous side through shared memory, 16 bytes per
//! lane at a time. On the indexed side, neighbouring lanes take neighbouring indices, so a run of
//! consecutive indices is coalesced too.

use crate::common::host::check_len;
use crate::common::length::{Length, LengthArg};
use crate::common::pack::{Pack, Vector, clamped, finish_staging, start_staging, unstage, vectors};
use crate::common::{LANES, ThreadIds};
use crate::{Index, Input, Result};
use kernel_runtime::DynamicShared;
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};

const THREADS: usize = 128;
const MAX_ROWS: usize = 16;

/// Sets `output[i]` to `input[indices[i]]`. Indices may repeat.
///
/// # Errors
///
/// `Error::Invalid` if `output` and `indices` differ in length. `Error::Panic` if an index is
/// negative or past the end of `input`: it gives one such index and its position. See also
/// [the common errors](crate#errors).
#[doc(alias("thrust::gather", "index_select", "take"))]
pub fn gather<T: Pod, I: Index>(
    stream: &Stream,
    input: &Buffer<T, impl Storage>,
    indices: &impl Input<I>,
    output: &mut Buffer<T, impl StorageMut>,
) -> Result<()> {
    let (indices, length) = indices.parts();
    check_len("output", output.len(), indices.len())?;
    let grid = grid_for::<T>(indices.len(), length, size_of::<T>().max(size_of::<I>()));
    stream.launch(grid, gather_tiles::<T, I, _>(input, &indices, output, length))
}

/// Sets `output[indices[i]]` to `input[i]`. The other elements of `output` are left as they were.
///
/// The indices must be distinct. Duplicates are a data race, which the simulator reports. On a GPU
/// that element gets one of the values, or a mixture of their parts if `T`'s size exceeds its
/// alignment or 8 bytes.
///
/// # Errors
///
/// `Error::Invalid` if `input` and `indices` differ in length. `Error::Panic` if an index is
/// negative or past the end of `output`: it gives one such index and its position. See also
/// [the common errors](crate#errors).
#[doc(alias("thrust::scatter", "index_copy", "put"))]
pub fn scatter<T: Pod, I: Index>(
    stream: &Stream,
    input: &Buffer<T, impl Storage>,
    indices: &impl Input<I>,
    output: &mut Buffer<T, impl StorageMut>,
) -> Result<()> {
    let (indices, length) = indices.parts();
    check_len("input", input.len(), indices.len())?;
    let grid = grid_for::<T>(indices.len(), length, size_of::<T>() + size_of::<I>());
    stream.launch(grid, scatter_tiles::<T, I, _>(input, &indices, output, length))
}

/// Elements per thread. If a pack of `T` is a vector, they fill whole vectors, as do their indices.
#[inline(always)]
fn rows<T>() -> usize {
    const { assert!(matches!(size_of::<T>(), 1..=256), "an element must be 1 to 256 bytes") };
    match size_of::<T>() {
        1 => MAX_ROWS,
        2..=4 => 8,
        5..=32 => 4,
        _ => 1,
    }
}

/// The grid for `capacity` indices, with `staged_bytes` of shared memory for each.
fn grid_for<T>(capacity: usize, length: impl LengthArg, staged_bytes: usize) -> Grid {
    let tile_len = THREADS * rows::<T>();
    Grid::new(length.at_least_one(capacity.div_ceil(tile_len)), THREADS)
        .with_shared(tile_len * staged_bytes)
}

#[kernel(max_threads = THREADS)]
fn gather_tiles<T: Pod, I: Index, L: Length>(
    input: &[T],
    indices: &[I],
    output: &[Slot<T>],
    length: L::InKernel<'_>,
) {
    let (ThreadIds { block, thread, warp, lane }, rows) = (ThreadIds::current(), rows::<T>());
    let (first, per_warp) = ((block * THREADS + thread - lane) * rows, LANES * rows);
    let own = clamped(&indices[..L::get(&length, indices.len())], first, per_warp);
    let to = clamped(output, first, own.len());
    if own.len() < per_warp {
        for at in (lane..own.len()).step_by(LANES) {
            unroll!(1);
            to[at].set(input[checked(own[at], first + at, input.len())]);
        }
        return;
    }

    // The elements reuse their indices' shared memory, which leaves more of it to the L1 cache.
    let (memory, same_memory) = (dynamic_shared!(), dynamic_shared!());
    let offset = warp * per_warp * size_of::<T>().max(size_of::<I>());
    let staged_indices = take_at::<I>(memory, offset, per_warp);
    let staged = take_at::<T>(same_memory, offset, per_warp);
    start_staging(staged_indices, own, vectors(own), lane);
    finish_staging();

    let sources = lane_indices(staged_indices, (first, lane), input.len());
    let mut elements = [T::zeroed(); MAX_ROWS];
    if let Some(vectors) = vectors(input).filter(|_| is_one_vector::<T>()) {
        for row in 0..rows {
            unroll!();
            // SAFETY: `lane_indices` checked the index, and each element is one vector.
            let source = unsafe { vectors.get_unchecked(sources[row]) };
            // A plain load would be merged with the narrow ones below.
            let vector = memory::load(source, memory::Load::CacheAll);
            elements[row] = bytemuck::pod_read_unaligned(bytemuck::bytes_of(&vector));
        }
    } else {
        for row in 0..rows {
            unroll!();
            // SAFETY: `lane_indices` checked the index.
            elements[row] = *unsafe { input.get_unchecked(sources[row]) };
        }
    }
    warp::sync();
    for row in 0..rows {
        unroll!();
        staged[row * LANES + lane].set(elements[row]);
    }
    warp::sync();
    unstage(staged, to, lane);
}

#[kernel(max_threads = THREADS)]
fn scatter_tiles<T: Pod, I: Index, L: Length>(
    input: &[T],
    indices: &[I],
    output: &[Slot<T>],
    length: L::InKernel<'_>,
) {
    let (ThreadIds { block, thread, warp, lane }, rows) = (ThreadIds::current(), rows::<T>());
    let (first, per_warp) = ((block * THREADS + thread - lane) * rows, LANES * rows);
    let own = clamped(&indices[..L::get(&length, indices.len())], first, per_warp);
    let from = clamped(input, first, own.len());
    if own.len() < per_warp {
        for at in (lane..own.len()).step_by(LANES) {
            unroll!(1);
            output[checked(own[at], first + at, output.len())].set(from[at]);
        }
        return;
    }

    let memory = dynamic_shared!();
    let staged_indices = &memory.take::<I>(THREADS * rows)[warp * per_warp..][..per_warp];
    let staged = &memory.take::<T>(THREADS * rows)[warp * per_warp..][..per_warp];
    start_staging(staged_indices, own, vectors(own), lane);
    start_staging(staged, from, vectors(from), lane);
    finish_staging();

    let targets = lane_indices(staged_indices, (first, lane), output.len());
    for row in 0..rows {
        unroll!();
        if is_one_vector::<T>() {
            Pack::load(staged, row * LANES + lane).store(output, targets[row]);
        } else {
            // SAFETY: `lane_indices` checked the index.
            unsafe { output.get_unchecked(targets[row]) }.set(staged[row * LANES + lane].get());
        }
    }
}

/// Whether one access can move an element whatever its type's alignment, as for `[f32; 4]`.
#[inline(always)]
fn is_one_vector<T>() -> bool {
    size_of::<T>() == size_of::<Vector>()
}

/// `len` elements of `memory`, from the byte `offset` on.
#[inline(always)]
fn take_at<T: Pod>(memory: &DynamicShared, offset: usize, len: usize) -> &[Slot<T>] {
    memory.take::<u8>(offset);
    memory.take(len)
}

/// This lane's index from each row of `staged`, which starts at position `first`. Panics unless all
/// are below `len`. One branch checks them all, so the accesses that follow are in flight together.
#[inline(always)]
fn lane_indices<I: Index>(
    staged: &[Slot<I>],
    (first, lane): (usize, usize),
    len: usize,
) -> [usize; MAX_ROWS] {
    let (mut indices, mut are_valid) = ([0; MAX_ROWS], true);
    for row in 0..staged.len() / LANES {
        unroll!();
        indices[row] = staged[row * LANES + lane].get().to_usize();
        are_valid &= indices[row] < len;
    }
    if !are_valid {
        for at in (lane..staged.len()).step_by(LANES) {
            unroll!(1);
            checked(staged[at].get(), first + at, len);
        }
        unreachable!("an index is out of bounds");
    }
    indices
}

#[inline(always)]
fn checked<I: Index>(index: I, position: usize, len: usize) -> usize {
    assert!(index.to_usize() < len, "`indices[{position}]` is {index}, but it must be in 0..{len}");
    index.to_usize()
}
