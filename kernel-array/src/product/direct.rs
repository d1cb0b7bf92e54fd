//! Products straight from global memory, for any strides: those of integers and complex numbers, and
//! those of floats that are too narrow for GEMM's tiles.
//!
//! A thread keeps a square *tile* of the result in registers. The tile's rows are spread evenly over
//! the matrix, as are its columns, so that adjacent threads take adjacent elements. Several *lanes* of
//! a warp may share a tile's K. If tiles are few, several warps do too: each is a *split*, and writes
//! partial sums for a reduction to add.

use super::operands::Operands;
use super::scalar::MultiplyAdd;
use crate::addressed::{Addressed, AddressedArgs};
use crate::array::{Array, ArrayD};
use crate::bits::reference_at;
use crate::error::Result;
use crate::layout::Layout;
use crate::offset::{IntDivider, IterAxis, OffsetCalculator};
use crate::reduce::ReduceOp;
use crate::repeat::repeat;
use bytemuck::Zeroable;
use kernel_runtime::prelude::*;
use ndarray::{Axis, Order};
use std::marker::PhantomData;

const BLOCK: u64 = 256;
const WARP_BITS: u32 = 5;

/// Splits are added until each multiprocessor has this many threads: whole waves at most occupancies.
const THREADS_PER_SM: u64 = 3072;

/// The fewest steps of K that are worth a lane, and a lane of a split.
const MIN_LANE_STEPS: u64 = 4;
const MIN_SPLIT_STEPS: u64 = 32;

/// The most steps of K that a thread loads before it uses the first.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Copy)]
struct Plan {
    /// From a tile's number to its addresses in `a` and `b`, and its first result's index, row and
    /// column.
    tiles: OffsetCalculator<5>,
    starts: [u64; 5],
    /// M and N, and how far apart a tile's rows and its columns are.
    size: [u64; 2],
    gaps: [u64; 2],
    /// Those gaps in the bytes of `a` and `b`, and in results.
    operand_gaps: [u64; 2],
    result_gaps: [u64; 2],
    /// K, and its strides in the bytes of `a` and `b`.
    len: u64,
    strides: [u64; 2],
    lane_bits: u32,
    splits: u64,
    /// The threads in a split, which are whole warps.
    by_threads: IntDivider,
    /// The address and number of the results. With several splits, each has that many partial sums.
    to: u64,
    results: u64,
}

impl Plan {
    /// The plan for tiles of `side` rows and columns, and how many threads it needs.
    fn new(operands: &Operands<'_>, result: &Layout, side: usize) -> (Self, u64) {
        let (Operands { stream, a, b }, [m, n, k]) = (operands, operands.size());
        let (x, y, batch) = (&a.layout, &b.layout, result.ndim() - 2);
        let [down, across] = [m, n].map(|len| len.div_ceil(side) as u64);
        let axis =
            |len, strides: [isize; 5]| IterAxis { len, strides: strides.map(|it| it as i64) };
        let rows = axis(down, [x.byte_stride(batch), 0, n as isize, 1, 0]);
        let columns = axis(across, [0, y.byte_stride(batch + 1), 1, 0, 1]);
        // A few tiles that read the same part of the wide operand go in one warp.
        let mut axes = if down <= 4 { vec![rows, columns] } else { vec![columns, rows] };
        axes.extend((0..batch).rev().map(|at| {
            let strides = [x.byte_stride(at), y.byte_stride(at), result.strides()[at], 0, 0];
            axis(result.shape()[at] as u64, strides)
        }));
        axes.retain(|axis| axis.len > 1);
        let tiles = OffsetCalculator::new(&axes);

        // The tiles that lie side by side in memory take a warp's threads first, and K takes the rest.
        let [apart, along] = operands.wide().matrix_strides().map(isize::unsigned_abs);
        let beside = if along < apart { down.min(across) } else { down * across };
        let free_bits = WARP_BITS.saturating_sub(beside.next_power_of_two().ilog2());
        let len = k as u64;
        let lane_bits = free_bits.min((len / MIN_LANE_STEPS).max(1).ilog2());
        let threads = (tiles.len << lane_bits).next_multiple_of(1 << WARP_BITS);
        let room = THREADS_PER_SM * u64::from(stream.info().multiprocessors) / threads;
        let splits = room.min((len >> lane_bits) / MIN_SPLIT_STEPS).max(1);
        let plan = Self {
            tiles,
            starts: [a.address(), b.address(), 0, 0, 0],
            size: [m as u64, n as u64],
            gaps: [down, across],
            operand_gaps: [
                down.wrapping_mul(rows.strides[0] as u64),
                across.wrapping_mul(columns.strides[1] as u64),
            ],
            result_gaps: [down * n as u64, across],
            len,
            strides: [x.byte_stride(batch + 1) as u64, y.byte_stride(batch) as u64],
            lane_bits,
            splits,
            by_threads: IntDivider::new(threads),
            to: 0,
            results: result.len() as u64,
        };
        (plan, threads * splits)
    }
}

/// The product in C order, by tiles of `SIDE` rows and columns.
///
/// # Safety
///
/// The operands must hold `T`s, and must not be empty.
pub(super) unsafe fn product<T: MultiplyAdd, const SIDE: usize>(
    operands: &Operands<'_>,
) -> Result<ArrayD<T>> {
    let Operands { stream, a, b } = *operands;
    let layout = Layout::ordered(&operands.result_shape(), Order::C, size_of::<T>())?;
    let (plan, threads) = Plan::new(operands, &layout, SIDE);
    let launch = |to: crate::raw::RawArray<'_>| {
        let (plan, memory) =
            (Plan { to: to.address(), ..plan }, [a.access(), b.access(), to.access()]);
        // SAFETY: the caller's promise, and `to` is new and has what the plan's splits write.
        let call = unsafe { multiply::<T, SIDE>(AddressedArgs { plan, memory }) };
        stream.launch(Grid::covering(threads, threads.min(BLOCK)), call)
    };
    if plan.splits == 1 {
        let mut result = Array::for_output(stream, layout)?;
        launch(result.raw_mut())?;
        return Ok(result);
    }
    let shape = [plan.splits as usize, layout.len()];
    let partials = Layout::ordered(&shape, Order::C, size_of::<T::Sum>())?;
    let mut partials = ArrayD::<T::Sum>::for_output(stream, partials)?;
    launch(partials.raw_mut())?;
    partials.reduced(Axis(0), AddSplits::<T>(PhantomData))?.into_shape_with_order(layout.shape())
}

/// The steps of K that a thread loads at a time, which is as many as its registers hold.
const fn depth(side: usize, size: usize) -> usize {
    (if side == 1 { MAX_DEPTH } else { 4 }) / size.div_ceil(4)
}

/// # Safety
///
/// The plan must be for `SIDE`, and lie within its memory. The grid must be whole warps.
#[kernel(max_threads = BLOCK, min_blocks = if SIDE == 1 { 4 } else if size_of::<T>() <= 4 { 3 } else { 1 })]
unsafe fn multiply<T: MultiplyAdd, const SIDE: usize>(operands: Addressed<'_, Plan, 3>) {
    let plan = operands.plan;
    let (split, thread) = plan.by_threads.divide(thread::global_index() as u64);
    if split >= plan.splits {
        return;
    }
    let lanes = 1_u64.wrapping_shl(plan.lane_bits);
    let (tile, lane) = (thread.wrapping_shr(plan.lane_bits), thread & lanes.wrapping_sub(1));
    let [a, b, index, row, column] = plan.tiles.locate(plan.starts, tile);
    let times = |count: usize, gap: u64| gap.wrapping_mul(count as u64);
    // Whether each of the tile's rows and columns is in the matrix.
    let (mut has, firsts) = ([[false; SIDE]; 2], [row, column]);
    repeat!(side < 2 => {
        repeat!(at < SIDE => {
            let own = firsts[side].wrapping_add(times(at, plan.gaps[side]));
            has[side][at] = (tile < plan.tiles.len) & (own < plan.size[side]);
        });
    });

    let (mut k, step) = (split.wrapping_mul(lanes) | lane, plan.splits.wrapping_mul(lanes));
    let mut addresses = [a, b];
    repeat!(side < 2 => {
        addresses[side] = addresses[side].wrapping_add(k.wrapping_mul(plan.strides[side]));
    });
    let mut sums = [[T::Sum::zeroed(); SIDE]; SIDE];
    let depth = const { depth(SIDE, size_of::<T>()) };
    while k < plan.len {
        unroll!(1);
        let mut values = [[[T::zeroed(); SIDE]; 2]; MAX_DEPTH];
        repeat!(ahead < depth => {
            repeat!(side < 2 => {
                repeat!(at < SIDE => {
                    if has[side][at] & (k < plan.len) {
                        let address = addresses[side].wrapping_add(times(at, plan.operand_gaps[side]));
                        // SAFETY: both indices are inside the operand.
                        values[ahead][side][at] = unsafe { reference_at::<Slot<T>>(address) }.get();
                    }
                });
                // With a constant step, LLVM would keep a base in registers for each load.
                let bytes = if k < plan.len { step.wrapping_mul(plan.strides[side]) } else { 0 };
                addresses[side] = addresses[side].wrapping_add(bytes);
            });
            k = k.wrapping_add(step);
        });
        repeat!(ahead < depth => {
            repeat!(i < SIDE => {
                repeat!(j < SIDE => {
                    let (x, y) = (values[ahead][0][i].to_sum(), values[ahead][1][j].to_sum());
                    sums[i][j] = T::multiply_add(x, y, sums[i][j]);
                });
            });
        });
    }

    let mut distance = 1;
    while u64::from(distance) < lanes {
        unroll!(1);
        repeat!(j < SIDE => {
            if (j as u64) < plan.size[1] {
                repeat!(i < SIDE => {
                    sums[i][j] = T::add_sums(sums[i][j], warp::shuffle_xor(sums[i][j], distance));
                });
            }
        });
        distance = distance.wrapping_shl(1);
    }
    if lane != 0 {
        return;
    }
    let first = split.wrapping_mul(plan.results).wrapping_add(index);
    if plan.splits == 1 {
        // SAFETY: only this thread writes this tile of the result.
        unsafe { store(plan, first, has, sums, T::from_sum) };
    } else {
        // SAFETY: only this thread writes this tile of this split's partial sums.
        unsafe { store(plan, first, has, sums, std::convert::identity) };
    }
}

/// # Safety
///
/// The plan's output must hold `U`s, and this thread must own the tile that starts at index `first`.
#[inline(always)]
unsafe fn store<S: Copy, U: Pod, const SIDE: usize>(
    plan: &Plan,
    first: u64,
    [rows, columns]: [[bool; SIDE]; 2],
    sums: [[S; SIDE]; SIDE],
    convert: impl Fn(S) -> U,
) {
    let bytes = |count: u64| count.wrapping_mul(size_of::<U>() as u64);
    let mut start = plan.to.wrapping_add(bytes(first));
    repeat!(i < SIDE => {
        let mut address = start;
        repeat!(j < SIDE => {
            if rows[i] & columns[j] {
                // SAFETY: the caller's promise.
                unsafe { reference_at::<Slot<U>>(address) }.set(convert(sums[i][j]));
            }
            address = address.wrapping_add(bytes(plan.result_gaps[1]));
        });
        start = start.wrapping_add(bytes(plan.result_gaps[0]));
    });
}

#[derive(Clone, Copy)]
struct AddSplits<T>(PhantomData<T>);

impl<T: MultiplyAdd> ReduceOp for AddSplits<T> {
    type Input = T::Sum;
    type Marker = ();
    type Acc = T::Sum;
    type Output = T;

    crate::reduce::methods!(self: Zeroable::zeroed(), |x, _| x, |a, b| T::add_sums(a, b), |sum, _| T::from_sum(sum));
}
