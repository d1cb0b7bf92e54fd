//! Where the blocks of one launch post values for later blocks to read.
//!
//! Each word holds six bytes of a value and a tag, so a reader needs no fence: a value is whole
//! when all its words have the same tag. The tag names the launch, so the memory needs no clearing
//! between launches, even after one that panicked.
//!
//! A block waits only for earlier ones, which a GPU starts first. NVIDIA's CUB rests on the same: its
//! `AgentScan::ConsumeRange` takes the block's index for its tile, and says that blocks are
//! launched in increasing order.

use super::{LANES, append};
use crate::Result;
use kernel_runtime::SliceMut;
use kernel_runtime::prelude::*;

const PAYLOAD_BYTES: usize = 6;
/// One more than the largest value has.
const MAX_LIMBS: usize = 256 / size_of::<u64>() + 1;
const TAG_SHIFT: u32 = 8 * PAYLOAD_BYTES as u32;
/// A tag is an epoch and one bit, for whether the post is final.
const LAST_EPOCH: u32 = (1 << (u64::BITS - TAG_SHIFT - 1)) - 1;

/// The number of a launch among those that have used the same words. It is never zero.
#[derive(Clone, Copy)]
pub(crate) struct Epoch(u32);

impl Epoch {
    /// A word that no other launch writes, for use as a flag.
    #[inline(always)]
    pub fn flag(self) -> u64 {
        self.tag(true) << TAG_SHIFT
    }

    #[inline(always)]
    fn tag(self, is_inclusive: bool) -> u64 {
        u64::from(self.0 << 1 | u32::from(is_inclusive))
    }
}

/// What a stream keeps between launches.
#[derive(Default)]
struct StreamScratch {
    words: Option<Buffer<u64>>,
    epoch: u32,
}

/// Lends `launch` the words of a board on which nothing is posted in the epoch that it gets.
pub(crate) fn with_tile_state(
    stream: &Stream,
    len: usize,
    launch: &mut dyn FnMut(&mut SliceMut<'_, u64>, Epoch) -> Result<()>,
) -> Result<()> {
    stream.with_local(|scratch: &mut StreamScratch| {
        let words = match &mut scratch.words {
            Some(words) if words.len() >= len => words,
            short => short.insert(stream.zeros(len.next_power_of_two())?),
        };
        if scratch.epoch == LAST_EPOCH {
            stream.fill(words, 0)?;
            scratch.epoch = 0;
        }
        scratch.epoch += 1;
        launch(&mut words.slice_mut(..len), Epoch(scratch.epoch))
    })
}

/// How much of a value is posted, and how far apart the posts are.
#[derive(Clone, Copy)]
pub(crate) struct StatusLayout {
    /// The bytes past these are zero.
    bytes: usize,
    pub words: usize,
}

impl StatusLayout {
    #[inline(always)]
    pub fn new(bytes: usize, min_words: usize) -> Self {
        Self { bytes, words: bytes.div_ceil(PAYLOAD_BYTES).max(min_words) }
    }

    /// The bytes of a value that each of its words holds.
    #[inline(always)]
    fn payload_range(self, word: usize) -> std::ops::Range<usize> {
        word * PAYLOAD_BYTES..self.bytes.min((word + 1) * PAYLOAD_BYTES)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct TileState<'a> {
    pub words: &'a [Slot<u64>],
    pub epoch: Epoch,
    pub layout: StatusLayout,
}

/// What a read found. The value means something only if it is ready.
#[derive(Clone, Copy)]
pub(crate) struct TileStatus<T> {
    pub value: T,
    pub is_ready: bool,
    pub is_inclusive: bool,
}

impl<T: Pod> TileStatus<T> {
    #[inline(always)]
    pub fn not_ready() -> Self {
        Self { value: T::zeroed(), is_ready: false, is_inclusive: false }
    }
}

impl TileState<'_> {
    #[inline(always)]
    fn words_of(&self, tile: usize) -> &[Slot<u64>] {
        &self.words[tile * self.layout.words..][..self.layout.bytes.div_ceil(PAYLOAD_BYTES)]
    }

    /// A block may post once as not final, and then once as final.
    #[inline(always)]
    pub fn publish<T: Pod>(self, tile: usize, value: T, is_inclusive: bool) {
        let (words, mut limbs) = (self.words_of(tile), [0_u64; MAX_LIMBS]);
        bytemuck::bytes_of_mut(&mut limbs)[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&value));
        for index in 0..words.len() {
            unroll!();
            let payload_range = self.layout.payload_range(index);
            let pair = u128::from(limbs[payload_range.start / 8 + 1]) << u64::BITS
                | u128::from(limbs[payload_range.start / 8]);
            let payload =
                (pair >> (payload_range.start % 8 * 8)) as u64 % (1 << (8 * payload_range.len()));
            words[index].atomic_store(payload | self.epoch.tag(is_inclusive) << TAG_SHIFT);
        }
    }

    #[inline(always)]
    pub fn read<T: Pod>(self, tile: usize) -> TileStatus<T> {
        // Whole limbs stay in registers, where pieces of six bytes would not.
        let (words, mut limbs) = (self.words_of(tile), [0_u64; MAX_LIMBS]);
        let (mut first_tag, mut tags_match) = (0, true);
        for index in 0..words.len() {
            unroll!();
            let (payload_range, word) =
                (self.layout.payload_range(index), words[index].atomic_load());
            let payload = u128::from(word % (1 << (8 * payload_range.len())))
                << (payload_range.start % 8 * 8);
            limbs[payload_range.start / 8] |= payload as u64;
            limbs[payload_range.start / 8 + 1] |= (payload >> u64::BITS) as u64;
            if index == 0 {
                first_tag = word >> TAG_SHIFT;
            }
            tags_match &= word >> TAG_SHIFT == first_tag;
        }
        let is_ready = tags_match && first_tag | 1 == self.epoch.tag(true);
        let value = bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&limbs)[..size_of::<T>()]);
        TileStatus { value, is_ready, is_inclusive: is_ready && first_tag & 1 != 0 }
    }

    /// One warp of each block calls this, to learn the fold of all earlier blocks' totals. It posts
    /// its own total, and then as final the fold that includes it. The last block needs no total.
    ///
    /// This is Merrill and Garland's decoupled look-back.
    #[inline(always)]
    pub fn look_back<T: Pod>(
        self,
        (tile, lane): (usize, usize),
        aggregate: Option<T>,
        backoff_ns: u32,
        op: impl Fn(T, T) -> T + Copy,
    ) -> Option<T> {
        let aggregate = aggregate.filter(|_| lane == 0);
        if let Some(aggregate) = aggregate {
            self.publish(tile, aggregate, tile == 0);
        }
        let (mut end, mut prefix) = (tile, None);
        while end > 0 {
            let (window, is_inclusive) = self.reduce_window(end, lane, backoff_ns, op);
            prefix = Some(prefix.map_or(window, |later| op(window, later)));
            end = if is_inclusive { 0 } else { end.saturating_sub(LANES) };
        }
        if let Some(aggregate) = aggregate.filter(|_| tile > 0) {
            self.publish(tile, append(prefix, aggregate, op), true);
        }
        prefix
    }

    /// The fold of the 32 posts before `end`, or of those from the last final one on.
    #[inline(always)]
    fn reduce_window<T: Pod>(
        self,
        end: usize,
        lane: usize,
        backoff_ns: u32,
        op: impl Fn(T, T) -> T,
    ) -> (T, bool) {
        let (mut status, mut inclusive_lanes) = (TileStatus::<T>::not_ready(), 0);
        let first_needed = |inclusive_lanes: u32| (inclusive_lanes | 1).ilog2() as usize;
        thread::spin_until(|| {
            if let Some(tile) = (end + lane).checked_sub(LANES) {
                status = self.read(tile);
            }
            inclusive_lanes = warp::ballot(status.is_inclusive);
            let done = warp::all(status.is_ready || lane < first_needed(inclusive_lanes));
            if !done && backoff_ns > 0 {
                thread::nanosleep(backoff_ns);
            }
            done
        });
        let (first, mut value) = (first_needed(inclusive_lanes), status.value);
        for step in 0..LANES.ilog2() {
            unroll!();
            let later = warp::shuffle_down(value, 1 << step);
            if lane >= first && lane + (1 << step) < LANES {
                value = op(value, later);
            }
        }
        (warp::shuffle(value, first as u32), inclusive_lanes != 0)
    }
}
