//! Reads a pass's input into the L2 cache, ahead of the blocks that need it.
//!
//! A multiprocessor holds few large tiles, and none of them loads while it computes. Blocks start
//! in order, so each asks for one tile's worth of a later part of the input, in address order.

use super::address::{BatchAxis, Format};
use kernel_runtime::prelude::*;
use kernel_runtime::ptx;

/// The bytes that the L2 cache fetches at once.
const FETCH_BYTES: u32 = 64;

/// The default prefetches nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Prefetch {
    /// Where the first block starts.
    start: u64,
    /// The end of the input.
    end: u64,
    tile_bytes: u32,
}

impl Prefetch {
    /// Runs `distance` bytes ahead of an input at `address`. That input must have almost no gaps,
    /// and its slowest axis must be the batch's, with slices of at most `distance` bytes.
    pub fn new<T>(
        address: u64,
        format: &Format,
        axes: &[BatchAxis],
        [len, lines_per_tile]: [usize; 2],
        distance: usize,
    ) -> Option<Self> {
        let (outer, inner) = axes.split_last()?;
        let slice = u64::try_from(outer.steps[0]).ok().filter(|&it| it <= distance as u64)?;
        let lines: u64 = inner.iter().map(|axis| axis.len).product();
        let (line_bytes, points) = (slice / lines, format.reals.min(len) as u64);
        let is_sequential = slice.is_multiple_of(lines)
            && inner.iter().all(|axis| axis.steps[0] >= 0)
            && format.stride.saturating_mul(points) <= slice
            && line_bytes <= (points + 1) * size_of::<[T; 2]>() as u64;
        is_sequential.then(|| Self {
            start: address + distance as u64 + slice,
            end: address + slice * (outer.len - 1),
            tile_bytes: (line_bytes * lines_per_tile as u64) as u32,
        })
    }

    /// Asks for this block's share.
    #[inline(always)]
    pub fn run(self) {
        let start = u64::from(block::idx().x).wrapping_mul(self.tile_bytes.into());
        let start = start.wrapping_add(self.start);
        if start.wrapping_add(self.tile_bytes.into()) > self.end {
            return;
        }
        let mut at = thread::idx().x.wrapping_mul(FETCH_BYTES);
        while at < self.tile_bytes {
            unroll!(1);
            let address = start.wrapping_add(at.into());
            // SAFETY: it is only a hint, and the address is within the input.
            unsafe { ptx!("prefetch.global.L2 [{}];", in(reg) address, simulator { _ = address }) }
            at = at.wrapping_add(block::dim().x.wrapping_mul(FETCH_BYTES));
        }
    }
}
