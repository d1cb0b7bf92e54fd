//! Reads a pass's input into the L2 cache, ahead of the blocks that need it.
//!
//! A multiprocessor holds few large tiles, and none of them loads while it computes. Blocks start
//! in order, so each asks for one tile's worth of a later part of the input.

use super::address::{Batch, BatchAxis, Format, advance};
use kernel_runtime::prelude::*;
use kernel_runtime::ptx;

/// The bytes that the L2 cache fetches at once.
const FETCH_BYTES: u32 = 64;

/// The neighbouring bytes in a row of a panel.
const PANEL_BYTES: usize = 512;

#[inline(always)]
fn fetch(address: u64) {
    // SAFETY: it is only a hint, and each caller's address is within the input.
    unsafe { ptx!("prefetch.global.L2 [{}];", in(reg) address, simulator { _ = address }) }
}

#[derive(Clone, Copy)]
pub(super) enum Prefetch {
    Sequential(Sequential),
    Panels(Panels),
}

impl Prefetch {
    /// Runs `distance` bytes ahead of an input at `address`, if its layout allows. A `tile` is the
    /// points in a line, and the lines.
    pub fn new<T>(
        address: u64,
        format: &Format,
        axes: &[BatchAxis],
        tile: [usize; 2],
        distance: usize,
    ) -> Option<Self> {
        let sequential = Sequential::new::<T>(address, format, axes, tile, distance);
        let panels = || Panels::new::<T>(format, axes, tile, distance).map(Self::Panels);
        sequential.map(Self::Sequential).or_else(panels).filter(|_| distance > 0)
    }

    /// Asks for this block's share.
    #[inline(always)]
    pub fn run(self, batch: &Batch) {
        match self {
            Self::Sequential(sequential) => sequential.run(),
            Self::Panels(panels) => panels.run(batch),
        }
    }
}

/// In address order. The input must have almost no gaps, and its slowest axis must be the batch's,
/// with slices no longer than the distance.
#[derive(Clone, Copy)]
pub(super) struct Sequential {
    /// Where the first block starts.
    start: u64,
    /// The end of the input.
    end: u64,
    tile_bytes: u32,
}

impl Sequential {
    fn new<T>(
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

    #[inline(always)]
    fn run(self) {
        let start = advance(self.start, block::idx().x.into(), self.tile_bytes.into());
        if start.wrapping_add(self.tile_bytes.into()) > self.end {
            return;
        }
        let mut at = thread::idx().x.wrapping_mul(FETCH_BYTES);
        while at < self.tile_bytes {
            unroll!(1);
            fetch(start.wrapping_add(at.into()));
            at = at.wrapping_add(block::dim().x.wrapping_mul(FETCH_BYTES));
        }
    }
}

/// For lines that lie side by side, with their points far apart.
///
/// A panel is the tiles of a few consecutive blocks. They share out the rows of a later panel, so
/// that each asks for longer runs than it loads.
#[derive(Clone, Copy)]
pub(super) struct Panels {
    /// The base-two logarithms of the blocks in a panel, and of the fetches in one of its rows.
    block_bits: u32,
    fetch_bits: u32,
    /// The fetches and the lines in a panel.
    fetches: u32,
    lines: u32,
    /// How many panels ahead it runs.
    distance: u32,
    stride: u64,
}

impl Panels {
    fn new<T>(
        format: &Format,
        axes: &[BatchAxis],
        [len, lines_per_tile]: [usize; 2],
        distance: usize,
    ) -> Option<Self> {
        let (point_bytes, first, rows) =
            (size_of::<[T; 2]>(), axes.first()?, format.reals.min(len));
        // No panel may span the end of the first axis.
        let most = if axes.len() == 1 { usize::MAX } else { 1 << first.len.trailing_zeros() };
        let lines = (PANEL_BYTES / point_bytes).max(lines_per_tile).min(most);
        let fetch_bits = (lines * point_bytes / FETCH_BYTES as usize).checked_ilog2()?;
        let block_bits = (lines / lines_per_tile).checked_ilog2()?;
        (first.steps[0] == point_bytes as i64 && lines_per_tile.is_power_of_two()).then(|| Self {
            block_bits,
            fetch_bits,
            fetches: (rows << fetch_bits) as u32,
            lines: lines as u32,
            distance: distance.div_ceil(rows * lines * point_bytes) as u32,
            stride: format.stride,
        })
    }

    #[inline(always)]
    fn run(self, batch: &Batch) {
        let (block, threads) = (block::idx().x, block::dim().x);
        let panel = block.wrapping_shr(self.block_bits);
        let first = u64::from(panel.wrapping_add(self.distance)).wrapping_mul(self.lines.into());
        if first.wrapping_add(self.lines.into()) > batch.lines {
            return;
        }
        let (start, part) = (batch.locate(first)[0], block ^ panel.wrapping_shl(self.block_bits));
        let mut at = part.wrapping_mul(threads).wrapping_add(thread::idx().x);
        while at < self.fetches {
            unroll!(1);
            let row = at.wrapping_shr(self.fetch_bits);
            let column = (at ^ row.wrapping_shl(self.fetch_bits)).wrapping_mul(FETCH_BYTES);
            fetch(advance(start.wrapping_add(column.into()), row.into(), self.stride));
            at = at.wrapping_add(threads.wrapping_shl(self.block_bits));
        }
    }
}
