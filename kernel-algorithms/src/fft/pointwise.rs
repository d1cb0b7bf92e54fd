//! The kernel for the steps around transforms that take several passes.

use super::address::{Batch, Format, Scaling, Spectrum, advance, slot};
use super::butterfly::unfold;
use super::float::{Float, Packed, Turn, phasor, unpack, zero};
use kernel_runtime::prelude::*;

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
    /// Multiplies by the packed line at this address.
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
    let [from, to, first] = job.batch.locate(thread);
    let position = |i: usize| advance(first, i as u64, job.step as u64) as usize;
    // SAFETY: the caller's promise.
    let load = |j| unsafe { job.from.load::<T>(from, j) };
    // SAFETY: the caller's promise.
    let store = |j, z| unsafe { job.to.store(to, j, job.scaling.output(z)) };

    let mut pairs = [[zero(); 2]; ITEMS];
    for i in 0..ITEMS {
        unroll!();
        let j = position(i);
        if j < job.items {
            pairs[i][0] = load(j);
            pairs[i][1] = match job.operation {
                Operation::Unfold(_, Spectrum::Output) if j == 0 => pairs[i][0],
                Operation::Unfold(..) => load(job.len.wrapping_sub(j)),
                Operation::Filter(line) => {
                    let address = advance(line, j as u64, size_of::<[T; 2]>() as u64);
                    // SAFETY: the caller's promise.
                    unpack(unsafe { slot::<Packed<T>>(address) }.get())
                }
                _ => zero(),
            };
        }
    }
    for i in 0..ITEMS {
        unroll!();
        let (j, pair) = (position(i), pairs[i]);
        if j >= job.items {
            return;
        }
        let mirror = job.len.wrapping_sub(j);
        let chirp = |turn: Turn, j: usize| phasor::<T>(turn.times(j.wrapping_mul(j) as u64));
        let z = job.from.finish(pair[0], j, job.scaling.sign);
        let z = match job.operation {
            Operation::Copy => z,
            Operation::Chirp(turn, len) if j < len => z * chirp(turn, j),
            Operation::MirroredChirp(turn, len) if j.min(mirror) < len => {
                chirp(turn, j.min(mirror))
            }
            Operation::Chirp(..) | Operation::MirroredChirp(..) => zero(),
            Operation::Filter(_) => z * pair[1],
            Operation::Unfold(turn, spectrum) => {
                let is_input = spectrum == Spectrum::Input;
                let pair = if is_input { job.scaling.spectrum(pair, j) } else { pair };
                let [low, high] = unfold(pair, phasor(turn.times(j as u64)));
                store(mirror, high);
                low
            }
        };
        store(j, z);
    }
}
