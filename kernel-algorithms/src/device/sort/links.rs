//! The look-back of a sort's pass: one chain for each digit, walked by one thread.
//!
//! A link is a count of 30 bits under a state of two. Every link ends a pass as final, and that
//! state means "not yet" to the next pass, so the links are cleared only once.

use super::DIGITS;
use kernel_runtime::prelude::*;

const STATE_SHIFT: u32 = 30;
const NOT_YET: u32 = 0;
/// The count is that of one tile.
const OWN: u32 = 1;
/// The count is that of the tile and all before it.
const FINAL: u32 = 2;

/// The most links that a thread reads at once.
const MAX_REACH: usize = 16;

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
        while left > 0 {
            thread::spin_until(|| {
                let (mut links, start) = ([NOT_YET; MAX_REACH], left);
                let known = &self.links[..start as usize * DIGITS];
                for back in 0..reach {
                    unroll!();
                    if let Some(tile) = start.checked_sub(back as u32 + 1) {
                        let link = &known[tile as usize * DIGITS + self.digit % DIGITS];
                        links[back] = link.atomic_load().wrapping_sub(self.base());
                    }
                }
                let mut goes_on = true;
                for back in 0..reach {
                    unroll!();
                    let state = links[back] >> STATE_SHIFT;
                    if goes_on && state != NOT_YET {
                        before = before.wrapping_add(links[back] % (1 << STATE_SHIFT));
                        left = if state == OWN { left.wrapping_sub(1) } else { 0 };
                    }
                    goes_on &= state == OWN;
                }
                if left == start && pause > 0 {
                    thread::nanosleep(pause);
                }
                left != start
            });
        }
        if self.tile > 0 {
            self.write(FINAL, before.wrapping_add(count));
        }
        before
    }
}
