//! How the threads of a reduction share the elements.
//!
//! Each result is worked on by a power of two of *lanes*. Those in one block combine their terms
//! there. If there are more, each block leaves a partial result, and a second launch of the same
//! kernel reduces those.

use crate::offset::{Shared, Walk, simplify};

pub(super) const BLOCK_BITS: u32 = 8;
pub(super) const WARP_BITS: u32 = 5;

/// The blocks that the kernel leaves room for on a multiprocessor. One wave of them is fastest.
pub(super) const RESIDENT: u32 = 4;

/// How many loads are in flight where a whole batch is too many.
pub(super) const FEW: usize = 4;

/// A lane should have this many elements, to be worth its share of the combining.
const LEAST_SHARE: u64 = 16;

/// A reduction's axes. In `kept`, the second array is the output. In `reduced`, it is the index.
pub(super) struct Problem {
    pub kept: Vec<Shared<2>>,
    pub reduced: Vec<Shared<2>>,
    pub from: u64,
    pub to: u64,
    /// The bytes in an input element.
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Only,
    /// Likewise, for short lines along one axis with these strides. A thread takes [`FEW`] whole.
    Short([i64; 2]),
    /// Writes the term of block `y` for result `r` at `partials`, as element `[y][r]`.
    First,
    /// Reads terms.
    Second,
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub stage: Stage,
    /// The first input and output, and the first element's index.
    pub starts: [u64; 2],
    pub first_index: u64,
    pub partials: u64,
    pub results: Walk<2>,
    /// The elements of one result are rows of a line.
    pub rows: Walk<2>,
    pub len: u64,
    pub strides: [i64; 2],
    /// The elements in a result, over both stages.
    pub count: u64,
    /// Whether each line is contiguous and starts at a multiple of 16 bytes.
    pub is_packed: bool,
    /// A thread's number in its block has `lane_bits` of its lane, from `lane_shift` up.
    pub lane_shift: u32,
    pub lane_bits: u32,
    /// The bits of a whole lane number. The lowest `line_bits` choose a place on the line.
    pub all_bits: u32,
    pub line_bits: u32,
}

impl Plan {
    /// The plan for a device that can hold `threads`, and the plan of its second stage if it needs
    /// one. That takes terms of `term` bytes, and `partials` gives it memory for a number of them.
    pub fn stages<E>(
        problem: Problem,
        threads: u64,
        term: usize,
        partials: impl FnOnce(usize) -> Result<u64, E>,
    ) -> Result<(Self, Option<Self>), E> {
        let Problem { mut kept, mut reduced, from, to, size } = problem;
        let mut places = [from, 0];
        simplify(&mut reduced, &mut places, 0);
        let mut starts = [places[0], to];
        simplify(&mut kept, &mut starts, 0);
        let mut first = Self::new(&kept, &reduced, starts, size, threads, 15);
        first.first_index = places[1];
        if let ([axis], [_], ..LEAST_SHARE) = (&kept[..], &reduced[..], first.len) {
            return Ok((Self { stage: Stage::Short(axis.strides), ..first }, None));
        }
        let splits = first.blocks().1;
        if splits == 1 {
            return Ok((first, None));
        }
        first.stage = Stage::First;
        first.partials = partials((splits * first.results.len) as usize)?;
        let mut stride = term as i64;
        for axis in &mut kept {
            axis.strides[0] = stride;
            stride *= axis.len as i64;
        }
        let reduced = [Shared { len: splits, strides: [stride, 0] }];
        let second = Self::new(&kept, &reduced, [first.partials, starts[1]], term, threads, 0);
        Ok((first, Some(Self { stage: Stage::Second, count: first.count, ..second })))
    }

    fn new(
        kept: &[Shared<2>],
        reduced: &[Shared<2>],
        starts: [u64; 2],
        size: usize,
        threads: u64,
        most_split_bits: u32,
    ) -> Self {
        let (line, outer) = reduced.split_first().unwrap_or((&Shared::SINGLE, &[]));
        let (results, rows) = (Walk::new(kept), Walk::new(outer));
        let count = rows.len * line.len;
        let floor = |number: u64| number.max(1).ilog2();
        let ceiling = |number: u64| number.next_power_of_two().ilog2();

        // Neighbouring threads go the way in which the elements are closest.
        let across = kept.first().filter(|axis| axis.spacing(0) < line.spacing(0));
        let (least_bits, most_in_block) = match across {
            Some(axis) => (0, BLOCK_BITS - ceiling(axis.len).min(WARP_BITS)),
            None => (floor(line.len / (2 * LEAST_SHARE)).min(WARP_BITS), BLOCK_BITS),
        };
        let share = if most_split_bits == 0 { 4 } else { LEAST_SHARE };
        let all_bits = floor(threads / results.len).min(floor(count / share));
        let all_bits = all_bits.max(least_bits).min(most_in_block + most_split_bits);
        let lane_bits = all_bits.min(most_in_block);
        let along = floor(line.len / LEAST_SHARE).max(least_bits);
        let aligned = |bytes: u64| bytes.is_multiple_of(16);
        Self {
            stage: Stage::Only,
            starts,
            first_index: 0,
            partials: 0,
            results,
            rows,
            len: line.len,
            strides: line.strides,
            count,
            is_packed: line.strides[0] == size as i64
                && aligned(starts[0])
                && kept.iter().chain(outer).all(|axis| aligned(axis.strides[0] as u64)),
            lane_shift: if across.is_some() { BLOCK_BITS - lane_bits } else { 0 },
            lane_bits,
            all_bits,
            line_bits: if outer.is_empty() { all_bits } else { all_bits.min(along) },
        }
    }

    /// The blocks that cover the results, and the blocks that share each.
    pub fn blocks(&self) -> (u64, u64) {
        if let Stage::Short(_) = self.stage {
            return (self.results.len.div_ceil((FEW as u64) << BLOCK_BITS), 1);
        }
        let results = self.results.len.div_ceil(1 << (BLOCK_BITS - self.lane_bits));
        (results, 1 << (self.all_bits - self.lane_bits))
    }
}
