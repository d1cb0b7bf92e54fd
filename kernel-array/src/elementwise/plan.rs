//! Assigns the elements of an elementwise launch to threads.
//!
//! One axis is the *inner axis*, and a thread takes a few elements along it. All other axes are
//! flattened into *rows*. The low bits of a thread's index can be split between the inner axis and
//! the rows. A warp then covers a 2-D tile, so that operands in different memory orders are all
//! accessed in whole sectors.

use crate::offset::{IntDivider, IterAxis, OffsetCalculator, advance, coalesce};

/// An axis shorter than this makes a poor inner axis.
const SHORT: u64 = 16;

/// The bytes in a sector, the unit of a global memory transaction.
const SECTOR: u64 = 32;

/// The iteration space: the arrays of a launch, broadcast to one shape that is not empty.
pub(crate) struct IterSpace<const K: usize> {
    pub axes: Vec<IterAxis<K>>,
    pub starts: [u64; K],
    /// The bytes in each array's element.
    pub sizes: [usize; K],
    /// The array whose memory order the iteration follows. It is an output if there is one.
    pub primary: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Plan<const K: usize> {
    starts: [u64; K],
    rows: OffsetCalculator<K>,
    /// The inner axis's length and strides.
    pub len: u64,
    strides: [i64; K],
    /// The threads in a row, and how many elements apart their first elements are.
    threads: u64,
    pitch: u64,
    /// How far apart one thread's elements are: as indices, and in bytes in each array.
    pub gap: u64,
    pub steps: [i64; K],
    /// A bit for each array in which a thread's elements are contiguous and aligned for vector
    /// access.
    pub vector_mask: u32,
    /// The log₂ of a tile's width and height in threads, and the number of tiles across a row.
    inner_bits: u32,
    row_bits: u32,
    tiles: IntDivider,
}

impl<const K: usize> Plan<K> {
    /// The plan for threads that take `per_thread` elements, and how many threads it needs.
    pub fn new(space: IterSpace<K>, per_thread: usize) -> (Self, u64) {
        let IterSpace { mut axes, mut starts, sizes, primary } = space;
        coalesce(&mut axes, &mut starts, primary);
        let (inner, inner_bits, row_bits) = choose_inner_axis(&mut axes, &sizes, per_thread as u64);
        let is_vector = |which: usize| {
            let align = 1 << ((sizes[which] * per_thread) | 16).trailing_zeros();
            inner.strides[which] == sizes[which] as i64
                && starts[which].is_multiple_of(align)
                && axes.iter().all(|axis| (axis.strides[which] as u64).is_multiple_of(align))
        };
        let threads = inner.len.div_ceil(per_thread as u64);
        // Without vector access, coalescing needs adjacent threads to take adjacent elements.
        let (pitch, gap, vector_mask) = match is_vector(primary) {
            true => (per_thread as u64, 1, (0..K).filter(|&k| is_vector(k)).map(|k| 1 << k).sum()),
            false => (1, threads, 0),
        };
        let (rows, tiles) = (OffsetCalculator::new(&axes), threads.div_ceil(1 << inner_bits));
        let all = (tiles << inner_bits).saturating_mul(rows.len.next_multiple_of(1 << row_bits));
        let plan = Self {
            starts,
            rows,
            len: inner.len,
            strides: inner.strides,
            threads,
            pitch,
            gap,
            steps: inner.strides.map(|stride| stride.wrapping_mul(gap as i64)),
            vector_mask,
            inner_bits,
            row_bits,
            tiles: IntDivider::new(tiles),
        };
        (plan, all)
    }

    /// A thread's first element: its index on the inner axis, and its address in each array.
    #[inline(always)]
    pub fn first(&self, thread: u64) -> Option<(u64, [u64; K])> {
        let (above, column) = low_bits(thread, self.inner_bits);
        let (tile, row) = low_bits(above, self.row_bits);
        let (down, across) = self.tiles.divide(tile);
        let column = across.wrapping_shl(self.inner_bits) | column;
        let row = down.wrapping_shl(self.row_bits) | row;
        if (column >= self.threads) | (row >= self.rows.len) {
            return None;
        }
        let inner_index = column.wrapping_mul(self.pitch);
        Some((inner_index, advance(self.rows.locate(self.starts, row), &self.strides, inner_index)))
    }
}

/// Splits `number` into its high part and its low `bits`.
#[inline(always)]
fn low_bits(number: u64, bits: u32) -> (u64, u64) {
    (number.wrapping_shr(bits), (number as u32 & !u32::MAX.wrapping_shl(bits)) as u64)
}

/// Removes the inner axis from `axes`. Returns it with the log₂ of the tile's width and height.
fn choose_inner_axis<const K: usize>(
    axes: &mut Vec<IterAxis<K>>,
    sizes: &[usize; K],
    per_thread: u64,
) -> (IterAxis<K>, u32, u32) {
    let bits = |len: u64, most: u32| len.next_power_of_two().ilog2().min(most);
    let Some(&first) = axes.first() else { return (IterAxis::SINGLE, 0, 0) };
    if first.len < SHORT
        && !first.len.is_multiple_of(per_thread)
        && let Some(long) = axes.iter().position(|axis| axis.len >= SHORT)
    {
        let inside = axes[..long].iter().map(|axis| axis.len).product();
        return (axes.remove(long), 0, bits(inside, 5));
    }
    let inner = axes.remove(0);
    // An array that is strided along the inner axis may be dense along another. If so, tile the
    // two.
    let across = (0..K).filter(|&which| sizes[which] > 0).find_map(|which| {
        let nearest = (0..axes.len()).min_by_key(|&at| axes[at].stride_key(which))?;
        let scattered = inner.strides[which].unsigned_abs() >= SECTOR;
        (scattered && axes[nearest].stride_key(which) < SECTOR / 2).then_some(nearest)
    });
    let Some(across) = across else { return (inner, 0, 0) };
    axes[..=across].rotate_right(1);
    (inner, bits(inner.len.div_ceil(per_thread), 2), bits(axes[0].len, 6))
}
