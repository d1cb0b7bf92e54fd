//! GEMM whose result has few rows or few columns, such as a matrix times a vector.
//!
//! One operand is thin and the other wide. The time is that of reading the wide one once, so warps
//! load it straight into registers, many runs of 16 bytes at a time. One load of a warp covers 8 of
//! its stored rows by 64 bytes. Here a *line* is one of the thin operand's few rows or columns, and a
//! *column* one of the wide operand's many.

use super::element::{Element, Real};
use super::epilogue::{Epilogue, Output, deref_unchecked};
use super::operand::Shape;
use super::plan::ThinPolicy;
use super::prefetch::{Bias, prefetch};
use super::problem::{Launch, Params};
use crate::Result;
use kernel_runtime::SharedParams;
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;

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

/// The columns and the length along K that one load of a warp covers.
#[inline(always)]
pub(super) const fn warp_tile(element_bytes: usize, is_k_major: bool) -> [u32; 2] {
    let along_row = 64 / element_bytes as u32;
    if is_k_major { [8, along_row] } else { [along_row, 8] }
}

/// The operands in their roles.
#[derive(Clone, Copy)]
struct Roles {
    /// K-major, and padded with zeros to whole, aligned runs.
    thin: Shape,
    wide: Shape,
    is_k_major: bool,
    /// Whether each of the wide operand's rows is whole, aligned runs.
    is_aligned: bool,
    /// Whether B is the thin one.
    is_swapped: bool,
    /// The blocks for each result.
    tiles: u32,
}

pub(super) fn launch<T, O, X, F>(
    Launch { stream, a, b, c, partials, extra, params }: Launch<'_, T, O, X, F>,
    ThinPolicy { is_swapped, groups, ways }: ThinPolicy,
    [ta, tb]: [bool; 2],
) -> Result<()>
where
    T: Element,
    O: Element<Accumulator = T::Accumulator>,
    X: SharedParams,
    F: Epilogue<T::Accumulator, X>,
{
    let (mut thin, thin_is_k_major, wide, is_k_major, columns) =
        if is_swapped { (b, tb, a, !ta, params.m) } else { (a, !ta, b, tb, params.n) };
    thin.make_k_major(stream, !thin_is_k_major, true)?;
    let run = 16 / size_of::<T>();
    let is_aligned = wide.starts_aligned(run) && (wide.shape.columns as usize).is_multiple_of(run);
    let tiles = columns.div_ceil(groups * warp_tile(size_of::<T>(), is_k_major)[0]);
    let roles =
        Roles { thin: thin.shape, wide: wide.shape, is_k_major, is_aligned, is_swapped, tiles };
    let blocks = tiles as usize * params.batches as usize * params.splits as usize;
    let (thin, wide, partials) = (thin.elements(), wide.elements(), partials.map(|it| it as _));
    let bias = Bias::among(extra.accesses(), params.n);
    let call = gemm_thin::<T, O, X, F>(&thin, &wide, roles, c, partials, extra, params, bias);
    stream.launch(Grid::new(blocks, (32, groups, ways)), call)
}

/// The most sums of one warp.
const WARP_SUMS: usize = 32 * FMA_LINES;

/// A block's warps form groups of columns along `y`, and share K along `z`.
#[kernel(max_threads = 32 * MAX_WARPS, min_blocks = 1, dependent_launch)]
fn gemm_thin<
    T: Element,
    O: Element<Accumulator = T::Accumulator>,
    X: SharedParams,
    F: Epilogue<T::Accumulator, X>,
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
    let width = warp_tile(size_of::<T>(), roles.is_k_major)[0];
    let left = tile.wrapping_mul(size.y).wrapping_add(index.y).wrapping_mul(width);
    let share = WarpShare {
        thin: roles.thin.share(thin, work, false),
        wide: roles.wide.share(wide, work, !roles.is_k_major),
        strides: [roles.thin.stride, roles.wide.stride],
        size: [lines, columns.saturating_sub(left), work.k_len],
        left,
        way: [index.z, size.z],
        lane: index.x % 32,
    };
    // These run while the previous kernel still does, and so hide a trip to memory for each.
    share.prefetch(roles.is_k_major);
    let column = if roles.is_swapped { 0 } else { left.min(columns.wrapping_sub(1)) };
    prefetch(bias.address(column, wide.as_ptr().cast()));
    let warp_sums =
        |way: u32| &sums[(way.wrapping_mul(size.y).wrapping_add(index.y) % MAX_WARPS) as usize];
    if left < columns {
        match (roles.is_k_major, roles.is_aligned) {
            (true, true) => share.along_rows::<LOADS, true>(warp_sums(index.z)),
            (true, false) => share.along_rows::<2, false>(warp_sums(index.z)),
            (false, true) => share.down_rows::<true>(warp_sums(index.z)),
            (false, false) => share.down_rows::<false>(warp_sums(index.z)),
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

/// One lane's view of its warp's work.
struct WarpShare<'a, T> {
    /// Both from the first `k` of the block's work on.
    thin: &'a [T],
    wide: &'a [T],
    /// Those of `thin` and `wide`.
    strides: [usize; 2],
    /// The lines, the columns from `left` on, and the length of K.
    size: [u32; 3],
    left: u32,
    /// This warp's number among those that share K, and how many they are.
    way: [u32; 2],
    lane: u32,
}

/// The 16 bytes from element `index` on, with zeros past the first `valid` elements.
///
/// # Safety
///
/// The valid elements must be inside `all`. If `IS_ALIGNED` and there are any, the whole run must be,
/// and it must be aligned. It is then read whole.
#[inline(always)]
unsafe fn load<T: Pod, const IS_ALIGNED: bool>(all: &[T], index: usize, valid: u32) -> [u32; 4] {
    let first = all.as_ptr().wrapping_add(index);
    if IS_ALIGNED {
        return if valid > 0 {
            // SAFETY: the caller's promise, and any bytes make words.
            unsafe { deref_unchecked::<Run<u32, 4>>(first.cast()) }.get()
        } else {
            [0; 4]
        };
    }
    let mut run = [0_u64; 2];
    for (at, value) in bytemuck::cast_slice_mut(&mut run).iter_mut().enumerate() {
        unroll!();
        if (at as u32) < valid {
            // SAFETY: the caller's promise.
            *value = *unsafe { deref_unchecked(first.wrapping_add(at)) };
        }
    }
    bytemuck::cast(run)
}

#[inline(always)]
fn element<T: Element>(run: &[u32; 4], at: usize) -> T::Accumulator {
    bytemuck::pod_read_unaligned::<T>(
        &bytemuck::bytes_of(run)[at * size_of::<T>()..][..size_of::<T>()],
    )
    .widen()
}

impl<T: Element> WarpShare<'_, T> {
    const RUN: u32 = 16 / size_of::<T>() as u32;

    /// Prefetches the wide operand for the warp's first round: all of it if it is K-major, and
    /// otherwise half.
    #[inline(always)]
    fn prefetch(&self, is_k_major: bool) {
        let (way, lane) = (self.way[0].wrapping_mul(LOADS as u32), self.lane);
        let (row, column) = match is_k_major {
            true => (
                self.left.wrapping_add(lane / 4),
                (way << 2 | (lane % 4) << 3).wrapping_mul(Self::RUN),
            ),
            false => (way << 3 | lane, self.left),
        };
        let index = (row as usize).wrapping_mul(self.strides[1]).wrapping_add(column as usize);
        prefetch(self.wide.as_ptr().wrapping_add(index.min(self.wide.len().wrapping_sub(1))));
    }

    /// Calls `round` with the first `k` of each stretch of `len` that is this warp's.
    #[inline(always)]
    fn for_each_round(&self, len: u32, mut round: impl FnMut(u32)) {
        let ([way, ways], [.., k_len]) = (self.way, self.size);
        let mut first = way.wrapping_mul(len);
        while first < k_len {
            unroll!(1);
            round(first);
            first = first.wrapping_add(ways.wrapping_mul(len));
        }
    }

    /// A run of the thin operand, or zeros if it is outside.
    #[inline(always)]
    fn thin_run(&self, line: u32, k: u32) -> [u32; 4] {
        let [lines, _, k_len] = self.size;
        let index = (line as usize).wrapping_mul(self.strides[0]).wrapping_add(k as usize);
        // SAFETY: the host has checked the operand, and has made it whole, aligned runs.
        unsafe { load::<T, true>(self.thin, index, u32::from((line < lines) & (k < k_len))) }
    }

    /// For a K-major wide operand: four lanes take each of 8 columns.
    #[inline(always)]
    fn along_rows<const N: usize, const IS_ALIGNED: bool>(
        &self,
        to: &[Slot<T::Accumulator>; WARP_SUMS],
    ) {
        let ([lines, columns, k_len], column, part) = (self.size, self.lane / 4, self.lane % 4);
        let first = (self.left.wrapping_add(column) as usize).wrapping_mul(self.strides[1]);
        let k_len = if column < columns { k_len } else { 0 };
        let mut sums = [T::Accumulator::ZERO; FMA_LINES];
        self.for_each_round(
            N as u32 * 4 * Self::RUN,
            #[inline(always)]
            |start| {
                let k = |at: usize| {
                    start
                        .wrapping_add(part.wrapping_mul(Self::RUN))
                        .wrapping_add(at as u32 * 4 * Self::RUN)
                };
                let mut runs = [[0; 4]; N];
                for at in 0..N {
                    unroll!();
                    let (index, valid) =
                        (first.wrapping_add(k(at) as usize), k_len.saturating_sub(k(at)));
                    // SAFETY: the host has checked the operand and its alignment.
                    runs[at] = unsafe { load::<T, IS_ALIGNED>(self.wide, index, valid) };
                }
                if const { size_of::<T>() == 2 } {
                    // The lines are the upper rows of an MMA's A. Any order of K will do.
                    let mut others = [[0; 4]; N];
                    for at in 0..N {
                        unroll!();
                        others[at] = self.thin_run(column, k(at));
                    }
                    for at in 0..N {
                        unroll!();
                        let (x, w) = (others[at], runs[at]);
                        sums = T::mma([x[0], 0, x[1], 0], [w[0], w[1]], sums);
                        sums = T::mma([x[2], 0, x[3], 0], [w[2], w[3]], sums);
                    }
                    return;
                }
                for line in 0..FMA_LINES {
                    unroll!();
                    if line == 0 || (line as u32) < lines {
                        for at in 0..N {
                            unroll!();
                            let x = self.thin_run(line as u32, k(at));
                            for step in 0..Self::RUN as usize {
                                unroll!();
                                sums[line] = element::<T>(&x, step)
                                    .mul_add(element::<T>(&runs[at], step), sums[line]);
                            }
                        }
                    }
                }
            },
        );
        if const { size_of::<T>() == 2 } {
            to[2 * self.lane as usize].set(sums[0]);
            to[2 * self.lane as usize + 1].set(sums[1]);
            return;
        }
        for line in 0..FMA_LINES {
            unroll!();
            let sum = sums[line] + warp::shuffle_xor(sums[line], 1);
            let sum = sum + warp::shuffle_xor(sum, 2);
            if part == 0 {
                to[8 * line + column as usize].set(sum);
            }
        }
    }

    /// For an MN-major wide operand: four lanes take each of 8 stretches of K.
    #[inline(always)]
    fn down_rows<const IS_ALIGNED: bool>(&self, to: &[Slot<T::Accumulator>; WARP_SUMS]) {
        let ([lines, columns, k_len], row) = (self.size, self.lane / 4);
        let column = (self.lane % 4).wrapping_mul(Self::RUN);
        let (first, valid) =
            (self.left.wrapping_add(column) as usize, columns.saturating_sub(column));
        let (mut sums, run) = ([[T::Accumulator::ZERO; 8]; FMA_LINES], Self::RUN as usize);
        self.for_each_round(
            8 * LOADS as u32,
            #[inline(always)]
            |start| {
                let k = |at: usize| start.wrapping_add(row * LOADS as u32) | at as u32;
                let (mut runs, mut others) = ([[0; 4]; LOADS], [[0; 4]; FMA_LINES]);
                let mut index = (k(0) as usize).wrapping_mul(self.strides[1]).wrapping_add(first);
                for at in 0..LOADS {
                    unroll!();
                    // SAFETY: the host has checked the operand and its alignment.
                    runs[at] = unsafe {
                        load::<T, IS_ALIGNED>(
                            self.wide,
                            index,
                            if k(at) < k_len { valid } else { 0 },
                        )
                    };
                    index = index.wrapping_add(self.strides[1]);
                }
                for at in 0..LOADS {
                    unroll!();
                    for line in 0..const { max_lines(size_of::<T>(), false) as usize } {
                        unroll!();
                        if at % run == 0 {
                            others[line] = self.thin_run(line as u32, k(at));
                        }
                        let x = element::<T>(&others[line], at % run);
                        for step in 0..run {
                            unroll!();
                            sums[line][step] =
                                x.mul_add(element::<T>(&runs[at], step), sums[line][step]);
                        }
                    }
                }
            },
        );
        for line in 0..const { max_lines(size_of::<T>(), false) as usize } {
            unroll!();
            if (line as u32) < lines {
                for step in 0..Self::RUN as usize {
                    unroll!();
                    let sum = sums[line][step] + warp::shuffle_xor(sums[line][step], 4);
                    let sum = sum + warp::shuffle_xor(sum, 8);
                    let sum = sum + warp::shuffle_xor(sum, 16);
                    if row == 0 {
                        to[(line * 4 * Self::RUN as usize + column as usize + step) % WARP_SUMS]
                            .set(sum);
                    }
                }
            }
        }
    }
}
