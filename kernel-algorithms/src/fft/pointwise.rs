//! The kernel for the steps around transforms that take several passes.

use super::address::{Batch, Format, Scaling, Spectrum, advance, load_packed};
use super::butterfly::{real_at_ends, unfold};
use super::float::{Float, Turn, phasor, zero};
use kernel_runtime::prelude::*;
use num_complex::Complex;

/// The points or pairs that a thread takes, all from one line.
pub(super) const ITEMS: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Copy,
    /// Multiplies point `j` by Bluestein's chirp, which is `j²` of this turn. Points from this
    /// length on are zero.
    Chirp(Turn, usize),
    /// Gives that chirp alone, at the line's start and mirrored at its end.
    MirroredChirp(Turn, usize),
    /// Multiplies packed lines by the one at this address.
    Filter(u64),
    /// [`unfold`], with the roots of this turn.
    Unfold(Turn, Spectrum),
}

#[derive(Clone, Copy)]
pub(super) struct Pointwise<T> {
    /// It has a "line" for each thread, whose index is that of the thread's first point.
    pub batch: Batch,
    pub from: Format,
    pub to: Format,
    pub scaling: Scaling<T>,
    pub operation: Operation,
    pub len: usize,
    /// The points or pairs in a line.
    pub items: usize,
    /// From one of a thread's items to the next.
    pub step: usize,
}

/// The buffers only order the launch.
///
/// # Safety
///
/// The launch must be allowed to read each input line and any filter, and to write each output line.
#[kernel(fma, unchecked, max_threads = 256)]
pub(super) fn fft_pointwise<T: Float>(
    job: Pointwise<T>,
    _filter: Option<&[T]>,
    _from: Option<&[T]>,
    _to: &[Slot<T>],
) {
    let thread = thread::global_index() as u64;
    if thread >= job.batch.lines {
        return;
    }
    let (located, Pointwise { from, to, .. }) = (job.batch.locate(thread), job);
    // SAFETY: the caller's promise, and the formats give the same points.
    unsafe {
        match job.operation {
            // With these constants it is bound by memory, and not by its instructions.
            operation @ Operation::Unfold(..)
                if from.is_plain() && from.reals > job.len && to.is_packed =>
            {
                let all = usize::MAX;
                let from =
                    Format { reals: all, imaginaries: all, period: all, is_packed: true, ..from };
                let to = Format { is_packed: true, ..to };
                run(&Pointwise { from, to, operation, ..job }, located)
            }
            _ => run(&job, located),
        }
    }
}

/// One thread's work, from what [`Batch::locate`] gave it.
///
/// # Safety
///
/// That of [`fft_pointwise`].
#[inline(always)]
unsafe fn run<T: Float>(job: &Pointwise<T>, [from, to, first]: [u64; 3]) {
    let position = |i: usize| advance(first, i as u64, job.step as u64) as usize;
    // SAFETY: the caller's promise.
    let store = |j, z| unsafe { job.to.store(to, j, job.scaling.output(z)) };

    // An item past the last reads the thread's first again, which no other thread writes.
    let own = |i| if position(i) < job.items { position(i) } else { position(0) };
    let mirror = |j: usize| match job.operation {
        Operation::Unfold(_, Spectrum::Output) if j == 0 => 0,
        _ => job.len.wrapping_sub(j),
    };
    let stride = size_of::<[T; 2]>() as u64;
    // SAFETY: the caller's promise.
    let [points, others] = unsafe {
        match job.operation {
            Operation::MirroredChirp(..) => [[zero(); ITEMS]; 2],
            Operation::Copy | Operation::Chirp(..) => [load(&job.from, from, own), [zero(); ITEMS]],
            Operation::Filter(line) => {
                let (filter, points) =
                    (Format { stride, ..job.from }, load_plain(&job.from, from, own));
                [points, load_plain(&filter, line, own)]
            }
            Operation::Unfold(..) => {
                [load(&job.from, from, own), load(&job.from, from, |i| mirror(own(i)))]
            }
        }
    };
    for i in 0..ITEMS {
        unroll!();
        let j = position(i);
        if j >= job.items {
            return;
        }
        let from_end = job.len.wrapping_sub(j);
        let chirp = |turn: Turn, j: usize| phasor::<T>(turn.times(j.wrapping_mul(j) as u64));
        let z = job.from.finish(points[i], j, job.scaling.sign);
        let z = match job.operation {
            Operation::Copy => z,
            Operation::Chirp(turn, len) if j < len => z * chirp(turn, j),
            Operation::MirroredChirp(turn, len) if j.min(from_end) < len => {
                chirp(turn, j.min(from_end))
            }
            Operation::Chirp(..) | Operation::MirroredChirp(..) => zero(),
            Operation::Filter(_) => z * others[i],
            Operation::Unfold(turn, spectrum) => {
                let pair = [z, job.from.finish(others[i], mirror(j), job.scaling.sign)];
                let is_input = spectrum == Spectrum::Input;
                let pair = if is_input { real_at_ends(pair, j == 0) } else { pair };
                let [low, high] = unfold(pair, phasor(turn.times(j as u64)));
                store(from_end, high);
                low
            }
        };
        store(j, z);
    }
}

/// Loads a thread's points, for [`Format::finish`].
///
/// # Safety
///
/// That of [`Format::load_parts`].
#[inline(always)]
unsafe fn load<T: Float>(
    format: &Format,
    line: u64,
    position: impl Fn(usize) -> usize,
) -> [Complex<T>; ITEMS] {
    if format.is_plain() {
        // SAFETY: the caller's promise.
        return unsafe { load_plain(format, line, position) };
    }
    let mut points = [zero(); ITEMS];
    for i in 0..ITEMS {
        unroll!();
        // SAFETY: the caller's promise.
        points[i] = unsafe { format.load_parts(line, position(i)) };
    }
    points
}

/// # Safety
///
/// That of [`load`], and the format must be plain.
#[inline(always)]
unsafe fn load_plain<T: Float>(
    format: &Format,
    line: u64,
    position: impl Fn(usize) -> usize,
) -> [Complex<T>; ITEMS] {
    let mut points = [zero(); ITEMS];
    for i in 0..ITEMS {
        unroll!();
        let j = position(i).min(format.reals.wrapping_sub(1));
        // SAFETY: the caller's promise, and the point is stored.
        points[i] = unsafe { load_packed(advance(line, j as u64, format.stride)) };
    }
    points
}
