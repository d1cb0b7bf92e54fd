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

#[kernel(max_threads = MAX_THREADS, min_blocks = BLOCKS_PER_SM)]
fn scan_tiles<Op: ScanOp>(
    op: Op,
    input: &[Op::Input],
    output: &[Slot<Op::Output>],
    totals: &[Slot<Op::Acc>],
    plan: Plan,
) {
    let (threads, items) = const { shape(size_of::<Op::Acc>()) };
    let thread = thread::idx().x as usize % threads;
    let (warp, lane, bits) = (thread / WARP, thread % WARP, plan.width_bits.min(WARP_BITS));
    let memory = dynamic_shared!();
    let stage = &memory.take::<Op::Acc>(threads * items)[warp * WARP * items..][..WARP * items];
    // For tiles of each parity, the segmented total of the rows before each warp, in each column.
    let earlier_warps = memory.take::<Op::Acc>(2 * threads);

    // A *group* is one thread for each of the tile's columns.
    let (group, groups, own_column) = (lane >> bits, WARP >> bits, lane & ((1 << bits) - 1));
    let (warp_rows, tile_rows) = (groups * items, (threads * items) >> bits);
    let (ends_warp, is_last_warp) = (group + 1 == groups, warp + 1 == threads / WARP);
    let own_row = warp * warp_rows + group * items;
    let first_slot = (((group * items) << bits) + own_column) as u32;
    let own = |item: usize| {
        let slot = first_slot.wrapping_add((item as u32).wrapping_shl(bits));
        &stage[slot.min((WARP * items - 1) as u32) as usize]
    };

    let (block, tile) = (block::idx().x / plan.column_tiles, block::idx().x % plan.column_tiles);
    let (slab, strip) = ((block / plan.strips) as usize, (block % plan.strips) as usize);
    let column = ((tile as usize) << bits) + own_column;
    let first_row = slab * plan.slab_rows + strip * plan.strip_rows;
    let mut rows_left = plan.strip_rows.min(plan.slab_rows - strip * plan.strip_rows);
    let (is_inside, end) = (column < plan.inner, (first_row + rows_left) * plan.inner);
    let (input, output) = (&input[..end], &output[..end]);
    let total_index = (slab * plan.inner + column) * plan.totals + strip;

    // Loads and stores take the warp's rows in turns, one for each group, so that they coalesce.
    let step = groups * plan.inner;
    let mut start =
        if is_inside { (first_row + warp * warp_rows + group) * plan.inner + column } else { end };
    let load = |mut index: usize| {
        let mut values = [Op::Input::zeroed(); MAX_ITEMS];
        repeat!(item < items => {
            if let Some(&value) = input.get(index) {
                values[item] = value;
            }
            index = index.wrapping_add(step);
        });
        values
    };
    let mut loaded = load(start);

    // How many rows before this thread's first are in its lane. A carry stands for one row.
    let mut position = (own_row as u32 % plan.period.min(threads * items) as u32) as usize;
    if plan.pass == Pass::Carried && strip > 0 {
        position += 1;
        if is_inside && ends_warp && is_last_warp {
            earlier_warps[own_column].set(totals[total_index - 1].get());
        }
    }

    let (mut parity, mut running) = (0, Op::Acc::zeroed());
    while rows_left > 0 {
        unroll!(1);
        repeat!(item < items => { stage[item * WARP + lane].set(Op::map(loaded[item])) });
        let next = start + tile_rows * plan.inner;
        loaded = load(next);
        warp::sync();

        // The op never sees padding. Only a thread with all its rows has a total that is needed.
        let count = if is_inside { rows_left.saturating_sub(own_row).min(items) as u32 } else { 0 };
        let (is_full, heads) = (count == items as u32, plan.heads(position, items));
        let append = |before: Op::Acc, item: usize| {
            let value = own(item).get();
            if heads & 1 << item != 0 { value } else { op.combine(before, value) }
        };
        let mut total = own(0).get();
        if is_full {
            repeat!(before < items - 1 => { total = append(total, before + 1) });
        }
        let reach = if is_full && heads == 0 { position.min(WARP * items) } else { 0 };
        let total = scan_groups(op, total, bits, reach.div_ceil(items).min(group) as u32);
        let earlier_groups = warp::shuffle_up(total, (1 << bits) % warp::SIZE);
        let before_warp =
            |warp: usize| &earlier_warps[(parity + warp * WARP + own_column) % (2 * threads)];
        if ends_warp && !is_last_warp {
            before_warp(warp + 1).set(total);
        }
        block::sync();

        let gives_carry = ends_warp && is_last_warp;
        if count > 0 && (plan.pass != Pass::Totals || gives_carry) {
            let mut prefix = None;
            let mut extend =
                |later| prefix = Some(prefix.map_or(later, |it| op.combine(it, later)));
            repeat!(other < threads / WARP => {
                if other <= warp && position.wrapping_add(other * warp_rows) > own_row {
                    extend(before_warp(other).get());
                }
            });
            if group > 0 && position > 0 {
                extend(earlier_groups);
            }
            // There is no prefix only if the first row is a head.
            running = prefix.unwrap_or(running);
            repeat!(item < items => {
                if (item as u32) < count {
                    running = append(running, item);
                    own(item).set(running);
                }
            });
        }
        parity ^= threads;
        if gives_carry {
            earlier_warps[(parity + own_column) % (2 * threads)].set(running);
        }
        warp::sync();

        if plan.pass != Pass::Totals {
            repeat!(item < items => {
                if let Some(slot) = output.get(start) {
                    slot.set(Op::project(stage[item * WARP + lane].get()));
                }
                start = start.wrapping_add(step);
            });
        }
        (start, rows_left) = (next, rows_left.saturating_sub(tile_rows));
        position += plan.tile_phase;
        if position >= plan.period {
            position -= plan.period;
        }
    }
    if plan.pass == Pass::Totals && is_inside && ends_warp && is_last_warp {
        totals[total_index].set(running);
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
