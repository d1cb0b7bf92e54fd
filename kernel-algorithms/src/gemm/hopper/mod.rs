//! The kernels for sm_90, which load with TMA and multiply with `wgmma`.

pub(super) mod persistent;
mod pipeline;
mod staging;
mod subtiles;
mod sums;
pub(super) mod tiled;

use super::operand::{Operand, Shape};
use crate::Result;
use kernel_runtime::tma::Tiled;
use kernel_runtime::{Pod, Slice, TensorMap};

/// An operand's matrices, which TMA loads in tiles of 64 rows and 128 bytes.
type OperandMap<T, const TILE_K: usize> = TensorMap<T, 64, TILE_K, 3>;

/// Describes `elements`, which are those of `operand`. Its rows must start aligned. A load has `tile_rows`.
fn map<'a, T: Pod, const TILE_K: usize>(
    operand: &Operand<'_, T>,
    elements: &'a Slice<'_, T>,
    tile_rows: u32,
) -> Result<Tiled<'a, T, 64, TILE_K, 3>> {
    let Shape { rows, columns, stride, batch_stride } = operand.shape;
    let batch_stride = if batch_stride == 0 { stride } else { batch_stride };
    Tiled::first_rows(
        elements,
        [operand.matrices, rows as usize, columns as usize],
        [batch_stride, stride, 1],
        tile_rows as usize,
    )
}

/// The coordinates of a tile of one of an operand's matrices.
#[inline(always)]
fn coordinates(is_mn_major: bool, [matrix, mn, k]: [u32; 3]) -> [i32; 3] {
    // The masks change no value, but let the compiler drop the load's check.
    let (matrix, mn, k) = (matrix as i32, mn as i32 & !63, k as i32 & !63);
    if is_mn_major { [matrix, k, mn] } else { [matrix, mn, k] }
}
