//! A block's tile of lines, and its ways in from global memory and out again.
//!
//! Each side is either *direct* or *staged*. On a direct side a thread moves 16 points of one line
//! between global memory and its registers. On a staged side the block moves the tile between
//! global and shared memory in the order of its addresses, which suits short lines and any format.

use super::address::{Batch, Format, Scaling, Spectrum, advance, slot};
use super::butterfly::{POINTS, Points, unfold};
use super::float::{Float, Packed, Turn, pack, phasor, unpack, zero};
use kernel_runtime::DynamicShared;
use kernel_runtime::prelude::*;
use num_complex::Complex;

/// The shared memory that a line takes besides its points.
pub(super) const LINE_BYTES: usize = size_of::<[u64; 3]>();

/// The loads that a thread starts at once on a staged side.
const STAGED_POINTS: usize = 8;
/// The same for pairs. A thread has just over eight, which so take two rounds.
const STAGED_PAIRS: usize = 5;

/// Divides by multiplying. The number times the divisor must be below 2³¹.
#[derive(Clone, Copy)]
pub(super) struct Divider {
    pub value: u32,
    reciprocal: u32,
}

impl Divider {
    pub fn new(value: usize) -> Self {
        Self { value: value as u32, reciprocal: (1_u32 << 31).div_ceil(value as u32) }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(self, number: u32) -> (u32, u32) {
        let quotient = math::umulhi(number << 1, self.reciprocal);
        (quotient, number.wrapping_sub(quotient.wrapping_mul(self.value)))
    }
}

/// `&all[start..]`, for a `start` below the length. The option `unchecked` drops the check of an
/// index but not that of a range, so the first is there to prove the second.
#[inline(always)]
pub(super) fn suffix<E>(all: &[E], start: usize) -> &[E] {
    let _first = &all[start];
    &all[start..]
}

/// The input or the output of a pass.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub format: Format,
    pub is_direct: bool,
    /// How many lines interleave in memory, and so go to neighbouring threads.
    pub group: Divider,
    /// The points or pairs of a line that are staged.
    pub items: Divider,
}

impl Side {
    /// The line and the position of the `index`th item in memory, if each line has `items`.
    #[inline(always)]
    fn split(&self, index: u32, items: Divider) -> Seat {
        let (rest, low) = self.group.divide(index);
        let (high, at) = items.divide(rest);
        Seat { line: high.wrapping_mul(self.group.value).wrapping_add(low), at }
    }
}

/// One launch, which transforms each line of a batch.
#[derive(Clone, Copy)]
pub(super) struct Pass<T> {
    pub batch: Batch,
    pub from: Side,
    pub to: Side,
    pub scaling: Scaling<T>,
    /// Point `j` of the line with index `k` is first turned by `j × k` of these. It needs a direct
    /// input.
    pub twiddle: Option<Turn>,
    pub spectrum: Spectrum,
    /// Where the table has the roots for [`unfold`].
    pub unfold_roots: u32,
    /// The points in a line.
    pub len: u32,
    pub lines_per_tile: u32,
    pub threads_per_line: Divider,
    /// From one line to the next in shared memory, in points.
    pub pitch: u32,
}

/// A line of the tile, and a position in it. A thread holds the points from `at` on, in steps of
/// [`Pass::threads_per_line`].
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub line: u32,
    pub at: u32,
}

/// A block's lines. If `PADDED`, shared memory has a gap after each 16 points.
pub(super) struct Tile<'a, T: Float, const PADDED: bool> {
    pub pass: &'a Pass<T>,
    pub table: &'a [Packed<T>],
    pub points: &'a [Slot<Packed<T>>],
    /// What [`Batch::locate`] gives for each line.
    located: &'a [Slot<[u64; 3]>],
    /// The last tile may have fewer than the others.
    pub lines: u32,
}

impl<'a, T: Float, const PADDED: bool> Tile<'a, T, PADDED> {
    /// Locates the block's lines, and waits for the block.
    ///
    /// # Safety
    ///
    /// The launch must be allowed to read each input line of `pass` and to write each output line.
    /// A direct side must be packed.
    #[inline(always)]
    pub unsafe fn new(
        pass: &'a Pass<T>,
        table: &'a [Packed<T>],
        memory: &'a DynamicShared,
    ) -> Self {
        let points = memory.take(pass.lines_per_tile.wrapping_mul(pass.pitch) as usize);
        let located = memory.take::<[u64; 3]>(pass.lines_per_tile as usize);
        let first = u64::from(block::idx().x).wrapping_mul(pass.lines_per_tile.into());
        let lines = pass.batch.lines.wrapping_sub(first).min(pass.lines_per_tile.into()) as u32;
        let mut line = thread::idx().x;
        while line < lines {
            unroll!(1);
            located[line as usize].set(pass.batch.locate(first.wrapping_add(line.into())));
            line = line.wrapping_add(block::dim().x);
        }
        block::sync();
        Self { pass, table, points, located, lines }
    }

    /// This thread's seat, such that a warp's accesses to `side` coalesce.
    #[inline(always)]
    pub fn seat(&self, side: &Side) -> Seat {
        side.split(thread::idx().x, self.pass.threads_per_line)
    }

    #[inline(always)]
    pub fn padded(at: u32) -> u32 {
        if PADDED { at.wrapping_add(at / POINTS as u32) } else { at }
    }

    #[inline(always)]
    fn index(&self, line: u32, at: u32) -> usize {
        line.wrapping_mul(self.pass.pitch).wrapping_add(Self::padded(at)) as usize
    }

    /// The shared memory from a point on.
    #[inline(always)]
    pub fn from(&self, line: u32, at: u32) -> &'a [Slot<Packed<T>>] {
        suffix(self.points, self.index(line, at))
    }

    /// How far a thread's `i`th point lies from its first.
    #[inline(always)]
    pub fn offset(&self, i: usize) -> u32 {
        self.pass.threads_per_line.value.wrapping_mul(i as u32)
    }

    /// The bound on [`offset`](Self::offset) for points among the first `len` of their line.
    #[inline(always)]
    fn room(&self, seat: Seat, len: usize) -> u32 {
        let len = len.min(self.pass.len as usize) as u32;
        if seat.line < self.lines { len.saturating_sub(seat.at) } else { 0 }
    }

    /// One of the results of [`Batch::locate`]. A line past the last gets those of the last.
    #[inline(always)]
    fn located(&self, line: u32, which: usize) -> u64 {
        self.located[line.min(self.lines.wrapping_sub(1)) as usize][which].get()
    }

    /// Reads a thread's points from a direct input.
    #[inline(always)]
    pub fn load(&self, seat: Seat) -> Points<T> {
        let Pass { from: Side { format, .. }, scaling, twiddle, .. } = self.pass;
        let (room, mut points) = (self.room(seat, format.reals), [zero(); POINTS]);
        let step = format.stride.wrapping_mul(self.offset(1).into());
        let mut address = advance(self.located(seat.line, 0), seat.at.into(), format.stride);
        for i in 0..POINTS {
            unroll!();
            if self.offset(i) < room {
                // SAFETY: the point is stored, and `new` was promised that it is packed.
                points[i] = unpack(unsafe { slot::<Packed<T>>(address) }.get());
            }
            address = address.wrapping_add(step);
        }
        match twiddle {
            Some(turn) => self.twiddle(&mut points, seat, *turn),
            None => {
                for i in 0..POINTS {
                    unroll!();
                    points[i].im = points[i].im * scaling.sign;
                }
            }
        }
        points
    }

    /// Applies the twiddle factors between two passes. Each is a product of two of seven phasors,
    /// since a table would be as large as the data.
    #[inline(always)]
    fn twiddle(&self, points: &mut Points<T>, seat: Seat, turn: Turn) {
        let index = self.located(seat.line, 2);
        let first = turn.times(index.wrapping_mul(seat.at.into()));
        let step = turn.times(index.wrapping_mul(self.offset(1).into()));
        let mut high = [zero(); 4];
        for i in 1..4 {
            unroll!();
            high[i] = phasor::<T>(step.wrapping_mul(4 * i as u64));
        }
        for low in 0..4 {
            unroll!();
            let factor = phasor::<T>(advance(first, low as u64, step));
            points[low] = points[low] * factor;
            for i in 1..4 {
                unroll!();
                points[4 * i + low] = points[4 * i + low] * (factor * high[i]);
            }
        }
    }

    /// Writes a thread's points to a direct output.
    #[inline(always)]
    pub fn store(&self, seat: Seat, points: &Points<T>) {
        let Pass { to: Side { format, .. }, scaling, .. } = self.pass;
        let room = self.room(seat, format.reals);
        let step = format.stride.wrapping_mul(self.offset(1).into());
        let mut address = advance(self.located(seat.line, 1), seat.at.into(), format.stride);
        for i in 0..POINTS {
            unroll!();
            if self.offset(i) < room {
                // SAFETY: the point is stored, and `new` was promised that it is packed.
                unsafe { slot::<Packed<T>>(address) }.set(pack(scaling.output(points[i])));
            }
            address = address.wrapping_add(step);
        }
    }

    /// Reads a thread's points from shared memory. Those past the line's end are zero.
    #[inline(always)]
    pub fn gather(&self, seat: Seat) -> Points<T> {
        let (room, own) = (self.room(seat, usize::MAX), self.from(seat.line, seat.at));
        let mut points = [zero(); POINTS];
        for i in 0..POINTS {
            unroll!();
            if self.offset(i) < room {
                points[i] = unpack(own[Self::padded(self.offset(i)) as usize].get());
            }
        }
        points
    }

    /// The reverse of [`gather`](Self::gather).
    #[inline(always)]
    pub fn scatter(&self, seat: Seat, points: &Points<T>) {
        let (room, own) = (self.room(seat, usize::MAX), self.from(seat.line, seat.at));
        for i in 0..POINTS {
            unroll!();
            if self.offset(i) < room {
                own[Self::padded(self.offset(i)) as usize].set(pack(points[i]));
            }
        }
    }

    /// Calls `load` for `N` of this thread's items of the input, then `keep` for each, and so on.
    #[inline(always)]
    fn stage<V: Copy, const N: usize>(
        &self,
        mut values: [V; N],
        load: impl Fn(u64, usize) -> V,
        keep: impl Fn(Seat, V),
    ) {
        let (side, mut index) = (&self.pass.from, thread::idx().x);
        while index < self.pass.lines_per_tile.wrapping_mul(side.items.value) {
            unroll!(1);
            let mut seats = [Seat { line: 0, at: 0 }; N];
            for i in 0..N {
                unroll!();
                seats[i] = side.split(index, side.items);
                values[i] = load(self.located(seats[i].line, 0), seats[i].at as usize);
                index = index.wrapping_add(block::dim().x);
            }
            for i in 0..N {
                unroll!();
                if seats[i].line < self.lines {
                    keep(seats[i], values[i]);
                }
            }
        }
    }

    /// Copies a staged input to shared memory.
    #[inline(always)]
    pub fn stage_in(&self) {
        let Pass { from: Side { format, .. }, scaling, len, .. } = self.pass;
        // SAFETY: `stage` gives the addresses of input lines.
        let load = |line, j| unsafe { format.load::<T>(line, j) };
        let set = |line, at, z| self.points[self.index(line, at)].set(pack(z));
        if self.pass.spectrum != Spectrum::Input {
            return self.stage([zero(); STAGED_POINTS], load, |Seat { line, at }, z| {
                set(line, at, format.finish(z, at as usize, scaling.sign));
            });
        }
        let load = |line, k| [load(line, k), load(line, (*len as usize).wrapping_sub(k))];
        self.stage([[zero(); 2]; STAGED_PAIRS], load, |Seat { line, at }, pair| {
            let [low, high] = unfold(scaling.spectrum(pair, at as usize), self.unfold_root(at));
            set(line, at, low);
            if at != 0 {
                set(line, len.wrapping_sub(at), high);
            }
        });
    }

    #[inline(always)]
    fn unfold_root(&self, k: u32) -> Complex<T> {
        unpack(self.table[self.pass.unfold_roots.wrapping_add(k) as usize])
    }

    /// Calls `write` with the address of the line and the seat of each of this thread's items of
    /// the output.
    #[inline(always)]
    fn unstage(&self, write: impl Fn(u64, Seat)) {
        let (side, mut index) = (&self.pass.to, thread::idx().x);
        while index < self.pass.lines_per_tile.wrapping_mul(side.items.value) {
            unroll!(2);
            let seat = side.split(index, side.items);
            if seat.line < self.lines {
                write(self.located[seat.line as usize][1].get(), seat);
            }
            index = index.wrapping_add(block::dim().x);
        }
    }

    /// Copies shared memory to a staged output.
    #[inline(always)]
    pub fn stage_out(&self) {
        let Pass { to: Side { format, .. }, scaling, len, .. } = self.pass;
        // SAFETY: `unstage` gives the addresses of output lines.
        let store = |to, at: u32, z| unsafe { format.store(to, at as usize, scaling.output(z)) };
        let get = |line, at| unpack(self.points[self.index(line, at)].get());
        if self.pass.spectrum != Spectrum::Output {
            return self.unstage(|to, Seat { line, at }| store(to, at, get(line, at)));
        }
        self.unstage(|to, Seat { line, at }| {
            let mirror = len.wrapping_sub(at);
            let pair = [get(line, at), get(line, if at == 0 { 0 } else { mirror })];
            let [low, high] = unfold(pair, self.unfold_root(at));
            store(to, at, low);
            store(to, mirror, high);
        });
    }
}
