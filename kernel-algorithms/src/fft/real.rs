//! The routes of real transforms between global memory and registers, for powers of two.
//!
//! Points `k` and `len - k` of a spectrum are unfolded together, but different threads hold them.
//! So a thread unfolds the lower half of its points, and passes on the upper half.
//! Point `len / 2` is its own mirror, so unfolding only conjugates and doubles it.

use super::address::{LinePairs, advance, load_packed, load_split, store_packed, store_split};
use super::butterfly::{POINTS, Points, real_at_ends, rotate, unfold};
use super::float::{Float, pack, phasor, unpack, zero};
use super::tile::{Pass, Seat, Side, Tile};
use kernel_runtime::prelude::*;
use num_complex::Complex;

const HALF: usize = POINTS / 2;

/// The point that is unfolded with a thread's first. Those for its others lie before it.
struct Mirror<T> {
    seat: Seat,
    /// How many bytes nearer it lies in the spectrum than if the line were the whole transform.
    back: u64,
    /// Whether the two are the spectrum's first and last points.
    is_end: bool,
    /// The root that [`unfold`] takes for them.
    root: Complex<T>,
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

    #[inline(always)]
    fn mirror(&self, seat: Seat) -> Mirror<T> {
        let (at, root) = (self.offset(POINTS).wrapping_sub(seat.at), self.unfold_root(seat.at));
        let own = Mirror { seat: Seat { at, ..seat }, back: 0, is_end: seat.at == 0, root };
        let Some(LinePairs { lines, turn }) = self.pass.pairs else { return own };
        let index = self.located(self.clamped(seat.line), 2) as u32;
        let line = seat.line ^ u32::from(index & (lines / 2).wrapping_sub(1) != 0);
        Mirror {
            seat: Seat { line, at: at.wrapping_sub((index != 0).into()) },
            back: u64::from(index).wrapping_mul(2 * size_of::<[T; 2]>() as u64),
            is_end: own.is_end && index == 0,
            root: root * phasor::<T>(turn.times(index.into())),
        }
    }

    /// The addresses of a thread's first point and of its mirror, in the spectrum at `line`.
    #[inline(always)]
    fn pair(&self, side: &Side, line: u64, seat: Seat, mirror: &Mirror<T>) -> [u64; 2] {
        let (stride, from_end) = (side.format.stride, self.offset(POINTS).wrapping_sub(seat.at));
        let high = advance(line.wrapping_sub(mirror.back), from_end.into(), stride);
        [advance(line, seat.at.into(), stride), high]
    }

    /// The seat that puts each thread's mirror 16 lanes away from it. Positions 0 and half way mirror
    /// themselves, and make the first pair.
    #[inline(always)]
    pub fn facing_mirror(&self, seat: Seat) -> Seat {
        let (threads, pair) = (self.offset(1), (seat.at & 15) | (seat.at >> 5 << 4));
        let upper = if pair == 0 { threads / 2 } else { threads.wrapping_sub(pair) };
        Seat { at: if seat.at & 16 == 0 { pair } else { upper }, ..seat }
    }

    /// Reads a thread's points by [`Route::Spectrum`](super::tile::Route::Spectrum). If the pass
    /// shuffles, the seat must be [`facing_mirror`](Self::facing_mirror). If not, it waits for the block.
    #[inline(always)]
    pub fn load_spectrum(&self, seat: Seat) -> Points<T> {
        let (from, line, mirror) = (&self.pass.from, self.source(seat.line), self.mirror(seat));
        let [low, high] = self.pair(from, line, seat, &mirror);
        // SAFETY: `new` was promised that a spectrum is packed and whole.
        let load = |address| unsafe { load_packed::<T>(address) };
        let mut pairs = [[zero(); 2]; HALF];
        for i in 0..HALF {
            unroll!();
            let offset = from.step.wrapping_mul(i as u64);
            pairs[i] = [load(low.wrapping_add(offset)), load(high.wrapping_sub(offset))];
        }
        let middle = load(advance(line, HALF as u64, from.step));
        pairs[0] = real_at_ends(pairs[0], mirror.is_end);

        let (mut points, mut mirrors) = ([zero(); POINTS], [middle + middle; HALF + 1]);
        for i in 0..HALF {
            unroll!();
            // Only an inverse reads a spectrum, so it is always conjugated.
            let pair = [pairs[i][0].conj(), pairs[i][1].conj()];
            [points[i], mirrors[i]] = unfold(pair, rotate::<T, { 2 * POINTS }>(mirror.root, i));
        }
        // Point 0 has no mirror in the line, so its thread passes on the middle in place of one.
        if self.pass.shuffles {
            let is_own = seat.at & (self.offset(1) / 2).wrapping_sub(1) == 0;
            let lane = warp::lane() ^ if is_own { 0 } else { 16 };
            for i in 0..HALF {
                unroll!();
                let z = if mirror.is_end { mirrors[i + 1] } else { mirrors[i] };
                points[POINTS - 1 - i] = unpack(warp::shuffle(pack(z), lane));
            }
            return points;
        }
        for i in 0..HALF {
            unroll!();
            let (at, z) = if i == 0 && mirror.is_end {
                (self.offset(HALF), mirrors[HALF])
            } else {
                (mirror.seat.at.wrapping_sub(self.offset(i)), mirrors[i])
            };
            self.points[self.index(mirror.seat.line, at)].set(pack(z));
        }
        block::sync();
        self.read_own(seat, HALF, &mut points);
        points
    }

    /// The reverse of [`load_spectrum`](Self::load_spectrum).
    #[inline(always)]
    pub fn store_spectrum(&self, seat: Seat, points: &Points<T>) {
        let (Pass { to, scaling, len, .. }, own) = (self.pass, self.from(seat.line, seat.at));
        for i in HALF..POINTS {
            unroll!();
            // Each thread overwrites only what it has itself just read.
            own[Self::padded(self.offset(i)) as usize].set(pack(points[i]));
        }
        block::sync();
        if seat.line >= self.lines {
            return;
        }
        let mirror = self.mirror(seat);
        let mut mirrors = [zero(); HALF];
        for i in 0..HALF {
            unroll!();
            let at = mirror.seat.at.wrapping_sub(self.offset(i));
            let at = if i == 0 { at.min(len.value.wrapping_sub(1)) } else { at };
            mirrors[i] = unpack(self.points[self.index(mirror.seat.line, at)].get());
        }
        let line = self.located(seat.line, 1);
        // SAFETY: `new` was promised that a spectrum is packed and whole.
        let store = |address, z| unsafe { store_packed(address, scaling.output(z)) };
        if mirror.is_end {
            mirrors[0] = points[0];
            store(advance(line, HALF as u64, to.step), (points[HALF] + points[HALF]).conj());
        }
        let [to_low, to_high] = self.pair(to, line, seat, &mirror);
        for i in 0..HALF {
            unroll!();
            let root = rotate::<T, { 2 * POINTS }>(mirror.root, i);
            let [low, high] = unfold([points[i], mirrors[i]], root);
            let offset = to.step.wrapping_mul(i as u64);
            store(to_low.wrapping_add(offset), low);
            store(to_high.wrapping_sub(offset), high);
        }
    }
}
