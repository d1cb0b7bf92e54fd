//! Sums by group of short lanes with few groups. A thread takes whole lanes, and adds in registers.
//!
//! A lane is an array's, as in `ndarray`, and not a warp's.

use super::Label;
use super::label::checked;
use crate::error::Result;
use crate::number::Real;
use crate::offset::IntDivider;
use crate::repeat::repeat;
use crate::statistics::dense::Lanes;
use bytemuck::Zeroable;
use kernel_runtime::prelude::*;
use kernel_runtime::{Slice, SliceMut};

/// The most elements and groups of a lane.
const MAX_LEN: usize = 16;

const THREADS: usize = 128;

/// The lanes of a thread, which lie a block's width apart. They share the work on the labels.
const LANES: usize = 4;

/// The elements and the groups of a lane that a thread takes at a time.
const BATCH: usize = 4;

/// Whether this beats a table. Each [`BATCH`] of groups reads a lane again, which is slow if
/// neighbouring threads read far apart.
pub(super) fn suits(lanes: Lanes, groups: usize) -> bool {
    let is_slow = lanes.inner == 1 && lanes.len > MAX_LEN / 2 && groups > BATCH;
    lanes.len.max(groups) <= MAX_LEN && !(is_slow && groups <= lanes.len)
}

/// Like [`super::sum::queue`].
pub(super) fn queue<T: Real, L: Label>(
    stream: &Stream,
    (lanes, groups): (Lanes, usize),
    values: &Slice<'_, T>,
    labels: &Slice<'_, L>,
    sums: &mut SliceMut<'_, T>,
) -> Result<()> {
    let by_inner = IntDivider::new(lanes.inner as u64);
    let grid = Grid::new(lanes.count().div_ceil(LANES * THREADS), THREADS);
    let call = sum_short::<T, L>(values, labels, sums, lanes, by_inner, groups as u32);
    Ok(stream.launch(grid, call)?)
}

#[kernel(max_threads = THREADS)]
fn sum_short<T: Real, L: Label>(
    values: &[T],
    labels: &[L],
    sums: &[Slot<T>],
    lanes: Lanes,
    by_inner: IntDivider,
    groups: u32,
) {
    let (inner, last_lane) = (lanes.inner, lanes.outer.wrapping_mul(lanes.inner).wrapping_sub(1));
    let (len, last_label) = (labels.len() as u32, labels.len() - 1);
    let last_value = last_label.wrapping_mul(inner);
    let first_lane = block::idx().x as usize * (LANES * THREADS) + thread::idx().x as usize;
    // A lane or an index past the end loads the last one again, so that no load waits for a branch.
    let (mut from, mut to) = ([values; LANES], [0_usize; LANES]);
    repeat!(lane < LANES => {
        let own = (first_lane + lane * THREADS).min(last_lane);
        let before = (by_inner.divide(own as u64).0 as usize).wrapping_mul(inner);
        let start = |len: u32| before.wrapping_mul(len.wrapping_sub(1) as usize).wrapping_add(own);
        (from[lane], to[lane]) = (&values[start(len)..][..=last_value], start(groups));
    });
    let mut first_group = 0;
    while first_group < groups {
        unroll!(1);
        let (mut totals, mut first) = ([[T::Wide::zeroed(); LANES]; BATCH], 0);
        while first < len {
            unroll!(1);
            let mut batch = [(L::zeroed(), [T::zeroed(); LANES]); BATCH];
            repeat!(item < BATCH => {
                let index = (first as usize | item).min(last_label);
                batch[item].0 = labels[index];
                repeat!(lane < LANES => {
                    batch[item].1[lane] = from[lane][index.wrapping_mul(inner).min(last_value)];
                });
            });
            repeat!(item < BATCH => {
                let ((label, terms), index) = (batch[item], first | item as u32);
                if index < len {
                    let group = checked(label, index as usize, groups as usize) as u32;
                    repeat!(own < BATCH => {
                        if group == first_group | own as u32 {
                            let totals = &mut totals[own];
                            repeat!(lane < LANES => {
                                totals[lane] = T::add_wide(totals[lane], terms[lane].to_wide());
                            });
                        }
                    });
                }
            });
            first = first.wrapping_add(BATCH as u32);
        }
        repeat!(own < BATCH => {
            let group = first_group | own as u32;
            if group < groups {
                repeat!(lane < LANES => {
                    if first_lane + lane * THREADS <= last_lane {
                        let at = to[lane].wrapping_add((group as usize).wrapping_mul(inner));
                        sums[at].set(T::from_wide(totals[own][lane]));
                    }
                });
            }
        });
        first_group = first_group.wrapping_add(BATCH as u32);
    }
}
