//! The kernel that joins several parts at once, so that it writes whole sectors of the output.

use crate::addressed::{Addressed, AddressedArgs};
use crate::bits::{Bits, Item, slot};
use crate::error::Result;
use crate::raw::RawArray;
use crate::repeat::repeat;
use kernel_runtime::Access;
use kernel_runtime::prelude::*;
use ndarray::Order;

/// The most parts in one launch.
pub(super) const MAX_STRIPS: usize = 16;

const THREADS: u64 = 256;

/// The rows of one column that a thread copies, with all loads in flight.
const BATCH: usize = 8;

/// An array as a matrix of words. The axes before the joined one are its rows, and the rest its
/// columns.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    pub rows: u64,
    pub columns: u64,
    address: u64,
    /// In bytes, between rows and between columns.
    strides: [i64; 2],
}

impl Strip {
    /// `None` if the array is empty, or two strides can't describe its words of `word` bytes.
    pub fn new(array: &RawArray<'_>, axis: usize, word: usize) -> Option<Self> {
        let (outer, inner) = array.layout.shape().split_at(axis);
        let [rows, columns] = [outer, inner].map(|lengths| lengths.iter().product::<usize>());
        let matrix = array.layout.reshape(&[rows, columns], Order::C).ok()??;
        let words = matrix.size / word;
        let step = match words {
            _ if matrix.is_empty() => return None,
            1 => matrix.byte_stride(1),
            _ if columns == 1 || matrix.strides()[1] == 1 => word as isize,
            _ => return None,
        };
        rows.checked_mul(columns)?.checked_mul(words)?;
        Some(Self {
            rows: rows as u64,
            columns: (columns * words) as u64,
            address: array.address(),
            strides: [matrix.byte_stride(0) as i64, step as i64],
        })
    }

    #[inline(always)]
    fn at(&self, row: u64, column: u64) -> u64 {
        let down = row.wrapping_mul(self.strides[0] as u64);
        self.address.wrapping_add(down).wrapping_add(column.wrapping_mul(self.strides[1] as u64))
    }
}

#[derive(Clone, Copy)]
struct Plan {
    /// Each part's first column in the output, and its strip as if that started at column zero.
    from: [(u32, Strip); MAX_STRIPS],
    count: usize,
    to: Strip,
}

/// Copies the strips of `from` side by side into `to`.
///
/// # Safety
///
/// The strips must lie within `memory`, and be of words of type `W`. `to` must have their rows and
/// all their columns, and overlap neither itself nor them.
pub(super) unsafe fn interleave<W: Item>(
    stream: &Stream,
    from: &[Strip],
    to: Strip,
    memory: [Access<'_>; MAX_STRIPS + 1],
) -> Result<()> {
    let (mut plan, mut start) =
        (Plan { from: [(0, to); MAX_STRIPS], count: from.len(), to }, 0_u64);
    for (entry, strip) in plan.from.iter_mut().zip(from) {
        *entry = (start as u32, Strip { address: strip.at(0, start.wrapping_neg()), ..*strip });
        start += strip.columns;
    }
    let across = to.columns.div_ceil(THREADS);
    let width = to.columns.div_ceil(across);
    let height = (THREADS / width).min(to.rows);
    // A grid of too many columns fails to launch, so those that the kernel sees fit a `u32`.
    let grid = Grid::new((to.rows.div_ceil(height * BATCH as u64), across), (width, height));
    // SAFETY: the caller's promise.
    let call = unsafe { copy_strips::<W>(AddressedArgs { plan, memory }) };
    Ok(stream.launch(grid, call)?)
}

/// # Safety
///
/// As for [`interleave`].
#[kernel(max_threads = THREADS)]
unsafe fn copy_strips<W: Item>(operands: Addressed<'_, Plan, { MAX_STRIPS + 1 }>) {
    let (plan, height) = (operands.plan, block::dim().y as u64);
    let column = block::idx().y.wrapping_mul(block::dim().x).wrapping_add(thread::idx().x);
    if column as u64 >= plan.to.columns {
        return;
    }
    let mut from = plan.from[0].1;
    repeat!(at < MAX_STRIPS => {
        if at >= plan.count {
            break;
        }
        if column >= plan.from[at].0 {
            from = plan.from[at].1;
        }
    });
    let top = (block::idx().x as u64).wrapping_mul(height).wrapping_mul(BATCH as u64);
    let first = top.wrapping_add(thread::idx().y as u64);
    let row = |at: usize| first.wrapping_add(height.wrapping_mul(at as u64));
    let mut words = [Bits::<W>::ZERO; BATCH];
    // SAFETY: the strips have these rows and this column, and each word goes to one thread.
    unsafe {
        repeat!(at < BATCH => {
            if row(at) < plan.to.rows {
                words[at] = slot(from.at(row(at), column as u64)).get();
            }
        });
        repeat!(at < BATCH => {
            if row(at) < plan.to.rows {
                slot(plan.to.at(row(at), column as u64)).set(words[at]);
            }
        });
    }
}
