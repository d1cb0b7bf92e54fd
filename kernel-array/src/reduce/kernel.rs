//! The one reduction kernel.

use super::law::Law;
use super::plan::{BLOCK_BITS, Plan, Stage, WARP_BITS};
use crate::bits::{Bits, place, slot};
use crate::lease::Lease;
use crate::walk::{advance, repeat};
use kernel_runtime::prelude::*;

type Vector = Vector4<u32>;

/// The most elements that a thread loads before it uses the first.
const BATCH: usize = 16;

/// # Safety
///
/// The launch has the plan's blocks, and the plan lies within the leases and has the law's types.
#[kernel(max_threads = 1 << BLOCK_BITS)]
#[allow(unused_variables)]
pub(super) unsafe fn reduce_axes<L: Law>(law: L, plan: Plan, input: &Lease, output: &Lease) {
    let (thread, split) = (thread::idx().x, block::idx().y);
    let low = |number: u32, bits: u32| number & !u32::MAX.wrapping_shl(bits);
    let above = thread.wrapping_shr(plan.lane_shift);
    let own_lane = low(above, plan.lane_bits);
    let own_result = above.wrapping_shr(plan.lane_bits).wrapping_shl(plan.lane_shift)
        | low(thread, plan.lane_shift);
    let result = (block::idx().x as u64).wrapping_shl(BLOCK_BITS.wrapping_sub(plan.lane_bits))
        | own_result as u64;
    let lane = split.wrapping_shl(plan.lane_bits) | own_lane;

    let [from, to] = plan.results.locate(plan.starts, result);
    let mut all = law.identity();
    if result < plan.results.len {
        let mut row = lane.wrapping_shr(plan.line_bits) as u64;
        while row < plan.rows.len {
            unroll!(1);
            let start = plan.rows.locate([from, plan.first_index], row);
            // SAFETY: the line is one of the input's.
            all = unsafe { add_line(&law, &plan, all, start, low(lane, plan.line_bits) as u64) };
            row = row.wrapping_add(1_u64.wrapping_shl(plan.all_bits.wrapping_sub(plan.line_bits)));
        }
    }

    let all = combine_lanes(&law, &plan, all, own_lane == 0);
    if (own_lane == 0) & (result < plan.results.len) {
        // SAFETY: only this thread has this split of this result.
        unsafe {
            if matches!(plan.stage, Stage::First) {
                let index = plan.results.len.wrapping_mul(split as u64).wrapping_add(result);
                let offset = index.wrapping_mul(size_of::<L::Term>() as u64);
                place::<Slot<L::Term>>(plan.partials.wrapping_add(offset)).set(all);
            } else {
                slot(to).set(Bits::new(law.finish(all, plan.count)));
            }
        }
    }
}

/// Combines `all` with this lane's share of a line.
#[inline(always)]
unsafe fn add_line<L: Law>(
    law: &L,
    plan: &Plan,
    mut all: L::Term,
    start: [u64; 2],
    lane: u64,
) -> L::Term {
    let lanes = 1_u64.wrapping_shl(plan.line_bits);
    let mut at = lane;
    if matches!(plan.stage, Stage::Second) {
        while at < plan.len {
            unroll!(4);
            let [address, _] = advance(start, &plan.strides, at);
            // SAFETY: the first stage left a term there.
            all = law.combine(all, unsafe { place::<Slot<L::Term>>(address) }.get());
            at = at.wrapping_add(lanes);
        }
        return all;
    }

    // In each round every lane takes a batch, as groups of neighbours if the line is packed.
    let batch = const { batch_of(size_of::<L::Input>()) };
    let group = const { group_of(size_of::<L::Input>()) };
    let packed = group > 1 && plan.is_packed;
    let round = lanes.wrapping_mul(batch as u64);
    let end = plan.len & round.wrapping_neg();
    let (mut next, near) =
        if packed { (lane.wrapping_mul(group as u64), 1) } else { (lane, lanes) };
    while next < end {
        unroll!(1);
        let first = advance(start, &plan.strides, next);
        let place_of = |index: usize| {
            let far = lanes.wrapping_mul((index & group.wrapping_neg()) as u64);
            let close = near.wrapping_mul((index & group.wrapping_sub(1)) as u64);
            advance(first, &plan.strides, far.wrapping_add(close))
        };
        let mut values = [Bits::<L::Input>::ZERO; BATCH];
        // SAFETY: the places are on the line, and hold elements. A group fills an aligned vector.
        unsafe {
            if packed {
                let vectors = (&raw mut values).cast::<[u32; 4]>();
                repeat!(index < const { batch_of(size_of::<L::Input>()) / group_of(size_of::<L::Input>()) } => {
                    let vector = place::<Slot<Vector>>(place_of(index.wrapping_mul(group))[0]).get();
                    vectors.add(index).write_unaligned(std::mem::transmute::<Vector, [u32; 4]>(vector));
                });
            } else {
                repeat!(index < batch => { values[index] = slot(place_of(index)[0]).get() });
            }
            // A sum of its own keeps rounding errors down.
            let mut part = law.term(values[0].value(), first[1]);
            repeat!(before < batch.wrapping_sub(1) => {
                let index = before.wrapping_add(1);
                part = law.combine(part, law.term(values[index].value(), place_of(index)[1]));
            });
            all = law.combine(all, part);
        }
        next = next.wrapping_add(round);
    }

    at = at.wrapping_add(end);
    while at < plan.len {
        unroll!(4);
        let [address, index] = advance(start, &plan.strides, at);
        // SAFETY: the place is on the line, and holds an element.
        all = law.combine(all, law.term(unsafe { slot(address).get().value() }, index));
        at = at.wrapping_add(lanes);
    }
    all
}

/// How many elements of `size` a thread loads at a time.
const fn batch_of(size: usize) -> usize {
    match size {
        ..=4 => BATCH,
        5..=8 => BATCH / 2,
        9..=16 => BATCH / 4,
        _ => 1,
    }
}

/// How many elements of `size` move as one vector.
const fn group_of(size: usize) -> usize {
    if size_of::<Vector>().is_multiple_of(size) { size_of::<Vector>() / size } else { 1 }
}

/// Gives each result's first lane in the block the terms of all its lanes there.
#[inline(always)]
fn combine_lanes<L: Law>(law: &L, plan: &Plan, mut all: L::Term, is_first: bool) -> L::Term {
    let (mut bit, end) = (plan.lane_shift, plan.lane_shift.wrapping_add(plan.lane_bits));
    while (bit < end) & (bit < WARP_BITS) {
        unroll!(1);
        all = law.combine(all, warp::shuffle_xor(all, 1_u32.wrapping_shl(bit)));
        bit = bit.wrapping_add(1);
    }
    if bit < end {
        let terms = shared![L::Term; 1 << BLOCK_BITS];
        let at = |offset: u32| thread::idx().x.wrapping_add(offset) as u8 as usize;
        terms[at(0)].set(all);
        block::sync();
        let step = 1_u32.wrapping_shl(bit);
        let mut offset = step;
        while is_first & (offset < 1_u32.wrapping_shl(end)) {
            unroll!(1);
            all = law.combine(all, terms[at(offset)].get());
            offset = offset.wrapping_add(step);
        }
    }
    all
}
