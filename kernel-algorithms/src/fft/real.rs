//! The routes of real transforms between global memory and registers, for powers of two.
//!
//! Points `k` and `len - k` of a spectrum are unfolded together, but different threads hold them.
//! So a thread unfolds the lower half of its points, and the upper half goes through shared memory.

use super::address::{advance, load_packed, load_split, store_packed, store_split};
use super::butterfly::{POINTS, Points, real_at_ends, rotate, unfold};
use super::float::{Float, pack, unpack, zero};
use super::tile::{Pass, Seat, Side, Tile};
use kernel_runtime::prelude::*;
use num_complex::Complex;

const HALF: usize = POINTS / 2;

/// Point `len / 2` is its own mirror, so unfolding only conjugates and doubles it.
#[inline(always)]
fn unfold_middle<T: Float>(z: Complex<T>) -> Complex<T> {
    (z + z).conj()
}

impl<T: Float> Tile<'_, T, true> {
    /// Reads a thread's points by [`Route::Split`](super::tile::Route::Split).
    #[inline(always)]
    pub fn load_split(&self, seat: Seat) -> Points<T> {
        let Pass { from: Side { format, step, .. }, scaling, .. } = self.pass;
        let first = advance(self.source(seat.line), seat.at.into(), format.stride);
        let mut points = [zero(); POINTS];
        for i in 0..POINTS {
            unroll!();
            // SAFETY: `new` was promised that both parts of each point are stored.
            let z = unsafe { load_split(advance(first, i as u64, *step), format.to_imaginary) };
            points[i] = scaling.input(z);
        }
        points
    }

    /// The reverse of [`load_split`](Self::load_split).
    #[inline(always)]
    pub fn store_split(&self, seat: Seat, points: &Points<T>) {
        let Pass { to: Side { format, step, .. }, scaling, .. } = self.pass;
        if seat.line >= self.lines {
            return;
        }
        let first = advance(self.located(seat.line, 1), seat.at.into(), format.stride);
        for i in 0..POINTS {
            unroll!();
            let (address, z) = (advance(first, i as u64, *step), scaling.output(points[i]));
            // SAFETY: as above.
            unsafe { store_split(address, format.to_imaginary, z) };
        }
    }

    /// The position that is unfolded with a thread's `i`th.
    #[inline(always)]
    fn mirror(&self, seat: Seat, i: usize) -> u32 {
        self.offset(POINTS - i).wrapping_sub(seat.at)
    }

    /// The addresses of a thread's `i`th point and of its mirror, in the spectrum at `line`.
    #[inline(always)]
    fn pair(&self, side: &Side, line: u64, seat: Seat, i: usize) -> [u64; 2] {
        let low = advance(line, seat.at.into(), side.format.stride);
        let high = advance(line, self.mirror(seat, 0).into(), side.format.stride);
        [advance(low, i as u64, side.step), advance(high, i as u64, side.step.wrapping_neg())]
    }

    /// Reads a thread's points by [`Route::Spectrum`](super::tile::Route::Spectrum), and waits for
    /// the block.
    #[inline(always)]
    pub fn load_spectrum(&self, seat: Seat) -> Points<T> {
        let (Pass { from, scaling, .. }, line) = (self.pass, self.source(seat.line));
        // SAFETY: `new` was promised that a spectrum is packed and whole.
        let load = |address| scaling.input(unsafe { load_packed(address) });
        let mut pairs = [[zero(); 2]; HALF];
        for i in 0..HALF {
            unroll!();
            let [low, high] = self.pair(from, line, seat, i);
            pairs[i] = [load(low), load(high)];
        }
        let middle = load(advance(line, HALF as u64, from.step));
        pairs[0] = real_at_ends(pairs[0], seat.at as usize);

        let (root, mut points) = (self.unfold_root(seat.at), [zero(); POINTS]);
        for i in 0..HALF {
            unroll!();
            let [low, high] = unfold(pairs[i], rotate::<T, { 2 * POINTS }>(root, i));
            // Point 0 has no mirror in the line, so its thread takes the middle.
            let (at, high) = if i == 0 && seat.at == 0 {
                (self.offset(HALF), unfold_middle(middle))
            } else {
                (self.mirror(seat, i), high)
            };
            self.points[self.index(seat.line, at)].set(pack(high));
            points[i] = low;
        }
        block::sync();
        self.read_own(seat, HALF, &mut points);
        points
    }

    /// The reverse of [`load_spectrum`](Self::load_spectrum).
    #[inline(always)]
    pub fn store_spectrum(&self, seat: Seat, points: &Points<T>) {
        let (Pass { to, scaling, len, .. }, root) = (self.pass, self.unfold_root(seat.at));
        let own = self.from(seat.line, seat.at);
        for i in HALF..POINTS {
            unroll!();
            // Each thread overwrites only what it has itself just read.
            own[Self::padded(self.offset(i)) as usize].set(pack(points[i]));
        }
        block::sync();
        if seat.line >= self.lines {
            return;
        }
        let mut mirrors = [zero(); HALF];
        for i in 0..HALF {
            unroll!();
            let at = self.mirror(seat, i);
            let at = if i == 0 { at.min(len.value.wrapping_sub(1)) } else { at };
            mirrors[i] = unpack(self.points[self.index(seat.line, at)].get());
        }
        let line = self.located(seat.line, 1);
        // SAFETY: `new` was promised that a spectrum is packed and whole.
        let store = |address, z| unsafe { store_packed(address, scaling.output(z)) };
        if seat.at == 0 {
            mirrors[0] = points[0];
            store(advance(line, HALF as u64, to.step), unfold_middle(points[HALF]));
        }
        for i in 0..HALF {
            unroll!();
            let [low, high] = unfold([points[i], mirrors[i]], rotate::<T, { 2 * POINTS }>(root, i));
            let [to_low, to_high] = self.pair(to, line, seat, i);
            store(to_low, low);
            store(to_high, high);
        }
    }
}
