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
    fn tag(self, is_final: bool) -> u64 {
        u64::from(self.0 << 1 | u32::from(is_final))
    }
}

/// What a stream keeps between launches.
#[derive(Default)]
struct Kept {
    words: Option<Buffer<u64>>,
    epoch: u32,
}

/// Lends `launch` the words of a board on which nothing is posted in the epoch that it gets.
pub(crate) fn with_board(
    stream: &Stream,
    len: usize,
    launch: &mut dyn FnMut(&mut SliceMut<'_, u64>, Epoch) -> Result<()>,
) -> Result<()> {
    stream.with_local(|kept: &mut Kept| {
        let words = match &mut kept.words {
            Some(words) if words.len() >= len => words,
            short => short.insert(stream.zeros(len.next_power_of_two())?),
        };
        if kept.epoch == LAST_EPOCH {
            stream.fill(words, 0)?;
            kept.epoch = 0;
        }
        kept.epoch += 1;
        launch(&mut words.slice_mut(..len), Epoch(kept.epoch))
    })
}

/// How much of a value is posted, and how far apart the posts are.
#[derive(Clone, Copy)]
pub(crate) struct Spacing {
    /// The bytes past these are zero.
    bytes: usize,
    pub words: usize,
}

impl Spacing {
    #[inline(always)]
    pub fn new(bytes: usize, least_words: usize) -> Self {
        Self { bytes, words: bytes.div_ceil(PAYLOAD_BYTES).max(least_words) }
    }

    /// The bytes of a value that each of its words holds.
    #[inline(always)]
    fn piece(self, word: usize) -> std::ops::Range<usize> {
        word * PAYLOAD_BYTES..self.bytes.min((word + 1) * PAYLOAD_BYTES)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Board<'a> {
    pub words: &'a [Slot<u64>],
    pub epoch: Epoch,
    pub spacing: Spacing,
}

/// What a read found. The value means something only if it is ready.
#[derive(Clone, Copy)]
pub(crate) struct Post<T> {
    pub value: T,
    pub is_ready: bool,
    pub is_final: bool,
}

impl<T: Pod> Post<T> {
    #[inline(always)]
    pub fn missing() -> Self {
        Self { value: T::zeroed(), is_ready: false, is_final: false }
    }
}

impl Board<'_> {
    #[inline(always)]
    fn words_of(&self, block: usize) -> &[Slot<u64>] {
        &self.words[block * self.spacing.words..][..self.spacing.bytes.div_ceil(PAYLOAD_BYTES)]
    }

    /// A block may post once as not final, and then once as final.
    #[inline(always)]
    pub fn post<T: Pod>(self, block: usize, value: T, is_final: bool) {
        let (words, mut limbs) = (self.words_of(block), [0_u64; MAX_LIMBS]);
        bytemuck::bytes_of_mut(&mut limbs)[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&value));
        for index in 0..words.len() {
            unroll!();
            let piece = self.spacing.piece(index);
            let pair = u128::from(limbs[piece.start / 8 + 1]) << u64::BITS
                | u128::from(limbs[piece.start / 8]);
            let payload = (pair >> (piece.start % 8 * 8)) as u64 % (1 << (8 * piece.len()));
            words[index].atomic_store(payload | self.epoch.tag(is_final) << TAG_SHIFT);
        }
    }

    #[inline(always)]
    pub fn read<T: Pod>(self, block: usize) -> Post<T> {
        // Whole limbs stay in registers, where pieces of six bytes would not.
        let (words, mut limbs) = (self.words_of(block), [0_u64; MAX_LIMBS]);
        let (mut first_tag, mut is_whole) = (0, true);
        for index in 0..words.len() {
            unroll!();
            let (piece, word) = (self.spacing.piece(index), words[index].atomic_load());
            let payload = u128::from(word % (1 << (8 * piece.len()))) << (piece.start % 8 * 8);
            limbs[piece.start / 8] |= payload as u64;
            limbs[piece.start / 8 + 1] |= (payload >> u64::BITS) as u64;
            if index == 0 {
                first_tag = word >> TAG_SHIFT;
            }
            is_whole &= word >> TAG_SHIFT == first_tag;
        }
        let is_ready = is_whole && first_tag | 1 == self.epoch.tag(true);
        let value = bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&limbs)[..size_of::<T>()]);
        Post { value, is_ready, is_final: is_ready && first_tag & 1 != 0 }
    }

    /// One warp of each block calls this, to learn the fold of all earlier blocks' totals. It posts
    /// its own total, and then as final the fold that includes it. The last block needs no total.
    ///
    /// This is Merrill and Garland's decoupled look-back.
    #[inline(always)]
    pub fn look_back<T: Pod>(
        self,
        (block, lane): (usize, usize),
        total: Option<T>,
        pause: u32,
        op: impl Fn(T, T) -> T + Copy,
    ) -> Option<T> {
        let total = total.filter(|_| lane == 0);
        if let Some(total) = total {
            self.post(block, total, block == 0);
        }
        let (mut end, mut before) = (block, None);
        while end > 0 {
            let (window, is_final) = self.fold_window(end, lane, pause, op);
            before = Some(before.map_or(window, |later| op(window, later)));
            end = if is_final { 0 } else { end.saturating_sub(LANES) };
        }
        if let Some(total) = total.filter(|_| block > 0) {
            self.post(block, append(before, total, op), true);
        }
        before
    }

    /// The fold of the 32 posts before `end`, or of those from the last final one on.
    #[inline(always)]
    fn fold_window<T: Pod>(
        self,
        end: usize,
        lane: usize,
        pause: u32,
        op: impl Fn(T, T) -> T,
    ) -> (T, bool) {
        let (mut post, mut finals) = (Post::<T>::missing(), 0);
        let first_needed = |finals: u32| (finals | 1).ilog2() as usize;
        thread::spin_until(|| {
            if let Some(block) = (end + lane).checked_sub(LANES) {
                post = self.read(block);
            }
            finals = warp::ballot(post.is_final);
            let done = warp::all(post.is_ready || lane < first_needed(finals));
            if !done && pause > 0 {
                thread::nanosleep(pause);
            }
            done
        });
        let (first, mut value) = (first_needed(finals), post.value);
        for step in 0..LANES.ilog2() {
            unroll!();
            let later = warp::shuffle_down(value, 1 << step);
            if lane >= first && lane + (1 << step) < LANES {
                value = op(value, later);
            }
        }
        (warp::shuffle(value, first as u32), finals != 0)
    }
}
