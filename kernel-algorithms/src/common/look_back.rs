//! Decoupled look-back (Merrill and Garland), by which each tile of a single-pass scan learns the
//! prefix of all earlier tiles. A block has one tile. [`TileState`] is CUB's `ScanTileState`.
//!
//! # States
//!
//! A tile's status is one or more 64-bit words. Each holds six bytes of a value under a 16-bit tag,
//! which is the launch's [`Epoch`] and an "inclusive" bit.
//!
//! | State | Tags | Value |
//! |---|---|---|
//! | Not ready | From another epoch, or not all equal | None |
//! | Partial | This epoch, bit clear | The aggregate of this tile alone |
//! | Inclusive | This epoch, bit set | The aggregate of this tile and all earlier ones |
//!
//! A tile publishes its partial status, combines earlier tiles' values back to the nearest
//! inclusive one, and then publishes its own inclusive status. Tile 0 is inclusive at once.
//!
//! # Invariants
//!
//! - Only a tile's own block writes its status, and at most once for each state. So words with
//!   equal tags are parts of one value, and relaxed atomics need no fence.
//! - Each launch on a stream has a new epoch, and the words are zeroed before an epoch is reused.
//!   So they need no clearing between launches, even after a panic.
//! - A block publishes before it waits, and waits only for earlier blocks, which a GPU starts
//!   first. So there is no deadlock. CUB relies on the same order: its `AgentScan::ConsumeRange`
//!   takes the block's index for its tile, and says that blocks are launched in increasing order.
//!
//! The reduction and the histogram borrow these words for their partial results and flags.

use super::{LANES, append};
use crate::Result;
use kernel_runtime::SliceMut;
use kernel_runtime::prelude::*;

const PAYLOAD_BYTES: usize = 6;
/// The 64-bit limbs of the largest value, and a spare one for a payload that straddles two.
const MAX_LIMBS: usize = 256 / size_of::<u64>() + 1;
const TAG_SHIFT: u32 = 8 * PAYLOAD_BYTES as u32;
/// The greatest epoch that fits in a tag beside the inclusive bit.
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

/// The status words that a stream keeps between launches, and the last epoch that used them.
#[derive(Default)]
struct StreamScratch {
    words: Option<Buffer<u64>>,
    epoch: u32,
}

/// Calls `launch` with `len` status words and a new epoch, in which every tile is not ready.
pub(crate) fn with_tile_state(
    stream: &Stream,
    len: usize,
    launch: impl FnOnce(&mut SliceMut<'_, u64>, Epoch) -> Result<()>,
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

/// How a status is stored.
#[derive(Clone, Copy)]
pub(crate) struct StatusLayout {
    /// How many low bytes of a value are stored. The rest must be zero.
    bytes: usize,
    /// The stride between two tiles' statuses.
    pub words: usize,
}

impl StatusLayout {
    #[inline(always)]
    pub fn new(bytes: usize, min_words: usize) -> Self {
        Self { bytes, words: bytes.div_ceil(PAYLOAD_BYTES).max(min_words) }
    }

    /// Which bytes of a value word `word` holds.
    #[inline(always)]
    fn payload_range(self, word: usize) -> std::ops::Range<usize> {
        word * PAYLOAD_BYTES..self.bytes.min((word + 1) * PAYLOAD_BYTES)
    }
}

/// The statuses of all tiles in one launch.
#[derive(Clone, Copy)]
pub(crate) struct TileState<'a> {
    pub words: &'a [Slot<u64>],
    pub epoch: Epoch,
    pub layout: StatusLayout,
}

/// One tile's status, as read. `value` is valid only if `is_ready`.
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

    /// Publishes a tile's status. Its block may do so once as partial, and then once as inclusive.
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
        // 64-bit limbs stay in registers, where six-byte slices would go to local memory.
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

    /// Returns the tile's exclusive prefix, or `None` for tile 0. One full warp of each block calls
    /// it.
    ///
    /// It publishes `aggregate` as partial, and then the inclusive prefix. The last tile, which no
    /// other reads, may pass `None`.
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

    /// Waits for the 32 tiles before `end` and reduces their values, from the last inclusive one on
    /// if there is one. Also returns whether there was, which ends the look-back.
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
