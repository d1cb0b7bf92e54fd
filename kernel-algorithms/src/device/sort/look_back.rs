//! The look-back of a sort's pass: one chain for each digit, walked by one thread.
//!
//! A link is a count of 30 bits under a state of two. Every link ends a pass as final, and that
//! state means "not yet" to the next pass, so the links are cleared only once.

use super::DIGITS;
use kernel_runtime::prelude::*;

const STATE_SHIFT: u32 = 30;
const COUNT_MASK: u32 = (1 << STATE_SHIFT) - 1;
const NOT_READY: u32 = 0;
/// The count is that of one tile.
const PARTIAL: u32 = 1;
/// The count is that of the tile and all before it.
const INCLUSIVE: u32 = 2;

/// The most links that a thread reads at once.
const MAX_WINDOW: usize = 16;

#[inline(always)]
fn mask(is_set: bool) -> u32 {
    u32::from(is_set).wrapping_neg()
}

#[derive(Clone, Copy)]
pub(super) struct DigitLookBack<'a> {
    /// One link for each digit of each tile.
    pub status_words: &'a [Slot<u32>],
    pub pass: u32,
    pub tile: usize,
    pub digit: usize,
}

impl DigitLookBack<'_> {
    /// What this pass adds to each state.
    #[inline(always)]
    fn state_bias(self) -> u32 {
        (self.pass % 2 * INCLUSIVE) << STATE_SHIFT
    }

    #[inline(always)]
    fn write(self, state: u32, count: u32) {
        let status = (state << STATE_SHIFT | count).wrapping_add(self.state_bias());
        self.status_words[self.tile * DIGITS + self.digit].atomic_store(status);
    }

    /// Posts the tile's own count.
    #[inline(always)]
    pub fn publish_count(self, count: u32) {
        self.write(if self.tile == 0 { INCLUSIVE } else { PARTIAL }, count);
    }

    /// The count in all earlier tiles. `count` is what was posted.
    #[inline(always)]
    pub fn exclusive_prefix(self, count: u32, window: usize, backoff_ns: u32) -> u32 {
        let (mut prefix, mut remaining) = (0_u32, self.tile as u32);
        let (tiles, digit) = (self.status_words.as_chunks::<DIGITS>().0, self.digit % DIGITS);
        thread::spin_until(|| {
            let Some(nearest) = remaining.checked_sub(1) else { return true };
            // With no branch between the loads, they are all in flight at once. The first tile's
            // link ends every walk, so it does no harm to read that one again.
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
            // Only junk in shared memory could make the first tile's link anything but final.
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
