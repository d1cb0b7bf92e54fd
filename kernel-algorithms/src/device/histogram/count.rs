//! The one kernel behind every histogram.
//!
//! Each block counts in shared memory, and then adds its counts to the output. It keeps up to one
//! copy of each counter per lane, so that skewed data causes no bank conflicts. With more bins than
//! [`COUNTERS`], it counts straight into global memory.

use crate::common::length::{Length, LengthArg};
use crate::common::look_back::{Epoch, with_tile_state};
use crate::common::pack::{Vector, for_each_element};
use crate::common::{LANES, ThreadIds};
use crate::index::check_fits;
use crate::tuning::{Policy, Tuned};
use crate::{Index, Result};
use kernel_runtime::Slice;
use kernel_runtime::atomic::Ordering::{Acquire, Release};
use kernel_runtime::prelude::*;
use kernel_runtime::storage::{Storage, StorageMut};

/// Shared counters per block: enough for each lane to have its own for every value of a byte.
const COUNTERS: usize = 256 * LANES;

/// The most elements for one block, whose counters have 32 bits.
const BLOCK_LIMIT: usize = 1 << 31;

/// Maps elements to bins.
pub(super) trait Binning<T>: Copy + Send + 'static {
    /// Validates the edges. Every thread of the grid calls it, and checks a share of them.
    #[inline(always)]
    fn check(_edges: &[T]) {}

    /// The element's bin, which is below `bins`, or `None` if it is not counted.
    fn bin(self, element: T, edges: &[T], bins: usize) -> Option<usize>;
}

pub(super) fn queue<U: Tuned, T: Pod, I: Index>(
    stream: &Stream,
    (input, length): (Slice<'_, T>, impl LengthArg),
    edges: &Buffer<T, impl Storage>,
    counts: &mut Buffer<I, impl StorageMut>,
    binning: impl Binning<T>,
) -> Result<()> {
    check_fits::<I>("a count", input.len())?;
    if counts.len() > COUNTERS {
        stream.fill(counts, I::zeroed())?;
    }
    let policy = Policy::for_stream::<U>(stream);
    let tiles = (input.len() * size_of::<T>()).div_ceil(policy.threads * policy.bytes);
    let blocks = policy.grid_stride_blocks(stream, tiles).max(input.len().div_ceil(BLOCK_LIMIT));
    with_tile_state(stream, 1, |tile_state, epoch| {
        let call =
            histogram::<U, T, I, _, _>(&input, edges, counts, binning, tile_state, epoch, length);
        stream.launch(Grid::new(blocks, policy.threads), call)
    })
}

#[kernel(max_threads = U::SM80.threads)]
fn histogram<U: Tuned, T: Pod, I: Index, B: Binning<T>, L: Length>(
    input: &[T],
    edges: &[T],
    counts: &[Slot<I>],
    binning: B,
    tile_state: &[Slot<u64>],
    epoch: Epoch,
    length: L::InKernel<'_>,
) {
    let input = L::truncate(input, L::get(&length, input.len()));
    let (policy, ThreadIds { block, thread, lane, .. }) =
        (Policy::current::<U>(), ThreadIds::current());
    let (counters, bins, loads) =
        (shared![u32; COUNTERS], counts.len(), policy.bytes / size_of::<Vector>());
    let bin_of = |element| binning.bin(element, edges, bins);
    B::check(edges);

    // Block 0 clears the output, which saves a launch. The others wait for its flag before they add
    // to the output.
    let (fits_shared, cleared) = (bins <= COUNTERS, &tile_state[0]);
    if block == 0 && fits_shared {
        counts.iter().skip(thread).step_by(policy.threads).for_each(|count| count.set(I::zeroed()));
    }
    clear(counters, thread, policy.threads);
    block::sync();
    if block == 0 && thread == 0 {
        cleared.atomic(Release, Scope::Device).store(epoch.flag());
    }

    // One-byte elements are counted by value, and the 256 values are binned afterwards.
    let is_bytes = size_of::<T>() == 1;
    let rows = if is_bytes {
        256
    } else if fits_shared {
        bins
    } else {
        0
    };
    let copies = 1 << (COUNTERS / rows.max(1)).min(LANES).ilog2();
    let own = lane & (copies - 1);
    let count = |row: usize| {
        let at = (row as u32).wrapping_mul(copies as u32).wrapping_add(own as u32);
        counters[at as usize % COUNTERS].atomic_add(1);
    };
    if is_bytes {
        for_each_element(input, loads, |element| count(bytemuck::bytes_of(&element)[0].into()));
    } else if fits_shared {
        for_each_element(input, loads, |element| _ = bin_of(element).map(count));
    } else {
        for_each_element(input, 1, |element| {
            bin_of(element).map(|bin| counts[bin].atomic_add(I::from_usize(1)));
        });
    }
    if thread == 0 {
        thread::spin_until(|| cleared.atomic(Acquire, Scope::Device).load() == epoch.flag());
    }
    block::sync();

    for row in (thread..rows).step_by(policy.threads) {
        let count = add_copies(&counters[row * copies..][..copies], lane);
        let bin = match count {
            0 => None,
            _ if is_bytes => bin_of(bytemuck::pod_read_unaligned(&[row as u8])),
            _ => Some(row),
        };
        if let Some(bin) = bin {
            counts[bin].atomic_add(I::from_usize(count as usize));
        }
    }
}

/// Zeroes `counters` with `threads` threads. They must be 16-byte aligned, as shared arrays are.
#[inline(always)]
pub(crate) fn clear(counters: &[Slot<u32>], thread: usize, threads: usize) {
    let runs = memory::runs::<4, _>(counters).0;
    for round in 0..runs.len().div_ceil(threads) {
        unroll!();
        if let Some(run) = runs.get(round * threads + thread) {
            run.set([0; 4]);
        }
    }
}

/// Sums the copies of one counter, whose number is a power of two. Each lane starts in a different
/// bank.
#[inline(always)]
fn add_copies(copies: &[Slot<u32>], lane: usize) -> u32 {
    let counts = (0..copies.len()).map(|copy| copies[(copy + lane) & (copies.len() - 1)].get());
    counts.fold(0, u32::wrapping_add)
}
