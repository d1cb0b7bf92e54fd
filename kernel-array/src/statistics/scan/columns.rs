//! The scan of many lanes that lie side by side. A thread walks down each, so a warp's accesses
//! coalesce and no thread needs another's result.

use super::op::ScanOp;
use crate::error::Result;
use crate::offset::IntDivider;
use crate::repeat::repeat;
use crate::statistics::dense::Lanes;
use bytemuck::Zeroable;
use kernel_runtime::prelude::*;
use kernel_runtime::{Slice, SliceMut};

const THREADS: usize = 256;

/// The most elements that a thread loads before it uses the first.
const BATCH: usize = 8;

/// The lanes that keep one multiprocessor's share of the memory busy.
const LANES_PER_SM: usize = 1024;

/// Whether there are enough lanes, and neighbouring ones fill whole sectors.
pub(super) fn suits<Op: ScanOp>(stream: &Stream, lanes: Lanes) -> bool {
    lanes.inner * size_of::<Op::Output>() >= 32
        && lanes.count() >= LANES_PER_SM * stream.info().multiprocessors as usize
}

pub(super) fn queue<Op: ScanOp>(
    stream: &Stream,
    op: Op,
    lanes: Lanes,
    input: &Slice<'_, Op::Input>,
    output: &mut SliceMut<'_, Op::Output>,
) -> Result<()> {
    let call = scan_columns(op, input, output, lanes, IntDivider::new(lanes.inner as u64));
    Ok(stream.launch(Grid::covering(lanes.count(), THREADS), call)?)
}

#[kernel(max_threads = THREADS)]
fn scan_columns<Op: ScanOp>(
    op: Op,
    input: &[Op::Input],
    output: &[Slot<Op::Output>],
    lanes: Lanes,
    by_inner: IntDivider,
) {
    let batch = const { if size_of::<Op::Input>() <= 16 { BATCH } else { 1 } };
    let (outer, column) = by_inner.divide(thread::global_index() as u64);
    if outer as usize >= lanes.outer {
        return;
    }
    let slab = lanes.len * lanes.inner;
    let (first, end) = (outer as usize * slab + column as usize, (outer as usize + 1) * slab);
    let (input, output) = (&input[..end], &output[..end]);
    let (mut start, mut running) = (first, Op::Acc::zeroed());
    while start < end {
        unroll!(1);
        let index = |row: usize| start.wrapping_add(row.wrapping_mul(lanes.inner));
        let mut values = [Op::Input::zeroed(); BATCH];
        repeat!(row < batch => {
            if let Some(&value) = input.get(index(row)) {
                values[row] = value;
            }
        });
        repeat!(row < batch => {
            if let Some(slot) = output.get(index(row)) {
                let value = Op::map(values[row]);
                running = if row == 0 && start == first { value } else { op.combine(running, value) };
                slot.set(Op::project(running));
            }
        });
        start = index(batch);
    }
}
