//! How TMA maps a tile of a global tensor to swizzled shared memory.

use crate::base::swizzle::offset;
use std::ops::Range;

/// A tile's position in a tensor in global memory. The strides count bytes.
pub(crate) struct TensorTile<'a> {
    /// The tensor's address.
    pub first: usize,
    pub shape: &'a [usize],
    pub strides: &'a [usize],
    /// The coordinates of the tile's first element, which may be out of bounds.
    pub corner: &'a [i32],
    pub rows: usize,
    pub row_bytes: usize,
}

impl TensorTile<'_> {
    /// The tile's pieces of up to 16 bytes that are in bounds: the addresses of each in the tensor,
    /// and its swizzled offset in the tile.
    pub fn pieces(&self) -> Vec<(Range<usize>, usize)> {
        let &Self { first, shape, strides, corner, rows, row_bytes } = self;
        let (last, mut pieces) = (shape.len() - 1, Vec::new());
        let (left, width) =
            (i64::from(corner[last]) * strides[last] as i64, shape[last] * strides[last]);
        for row in 0..rows {
            let step = |axis: usize| {
                let index = i64::from(corner[axis]) + if axis == last - 1 { row as i64 } else { 0 };
                Some(
                    usize::try_from(index).ok().filter(|&index| index < shape[axis])?
                        * strides[axis],
                )
            };
            let Some(start) = (0..last).map(step).sum::<Option<usize>>() else { continue };
            for byte in (0..row_bytes).step_by(16) {
                if let Some(column) =
                    usize::try_from(left + byte as i64).ok().filter(|&at| at < width)
                {
                    let bytes = first + start + column..first + start + width.min(column + 16);
                    pieces.push((bytes, offset(row, byte, row_bytes)));
                }
            }
        }
        pieces
    }
}
