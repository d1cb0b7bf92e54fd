//! The one reduction kernel.

use super::op::Law;
use super::plan::{BLOCK_BITS, FEW, Plan, RESIDENT, Stage, WARP_BITS};
use crate::bits::{Bits, place, slot};
use crate::offset::advance;
use crate::repeat::repeat;
use crate::token::Lease;
use kernel_runtime::prelude::*;

type Vector = Vector4<u32>;

/// The most elements that a thread loads before it uses the first.
const BATCH: usize = 16;

/// # Safety
///
/// The launch has the plan's blocks, and the plan lies within the leases and has the law's types.
#[kernel(max_threads = 1 << BLOCK_BITS, min_blocks = if size_of::<L::Term>() <= 8 { RESIDENT } else { RESIDENT / 2 })]
#[allow(unused_variables)]
pub(super) unsafe fn reduce_axes<L: Law>(law: L, plan: Plan, input: &Lease, output: &Lease) {
    if let Stage::Short(apart) = &plan.stage {
        // SAFETY: the caller's promise.
        return unsafe { reduce_short(&law, &plan, apart) };
    }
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

/// Works out a few whole results, each a block's width after the last.
#[inline(always)]
unsafe fn reduce_short<L: Law>(law: &L, plan: &Plan, apart: &[i64; 2]) {
    let first = (block::idx().x as u64).wrapping_mul(const { (FEW as u64) << BLOCK_BITS });
    let first = first | thread::idx().x as u64;
    let has = |own: usize| (first | (own as u64).wrapping_shl(BLOCK_BITS)) < plan.results.len;
    let [mut from, to] = advance(plan.starts, apart, first);
    let offset = |own: usize| advance([0; 2], apart, (own as u64).wrapping_shl(BLOCK_BITS));
    let (mut all, mut index) = ([law.identity(); FEW], plan.first_index);
    let mut left = plan.len as u32;
    while left != 0 {
        unroll!(1);
        let mut values = [Bits::<L::Input>::ZERO; FEW];
        repeat!(own < FEW => {
            if has(own) {
                // SAFETY: the place is on this result's line.
                values[own] = unsafe { slot(from.wrapping_add(offset(own)[0])) }.get();
            }
        });
        repeat!(own < FEW => {
            if has(own) {
                // SAFETY: it came from the input.
                all[own] = law.combine(all[own], law.term(unsafe { values[own].value() }, index));
            }
        });
        [from, index] = advance([from, index], &plan.strides, 1);
        left = left.wrapping_sub(1);
    }
    repeat!(own < FEW => {
        if has(own) {
            let result = Bits::new(law.finish(all[own], plan.count));
            // SAFETY: only this thread has this result.
            unsafe { slot(to.wrapping_add(offset(own)[1])) }.set(result);
        }
    });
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
    if matches!(plan.stage, Stage::Second) {
        // SAFETY: the first stage left a term at each place.
        return unsafe { add_rest(law, plan, all, start, lane, |term, _| term) };
    }
    // In each round every lane takes a batch, as groups of neighbours if the line is packed.
    let bits = const { batch_of(size_of::<L::Input>()).ilog2() }.wrapping_add(plan.line_bits);
    let rounds = plan.len.wrapping_shr(bits);
    // SAFETY: the line holds elements, and the groups of a packed one fill aligned vectors.
    unsafe {
        all = if const { group_of(size_of::<L::Input>()) > 1 } && plan.is_packed {
            add_batches::<L, true>(law, plan, all, start, lane, rounds)
        } else {
            add_batches::<L, false>(law, plan, all, start, lane, rounds)
        };
        let term = |element: Bits<L::Input>, index| law.term(element.value(), index);
        add_rest(law, plan, all, start, rounds.wrapping_shl(bits) | lane, term)
    }
}

/// Combines `all` with the terms of this lane's `P`s from place `at` on, which are few.
#[inline(always)]
unsafe fn add_rest<L: Law, P: Pod>(
    law: &L,
    plan: &Plan,
    mut all: L::Term,
    start: [u64; 2],
    at: u64,
    term: impl Fn(P, u64) -> L::Term,
) -> L::Term {
    let lanes = 1_u64.wrapping_shl(plan.line_bits);
    let ahead = plan.len.wrapping_add(lanes).wrapping_sub(at).wrapping_sub(1);
    let mut left = ahead.wrapping_shr(plan.line_bits) as i32;
    let [mut address, mut index] = advance(start, &plan.strides, at);
    let [step, index_step] = advance([0; 2], &plan.strides, lanes);
    while left > 0 {
        unroll!(1);
        let mut values = [P::zeroed(); FEW];
        repeat!(load < FEW => {
            if (load as i32) < left {
                // SAFETY: the place is on the line.
                values[load] = unsafe { place::<Slot<P>>(address) }.get();
            }
            address = address.wrapping_add(step);
        });
        repeat!(load < FEW => {
            if (load as i32) < left {
                all = law.combine(all, term(values[load], index));
            }
            index = index.wrapping_add(index_step);
        });
        left = left.wrapping_sub(FEW as i32);
    }
    all
}

/// Combines `all` with this lane's batch of each round.
#[inline(always)]
unsafe fn add_batches<L: Law, const PACKED: bool>(
    law: &L,
    plan: &Plan,
    mut all: L::Term,
    start: [u64; 2],
    lane: u64,
    mut rounds: u64,
) -> L::Term {
    let batch = const { batch_of(size_of::<L::Input>()) };
    let group = const { if PACKED { group_of(size_of::<L::Input>()) } else { 1 } };
    // One address moves from load to load, which takes far fewer registers than an offset for each.
    let [mut address, mut index] = advance(start, &plan.strides, lane.wrapping_mul(group as u64));
    let [step, index_step] =
        advance([0; 2], &plan.strides, (group as u64).wrapping_shl(plan.line_bits));
    while rounds != 0 {
        unroll!(1);
        let mut values = [Bits::<L::Input>::ZERO; BATCH];
        // SAFETY: the caller's promise.
        unsafe {
            repeat!(load < batch / group => {
                if PACKED {
                    let vector = place::<Slot<Vector>>(address).get();
                    let to = (&raw mut values).cast::<[u32; 4]>().add(load);
                    to.write_unaligned(std::mem::transmute::<Vector, [u32; 4]>(vector));
                } else {
                    values[load] = slot(address).get();
                }
                address = address.wrapping_add(step);
            });
            // A sum of its own keeps rounding errors down.
            let mut part = law.term(values[0].value(), index);
            repeat!(before < batch.wrapping_sub(1) => {
                let at = before.wrapping_add(1);
                let within = (at & group.wrapping_sub(1)) as u64;
                if within == 0 {
                    index = index.wrapping_add(index_step);
                }
                let own = index.wrapping_add(within.wrapping_mul(plan.strides[1] as u64));
                part = law.combine(part, law.term(values[at].value(), own));
            });
            all = law.combine(all, part);
        }
        (index, rounds) = (index.wrapping_add(index_step), rounds.wrapping_sub(1));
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
