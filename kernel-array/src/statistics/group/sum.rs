//! The kernel behind sums by group.
//!
//! A block takes a few lanes, and all or a share of their elements. It adds them to a *table* in
//! shared memory, with a cell for each group of each lane. A small table has several copies, so that
//! a warp's threads seldom meet at one cell. A block that has whole lanes then writes their sums.
//! Otherwise it adds its cells to 64-bit totals in global memory, and so does each thread where no
//! table fits.
//!
//! Contiguous lanes that are too short to fill several copies are *skewed*: a warp takes 32 of them,
//! and each of its threads adds to a different one at a time.

use super::label::checked;
use super::{Label, short};
use crate::error::Result;
use crate::number::Real;
use crate::offset::IntDivider;
use crate::repeat::repeat;
use crate::statistics::dense::Lanes;
use bytemuck::Zeroable;
use kernel_runtime::prelude::*;
use kernel_runtime::{DeviceInfo, Slice, SliceMut};
use std::hint::select_unpredictable;

const BLOCK_BITS: u32 = 9;
const THREADS: usize = 1 << BLOCK_BITS;
const WARP_BITS: u32 = warp::SIZE.ilog2();
const BLOCKS_PER_SM: usize = 2;

/// The elements that a thread loads before it adds the first.
const BATCH: usize = 8;

/// A table gets copies only while it stays within this many cells, and up to this many.
const COPIED_CELLS: usize = 8192;
const MAX_COPIES: usize = 64;

#[derive(Clone, Copy)]
struct Plan {
    lanes: Lanes,
    by_inner: IntDivider,
    groups: usize,
    /// A block has `2^across_bits` lanes, and the other bits of a thread's index are its rank within
    /// its lane. The lane is in the low bits unless lanes are contiguous.
    across_bits: u32,
    /// How many blocks share the elements of a lane.
    shares: usize,
    /// The table has `2^copy_bits` copies, and `cells` cells in all, which is zero if it does not fit.
    copy_bits: u32,
    cells: usize,
    is_skewed: bool,
}

impl Plan {
    fn new(lanes: Lanes, groups: usize, info: &DeviceInfo) -> Self {
        let (floor, ceiling) =
            (|n: usize| n.max(1).ilog2(), |n: usize| n.next_power_of_two().ilog2());
        // Lanes that lie side by side are read a warp's width at a time, and short ones by few threads.
        let wanted = BLOCK_BITS.saturating_sub(floor(lanes.len / BATCH));
        // A narrower table is better than none, while it has more elements than cells to add them to.
        let room = info.max_shared_per_block / size_of::<u64>();
        let has_table = (1..=room.min(lanes.len.max(BATCH))).contains(&groups);
        let is_skewed = (lanes.inner == 1 && lanes.outer >= 1 << WARP_BITS && has_table)
            && (BLOCKS_PER_SM * groups) << WARP_BITS <= room
            && lanes.len / groups < BATCH * BATCH;
        let wanted =
            wanted.max(if is_skewed { WARP_BITS } else { ceiling(lanes.inner).min(WARP_BITS) });
        let across_bits = if has_table { wanted.min(floor(room / groups)) } else { wanted };

        let wave = BLOCKS_PER_SM * info.multiprocessors as usize;
        let least_share =
            ((BATCH * THREADS) >> across_bits).max(if has_table { groups } else { 0 });
        let shares = (wave / lanes.count().div_ceil(1 << across_bits)).min(lanes.len / least_share);
        let (shares, table) = (shares.max(1), if has_table { groups << across_bits } else { 0 });
        let copies = (COPIED_CELLS.min(room) / table.max(1))
            .min(lanes.len / shares / groups.max(1) / BATCH)
            .min(MAX_COPIES >> across_bits);
        let (copy_bits, by_inner) = (floor(copies), IntDivider::new(lanes.inner as u64));
        let cells = table << copy_bits;
        Self { lanes, by_inner, groups, across_bits, shares, copy_bits, cells, is_skewed }
    }
}

/// Fills `sums`, which is laid out as `values` is but with an element for each group in a lane.
/// `values` must not be empty.
pub(super) fn queue<T: Real, L: Label>(
    stream: &Stream,
    lanes: Lanes,
    values: &Slice<'_, T>,
    labels: &Slice<'_, L>,
    sums: &mut SliceMut<'_, T>,
) -> Result<()> {
    T::check_terms(lanes.len)?;
    let groups = sums.len() / lanes.count();
    if short::suits(lanes, groups) {
        return short::queue(stream, (lanes, groups), values, labels, sums);
    }
    let plan = Plan::new(lanes, groups, stream.info());
    let needs_totals = plan.cells == 0 || plan.shares > 1;
    let mut totals = stream.zeros::<T::Wide>(if needs_totals { sums.len() } else { 0 })?;
    let grid = Grid::new((lanes.count().div_ceil(1 << plan.across_bits), plan.shares), THREADS);
    let call = sum_groups::<T, L>(values, labels, &mut totals, &mut *sums, plan);
    stream.launch(grid.with_shared(plan.cells * size_of::<T::Wide>()), call)?;
    Ok(stream.launch(totals.len(), narrow_totals::<T>(&totals, sums))?)
}

#[kernel]
fn narrow_totals<T: Real>(totals: &[T::Wide], sums: &[Slot<T>]) {
    for index in grid::stride(totals.len()) {
        sums[index].set(T::from_wide(totals[index]));
    }
}

/// Adds to `totals`, or sets `sums` if that is empty.
#[kernel(max_threads = THREADS, min_blocks = BLOCKS_PER_SM)]
fn sum_groups<T: Real, L: Label>(
    values: &[T],
    labels: &[L],
    totals: &[Slot<T::Wide>],
    sums: &[Slot<T>],
    plan: Plan,
) {
    let Plan { lanes: Lanes { inner, .. }, groups, across_bits, copy_bits, .. } = plan;
    let (thread, rank_bits) = (thread::idx().x, BLOCK_BITS - across_bits);
    let low = |number: u32, bits: u32| number & ((1 << bits) - 1);
    let (own_lane, rank) = match inner {
        1 => (thread >> rank_bits, low(thread, rank_bits)),
        _ => (low(thread, across_bits), thread >> across_bits),
    };
    let lane = u64::from(block::idx().x) << across_bits | u64::from(own_lane);
    let (outer, column) = plan.by_inner.divide(lane);
    let (outer, column) = (outer as usize, column as usize);
    let is_inside = outer < plan.lanes.outer;
    let location = |group: usize| (outer * groups + group) * inner + column;

    let memory = dynamic_shared!();
    let table = memory.take::<T::Wide>(plan.cells);
    let cell = |group: u32, copy: u32, lane: u32| {
        let row = group.wrapping_shl(copy_bits) | low(copy, copy_bits);
        &table[(row.wrapping_shl(across_bits) | lane) as usize]
    };
    block::stride(table.len()).for_each(|index| table[index].set(Zeroable::zeroed()));
    block::sync();

    if plan.is_skewed {
        let (first_lane, rank) =
            (low(thread, across_bits) & !(BATCH as u32 - 1), thread >> across_bits);
        let first = ((block::idx().y as usize) << rank_bits | rank as usize) * BATCH;
        let step = (plan.shares << rank_bits) * BATCH;
        let share = Share { first: first | (thread as usize % BATCH), step, inner, groups };
        let lane = (block::idx().x as usize) << across_bits | first_lane as usize;
        share.for_each_skewed(values, labels, lane, |group, lane, value| {
            _ = cell(group as u32, rank, first_lane | lane).atomic_add(value)
        });
    } else if is_inside {
        let first = (block::idx().y as usize) << rank_bits | rank as usize;
        let share = Share { first, step: plan.shares << rank_bits, inner, groups };
        let values =
            &values[outer * labels.len() * inner + column..][..=(labels.len() - 1) * inner];
        if table.is_empty() {
            share.for_each(values, labels, |group, value| {
                _ = totals[location(group)].atomic_add(value)
            });
        } else {
            share.for_each(values, labels, |group, value| {
                _ = cell(group as u32, rank, own_lane).atomic_add(value)
            });
        }
    }
    block::sync();

    let mut group = rank;
    while is_inside && !table.is_empty() && (group as usize) < groups {
        // Each thread starts at another copy, and so in another bank.
        let mut total = T::Wide::zeroed();
        for copy in 0..1 << copy_bits {
            total = T::add_wide(total, cell(group, group.wrapping_add(copy), own_lane).get());
        }
        if totals.is_empty() {
            sums[location(group as usize)].set(T::from_wide(total));
        } else if total != T::Wide::zeroed() {
            totals[location(group as usize)].atomic_add(total);
        }
        group += 1 << rank_bits;
    }
}

/// The indices that one thread takes in a lane, whose elements are `inner` apart.
#[derive(Clone, Copy)]
struct Share {
    first: usize,
    step: usize,
    inner: usize,
    groups: usize,
}

impl Share {
    /// Calls `add` with the group and the value of each, after checking its label.
    #[inline(always)]
    fn for_each<T: Real, L: Label>(self, values: &[T], labels: &[L], add: impl Fn(usize, T::Wide)) {
        let (mut first, groups) = (self.first, self.groups);
        let (last_label, last_value) = (labels.len() - 1, values.len() - 1);
        while first < labels.len() {
            unroll!(1);
            // An index past the end loads the last element again, so that no load waits for a branch.
            let (mut batch, mut count) = ([(L::zeroed(), T::zeroed()); BATCH], 0_u32);
            let (mut label_at, mut value_at) = (first, first.wrapping_mul(self.inner));
            repeat!(item < BATCH => {
                count += u32::from(label_at <= last_label);
                (label_at, value_at) = (label_at.min(last_label), value_at.min(last_value));
                batch[item] = (labels[label_at], values[value_at]);
                label_at = label_at.wrapping_add(self.step);
                value_at = value_at.wrapping_add(self.step.wrapping_mul(self.inner));
            });
            repeat!(item < BATCH => {
                let (label, value) = batch[item];
                if (item as u32) < count {
                    let index = first.wrapping_add(item.wrapping_mul(self.step));
                    add(checked(label, index, groups), value.to_wide());
                }
            });
            first += BATCH * self.step;
        }
    }

    /// The same in [`BATCH`] contiguous lanes from `lane` on, and `add` also takes the place of a lane
    /// among those. Neighbouring threads load neighbouring elements, but start to add at different
    /// lanes, so they meet neither at a cell nor in a bank.
    #[inline(always)]
    fn for_each_skewed<T: Real, L: Label>(
        self,
        values: &[T],
        labels: &[L],
        lane: usize,
        add: impl Fn(usize, u32, T::Wide),
    ) {
        let (len, last, skew) = (labels.len(), values.len() - 1, self.first as u32 % BATCH as u32);
        let (mut index, start) = (self.first, lane.wrapping_mul(len));
        while index < len {
            unroll!(1);
            // A lane past the end gets the last element, and its cells are never read.
            let (label, mut batch, mut at) =
                (labels[index], [T::zeroed(); BATCH], start.wrapping_add(index));
            repeat!(item < BATCH => {
                batch[item] = values[at.min(last)];
                at = at.wrapping_add(len);
            });
            repeat!(bit < BATCH.ilog2() as usize => {
                let (old, turns) = (batch, skew >> bit & 1 == 1);
                repeat!(item < BATCH => {
                    batch[item] = select_unpredictable(turns, old[(item + (1 << bit)) % BATCH], old[item]);
                });
            });
            let group = checked(label, index, self.groups);
            repeat!(item < BATCH => {
                add(group, (skew + item as u32) % BATCH as u32, batch[item].to_wide());
            });
            index += self.step;
        }
    }
}
