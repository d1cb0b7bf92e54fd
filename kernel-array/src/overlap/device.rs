//! Solves an equation on the device, by meeting in the middle.
//!
//! The terms are dealt to two sides. The smaller side's sums go into a table, which is sorted. Each
//! sum of the larger side is made in a thread, searched for, and never stored.
//!
//! The longest term is on neither side. The table is ordered by remainder modulo its step and then
//! by quotient, so all the entries that it can bridge to are neighbours, and one search tries them.

use super::equation::{Equation, Term};
use crate::elementwise::offsets;
use crate::layout::Layout;
use crate::walk::{Divisor, Shared, Walk};
use crate::{MAX_AXES, Result};
use kernel_algorithms::{Order, any_index, sort};
use kernel_runtime::Stream;

/// With the sort's copy, a table takes 128 MiB and a little more.
const MAX_TABLE: u64 = 1 << 23;

/// The probes in one launch, so that none holds the GPU for long.
const MAX_PROBES: u64 = 1 << 30;

pub(super) struct Meeting {
    bridge: Term,
    table: Vec<Term>,
    probes: Vec<Term>,
    target: u64,
}

fn count(terms: impl Iterator<Item = Term>) -> u64 {
    terms.map(|term| term.most + 1).fold(1, u64::saturating_mul)
}

impl Meeting {
    /// The cheapest way to deal the terms, if one fits.
    pub fn new(equation: &Equation) -> Option<Self> {
        let mut terms = equation.terms().to_vec();
        terms.sort_unstable_by_key(|term| term.most);
        let bridge = terms.pop().unwrap_or(Term { step: 1, most: 0 });
        let side = |deal: u32| {
            terms
                .iter()
                .enumerate()
                .filter(move |(at, _)| deal >> at & 1 == 1)
                .map(|(_, term)| *term)
        };
        let fits = |deal: u32, most| side(deal).count() <= MAX_AXES && count(side(deal)) <= most;
        let deals =
            (0..1 << terms.len()).filter(|&deal| fits(deal, MAX_TABLE) && fits(!deal, 1 << 62));
        let deal = deals.min_by_key(|&deal| 2 * count(side(deal)) + count(side(!deal)))?;
        let (table, probes) = (side(deal).collect(), side(!deal).collect());
        Some(Self { bridge, table, probes, target: equation.target })
    }

    /// The entries and the probes.
    pub fn steps(&self) -> u64 {
        count(self.table.iter().copied()) + count(self.probes.iter().copied())
    }

    pub fn run(&self, stream: &Stream) -> Result<bool> {
        let &Self { bridge, target, .. } = self;
        let (shape, strides): (Vec<_>, Vec<_>) =
            self.table.iter().map(|term| (term.most as usize + 1, term.step as isize)).unzip();
        let highest = self.table.iter().map(|term| term.reach()).sum::<u64>() / bridge.step;
        let step = Divisor::new(bridge.step);
        let key = move |quotient: u64, remainder: u64| remainder * (highest + 1) + quotient;

        let table = offsets(stream, Layout::new(&shape, &strides, 1)?, move |sum| {
            let (quotient, remainder) = step.divide(sum);
            key(quotient, remainder)
        })?;
        let (mut table, _) = table.into_buffer_and_offset();
        sort(stream, &mut table, Order::Ascending)?;

        let axis = |term: &Term| Shared { len: term.most + 1, strides: [term.step as i64] };
        let probes = Walk::new(&self.probes.iter().map(axis).collect::<Vec<_>>());
        for first in (0..probes.len).step_by(MAX_PROBES as usize) {
            let len = MAX_PROBES.min(probes.len - first) as usize;
            let meets = move |table: &[u64], index: usize| {
                let [sum] = probes.locate([0], first + index as u64);
                let Some(rest) = target.checked_sub(sum) else { return false };
                let (quotient, remainder) = step.divide(rest);
                let (low, high) = (quotient.saturating_sub(bridge.most), quotient.min(highest));
                low <= high && holds(table, key(low, remainder), key(high, remainder))
            };
            if any_index::<[u64]>(stream, &table, len, meets)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether a sorted table has an entry in `low..=high`.
#[inline]
fn holds(table: &[u64], low: u64, high: u64) -> bool {
    table.get(table.partition_point(|&entry| entry < low)).is_some_and(|&entry| entry <= high)
}
