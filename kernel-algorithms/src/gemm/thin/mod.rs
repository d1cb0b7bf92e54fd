//! GEMM whose result has few rows or few columns, such as a matrix times a vector.
//!
//! One operand is thin and the other wide. The time is that of reading the wide one once, so warps
//! load it straight into registers, many runs of 16 bytes at a time. One load of a warp covers 8 of
//! its stored rows by 64 bytes, or 4 by 128. Here a *line* is one of the thin operand's few rows or columns, and a
//! *column* one of the wide operand's many.

mod warp;

use super::element::{Element, Real};
use super::epilogue::{Epilogue, Output};
use super::operand::Shape;
use super::plan::ThinPolicy;
use super::prefetch::Bias;
use super::problem::{Launch, Params};
use crate::Result;
use kernel_runtime::SharedParams;
use kernel_runtime::prelude::*;
use warp::WarpShare;

pub(super) const MAX_WARPS: u32 = 16;
/// The runs of the wide operand that a lane has in flight.
pub(super) const LOADS: usize = 8;
/// The lines for which fused multiply-adds keep up with memory.
const FMA_LINES: usize = 4;

/// The most lines.
#[inline(always)]
pub(super) const fn max_lines(element_bytes: usize, is_k_major: bool) -> u32 {
    match (element_bytes, is_k_major) {
        (2, true) => 8,
        // A run's eight sums for each line would not fit in registers for more.
        (2, false) => 2,
        _ => FMA_LINES as u32,
    }
}

/// The columns and the length along K that one load of a warp covers, with `lanes` in each stored row.
#[inline(always)]
pub(super) const fn warp_tile(element_bytes: usize, is_k_major: bool, lanes: u32) -> [u32; 2] {
    let along_row = lanes.wrapping_mul(16 / element_bytes as u32);
    let rows = 32_u32.wrapping_shr(lanes.trailing_zeros());
    if is_k_major { [rows, along_row] } else { [along_row, rows] }
}

/// The operands in their roles.
#[derive(Clone, Copy)]
struct Roles {
    /// K-major. Unless a warp reads single elements of it, it is padded with zeros to aligned runs.
    thin: Shape,
    wide: Shape,
    /// The lanes that share a stored row of `wide`.
    lanes: u32,
    /// Whether each of the wide operand's rows is whole, aligned runs.
    is_aligned: bool,
    /// Whether B is the thin one.
    is_swapped: bool,
    /// The blocks for each result.
    tiles: u32,
    /// The blocks that the GPU holds at once.
    first_wave: u32,
}

pub(super) fn launch<T, O, X, F, const TA: bool, const TB: bool>(
    Launch { stream, a, b, c, partials, extra, params }: Launch<'_, T, O, X, F>,
    ThinPolicy { is_swapped, lanes, groups, ways }: ThinPolicy,
) -> Result<()>
where
    T: Element,
    O: Element<Accumulator = T::Accumulator>,
    X: SharedParams,
    F: Epilogue<T::Accumulator, X>,
{
    let (mut thin, thin_is_k_major, wide, is_k_major) =
        if is_swapped { (b, TB, a, !TA) } else { (a, !TA, b, TB) };
    let (lines, columns) = if is_swapped { (params.n, params.m) } else { (params.m, params.n) };
    let run = 16 / size_of::<T>();
    let is_aligned = wide.starts_aligned(run) && (wide.shape.columns as usize).is_multiple_of(run);
    let takes_elements = size_of::<T>() > 2 && if is_k_major { !is_aligned } else { lines == 1 };
    if takes_elements {
        thin.transpose_if(stream, !thin_is_k_major)?;
    } else {
        thin.make_k_major(stream, !thin_is_k_major, true)?;
    }
    let tiles = columns.div_ceil(groups * warp_tile(size_of::<T>(), is_k_major, lanes)[0]);
    let first_wave = stream.info().multiprocessors * (MAX_WARPS / (groups * ways));
    let roles = Roles {
        thin: thin.shape,
        wide: wide.shape,
        lanes,
        is_aligned,
        is_swapped,
        tiles,
        first_wave,
    };
    let blocks = tiles as usize * params.batches as usize * params.splits as usize;
    let (thin, wide, partials) = (thin.elements(), wide.elements(), partials.map(|it| it as _));
    let bias = Bias::among(extra.accesses(), params.n);
    let grid = Grid::new(blocks, (32, groups, ways));
    let (thin, wide) = (&thin, &wide);
    // The constants keep a kernel that these layouts can't need out of the build.
    if const { !TA && TB } || (const { TA == TB } && is_k_major) {
        let kernel = gemm_thin::<T, O, X, F, true, false>;
        stream.launch(grid, kernel(thin, wide, roles, c, partials, extra, params, bias))
    } else if const { size_of::<T>() > 2 } && lines == 1 {
        let kernel = gemm_thin::<T, O, X, F, false, true>;
        stream.launch(grid, kernel(thin, wide, roles, c, partials, extra, params, bias))
    } else {
        let kernel = gemm_thin::<T, O, X, F, false, false>;
        stream.launch(grid, kernel(thin, wide, roles, c, partials, extra, params, bias))
    }
}

/// The most sums of one warp.
const WARP_SUMS: usize = 32 * FMA_LINES;

/// A block's warps form groups of columns along `y`, and share K along `z`.
///
/// With `IS_VECTOR` there is one line and an MN-major wide operand. The few sums leave registers for
/// twice the warps.
#[kernel(max_threads = 32 * MAX_WARPS, min_blocks = 1 + IS_VECTOR as u32, dependent_launch)]
fn gemm_thin<
    T: Element,
    O: Element<Accumulator = T::Accumulator>,
    X: SharedParams,
    F: Epilogue<T::Accumulator, X>,
    const IS_K_MAJOR: bool,
    const IS_VECTOR: bool,
>(
    thin: &[T],
    wide: &[T],
    roles: Roles,
    c: &[Slot<O>],
    partials: Option<&[Slot<T::Accumulator>]>,
    extra: X::InKernel<'_>,
    params: Params<T::Accumulator, F>,
    bias: Bias,
) {
    let sums = shared![[T::Accumulator; WARP_SUMS]; MAX_WARPS as usize];
    let (tile, batch, split) = params.locate(block::idx().x, roles.tiles);
    let work = params.work_at([0, 0], batch, split);
    let (lines, columns) =
        if roles.is_swapped { (params.n, params.m) } else { (params.m, params.n) };
    let (index, size) = (thread::idx(), block::dim());
    let lanes = if const { IS_K_MAJOR && size_of::<T>() == 2 } { 4 } else { roles.lanes };
    let width = warp_tile(size_of::<T>(), IS_K_MAJOR, lanes)[0];
    let left = tile.wrapping_mul(size.y).wrapping_add(index.y).wrapping_mul(width);
    let share = WarpShare {
        thin: roles.thin.share(thin, work, false),
        wide: roles.wide.share(wide, work, !IS_K_MAJOR),
        strides: [roles.thin.stride, roles.wide.stride],
        size: [lines, columns.saturating_sub(left), work.k_len],
        left,
        way: [index.z, size.z],
        lane: index.x % 32,
        lane_bits: lanes.trailing_zeros(),
    };
    // These run while the previous kernel still does, and so hide a trip to memory for each.
    if block::idx().x < roles.first_wave {
        share.prefetch(IS_K_MAJOR);
        if index.z == 0 {
            let column = if roles.is_swapped { 0 } else { left.min(columns.wrapping_sub(1)) };
            bias.prefetch_element(column);
        }
    }
    let warp_sums =
        |way: u32| &sums[(way.wrapping_mul(size.y).wrapping_add(index.y) % MAX_WARPS) as usize];
    if left < columns {
        let to = warp_sums(index.z);
        match (IS_K_MAJOR, roles.is_aligned) {
            (true, true) if lanes == 8 => share.along_rows::<LOADS, 8, true>(to),
            (true, true) => share.along_rows::<LOADS, 4, true>(to),
            (true, false) if const { size_of::<T>() > 2 } => share.along_unaligned_rows(to),
            (true, false) => share.along_rows::<2, 4, false>(to),
            (false, true) => share.down_rows::<IS_VECTOR, true>(to),
            (false, false) => share.down_rows::<IS_VECTOR, false>(to),
        }
    }
    block::sync();

    let output = Output::<O, X, F>::new(&params, work, c, partials, &extra);
    let mut at = index.z.wrapping_mul(32).wrapping_add(index.x);
    while at < lines.wrapping_mul(width) {
        unroll!(1);
        let (line, column) =
            (at >> width.trailing_zeros(), left.wrapping_add(at & width.wrapping_sub(1)));
        if column < columns {
            let mut sum = T::Accumulator::ZERO;
            for way in 0..size.z {
                sum = sum + warp_sums(way)[at as usize % WARP_SUMS].get();
            }
            let (row, column) = if roles.is_swapped { (column, line) } else { (line, column) };
            output.put(row as usize, column as usize, params.alpha * sum);
        }
        at = at.wrapping_add(size.z.wrapping_mul(32));
    }
}
