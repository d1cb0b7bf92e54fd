//! The scan of lanes of any number, length and spacing.
//!
//! The buffer is a matrix of `outer * len` rows and `inner` columns, in which new lanes start at
//! every `len`th row, a *head*. A block takes a *strip* of rows and up to 32 columns, and walks down
//! it one *tile* at a time with a carry for each column. Each warp stages its rows of the tile in
//! shared memory, where each thread scans a few consecutive rows of one column.
//!
//! A strip holds whole lanes if that makes enough blocks. Otherwise the lanes are cut into several
//! strips, and scanned by reduce-then-scan: one launch totals the strips, a second scans the totals,
//! and a third scans each strip from its carry.

use super::op::ScanOp;
use crate::error::Result;
use crate::repeat::repeat;
use crate::statistics::dense::Lanes;
use bytemuck::Zeroable;
use kernel_runtime::prelude::*;
use kernel_runtime::{Slice, SliceMut};

const WARP: usize = warp::SIZE as usize;
const WARP_BITS: u32 = WARP.ilog2();
const MAX_THREADS: usize = 256;
const MAX_ITEMS: usize = 17;

/// The blocks that must fit on a multiprocessor. Cut lanes make one such wave.
const BLOCKS_PER_SM: usize = 4;

/// With fewer blocks than this for each multiprocessor, it pays to cut the lanes and read them twice.
const MIN_BLOCKS_PER_SM: f64 = 1.25;

/// The most tiles in a strip of several lanes, if that leaves [`MIN_WAVES`] waves of blocks.
const TILES_PER_STRIP: usize = 4;
const MIN_WAVES: usize = 4;

/// The most strips in a lane. One block scans their totals, with a thread for each.
const MAX_STRIPS: usize = 512;

/// The threads in a block and the rows of each, for accumulators of `size` bytes. The number of rows
/// is odd, to avoid bank conflicts.
const fn shape(size: usize) -> (usize, usize) {
    match size {
        ..=4 => (MAX_THREADS, MAX_ITEMS),
        5..=8 => (MAX_THREADS, 9),
        9..=16 => (MAX_THREADS, 5),
        17..=32 => (MAX_THREADS, 3),
        _ => (2 * WARP, 1),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    /// Strips hold whole lanes.
    Only,
    /// Writes the total of each strip but a lane's last.
    Totals,
    /// Starts each strip but a lane's first from the scanned totals.
    Carried,
}

#[derive(Clone, Copy)]
struct Plan {
    pass: Pass,
    inner: usize,
    /// A tile has `2^width_bits` columns.
    width_bits: u32,
    column_tiles: u32,
    /// The rows are in *slabs*, each of `strips` strips: a slab for each `outer` index if the lanes
    /// are cut, and otherwise just one. `totals` is the number of totals for each lane.
    slab_rows: usize,
    strip_rows: usize,
    strips: u32,
    totals: usize,
    /// The distance between a strip's heads, a mask with bits that far apart, and the remainder of
    /// a tile's rows by it.
    period: usize,
    head_pattern: u32,
    tile_phase: usize,
}

/// There must be fewer than 2²⁷ columns, as there are where the scan by columns does not suit.
pub(super) fn queue<Op: ScanOp>(
    stream: &Stream,
    op: Op,
    lanes: Lanes,
    input: &Slice<'_, Op::Input>,
    output: &mut SliceMut<'_, Op::Output>,
) -> Result<()> {
    let (threads, items) = shape(size_of::<Op::Acc>());
    let plan = Plan::new(lanes, threads * items, stream.info().multiprocessors as usize);
    let mut totals = stream.uninit(lanes.count() * plan.totals)?;
    let mut launch = |plan: Plan, totals: &mut Buffer<Op::Acc>| {
        let slabs = lanes.outer * lanes.len / plan.slab_rows;
        let grid = Grid::new(slabs * plan.strips as usize * plan.column_tiles as usize, threads);
        let grid = grid.with_shared(threads * (items + 2) * size_of::<Op::Acc>());
        stream.launch(grid, scan_tiles(op, input, &mut *output, totals, plan))
    };
    if plan.pass == Pass::Carried {
        launch(Plan { pass: Pass::Totals, strips: plan.strips - 1, ..plan }, &mut totals)?;
        stream.launch(Grid::new(lanes.count(), plan.totals), scan_totals(op, &mut totals))?;
    }
    Ok(launch(plan, &mut totals)?)
}

impl Plan {
    fn new(Lanes { outer, len, inner }: Lanes, tile_len: usize, multiprocessors: usize) -> Self {
        let width_bits = inner.next_power_of_two().ilog2().min(WARP_BITS);
        let (tile_rows, column_tiles) = (tile_len >> width_bits, inner.div_ceil(1 << width_bits));
        let (uncut, wave) = (outer * column_tiles, BLOCKS_PER_SM * multiprocessors);
        let is_cut = (uncut as f64) < MIN_BLOCKS_PER_SM * multiprocessors as f64
            && len > TILES_PER_STRIP * tile_rows;
        let (pass, slab_rows, strip_rows, period) = if is_cut {
            let strip_rows = len.div_ceil((wave / uncut).min(MAX_STRIPS));
            (Pass::Carried, len, strip_rows.next_multiple_of(tile_rows), isize::MAX as usize)
        } else {
            let tiles = (uncut * len / tile_rows / (MIN_WAVES * wave)).clamp(1, TILES_PER_STRIP);
            (Pass::Only, outer * len, (tiles * tile_rows / len).max(1) * len, len)
        };
        let strips = slab_rows.div_ceil(strip_rows);
        Self {
            pass,
            inner,
            width_bits,
            column_tiles: column_tiles as u32,
            slab_rows,
            strip_rows,
            strips: strips as u32,
            totals: if is_cut { strips - 1 } else { 0 },
            period,
            head_pattern: (0..u32::BITS).step_by(period).map(|bit| 1 << bit).sum(),
            tile_phase: tile_rows % period,
        }
    }

    /// A bit for each of `items` rows that is a head, if the first is row `position` of its lane.
    #[inline(always)]
    fn heads(&self, position: usize, items: usize) -> u32 {
        let first = if position == 0 { 0 } else { self.period.wrapping_sub(position) };
        if first < items { self.head_pattern << first & ((1 << items) - 1) } else { 0 }
    }
}

/// Scans the totals of each lane's strips, with a block for each lane.
#[kernel(max_threads = MAX_STRIPS)]
fn scan_totals<Op: ScanOp>(op: Op, totals: &[Slot<Op::Acc>]) {
    let own = &totals[thread::global_index()];
    own.set(kernel_algorithms::block::inclusive_scan(own.get(), |a, b| op.combine(a, b)));
}

/// Where a thread works in each tile. A *group* is one thread for each of the tile's columns.
#[derive(Clone, Copy)]
struct Role {
    warp: u32,
    lane: u32,
    /// A group has `2^bits` threads.
    bits: u32,
    group: u32,
    column: u32,
    /// The rows of a warp, and the first of those that this thread scans.
    warp_rows: u32,
    first_row: u32,
    is_last_group: bool,
}

impl Role {
    #[inline(always)]
    fn current(threads: u32, items: u32, width_bits: u32) -> Self {
        let (thread, bits) = (thread::idx().x % threads, width_bits.min(WARP_BITS));
        let (warp, lane) = (thread / warp::SIZE, thread % warp::SIZE);
        let (group, groups, column) = (lane >> bits, warp::SIZE >> bits, lane & ((1 << bits) - 1));
        let (warp_rows, first_row) = (groups * items, (thread >> bits) * items);
        let is_last_group = group + 1 == groups;
        Self { warp, lane, bits, group, column, warp_rows, first_row, is_last_group }
    }
}

/// A number that all lanes have, hidden from the compiler. It would otherwise keep every offset that
/// follows from it in a register from one tile to the next, and spill them.
#[inline(always)]
fn opaque(value: u32) -> u32 {
    warp::shuffle(value, 0)
}

/// Calls `visit` for each of `items` elements that are `step` apart from `start` on, if `all` has it.
#[inline(always)]
fn for_each_strided<E>(
    all: &[E],
    start: usize,
    step: u32,
    items: usize,
    mut visit: impl FnMut(usize, &E),
) {
    // Within a tile, 32-bit offsets are enough.
    let (rest, step, mut offset) = (&all[start.min(all.len())..], opaque(step), 0_u32);
    let window = &rest[..rest.len().min(u32::MAX as usize)];
    repeat!(item < items => {
        if offset < window.len() as u32 {
            visit(item, &window[offset as usize]);
        }
        offset = offset.wrapping_add(step);
    });
}

#[kernel(max_threads = shape(size_of::<Op::Acc>()).0, min_blocks = BLOCKS_PER_SM)]
fn scan_tiles<Op: ScanOp>(
    op: Op,
    input: &[Op::Input],
    output: &[Slot<Op::Output>],
    totals: &[Slot<Op::Acc>],
    plan: Plan,
) {
    let (threads, items) = const { shape(size_of::<Op::Acc>()) };
    let role = Role::current(threads as u32, items as u32, plan.width_bits);
    let (warp, lane) = (role.warp as usize, role.lane as usize);
    let memory = dynamic_shared!();
    let stage = &memory.take::<Op::Acc>(threads * items)[warp * WARP * items..][..WARP * items];
    // For tiles of each parity and in each column: the carry, and the total of each warp but the last.
    let prefixes = memory.take::<Op::Acc>(2 * threads);
    let before_warp = |parity: u32, warp: u32| {
        &prefixes
            [(parity * threads as u32 + warp * warp::SIZE + role.column) as usize % (2 * threads)]
    };
    let gives_carry = role.is_last_group && warp + 1 == threads / WARP;

    let (block, tile) = (block::idx().x / plan.column_tiles, block::idx().x % plan.column_tiles);
    let (slab, strip) = ((block / plan.strips) as usize, (block % plan.strips) as usize);
    let (column, skipped) = ((tile << role.bits | role.column) as usize, strip * plan.strip_rows);
    let (first_row, tile_rows) = (slab * plan.slab_rows + skipped, (threads * items) >> role.bits);
    let mut rows_left = plan.strip_rows.min(plan.slab_rows - skipped);
    let (is_inside, end) = (column < plan.inner, (first_row + rows_left) * plan.inner);
    let (input, output) = (&input[..end], &output[..end]);
    let total_index = (slab * plan.inner + column) * plan.totals + strip;

    // Loads and stores take the warp's rows in turns, one for each group, so that they coalesce.
    let step = (warp::SIZE >> role.bits) * plan.inner as u32;
    let row = first_row + (role.warp * role.warp_rows + role.group) as usize;
    let mut start = if is_inside { row * plan.inner + column } else { end };
    let mut loaded = [Op::Input::zeroed(); MAX_ITEMS];
    for_each_strided(input, start, step, items, |item, &value| loaded[item] = value);

    // How many rows before this thread's first are in its lane. A carry stands for one row.
    let mut position = (role.first_row % plan.period.clamp(1, 1 << 31) as u32) as usize;
    if plan.pass == Pass::Carried && strip > 0 {
        position += 1;
        if is_inside && gives_carry {
            before_warp(0, 0).set(totals[total_index - 1].get());
        }
    }

    let (mut parity, mut running) = (0, Op::Acc::zeroed());
    while rows_left > 0 {
        unroll!(1);
        repeat!(item < items => { stage[item * WARP + lane].set(Op::map(loaded[item])) });
        let next = start + tile_rows * plan.inner;
        for_each_strided(input, next, step, items, |item, &value| loaded[item] = value);
        warp::sync();

        // The op never sees padding. Only a thread with all its rows has a total that is needed.
        let rows = if is_inside { rows_left.min(tile_rows) as u32 } else { 0 };
        let count = rows.saturating_sub(role.first_row).min(items as u32);
        let (heads, depth) = (plan.heads(position, items), position.min(threads * items) as u32);
        let own = OwnRows::<Op>::new(stage, role, heads);
        let (mut total, mut reach) = (own.slot(0).get(), 0);
        if count == items as u32 {
            repeat!(before < items - 1 => { total = own.append(op, total, before + 1) });
            reach = if heads == 0 { depth.div_ceil(items as u32).min(role.group) } else { 0 };
        }
        let total = scan_groups(op, total, role.bits, reach);
        let earlier_groups = warp::shuffle_up(total, (1 << role.bits) % warp::SIZE);
        if role.is_last_group && !gives_carry {
            before_warp(parity, role.warp + 1).set(total);
        }
        block::sync();

        let own = OwnRows::<Op>::new(stage, role, heads);
        if count > 0 && (plan.pass != Pass::Totals || gives_carry) {
            // Entry `other` counts if the last row before that warp is in this thread's first lane.
            let (mut other, mut is_empty) = (0, true);
            while other <= role.warp {
                unroll!(1);
                if depth + other * role.warp_rows > role.first_row {
                    let later = before_warp(parity, other).get();
                    running = if is_empty { later } else { op.combine(running, later) };
                    is_empty = false;
                }
                other += 1;
            }
            if role.group > 0 && depth > 0 {
                running =
                    if is_empty { earlier_groups } else { op.combine(running, earlier_groups) };
            }
            // If nothing counted, the first row is a head, which drops the stale `running`.
            repeat!(item < items => {
                if (item as u32) < count {
                    running = own.append(op, running, item);
                    own.slot(item).set(running);
                }
            });
        }
        parity ^= 1;
        if gives_carry {
            before_warp(parity, 0).set(running);
        }
        warp::sync();

        if plan.pass != Pass::Totals {
            for_each_strided(output, start, step, items, |item, slot| {
                slot.set(Op::project(stage[item * WARP + lane].get()));
            });
        }
        (start, rows_left) = (next, rows_left.saturating_sub(tile_rows));
        position += plan.tile_phase;
        if position >= plan.period {
            position -= plan.period;
        }
    }
    if plan.pass == Pass::Totals && is_inside && gives_carry {
        totals[total_index].set(running);
    }
}

/// The consecutive rows that a thread scans, in its warp's stage.
struct OwnRows<'a, Op: ScanOp> {
    stage: &'a [Slot<Op::Acc>],
    first: u32,
    step: u32,
    /// A bit for each row that is a head.
    heads: u32,
}

impl<'a, Op: ScanOp> OwnRows<'a, Op> {
    /// The whole warp must call it.
    #[inline(always)]
    fn new(stage: &'a [Slot<Op::Acc>], role: Role, heads: u32) -> Self {
        let first = ((role.group * (stage.len() / WARP) as u32) << role.bits) + role.column;
        Self { stage, first, step: opaque(1 << role.bits), heads }
    }

    #[inline(always)]
    fn slot(&self, item: usize) -> &Slot<Op::Acc> {
        let slot = self.first.wrapping_add(self.step.wrapping_mul(item as u32));
        &self.stage[slot.min(self.stage.len() as u32 - 1) as usize]
    }

    /// The scan's value at row `item`, given its value at the row before.
    #[inline(always)]
    fn append(&self, op: Op, before: Op::Acc, item: usize) -> Op::Acc {
        let value = self.slot(item).get();
        if self.heads & 1 << item != 0 { value } else { op.combine(before, value) }
    }
}

/// An inclusive segmented scan over the warp's groups, which are `2^bits` lanes apart. This thread's
/// segment has `reach` earlier groups.
#[inline(always)]
fn scan_groups<Op: ScanOp>(op: Op, mut total: Op::Acc, bits: u32, reach: u32) -> Op::Acc {
    repeat!(level < WARP_BITS as usize => {
        if bits + (level as u32) < WARP_BITS {
            let earlier = warp::shuffle_up(total, 1 << level << bits);
            if reach >= 1 << level {
                total = op.combine(earlier, total);
            }
        }
    });
    total
}
