//! Solves an equation on the device, by meeting in the middle.
//!
//! The terms are split into two sets. All sums of the smaller set go into a table, which is sorted.
//! Each sum of the larger set, a *probe*, is computed by one thread, looked up in the table, and
//! never stored.
//!
//! The term with the largest bound, `longest`, is in neither set. The table is sorted by remainder
//! modulo its coefficient, and then by quotient. So all the entries that differ by a multiple of it
//! are adjacent, and one binary search tries all its values.

use crate::diophantine::{Equation, Term};
use crate::elementwise::offsets;
use crate::error::Result;
use crate::layout::{Layout, MAX_AXES};
use crate::offset::{IntDivider, IterAxis, OffsetCalculator};
use kernel_algorithms::{Order, any_index, sort};
use kernel_runtime::Stream;

/// The most entries in a table. With the sort's scratch copy, that is a little over 128 MiB.
const MAX_TABLE: u64 = 1 << 23;

/// The most probes in one launch, so that no launch holds the GPU for long.
const MAX_PROBES: u64 = 1 << 30;

pub(super) struct MeetInTheMiddle {
    longest: Term,
    table: Vec<Term>,
    probes: Vec<Term>,
    target: u64,
}

fn count(terms: impl Iterator<Item = Term>) -> u64 {
    terms.map(|term| term.bound + 1).fold(1, u64::saturating_mul)
}

impl MeetInTheMiddle {
    /// The cheapest split of the terms, if any is within the limits.
    pub fn new(equation: &Equation) -> Option<Self> {
        let mut terms = equation.terms().to_vec();
        terms.sort_unstable_by_key(|term| term.bound);
        let longest = terms.pop().unwrap_or(Term { coefficient: 1, bound: 0 });
        let side = |mask: u32| {
            terms
                .iter()
                .enumerate()
                .filter(move |(at, _)| mask >> at & 1 == 1)
                .map(|(_, term)| *term)
        };
        let fits = |mask: u32, bound| side(mask).count() <= MAX_AXES && count(side(mask)) <= bound;
        let masks =
            (0..1 << terms.len()).filter(|&mask| fits(mask, MAX_TABLE) && fits(!mask, 1 << 62));
        let mask = masks.min_by_key(|&mask| 2 * count(side(mask)) + count(side(!mask)))?;
        let (table, probes) = (side(mask).collect(), side(!mask).collect());
        Some(Self { longest, table, probes, target: equation.target })
    }

    /// The cost: the number of table entries and probes.
    pub fn steps(&self) -> u64 {
        count(self.table.iter().copied()) + count(self.probes.iter().copied())
    }

    pub fn run(&self, stream: &Stream) -> Result<bool> {
        let &Self { longest, target, .. } = self;
        let (shape, strides): (Vec<_>, Vec<_>) = self
            .table
            .iter()
            .map(|term| (term.bound as usize + 1, term.coefficient as isize))
            .unzip();
        let highest =
            self.table.iter().map(|term| term.max_sum()).sum::<u64>() / longest.coefficient;
        let divider = IntDivider::new(longest.coefficient);
        let key = move |quotient: u64, remainder: u64| remainder * (highest + 1) + quotient;

        let mut table = offsets(stream, Layout::new(&shape, &strides, 1)?, move |sum| {
            let (quotient, remainder) = divider.divide(sum);
            key(quotient, remainder)
        })?;
        sort(stream, &mut table, Order::Ascending)?;

        let axis =
            |term: &Term| IterAxis { len: term.bound + 1, strides: [term.coefficient as i64] };
        let probes = OffsetCalculator::new(&self.probes.iter().map(axis).collect::<Vec<_>>());
        for first in (0..probes.len).step_by(MAX_PROBES as usize) {
            let len = MAX_PROBES.min(probes.len - first) as usize;
            let meets = move |table: &[u64], index: usize| {
                let [sum] = probes.locate([0], first + index as u64);
                let Some(rest) = target.checked_sub(sum) else { return false };
                let (quotient, remainder) = divider.divide(rest);
                let (low, high) = (quotient.saturating_sub(longest.bound), quotient.min(highest));
                low <= high && has_entry(table, key(low, remainder), key(high, remainder))
            };
            if any_index(stream, &table, len, meets)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether a sorted table has an entry in `low..=high`.
#[inline]
fn has_entry(table: &[u64], low: u64, high: u64) -> bool {
    table.get(table.partition_point(|&entry| entry < low)).is_some_and(|&entry| entry <= high)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diophantine::bounds_meet;
    use crate::raw::RawArray;
    use kernel_runtime::Device;

    /// A random layout, and the offset of each byte of each of its elements, in order.
    fn random_layout(
        below: &mut impl FnMut(usize) -> usize,
        size: usize,
        max_stride: usize,
    ) -> Result<(Layout, Vec<usize>)> {
        let ndim = below(5);
        let shape: Vec<_> = (0..ndim).map(|_| below(40).div_ceil(8)).collect();
        let stride = |_| below(2 * max_stride + 1) as isize - max_stride as isize;
        let mut layout = Layout::new(&shape, &Vec::from_iter((0..ndim).map(stride)), size)?;
        layout.offset += below(40) * size;
        let mut bytes: Vec<_> = (layout.offset..layout.offset + size).collect();
        for (axis, &len) in shape.iter().enumerate() {
            let stride = layout.byte_stride(axis);
            let along =
                |at: usize| (0..len as isize).map(move |i| (at as isize + i * stride) as usize);
            bytes = bytes.into_iter().flat_map(along).collect();
        }
        bytes.sort_unstable();
        Ok((layout, bytes))
    }

    /// For each pair of element sizes, tries `count` pairs that overlap and as many that interleave.
    /// The public functions would leave such easy cases to the host.
    fn agrees_with_brute_force(device: &Device, count: usize) -> Result<()> {
        let memory = device.zeros::<u8>(1 << 14)?;
        let mut state = count as u64;
        let mut below = |end: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % end
        };
        for (size_a, size_b) in [(1, 1), (3, 2)] {
            let mut tried = [0; 2];
            while tried != [count; 2] {
                let max_stride = [3, 20, 100][below(3)];
                let (a, left) = random_layout(&mut below, size_a, max_stride)?;
                let (b, right) = random_layout(&mut below, size_b, max_stride)?;
                let shares = left.iter().any(|byte| right.binary_search(byte).is_ok());
                let [x, y] = [a, b].map(|layout| RawArray::new(device, memory.access(), layout));
                if !bounds_meet(&x, &y) || tried[usize::from(shares)] == count {
                    continue;
                }
                tried[usize::from(shares)] += 1;
                let answer = match Equation::between(&x, &y).simplified() {
                    Some(equation) => {
                        MeetInTheMiddle::new(&equation).expect("it is small").run(device)?
                    }
                    None => false,
                };
                assert_eq!(answer, shares, "{a:?} and {b:?}");
            }
        }
        Ok(())
    }

    #[test]
    fn the_simulator_agrees_with_brute_force() -> Result<()> {
        agrees_with_brute_force(&Device::simulator(), 4)
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_gpu_agrees_with_brute_force() -> Result<()> {
        agrees_with_brute_force(&Device::gpu(0)?, 300)
    }
}
