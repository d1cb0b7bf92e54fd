//! The kernel for lines of a few points that lie side by side.
//!
//! Neighbouring threads take neighbouring lines whole, so it needs no shared memory. A real transform
//! is a complex one of the same length, since the arithmetic is far from the limit.

use super::address::{Batch, Scaling, load_packed, slot, store_packed};
use super::butterfly::{POINTS, Points, butterfly};
use super::float::{Float, zero};
use kernel_runtime::prelude::*;

/// Where one of a thread's points lies in the input or in the output.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// Only a thread with a lower index has it in memory.
    pub end: u64,
    /// The bytes from the start of the thread's first line.
    pub offset: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Short<T> {
    /// It has each thread's first line, with an index for the [`Place`]s.
    pub batch: Batch,
    pub len: usize,
    /// For the input and the output. The points of as many lines as fit follow each other.
    pub places: [[Place; POINTS]; 2],
    /// Whether each has packed points, and not just real parts.
    pub are_packed: [bool; 2],
    /// The sign for each part of the input, or zero for one that is not stored or does not count.
    pub signs: [[T; 2]; POINTS],
    pub scaling: Scaling<T>,
}

/// Lists each length with its two factors.
macro_rules! lengths {
    ($($len:literal = $a:literal * $b:literal),*) => {
        pub(super) const SHORT_LENGTHS: &[usize] = &[$($len),*];

        #[inline(always)]
        fn transform_any<T: Float>(len: usize, points: &mut Points<T>) {
            match len {
                $($len => transform::<T, $len, $a, $b>(points),)*
                _ => {}
            }
        }
    };
}

lengths!(2 = 2 * 1, 3 = 3 * 1, 4 = 4 * 1, 5 = 5 * 1, 6 = 2 * 3, 7 = 7 * 1, 8 = 4 * 2, 16 = 4 * 4);

/// The buffers only order the launch.
///
/// # Safety
///
/// The launch must be allowed to read the first point and each place of the input, and to write
/// each of the output.
#[kernel(fma, unchecked, max_threads = 128, min_blocks = T::MAX_THREADS / 128)]
pub(super) fn fft_short<T: Float>(job: Short<T>, _from: Option<&[T]>, _to: &[Slot<T>]) {
    let thread = thread::global_index() as u64;
    if thread >= job.batch.lines {
        return;
    }
    let ([from, to, index], mut points) = (job.batch.locate(thread), [zero(); POINTS]);
    let [sources, targets] = job.places;
    // A branch would keep the loads from overlapping, so a missing point is read from the first.
    let source =
        |i: usize| from.wrapping_add(if index < sources[i].end { sources[i].offset } else { 0 });
    if job.are_packed[0] {
        for i in 0..POINTS {
            unroll!();
            // SAFETY: the caller's promise.
            points[i] = unsafe { load_packed(source(i)) };
        }
    } else {
        for i in 0..POINTS {
            unroll!();
            // SAFETY: the caller's promise.
            points[i].re = unsafe { slot::<T>(source(i)) }.get();
        }
    }
    for i in 0..POINTS {
        unroll!();
        let (z, [re, im]) = (points[i], job.signs[i]);
        points[i].re = if re == T::zero() { re } else { z.re };
        points[i].im = if im == T::zero() { im } else { z.im * im };
    }
    transform_any(job.len, &mut points);
    let result = |i: usize| job.scaling.output(points[i]);
    // SAFETY: the caller's promise.
    unsafe {
        if job.are_packed[1] {
            for_each_place(&targets, to, index, |i, at| store_packed(at, result(i)));
        } else {
            for_each_place(&targets, to, index, |i, at| slot::<T>(at).set(result(i).re));
        }
    }
}

/// Calls `work` with the number and the address of each place that the thread with `index` has.
#[inline(always)]
fn for_each_place(places: &[Place; POINTS], line: u64, index: u64, work: impl Fn(usize, u64)) {
    for i in 0..POINTS {
        unroll!();
        if index < places[i].end {
            work(i, line.wrapping_add(places[i].offset));
        }
    }
}

/// Transforms each line of `N` = `A` × `B` points.
#[inline(always)]
fn transform<T: Float, const N: usize, const A: usize, const B: usize>(points: &mut Points<T>) {
    for line in 0..POINTS / N {
        unroll!();
        let mut own = [zero(); N];
        for i in 0..N {
            unroll!();
            own[i] = points[line * N + i];
        }
        own = butterfly::<T, N, A, B>(own);
        for i in 0..N {
            unroll!();
            points[line * N + i] = own[i];
        }
    }
}
