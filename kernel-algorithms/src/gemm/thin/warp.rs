//! A warp's loads and sums.

use super::{FMA_LINES, LOADS, WARP_SUMS, max_lines};
use crate::gemm::element::{Element, Real};
use crate::gemm::epilogue::deref_unchecked;
use crate::gemm::prefetch::prefetch;
use kernel_runtime::memory::Run;
use kernel_runtime::prelude::*;

/// One lane's view of its warp's work.
pub(super) struct WarpShare<'a, T> {
    /// Both from the first `k` of the block's work on.
    pub thin: &'a [T],
    pub wide: &'a [T],
    /// Those of `thin` and `wide`.
    pub strides: [usize; 2],
    /// The lines, the columns from `left` on, and the length of K.
    pub size: [u32; 3],
    pub left: u32,
    /// This warp's number among those that share K, and how many they are.
    pub way: [u32; 2],
    pub lane: u32,
    /// The logarithm of the lanes that share a stored row of `wide`.
    pub lane_bits: u32,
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

/// Element `index` if it `is_valid`, and otherwise zero.
///
/// # Safety
///
/// A valid element must be inside `all`.
#[inline(always)]
unsafe fn load_one<T: Element>(all: &[T], index: usize, is_valid: bool) -> T::Accumulator {
    // SAFETY: the caller's promise.
    element::<T>(&unsafe { load::<T, false>(all, index, is_valid.into()) }, 0)
}

/// `sum` plus the dot product of two runs.
#[inline(always)]
fn add_products<T: Element>(x: &[u32; 4], w: &[u32; 4], mut sum: T::Accumulator) -> T::Accumulator {
    for at in 0..16 / size_of::<T>() {
        unroll!();
        sum = element::<T>(x, at).mul_add(element::<T>(w, at), sum);
    }
    sum
}

/// The lines that `down_rows` has sums for.
const fn most_lines<T>(is_vector: bool) -> usize {
    if is_vector { 1 } else { max_lines(size_of::<T>(), false) as usize }
}

impl<T: Element> WarpShare<'_, T> {
    const RUN: u32 = 16 / size_of::<T>() as u32;

    /// The lane's stored row among those of one load, and its run in that row.
    #[inline(always)]
    fn place(&self) -> (u32, u32) {
        let row = self.lane.wrapping_shr(self.lane_bits);
        (row, self.lane ^ row.wrapping_shl(self.lane_bits))
    }

    /// Prefetches the first 32 cache lines of the warp's share of the wide operand.
    #[inline(always)]
    pub fn prefetch(&self, is_k_major: bool) {
        let way = self.way[0].wrapping_mul(LOADS as u32);
        let (row, part) = self.place();
        let (row, column) = match is_k_major {
            true => (
                self.left.wrapping_add(row),
                (way.wrapping_shl(self.lane_bits) | part << 3).wrapping_mul(Self::RUN),
            ),
            false => (way.wrapping_shl(5_u32.wrapping_sub(self.lane_bits)) | self.lane, self.left),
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

    /// Element `k` of the thin operand, or zero if it is outside.
    #[inline(always)]
    fn thin_element(&self, line: u32, k: u32) -> T::Accumulator {
        let [lines, _, k_len] = self.size;
        let index = (line as usize).wrapping_mul(self.strides[0]).wrapping_add(k as usize);
        // SAFETY: the host has checked the operand.
        unsafe { load_one(self.thin, index, (line < lines) & (k < k_len)) }
    }

    /// For a K-major wide operand whose rows are not whole, aligned runs, and whose type has no MMA.
    /// A row is the aligned runs within it, and a few elements at each end.
    #[inline(always)]
    pub fn along_unaligned_rows(&self, to: &[Slot<T::Accumulator>; WARP_SUMS]) {
        let ([lines, columns, k_len], (column, part)) = (self.size, self.place());
        let first = (self.left.wrapping_add(column) as usize).wrapping_mul(self.strides[1]);
        let k_len = if column < columns { k_len } else { 0 };
        let address = self.wide.as_ptr().wrapping_add(first).addr() as u32;
        let head = (address.wrapping_neg() % 16 / size_of::<T>() as u32).min(k_len);
        let tail = k_len.wrapping_sub(k_len.wrapping_sub(head) % Self::RUN);
        let step = Self::RUN.wrapping_shl(self.lane_bits);
        let mut sums = [T::Accumulator::ZERO; FMA_LINES];
        if self.way[0] == 0 {
            for (k, end) in [(part, head), (tail.wrapping_add(part), k_len)] {
                unroll!();
                // SAFETY: the host has checked the operand.
                let w = unsafe { load_one(self.wide, first.wrapping_add(k as usize), k < end) };
                for line in 0..FMA_LINES {
                    unroll!();
                    let x = self.thin_element(line as u32, if k < end { k } else { u32::MAX });
                    sums[line] = x.mul_add(w, sums[line]);
                }
            }
        }
        self.for_each_round(
            step.wrapping_mul(LOADS as u32),
            #[inline(always)]
            |start| {
                let own = start.wrapping_add(head).wrapping_add(part.wrapping_mul(Self::RUN));
                let k = |at: usize| own.wrapping_add(step.wrapping_mul(at as u32));
                let mut runs = [[0; 4]; LOADS];
                for at in 0..LOADS {
                    unroll!();
                    let index = first.wrapping_add(k(at) as usize);
                    // SAFETY: the host has checked the operand, and a run before the tail is aligned.
                    runs[at] = unsafe { load::<T, true>(self.wide, index, (k(at) < tail).into()) };
                }
                for line in 0..FMA_LINES {
                    unroll!();
                    if line == 0 || (line as u32) < lines {
                        let row = line.wrapping_mul(self.strides[0]);
                        for at in 0..LOADS {
                            unroll!();
                            let index = row.wrapping_add(k(at) as usize);
                            let valid = if k(at) < tail { Self::RUN } else { 0 };
                            // SAFETY: the host has checked the operand.
                            let x = unsafe { load::<T, false>(self.thin, index, valid) };
                            sums[line] = add_products::<T>(&x, &runs[at], sums[line]);
                        }
                    }
                }
            },
        );
        self.put_row_sums(sums, 1_u32.wrapping_shl(self.lane_bits), to);
    }

    /// Adds up the sums of the `lanes` that take each column.
    #[inline(always)]
    fn put_row_sums(
        &self,
        sums: [T::Accumulator; FMA_LINES],
        lanes: u32,
        to: &[Slot<T::Accumulator>; WARP_SUMS],
    ) {
        let ((column, part), columns) = (self.place(), if lanes == 8 { 4 } else { 8 });
        for line in 0..FMA_LINES {
            unroll!();
            let sum = sums[line] + warp::shuffle_xor(sums[line], 1);
            let sum = sum + warp::shuffle_xor(sum, 2);
            let sum = if lanes == 8 { sum + warp::shuffle_xor(sum, 4) } else { sum };
            if part == 0 {
                to[(columns * line + column as usize) % WARP_SUMS].set(sum);
            }
        }
    }

    /// For any other K-major wide operand: `LANES` lanes take each column.
    #[inline(always)]
    pub fn along_rows<const N: usize, const LANES: u32, const IS_ALIGNED: bool>(
        &self,
        to: &[Slot<T::Accumulator>; WARP_SUMS],
    ) {
        let ([lines, columns, k_len], column, part) =
            (self.size, self.lane / LANES, self.lane % LANES);
        let first = (self.left.wrapping_add(column) as usize).wrapping_mul(self.strides[1]);
        let k_len = if column < columns { k_len } else { 0 };
        let mut sums = [T::Accumulator::ZERO; FMA_LINES];
        self.for_each_round(
            N as u32 * LANES * Self::RUN,
            #[inline(always)]
            |start| {
                let k = |at: usize| {
                    start
                        .wrapping_add(part.wrapping_mul(Self::RUN))
                        .wrapping_add(at as u32 * LANES * Self::RUN)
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
                            sums[line] = add_products::<T>(&x, &runs[at], sums[line]);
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
        self.put_row_sums(sums, LANES, to);
    }

    /// For an MN-major wide operand: the lanes that share a row take a stretch of K. For a vector they
    /// take every fourth or eighth row instead, so that a load of narrow rows is contiguous.
    #[inline(always)]
    pub fn down_rows<const IS_VECTOR: bool, const IS_ALIGNED: bool>(
        &self,
        to: &[Slot<T::Accumulator>; WARP_SUMS],
    ) {
        let ([lines, columns, k_len], (row, part)) = (self.size, self.place());
        let column = part.wrapping_mul(Self::RUN);
        let (first, valid) =
            (self.left.wrapping_add(column) as usize, columns.saturating_sub(column));
        let (mut sums, run) = ([[T::Accumulator::ZERO; 8]; FMA_LINES], Self::RUN as usize);
        self.for_each_round(
            (32 * LOADS as u32).wrapping_shr(self.lane_bits),
            #[inline(always)]
            |start| {
                let (apart, step) = match IS_VECTOR {
                    true => (1, 32_u32.wrapping_shr(self.lane_bits)),
                    false => (LOADS as u32, 1),
                };
                let own = start.wrapping_add(row.wrapping_mul(apart));
                let k = |at: usize| own.wrapping_add(step.wrapping_mul(at as u32));
                let mut runs = [[0; 4]; LOADS];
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
                    index = index.wrapping_add(self.strides[1].wrapping_mul(step as usize));
                }
                let mut others = [[0; 4]; FMA_LINES];
                for at in 0..LOADS {
                    unroll!();
                    for line in 0..const { most_lines::<T>(IS_VECTOR) } {
                        unroll!();
                        if !IS_VECTOR && at % run == 0 {
                            others[line] = self.thin_run(line as u32, k(at));
                        }
                        let x = match IS_VECTOR {
                            true => self.thin_element(0, k(at)),
                            false => element::<T>(&others[line], at % run),
                        };
                        for step in 0..run {
                            unroll!();
                            sums[line][step] =
                                x.mul_add(element::<T>(&runs[at], step), sums[line][step]);
                        }
                    }
                }
            },
        );
        for line in 0..const { most_lines::<T>(IS_VECTOR) } {
            unroll!();
            if (line as u32) < lines {
                let first = (line as u32 * Self::RUN).wrapping_shl(self.lane_bits) | column;
                for step in 0..run {
                    unroll!();
                    let sum = sums[line][step] + warp::shuffle_xor(sums[line][step], 16);
                    let sum = sum + warp::shuffle_xor(sum, 8);
                    let other = warp::shuffle_xor(sum, 4);
                    if row == 0 {
                        let sum = if self.lane_bits == 2 { sum + other } else { sum };
                        to[(first as usize | step) % WARP_SUMS].set(sum);
                    }
                }
            }
        }
    }
}
