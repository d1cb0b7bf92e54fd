//! Assigns the elements of a reduction to threads.
//!
//! The threads that share one result are its *lanes*, and their number is a power of two. The lanes
//! in one block combine their accumulators there. If a result's lanes span several blocks, each
//! block writes a partial result, and a second launch of the same kernel reduces those.
//!
//! The reduced axis with the smallest stride is the *inner axis*. The other reduced axes are
//! flattened into *rows*.

use crate::offset::{IterAxis, OffsetCalculator, coalesce};

pub(super) const BLOCK_BITS: u32 = 8;
pub(super) const WARP_BITS: u32 = 5;

/// The blocks that must fit on a multiprocessor. A *wave* is that many on each.
pub(super) const BLOCKS_PER_SM: u32 = 4;

/// More blocks may fit than must, so one or two waves of long blocks can leave the device half empty
/// for much of the time. Long rows are therefore cut into up to this many waves of short ones.
const MAX_WAVES: u64 = 16;

/// To hide the cost of combining it, a lane of such a block must still read this many bytes for each
/// word of its accumulator.
const MIN_BYTES_PER_WORD: u64 = 128;

/// The most elements that a thread loads before it uses the first.
pub(super) const BATCH: usize = 16;

/// How many elements of `size` a thread loads at a time.
pub(super) const fn batch_len(size: usize) -> usize {
    match size {
        ..=4 => BATCH,
        5..=8 => BATCH / 2,
        9..=16 => BATCH / 4,
        _ => 1,
    }
}

/// The loads that a thread has in flight where a whole batch would be too many.
pub(super) const SMALL_BATCH: usize = 4;

/// A lane should reduce at least this many elements, to be worth the cost of combining it.
const MIN_VALUES_PER_THREAD: u64 = 16;

/// A reduction's axes. Each has two strides: the input's, and then the output's in `kept` or the
/// index's in `reduced`.
pub(super) struct Problem {
    pub kept: Vec<IterAxis<2>>,
    pub reduced: Vec<IterAxis<2>>,
    pub from: u64,
    pub to: u64,
    /// The bytes in an input element.
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// One launch does it all.
    Only,
    /// One launch, for one short reduced axis and one kept axis with these strides. Each thread
    /// computes [`SMALL_BATCH`] whole results.
    Short([i64; 2]),
    /// Writes the accumulator of split `s` for result `r` to `partials[s][r]`.
    First,
    /// Reduces the first stage's accumulators.
    Second,
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub stage: Stage,
    /// The addresses of the first input and output, and the first element's index.
    pub starts: [u64; 2],
    pub first_index: u64,
    pub partials: u64,
    pub results: OffsetCalculator<2>,
    /// The rows of one result, and then the length and strides of the inner axis.
    pub rows: OffsetCalculator<2>,
    pub len: u64,
    pub strides: [i64; 2],
    /// The elements in a result, over both stages.
    pub count: u64,
    /// Whether each row is contiguous and starts at a multiple of 16 bytes.
    pub is_vectorized: bool,
    /// In a thread's index in its block, the `lane_bits` bits from `lane_shift` up are its lane.
    pub lane_shift: u32,
    pub lane_bits: u32,
    /// The bits of a lane number over all blocks. The lowest `inner_bits` of them are an index on
    /// the inner axis, and the rest choose a row.
    pub total_lane_bits: u32,
    pub inner_bits: u32,
    /// Whether the blocks that share a result, its *splits*, are along `x` and not `y`. Blocks that run
    /// together then read neighbouring memory.
    pub splits_along_x: bool,
}

impl Plan {
    /// The plan for a device that holds `threads` at once, and the plan of a second stage if one is
    /// needed. For that, `partials` allocates a number of accumulators of `acc_size` bytes, and
    /// returns their address.
    pub fn stages<E>(
        problem: Problem,
        threads: u64,
        acc_size: usize,
        partials: impl FnOnce(usize) -> Result<u64, E>,
    ) -> Result<(Self, Option<Self>), E> {
        let Problem { mut kept, mut reduced, from, to, size } = problem;
        let mut addresses = [from, 0];
        coalesce(&mut reduced, &mut addresses, 0);
        let mut starts = [addresses[0], to];
        coalesce(&mut kept, &mut starts, 0);
        let mut first = Self::new(&kept, &reduced, starts, (size, acc_size), threads, 15);
        first.first_index = addresses[1];
        if let ([axis], [_], ..MIN_VALUES_PER_THREAD) = (&kept[..], &reduced[..], first.len) {
            return Ok((Self { stage: Stage::Short(axis.strides), ..first }, None));
        }
        let splits = first.blocks().1;
        if splits == 1 {
            return Ok((first, None));
        }
        first.stage = Stage::First;
        first.partials = partials((splits * first.results.len) as usize)?;
        let mut stride = acc_size as i64;
        for axis in &mut kept {
            axis.strides[0] = stride;
            stride *= axis.len as i64;
        }
        let reduced = [IterAxis { len: splits, strides: [stride, 0] }];
        let second = Self::new(
            &kept,
            &reduced,
            [first.partials, starts[1]],
            (acc_size, acc_size),
            threads,
            0,
        );
        Ok((first, Some(Self { stage: Stage::Second, count: first.count, ..second })))
    }

    fn new(
        kept: &[IterAxis<2>],
        reduced: &[IterAxis<2>],
        starts: [u64; 2],
        (size, acc_size): (usize, usize),
        threads: u64,
        max_split_bits: u32,
    ) -> Self {
        let (inner, outer) = reduced.split_first().unwrap_or((&IterAxis::SINGLE, &[]));
        let (results, rows) = (OffsetCalculator::new(kept), OffsetCalculator::new(outer));
        let count = rows.len * inner.len;
        let floor = |number: u64| number.max(1).ilog2();
        let ceiling = |number: u64| number.next_power_of_two().ilog2();

        // Adjacent threads follow the smallest stride, of a kept axis or a reduced one, so that
        // their loads coalesce.
        let across = kept.first().filter(|axis| axis.stride_key(0) < inner.stride_key(0));
        let (min_bits, max_block_bits) = match across {
            Some(axis) => (0, BLOCK_BITS - ceiling(axis.len).min(WARP_BITS)),
            None => (floor(inner.len / (2 * MIN_VALUES_PER_THREAD)).min(WARP_BITS), BLOCK_BITS),
        };
        let per_thread = if max_split_bits == 0 { 4 } else { MIN_VALUES_PER_THREAD };
        let mut total_lane_bits = floor(threads / results.len).min(floor(count / per_thread));
        if across.is_none() {
            let least = MIN_BYTES_PER_WORD * acc_size.div_ceil(size_of::<u32>()).max(1) as u64;
            let worth = floor(count.saturating_mul(size as u64) / least);
            let wanted = floor(MAX_WAVES * threads / results.len).min(worth).min(floor(count));
            // More waves are not worth a second launch.
            let most = if total_lane_bits <= BLOCK_BITS { BLOCK_BITS } else { u32::MAX };
            // What is left of a row after whole batches is read slowly, and fewer lanes leave less.
            let rest = |bits: u32| inner.len % ((batch_len(size) as u64) << bits);
            let mut more = (WARP_BITS..=wanted.min(most)).rev();
            let more = more.find(|&bits| bits == WARP_BITS || rest(bits) <= count / 8);
            total_lane_bits = total_lane_bits.max(more.unwrap_or(wanted));
        }
        let total_lane_bits = total_lane_bits.max(min_bits).min(max_block_bits + max_split_bits);
        let lane_bits = total_lane_bits.min(max_block_bits);
        let along = floor(inner.len / MIN_VALUES_PER_THREAD).max(min_bits);
        let aligned = |bytes: u64| bytes.is_multiple_of(16);
        Self {
            stage: Stage::Only,
            starts,
            first_index: 0,
            partials: 0,
            results,
            rows,
            len: inner.len,
            strides: inner.strides,
            count,
            is_vectorized: inner.strides[0] == size as i64
                && aligned(starts[0])
                && kept.iter().chain(outer).all(|axis| aligned(axis.strides[0] as u64)),
            lane_shift: if across.is_some() { BLOCK_BITS - lane_bits } else { 0 },
            lane_bits,
            total_lane_bits,
            inner_bits: if outer.is_empty() { total_lane_bits } else { total_lane_bits.min(along) },
            splits_along_x: across.is_none() && total_lane_bits > lane_bits,
        }
    }

    pub fn grid(&self) -> (u64, u64) {
        let (results, splits) = self.blocks();
        if self.splits_along_x { (splits, results) } else { (results, splits) }
    }

    /// The blocks that cover the results, and the blocks that share each result.
    fn blocks(&self) -> (u64, u64) {
        if let Stage::Short(_) = self.stage {
            return (self.results.len.div_ceil((SMALL_BATCH as u64) << BLOCK_BITS), 1);
        }
        let results = self.results.len.div_ceil(1 << (BLOCK_BITS - self.lane_bits));
        (results, 1 << (self.total_lane_bits - self.lane_bits))
    }
}
