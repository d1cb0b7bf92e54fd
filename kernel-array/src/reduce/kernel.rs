//! The one reduction kernel.

use super::op::ReduceOp;
use super::plan::{
    BATCH, BLOCK_BITS, BLOCKS_PER_SM, Plan, SMALL_BATCH, Stage, WARP_BITS, batch_len,
};
use crate::addressed::Addressed;
use crate::bits::{Bits, Item, reference_at, slot};
use crate::offset::advance;
use crate::repeat::repeat;
use kernel_runtime::PodFields;
use kernel_runtime::prelude::*;

type Vector = Vector4<u32>;

/// Writes results, in a kernel.
pub(super) trait Sink<T>: Copy + Send + 'static {
    /// # Safety
    ///
    /// `to` must be the location of a result in the outputs that the sink was launched with.
    unsafe fn store(&self, to: u64, result: T);
}

/// One array. A result's location is its address.
#[derive(Clone, Copy)]
pub(super) struct Whole;

impl<T: Item> Sink<T> for Whole {
    #[inline(always)]
    unsafe fn store(&self, to: u64, result: T) {
        // SAFETY: the caller's promise.
        unsafe { slot(to) }.set(Bits::new(result));
    }
}

/// # Safety
///
/// The grid must be `plan.grid()`. The plan must lie within the input and the sink's
/// outputs, which must hold the op's types.
#[kernel(max_threads = 1 << BLOCK_BITS, min_blocks = if size_of::<Op::Acc>() <= 8 { BLOCKS_PER_SM } else { BLOCKS_PER_SM / 2 }, dependent_launch)]
pub(super) unsafe fn reduce_axes<Op: ReduceOp, S: Sink<Op::Output>, const K: usize>(
    op: Op,
    sink: S,
    operands: Addressed<'_, Plan, K>,
) {
    let plan = operands.plan;
    if let Stage::Short(strides) = &plan.stage {
        // SAFETY: the caller's promise.
        return unsafe { reduce_short(&op, &sink, plan, strides) };
    }
    let (thread, x, y) = (thread::idx().x, block::idx().x, block::idx().y);
    let (block, split) = if plan.splits_along_x { (y, x) } else { (x, y) };
    let low = |number: u32, bits: u32| number & !u32::MAX.wrapping_shl(bits);
    let above = thread.wrapping_shr(plan.lane_shift);
    let own_lane = low(above, plan.lane_bits);
    let own_result = above.wrapping_shr(plan.lane_bits).wrapping_shl(plan.lane_shift)
        | low(thread, plan.lane_shift);
    let result =
        (block as u64).wrapping_shl(BLOCK_BITS.wrapping_sub(plan.lane_bits)) | own_result as u64;
    let lane = split.wrapping_shl(plan.lane_bits) | own_lane;

    let [from, to] = plan.results.locate(plan.starts, result);
    let mut acc = op.identity();
    if result < plan.results.len {
        let mut row = lane.wrapping_shr(plan.inner_bits) as u64;
        while row < plan.rows.len {
            unroll!(1);
            let start = plan.rows.locate([from, plan.first_index], row);
            // SAFETY: the row is one of the input's.
            acc = unsafe { reduce_row(&op, plan, acc, start, low(lane, plan.inner_bits) as u64) };
            row = row.wrapping_add(
                1_u64.wrapping_shl(plan.total_lane_bits.wrapping_sub(plan.inner_bits)),
            );
        }
    }

    let acc = combine_lanes(&op, plan, acc, own_lane == 0);
    if (own_lane == 0) & (result < plan.results.len) {
        // SAFETY: only this thread writes this block's part of this result.
        unsafe {
            if matches!(plan.stage, Stage::First) {
                let index = plan.results.len.wrapping_mul(split as u64).wrapping_add(result);
                let offset = index.wrapping_mul(size_of::<Op::Acc>() as u64);
                reference_at::<Slot<Op::Acc>>(plan.partials.wrapping_add(offset)).set_fields(acc);
            } else {
                sink.store(to, op.project(acc, plan.count));
            }
        }
    }
}

/// Computes [`SMALL_BATCH`] whole results, one block's width apart.
///
/// # Safety
///
/// As for `reduce_axes`, and the stage must be [`Stage::Short`] with these `strides`.
#[inline(always)]
unsafe fn reduce_short<Op: ReduceOp>(
    op: &Op,
    sink: &impl Sink<Op::Output>,
    plan: &Plan,
    strides: &[i64; 2],
) {
    let first = (block::idx().x as u64).wrapping_mul(const { (SMALL_BATCH as u64) << BLOCK_BITS });
    let first = first | thread::idx().x as u64;
    let has = |own: usize| (first | (own as u64).wrapping_shl(BLOCK_BITS)) < plan.results.len;
    let [mut from, to] = advance(plan.starts, strides, first);
    let offset = |own: usize| advance([0; 2], strides, (own as u64).wrapping_shl(BLOCK_BITS));
    let (mut acc, mut index) = ([op.identity(); SMALL_BATCH], plan.first_index);
    let mut left = plan.len as u32;
    while left != 0 {
        unroll!(1);
        let mut values = [Bits::<Op::Input>::ZERO; SMALL_BATCH];
        repeat!(own < SMALL_BATCH => {
            if has(own) {
                // SAFETY: the address is in this result's row.
                values[own] = unsafe { slot(from.wrapping_add(offset(own)[0])) }.get();
            }
        });
        repeat!(own < SMALL_BATCH => {
            if has(own) {
                // SAFETY: it came from the input.
                acc[own] = op.combine(acc[own], op.map(unsafe { values[own].value() }, index));
            }
        });
        [from, index] = advance([from, index], &plan.strides, 1);
        left = left.wrapping_sub(1);
    }
    repeat!(own < SMALL_BATCH => {
        if has(own) {
            let result = op.project(acc[own], plan.count);
            // SAFETY: only this thread writes this result.
            unsafe { sink.store(to.wrapping_add(offset(own)[1]), result) };
        }
    });
}

/// Combines `acc` with this lane's share of a row.
///
/// # Safety
///
/// `start` must be the address and the index at which a row of the plan's input starts.
#[inline(always)]
unsafe fn reduce_row<Op: ReduceOp>(
    op: &Op,
    plan: &Plan,
    mut acc: Op::Acc,
    start: [u64; 2],
    lane: u64,
) -> Op::Acc {
    if matches!(plan.stage, Stage::Second) {
        // SAFETY: the first stage wrote an accumulator to each address.
        return unsafe { reduce_tail(op, plan, acc, start, lane, |partial, _| partial) };
    }
    // In each round every lane loads one batch, as vectors if the plan allows.
    let bits = const { batch_len(size_of::<Op::Input>()).ilog2() }.wrapping_add(plan.inner_bits);
    let rounds = plan.len.wrapping_shr(bits);
    // SAFETY: the row holds elements, and is contiguous and aligned if the plan is vectorized.
    unsafe {
        acc = if const { vector_len(size_of::<Op::Input>()) > 1 } && plan.is_vectorized {
            reduce_batches::<Op, true>(op, plan, acc, start, lane, rounds)
        } else {
            reduce_batches::<Op, false>(op, plan, acc, start, lane, rounds)
        };
        let map = |element: Bits<Op::Input>, index| op.map(element.value(), index);
        reduce_tail(op, plan, acc, start, rounds.wrapping_shl(bits) | lane, map)
    }
}

/// Combines `acc` with this lane's share of the end of a row, from index `at` on.
///
/// # Safety
///
/// As for [`reduce_row`], and the row must hold `P`s.
#[inline(always)]
unsafe fn reduce_tail<Op: ReduceOp, P: PodFields<M>, M>(
    op: &Op,
    plan: &Plan,
    mut acc: Op::Acc,
    start: [u64; 2],
    at: u64,
    map: impl Fn(P, u64) -> Op::Acc,
) -> Op::Acc {
    let lanes = 1_u64.wrapping_shl(plan.inner_bits);
    let ahead = plan.len.wrapping_add(lanes).wrapping_sub(at).wrapping_sub(1);
    let mut left = ahead.wrapping_shr(plan.inner_bits) as i32;
    let [mut address, mut index] = advance(start, &plan.strides, at);
    let [step, index_step] = advance([0; 2], &plan.strides, lanes);
    while left > 0 {
        unroll!(1);
        let mut values = [P::zeroed(); SMALL_BATCH];
        repeat!(load < SMALL_BATCH => {
            if (load as i32) < left {
                // SAFETY: the address is in the row.
                values[load] = unsafe { reference_at::<Slot<P>>(address) }.get_fields();
            }
            address = address.wrapping_add(step);
        });
        repeat!(load < SMALL_BATCH => {
            if (load as i32) < left {
                acc = op.combine(acc, map(values[load], index));
            }
            index = index.wrapping_add(index_step);
        });
        left = left.wrapping_sub(SMALL_BATCH as i32);
    }
    acc
}

/// Combines `acc` with this lane's batch of each round.
///
/// # Safety
///
/// As for [`reduce_row`], and the row must hold `rounds` batches for each lane. With `VECTORIZED`,
/// the plan must be vectorized and a vector must hold a whole number of elements.
#[inline(always)]
unsafe fn reduce_batches<Op: ReduceOp, const VECTORIZED: bool>(
    op: &Op,
    plan: &Plan,
    mut acc: Op::Acc,
    start: [u64; 2],
    lane: u64,
    mut rounds: u64,
) -> Op::Acc {
    let batch = const { batch_len(size_of::<Op::Input>()) };
    let width = const { if VECTORIZED { vector_len(size_of::<Op::Input>()) } else { 1 } };
    // One address moves from load to load, which takes far fewer registers than an offset for each.
    let [mut address, mut index] = advance(start, &plan.strides, lane.wrapping_mul(width as u64));
    let [step, index_step] =
        advance([0; 2], &plan.strides, (width as u64).wrapping_shl(plan.inner_bits));
    while rounds != 0 {
        unroll!(1);
        let mut values = [Bits::<Op::Input>::ZERO; BATCH];
        // SAFETY: the caller's promise.
        unsafe {
            repeat!(load < batch / width => {
                if VECTORIZED {
                    let vector = reference_at::<Slot<Vector>>(address).get();
                    let to = (&raw mut values).cast::<[u32; 4]>().add(load);
                    to.write_unaligned(std::mem::transmute::<Vector, [u32; 4]>(vector));
                } else {
                    values[load] = slot(address).get();
                }
                address = address.wrapping_add(step);
            });
            // Reducing the batch by itself first keeps rounding errors down.
            let mut part = op.map(values[0].value(), index);
            repeat!(before < batch.wrapping_sub(1) => {
                let at = before.wrapping_add(1);
                let within = (at & width.wrapping_sub(1)) as u64;
                if within == 0 {
                    index = index.wrapping_add(index_step);
                }
                let own = index.wrapping_add(within.wrapping_mul(plan.strides[1] as u64));
                part = op.combine(part, op.map(values[at].value(), own));
            });
            acc = op.combine(acc, part);
        }
        (index, rounds) = (index.wrapping_add(index_step), rounds.wrapping_sub(1));
    }
    acc
}

/// How many elements of `size` move as one vector.
const fn vector_len(size: usize) -> usize {
    if size_of::<Vector>().is_multiple_of(size) { size_of::<Vector>() / size } else { 1 }
}

/// Combines the accumulators of a result's lanes in this block, by warp shuffles and then through
/// shared memory. Only the first lane gets the total.
#[inline(always)]
fn combine_lanes<Op: ReduceOp>(op: &Op, plan: &Plan, mut acc: Op::Acc, is_first: bool) -> Op::Acc {
    let (mut bit, end) = (plan.lane_shift, plan.lane_shift.wrapping_add(plan.lane_bits));
    while (bit < end) & (bit < WARP_BITS) {
        unroll!(1);
        acc = op.combine(acc, warp::shuffle_xor(acc, 1_u32.wrapping_shl(bit)));
        bit = bit.wrapping_add(1);
    }
    if bit < end {
        let accs = shared![Op::Acc; 1 << BLOCK_BITS];
        let at = |offset: u32| thread::idx().x.wrapping_add(offset) as u8 as usize;
        accs[at(0)].set_fields(acc);
        block::sync();
        let step = 1_u32.wrapping_shl(bit);
        let mut offset = step;
        while is_first & (offset < 1_u32.wrapping_shl(end)) {
            unroll!(1);
            acc = op.combine(acc, accs[at(offset)].get_fields());
            offset = offset.wrapping_add(step);
        }
    }
    acc
}
