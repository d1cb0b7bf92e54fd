//! The look-back of a sort's pass: one chain for each digit, walked by one thread.
//!
//! A link is a count of 30 bits under a state of two. Every link ends a pass as final, and that
//! state means "not yet" to the next pass, so the links are cleared only once.

use super::DIGITS;
use kernel_runtime::prelude::*;

const STATE_SHIFT: u32 = 30;
const COUNT_MASK: u32 = (1 << STATE_SHIFT) - 1;
const NOT_YET: u32 = 0;
/// The count is that of one tile.
const OWN: u32 = 1;
/// The count is that of the tile and all before it.
const FINAL: u32 = 2;

/// The most links that a thread reads at once.
const MAX_REACH: usize = 16;

#[inline(always)]
fn mask(is_set: bool) -> u32 {
    u32::from(is_set).wrapping_neg()
}

#[derive(Clone, Copy)]
pub(super) struct Chain<'a> {
    /// One link for each digit of each tile.
    pub links: &'a [Slot<u32>],
    pub pass: u32,
    pub tile: usize,
    pub digit: usize,
}

impl Chain<'_> {
    /// What this pass adds to each state.
    #[inline(always)]
    fn base(self) -> u32 {
        (self.pass % 2 * FINAL) << STATE_SHIFT
    }

    #[inline(always)]
    fn write(self, state: u32, count: u32) {
        let link = (state << STATE_SHIFT | count).wrapping_add(self.base());
        self.links[self.tile * DIGITS + self.digit].atomic_store(link);
    }

    /// Posts the tile's own count.
    #[inline(always)]
    pub fn post(self, count: u32) {
        self.write(if self.tile == 0 { FINAL } else { OWN }, count);
    }

    /// The count in all earlier tiles. `count` is what was posted.
    #[inline(always)]
    pub fn look_back(self, count: u32, reach: usize, pause: u32) -> u32 {
        let (mut before, mut left) = (0_u32, self.tile as u32);
        let (tiles, digit) = (self.links.as_chunks::<DIGITS>().0, self.digit % DIGITS);
        thread::spin_until(|| {
            let Some(nearest) = left.checked_sub(1) else { return true };
            // With no branch between the loads, they are all in flight at once. The first tile's
            // link ends every walk, so it does no harm to read that one again.
            let (mut links, known) = ([NOT_YET; MAX_REACH], &tiles[..=nearest as usize]);
            for back in 0..reach {
                unroll!();
                links[back] =
                    known[nearest.saturating_sub(back as u32) as usize][digit].atomic_load();
            }
            let (mut goes_on, mut finals) = (u32::MAX, 0);
            for back in 0..reach {
                unroll!();
                let link = links[back].wrapping_sub(self.base()) & goes_on;
                let state = link >> STATE_SHIFT;
                before = before.wrapping_add(link & COUNT_MASK & mask(state != NOT_YET));
                goes_on = mask(state == OWN);
                (left, finals) = (left.wrapping_add(goes_on), finals | state & FINAL);
            }
            // Only junk in shared memory could make the first tile's link anything but final.
            if finals != 0 || left > nearest + 1 {
                left = 0;
            }
            if pause > 0 && left > nearest {
                thread::nanosleep(pause);
            }
            left == 0
        });
        if self.tile > 0 {
            self.write(FINAL, before.wrapping_add(count));
        }
        before
    }
}
