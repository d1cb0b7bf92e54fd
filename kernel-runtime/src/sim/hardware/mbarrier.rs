//! The state of an `mbarrier`: its phase, its arrival count and its transaction count.

use super::in_flight::TmaWrite;
use crate::sim::race::VectorClock;

#[derive(Default)]
pub(crate) struct Mbarrier {
    /// The arrivals that each phase needs.
    pub arrivals: u32,
    pub phase: u32,
    /// The arrivals that this phase still needs.
    pub pending: u32,
    /// The bytes that this phase's arrivals expect (`expect_tx`).
    pub expected: usize,
    /// The TMA loads that count towards those bytes.
    pub loads: Vec<TmaWrite>,
    /// All that arrivals have released so far.
    pub released: VectorClock,
    /// `released` as of the end of the last phase. This is what a waiter acquires.
    pub published: VectorClock,
    /// The same two clocks, for what other blocks have released by a fence.
    pub fenced: [VectorClock; 2],
}

impl Mbarrier {
    /// The bytes that are in flight.
    pub fn sent(&self) -> usize {
        self.loads.iter().map(TmaWrite::len).sum()
    }

    pub fn has_arrivals(&self) -> bool {
        self.pending < self.arrivals
    }

    /// Why the phase has not ended.
    pub fn describe_phase(&self) -> String {
        let Self { arrivals, phase, pending, expected, .. } = self;
        let (came, sent) = (arrivals - pending, self.sent());
        format!(
            "phase {phase} of the mbarrier has {came} of its {arrivals} arrivals, and {sent} of \
             the {expected} bytes that they expect"
        )
    }

    pub fn end_phase(&mut self) {
        (self.phase, self.pending, self.expected) = (self.phase.wrapping_add(1), self.arrivals, 0);
        self.published = self.released.clone();
        self.fenced[1] = self.fenced[0].clone();
    }
}
