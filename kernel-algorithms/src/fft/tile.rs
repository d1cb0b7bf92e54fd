//! A block's tile of lines, and its ways in from global memory and out again.

use super::address::{Batch, Format, LinePairs, Scaling, Spectrum};
use super::address::{advance, load_packed, store_packed};
use super::butterfly::{POINTS, Points};
use super::float::{Float, Packed, Turn, pack, phasor, unpack, zero};
use super::prefetch::Prefetch;
use kernel_runtime::prelude::*;
use kernel_runtime::{DynamicShared, ptx};

/// The shared memory that a line takes besides its points.
pub(super) const LINE_BYTES: usize = size_of::<[u64; 3]>();

/// Divides numbers below 2¹⁵, which is twice the points of the largest tile, in 32 bits.
#[derive(Clone, Copy)]
pub(super) struct Divider {
    pub value: u32,
    /// With this, the remainder takes one instruction.
    negated: u32,
    reciprocal: u32,
    shift: u32,
}

impl Divider {
    pub fn new(value: usize) -> Self {
        let (value, shift) = (value as u32, 15 + value.next_power_of_two().ilog2());
        Self {
            value,
            negated: value.wrapping_neg(),
            reciprocal: (1_u32 << shift).div_ceil(value),
            shift,
        }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(self, number: u32) -> (u32, u32) {
        let quotient = number.wrapping_mul(self.reciprocal).wrapping_shr(self.shift);
        (quotient, number.wrapping_add(quotient.wrapping_mul(self.negated)))
    }
}

/// `&all[start..]`, for a `start` below the length. The option `unchecked` drops the check of an
/// index but not that of a range, so the first is there to prove the second.
#[inline(always)]
pub(super) fn suffix<E>(all: &[E], start: usize) -> &[E] {
    let _first = &all[start];
    &all[start..]
}

/// Hides an index or a stride from LLVM, in a loop that runs only a few times. It would otherwise
/// prepare each address ahead of the loop, and spill them.
#[inline(always)]
pub(super) fn opaque(index: u32) -> u32 {
    let same;
    // SAFETY: it only computes.
    unsafe {
        ptx!("mov.b32 {}, {};", out(reg) same, in(reg) index, options(nomem), simulator { same = index });
    }
    same
}

/// Runs `$body` with `$name` as the constant that `$value` equals, which must be one of those listed.
/// A constant stride makes each access to shared memory one instruction, in place of four.
macro_rules! with_constant {
    ($name:ident = $value:expr, [$($each:literal),*], $last:literal, $body:block) => {
        match $value {
            $($each => with_constant!($name, $each, $body),)*
            _ => with_constant!($name, $last, $body),
        }
    };
    ($name:ident, $constant:literal, $body:block) => {{
        const $name: u32 = $constant;
        $body
        // LLVM would otherwise merge the arms' accesses again.
        opaque($name);
    }};
}

/// How a side moves to or from global memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// A thread moves 16 packed points of one line, to or from its registers.
    Direct,
    /// The same for points whose two parts lie apart. Only for whole lines of a power of two.
    Split,
    /// The same for a packed spectrum, which is unfolded on the way. Only for a power of two.
    Spectrum,
    /// The tile is one run of packed points, which the block copies to or from shared memory.
    Contiguous,
    /// The block moves the tile to or from shared memory in the order of its addresses, which suits
    /// short lines and any format.
    Staged,
}

/// The input or the output of a pass.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub format: Format,
    pub route: Route,
    /// The bytes from one of a thread's points to the next.
    pub step: u64,
    /// How many lines interleave in memory, and so go to neighbouring threads.
    pub group: Divider,
    /// The points or pairs of a line that are staged.
    pub items: Divider,
}

impl Side {
    /// The line and the position of the `index`th item in memory, if each line has `items`.
    #[inline(always)]
    pub fn split(&self, index: u32, items: Divider) -> Seat {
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
    /// It needs [`Route::Spectrum`] with no gap between points, and an even count of lines in a tile.
    pub pairs: Option<LinePairs>,
    /// Whether an input by [`Route::Spectrum`] needs no shared memory. Each line must then have whole
    /// warps to itself, and there must be no `pairs`.
    pub shuffles: bool,
    /// Where the table has the roots for [`unfold`](super::butterfly::unfold).
    pub unfold_roots: u32,
    /// The points in a line.
    pub len: Divider,
    pub lines_per_tile: u32,
    /// How many of those need their addresses: only the first, if both sides are contiguous.
    pub located_lines: u32,
    pub prefetch: Option<Prefetch>,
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
    /// Each side must suit its route, a spectrum must be packed and whole, and the input must store at
    /// least one point. The block must have a thread for each 16 points.
    #[inline(always)]
    pub unsafe fn new(
        pass: &'a Pass<T>,
        table: &'a [Packed<T>],
        memory: &'a DynamicShared,
    ) -> Self {
        let points = memory.take(pass.lines_per_tile.wrapping_mul(pass.pitch) as usize);
        let located = memory.take::<[u64; 3]>(pass.located_lines as usize);
        let first = u64::from(block::idx().x).wrapping_mul(pass.lines_per_tile.into());
        let lines = pass.batch.lines.wrapping_sub(first).min(pass.lines_per_tile.into()) as u32;
        let mut line = thread::idx().x;
        while line < lines.min(pass.located_lines) {
            unroll!(1);
            line = opaque(line);
            let nth = first.wrapping_add(line.into());
            let number = pass.pairs.map_or(nth, |pairs| pairs.line(nth));
            located[line as usize].set(pass.batch.locate(number));
            line = line.wrapping_add(block::dim().x);
        }
        if let Some(prefetch) = pass.prefetch {
            prefetch.run(&pass.batch);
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
    pub fn index(&self, line: u32, at: u32) -> usize {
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

    /// Whether all of each thread's points are among the first `len` of their line.
    #[inline(always)]
    fn is_full(&self, len: u32) -> bool {
        self.offset(POINTS) <= len
    }

    /// How many points of each line `side` has in memory.
    #[inline(always)]
    fn stored(&self, side: &Side) -> u32 {
        side.format.reals.min(self.pass.len.value as usize) as u32
    }

    /// `line`, or the last if it is past that.
    #[inline(always)]
    pub fn clamped(&self, line: u32) -> u32 {
        line.min(self.lines.wrapping_sub(1))
    }

    /// One of the results of [`Batch::locate`].
    #[inline(always)]
    pub fn located(&self, line: u32, which: usize) -> u64 {
        self.located[line as usize][which].get()
    }

    /// The address of a line of the input, or of the last if the tile has no such line.
    #[inline(always)]
    pub fn source(&self, line: u32) -> u64 {
        self.located(self.clamped(line), 0)
    }

    /// Reads a thread's points from a direct input. A branch would keep the loads from overlapping,
    /// so points past the line's end repeat its last, and lines past the last repeat that one.
    #[inline(always)]
    pub fn load(&self, seat: Seat) -> Points<T> {
        let Pass { from: Side { format, step, .. }, scaling, twiddle, .. } = self.pass;
        let (line, stored) = (self.source(seat.line), self.stored(&self.pass.from));
        let mut points = [zero(); POINTS];
        if self.is_full(stored) {
            let first = advance(line, seat.at.into(), format.stride);
            for i in 0..POINTS {
                unroll!();
                // SAFETY: the point is stored, and `new` was promised that it is packed.
                points[i] = unsafe { load_packed(advance(first, i as u64, *step)) };
            }
        } else {
            for i in 0..POINTS {
                unroll!();
                let at = seat.at.wrapping_add(self.offset(i)).min(stored.wrapping_sub(1));
                // SAFETY: as above.
                points[i] = unsafe { load_packed(advance(line, at.into(), format.stride)) };
            }
        }
        if stored < self.pass.len.value {
            for i in 0..POINTS {
                unroll!();
                if seat.at.wrapping_add(self.offset(i)) >= stored {
                    points[i] = zero();
                }
            }
        }
        match twiddle {
            Some(turn) => self.twiddle(&mut points, seat, *turn),
            None => {
                for i in 0..POINTS {
                    unroll!();
                    points[i] = scaling.input(points[i]);
                }
            }
        }
        points
    }

    /// Applies the twiddle factors between two passes. Each is a product of two of seven phasors,
    /// since a table would be as large as the data.
    #[inline(always)]
    fn twiddle(&self, points: &mut Points<T>, seat: Seat, turn: Turn) {
        let index = self.located(self.clamped(seat.line), 2);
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
            for i in 1..4 {
                unroll!();
                points[4 * i + low] = points[4 * i + low] * (factor * high[i]);
            }
            points[low] = points[low] * factor;
        }
    }

    /// Writes a thread's points to a direct output.
    #[inline(always)]
    pub fn store(&self, seat: Seat, points: &Points<T>) {
        let Pass { to: Side { format, step, .. }, scaling, .. } = self.pass;
        let (line, stored) = (self.located(self.clamped(seat.line), 1), self.stored(&self.pass.to));
        let first = advance(line, seat.at.into(), format.stride);
        self.for_each_point(seat, stored, |i| {
            // SAFETY: the point is stored, and `new` was promised that it is packed.
            unsafe { store_packed(advance(first, i as u64, *step), scaling.output(points[i])) }
        });
    }

    /// Calls `work` for each of a thread's points that is among the first `len` of its line.
    #[inline(always)]
    fn for_each_point(&self, seat: Seat, len: u32, mut work: impl FnMut(usize)) {
        if seat.line >= self.lines {
            return;
        }
        if self.is_full(len) {
            for i in 0..POINTS {
                unroll!();
                work(i);
            }
        } else {
            let room = len.saturating_sub(seat.at);
            for i in 0..POINTS {
                unroll!();
                if self.offset(i) < room {
                    work(i);
                }
            }
        }
    }

    /// Reads a thread's points from shared memory. Those past the line's end are zero.
    #[inline(always)]
    pub fn gather(&self, seat: Seat) -> Points<T> {
        let (own, mut points) = (self.from(seat.line, seat.at), [zero(); POINTS]);
        self.for_each_point(seat, self.pass.len.value, |i| {
            points[i] = unpack(own[Self::padded(self.offset(i)) as usize].get());
        });
        points
    }

    /// The same for those from the `first` on, in a tile whose threads all have 16 points.
    #[inline(always)]
    pub fn read_own(&self, seat: Seat, first: usize, points: &mut Points<T>) {
        let own = self.from(seat.line, opaque(seat.at));
        with_constant!(STEP = self.offset(1), [1, 2, 4, 8, 16, 32, 64, 128, 256, 512], 1024, {
            for i in first..POINTS {
                unroll!();
                points[i] = unpack(own[Self::padded(STEP.wrapping_mul(i as u32)) as usize].get());
            }
        });
    }

    /// Writes the results of a stage of radix 16, which joined transforms of `span` points.
    #[inline(always)]
    pub fn write_stage(&self, seat: Seat, span: u32, points: &Points<T>) {
        let low = seat.at & span.wrapping_sub(1);
        let to = self.from(seat.line, (seat.at ^ low).wrapping_mul(POINTS as u32) | low);
        // A fourth exchange would take a line longer than any block can hold.
        const { assert!(T::MAX_THREADS <= 1024) };
        with_constant!(SPAN = span, [1, 16], 256, {
            for i in 0..POINTS {
                unroll!();
                to[Self::padded(SPAN).wrapping_mul(i as u32) as usize].set(pack(points[i]));
            }
        });
    }

    /// Calls `work` with the slot of each of a seat's first eight points, in a line of 512 or 8192.
    #[inline(always)]
    pub fn for_lower_half(&self, seat: Seat, mut work: impl FnMut(usize, &Slot<Packed<T>>)) {
        let own = self.from(seat.line, opaque(seat.at));
        with_constant!(STEP = self.offset(1), [32], 512, {
            for i in 0..POINTS / 2 {
                unroll!();
                work(i, &own[Self::padded(STEP.wrapping_mul(i as u32)) as usize]);
            }
        });
    }

    /// The reverse of [`gather`](Self::gather).
    #[inline(always)]
    pub fn scatter(&self, seat: Seat, points: &Points<T>) {
        let own = self.from(seat.line, seat.at);
        self.for_each_point(seat, self.pass.len.value, |i| {
            own[Self::padded(self.offset(i)) as usize].set(pack(points[i]));
        });
    }
}
