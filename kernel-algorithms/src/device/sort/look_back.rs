//! The radix sort's decoupled look-back. Each digit has its own chain of status words, one per
//! tile, which one thread of each block walks.
//!
//! # States
//!
//! A status word is a 2-bit state above a 30-bit count, so one relaxed atomic moves both.
//!
//! | State | Count of keys with the digit | Stored in even passes | In odd passes |
//! |---|---|---|---|
//! | [`NOT_READY`] | None | 0 | 2 |
//! | [`PARTIAL`] | In this tile | 1 | 3 |
//! | [`INCLUSIVE`] | In this tile and all earlier ones of the launch | 2 | 0 |
//!
//! # Invariants
//!
//! - Only a tile's own block writes its words: partial, and then inclusive. Tile 0 is inclusive at
//!   once, so every walk ends there at the latest.
//! - Every word ends a pass as inclusive, which the next pass reads as not ready. So the words are
//!   zeroed only once, before the first pass. Tiles past a length on the device are never used.
//! - A launch has fewer than 2³⁰ keys (`Tuned::PORTION`), so a count never carries into the state.
//! - A block publishes before it waits, and waits only for earlier blocks. As in the [general
//!   look-back](crate::common::look_back), that rules out a deadlock.

use super::DIGITS;
use kernel_runtime::prelude::*;

const STATE_SHIFT: u32 = 30;
const COUNT_MASK: u32 = (1 << STATE_SHIFT) - 1;
const NOT_READY: u32 = 0;
/// The count is that of one tile.
const PARTIAL: u32 = 1;
/// The count is that of the tile and all before it.
const INCLUSIVE: u32 = 2;

/// The most status words that a thread reads at once.
const MAX_WINDOW: usize = 16;

/// All ones or all zeros.
#[inline(always)]
fn mask(is_set: bool) -> u32 {
    u32::from(is_set).wrapping_neg()
}

/// One thread's view of its digit's chain.
#[derive(Clone, Copy)]
pub(super) struct DigitLookBack<'a> {
    /// One word for each digit of each tile.
    pub status_words: &'a [Slot<u32>],
    pub pass: u32,
    pub tile: usize,
    pub digit: usize,
}

impl DigitLookBack<'_> {
    /// What this pass adds to a word when it stores it, so that states rotate by two in odd passes.
    #[inline(always)]
    fn state_bias(self) -> u32 {
        (self.pass % 2 * INCLUSIVE) << STATE_SHIFT
    }

    #[inline(always)]
    fn write(self, state: u32, count: u32) {
        let status = (state << STATE_SHIFT | count).wrapping_add(self.state_bias());
        self.status_words[self.tile * DIGITS + self.digit].atomic_store(status);
    }

    /// Publishes the tile's own count.
    #[inline(always)]
    pub fn publish_count(self, count: u32) {
        self.write(if self.tile == 0 { INCLUSIVE } else { PARTIAL }, count);
    }

    /// Waits for the digit's count in all earlier tiles and returns it, after publishing the
    /// inclusive count. `count` must be what [`Self::publish_count`] was given.
    #[inline(always)]
    pub fn exclusive_prefix(self, count: u32, window: usize, backoff_ns: u32) -> u32 {
        let (mut prefix, mut remaining) = (0_u32, self.tile as u32);
        let (tiles, digit) = (self.status_words.as_chunks::<DIGITS>().0, self.digit % DIGITS);
        thread::spin_until(|| {
            let Some(nearest) = remaining.checked_sub(1) else { return true };
            // With no branch between the loads, they are all in flight at once. A window that
            // passes tile 0 reads it again, which is harmless because the walk ends there.
            let (mut loaded, predecessors) = ([NOT_READY; MAX_WINDOW], &tiles[..=nearest as usize]);
            for back in 0..window {
                unroll!();
                loaded[back] =
                    predecessors[nearest.saturating_sub(back as u32) as usize][digit].atomic_load();
            }
            let (mut continues, mut found_inclusive) = (u32::MAX, 0);
            for back in 0..window {
                unroll!();
                let status = loaded[back].wrapping_sub(self.state_bias()) & continues;
                let state = status >> STATE_SHIFT;
                prefix = prefix.wrapping_add(status & COUNT_MASK & mask(state != NOT_READY));
                continues = mask(state == PARTIAL);
                (remaining, found_inclusive) =
                    (remaining.wrapping_add(continues), found_inclusive | state & INCLUSIVE);
            }
            // The second test stops a walk past tile 0. That takes a count so corrupt that it
            // changes the state, as when a user's `Key` overwrites shared memory.
            if found_inclusive != 0 || remaining > nearest + 1 {
                remaining = 0;
            }
            if backoff_ns > 0 && remaining > nearest {
                thread::nanosleep(backoff_ns);
            }
            remaining == 0
        });
        if self.tile > 0 {
            self.write(INCLUSIVE, prefix.wrapping_add(count));
        }
        prefix
    }
}
