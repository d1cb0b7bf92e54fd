//! Checks the offsets, and lists the segments by class.
//!
//! A segment of class `c` takes `2^c` threads. The order within a list depends on timing, which
//! the result does not.

use super::tile::Shape;
use crate::common::pack::clamped;
use crate::common::{LANES, ThreadIds};
use crate::{Index, Result};
use kernel_runtime::prelude::*;
use kernel_runtime::storage::Storage;

const THREADS: usize = 256;
/// Segments per thread. A block makes one atomic add in global memory for each class.
const ROWS: usize = 4;

/// A block has at most 2^10 threads.
const MAX_CLASSES: usize = 11;
/// The index in [`Lists::counts`] of the number of pieces.
pub(super) const PIECES: usize = MAX_CLASSES;
/// The index in [`Lists::counts`] of the most rounds of merging that a segment needs.
pub(super) const ROUNDS: usize = MAX_CLASSES + 1;

/// A segment of at most one tile: its start above a 16-bit length. No device holds 2^48 elements.
#[derive(Clone, Copy)]
pub(super) struct Entry(pub u64);

impl Entry {
    #[inline(always)]
    pub fn new(start: usize, len: usize) -> Self {
        Self((start << u16::BITS | len) as u64)
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        (self.0 >> u16::BITS) as usize
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        usize::from(self.0 as u16)
    }
}

/// One tile of a longer segment: the segment's start and length, and the tile's index in it. A
/// segment's pieces are consecutive in their list.
pub(super) type Piece = [usize; 3];

/// How many rounds merge the pieces of a segment of `len` keys.
#[inline(always)]
pub(super) fn rounds_for(len: usize, shape: Shape) -> u32 {
    usize::BITS - (len.saturating_sub(1) >> shape.len().ilog2()).leading_zeros()
}

/// What the host knows of the segments, which bounds the length of each list.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub keys: usize,
    pub segments: usize,
}

impl Extent {
    /// Where the list of `class` starts among all entries.
    #[inline(always)]
    pub fn list_start(self, class: usize, shape: Shape) -> usize {
        // Above class 0, a segment is more than half as long as its threads could take.
        let most = |class: usize| match class.checked_sub(1) {
            Some(below) => self.keys >> (shape.items.ilog2() as usize + below),
            None => self.keys,
        };
        let mut start = 0;
        for earlier in 0..class {
            unroll!(1);
            start += most(earlier).min(self.segments);
        }
        start
    }
}

pub(super) struct Lists {
    pub extent: Extent,
    /// The length of each class's list, and then [`PIECES`] and [`ROUNDS`].
    pub counts: Buffer<usize>,
    pub entries: Buffer<u64>,
    pub pieces: Buffer<Piece>,
}

impl Lists {
    /// Queues the kernel that fills the lists. `offsets` must not be empty.
    pub fn build<I: Index>(
        stream: &Stream,
        offsets: &Buffer<I, impl Storage>,
        keys: usize,
        shape: Shape,
    ) -> Result<Self> {
        let (extent, tiles) = (Extent { keys, segments: offsets.len() - 1 }, keys / shape.len());
        let mut counts = stream.zeros(ROUNDS + 1)?;
        let mut entries = stream.uninit(extent.list_start(shape.classes(), shape))?;
        // Each long segment has at least one full piece, and at most one that is not.
        let mut pieces = stream.uninit(tiles + tiles.min(extent.segments))?;
        stream.launch(
            Grid::new(extent.segments.div_ceil(THREADS * ROWS), THREADS),
            classify(offsets, &mut counts, &mut entries, &mut pieces, extent, shape),
        )?;
        Ok(Self { extent, counts, entries, pieces })
    }
}

/// Bad offsets can overfill a list before the thread that finds them panics. So a store past the
/// end is dropped, and that panic is the one reported.
#[kernel(max_threads = THREADS)]
fn classify<I: Index>(
    offsets: &[I],
    counts: &[Slot<usize>],
    entries: &[Slot<u64>],
    pieces: &[Slot<Piece>],
    extent: Extent,
    shape: Shape,
) {
    let ThreadIds { block, thread, .. } = ThreadIds::current();
    let (in_block, starts) = (shared![u32; MAX_CLASSES], shared![usize; MAX_CLASSES]);
    if thread < MAX_CLASSES {
        in_block[thread].set(0);
    }
    let segment_of = |row: usize| (block * ROWS + row) * THREADS + thread;
    let mut ranges = [(0, 0); ROWS];
    for row in 0..ROWS {
        unroll!();
        // Past the last segment, both ends are the last offset.
        let offset = |at: usize| offsets[at.min(extent.segments)].to_usize();
        ranges[row] = (offset(segment_of(row)), offset(segment_of(row) + 1));
    }
    block::sync();

    let mut listed = [None; ROWS];
    for row in 0..ROWS {
        unroll!();
        let (segment, (start, end), all) = (segment_of(row), ranges[row], extent.keys);
        assert!(
            segment >= extent.segments || start <= end && end <= all,
            "segment {segment} is {start}..{end}, but it must be a range within 0..{all}"
        );
        let len = end - start;
        if (1..=shape.len()).contains(&len) {
            let class = shape.class_of(len) as usize;
            listed[row] = Some((class, in_block[class].atomic_add(1), Entry::new(start, len)));
        }
        list_pieces((start, len), counts, pieces, shape);
    }
    block::sync();

    if thread < MAX_CLASSES && in_block[thread].get() > 0 {
        let before = counts[thread].atomic_add(in_block[thread].get() as usize);
        starts[thread].set(extent.list_start(thread, shape) + before);
    }
    block::sync();
    for row in 0..ROWS {
        unroll!();
        if let Some((class, rank, entry)) = listed[row]
            && let Some(slot) = entries.get(starts[class].get() + rank as usize)
        {
            slot.set(entry.0);
        }
    }
}

/// Lists the pieces of each lane's segment that is longer than a tile, with the whole warp.
#[inline(always)]
fn list_pieces(
    (start, len): (usize, usize),
    counts: &[Slot<usize>],
    pieces: &[Slot<Piece>],
    shape: Shape,
) {
    let mut lanes = warp::ballot(len > shape.len());
    if lanes == 0 {
        return;
    }
    let count_of = |len: usize| ((len - 1) >> shape.len().ilog2()) + 1;
    let mut first = 0;
    if len > shape.len() {
        first = counts[PIECES].atomic_add(count_of(len));
        counts[ROUNDS].atomic_max(rounds_for(len, shape) as usize);
    }
    while lanes != 0 {
        let [start, len, first] = warp::shuffle([start, len, first], lanes.trailing_zeros());
        let own = clamped(pieces, first, count_of(len));
        for index in (warp::lane() as usize..own.len()).step_by(LANES) {
            unroll!(1);
            own[index].set([start, len, index]);
        }
        lanes &= lanes - 1;
    }
}
