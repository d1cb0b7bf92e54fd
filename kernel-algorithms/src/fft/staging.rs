//! Moves a tile between global and shared memory, by the contiguous and the staged routes.

use super::address::{Spectrum, advance, load_packed, store_packed};
use super::butterfly::{POINTS, real_at_ends, unfold};
use super::float::{Float, Packed, pack, unpack, zero};
use super::tile::{Pass, Route, Seat, Side, Tile, opaque};
use kernel_runtime::prelude::*;
use num_complex::Complex;

/// The points that a thread loads at once.
const STAGED_POINTS: usize = 8;

/// The same for pairs. A thread has just over eight, which so take two rounds.
const STAGED_PAIRS: usize = 5;

impl<T: Float, const PADDED: bool> Tile<'_, T, PADDED> {
    /// Calls `read` for `N` of this thread's items of the input, then `write` for each, and so on.
    ///
    /// A branch would keep the reads from overlapping. So an item past the last is an earlier one
    /// again.
    #[inline(always)]
    fn for_each_input<V: Copy, const N: usize>(
        &self,
        mut values: [V; N],
        read: impl Fn(Seat) -> V,
        write: impl Fn(Seat, V),
    ) {
        let side = &self.pass.from;
        let items = self.pass.lines_per_tile.wrapping_mul(side.items.value);
        let mut index = opaque(thread::idx().x);
        while index < items {
            unroll!(1);
            let (first, mut seats) = (opaque(index), [Seat { line: 0, at: 0 }; N]);
            index = first;
            for i in 0..N {
                unroll!();
                seats[i] = side.split(if index < items { index } else { first }, side.items);
                values[i] = read(seats[i]);
                index = index.wrapping_add(block::dim().x);
            }
            for i in 0..N {
                unroll!();
                write(seats[i], values[i]);
            }
        }
    }

    /// The slot of the `index`th point of a contiguous side.
    #[inline(always)]
    fn nth(&self, index: u32) -> &Slot<Packed<T>> {
        let (line, at) = self.pass.len.divide(index);
        &self.points[self.index(line, at)]
    }

    /// Copies a contiguous input. As in [`for_each_input`](Self::for_each_input), a point past the
    /// last is the thread's first again.
    #[inline(always)]
    fn copy_in(&self) {
        let (start, count) = (self.located(0, 0), self.lines.wrapping_mul(self.pass.len.value));
        let (first, mut points) = (opaque(thread::idx().x), [zero(); POINTS]);
        if first >= count {
            return;
        }
        let index = |i: usize| {
            let index = block::dim().x.wrapping_mul(i as u32).wrapping_add(first);
            if index < count { index } else { first }
        };
        for i in 0..POINTS {
            unroll!();
            let address = advance(start, index(i).into(), size_of::<Packed<T>>() as u64);
            // SAFETY: it is the address of a packed point of the input.
            points[i] = unsafe { load_packed(address) };
        }
        for i in 0..POINTS {
            unroll!();
            self.nth(index(i)).set(pack(self.pass.scaling.input(points[i])));
        }
    }

    /// Copies a contiguous output.
    #[inline(always)]
    fn copy_out(&self) {
        let (start, count) = (self.located(0, 1), self.lines.wrapping_mul(self.pass.len.value));
        let mut index = opaque(thread::idx().x);
        for _ in 0..POINTS {
            unroll!();
            if index >= count {
                break;
            }
            let address = advance(start, index.into(), size_of::<Packed<T>>() as u64);
            let z = self.pass.scaling.output(unpack(self.nth(index).get()));
            // SAFETY: it is the address of a packed point of the output.
            unsafe { store_packed(address, z) };
            index = index.wrapping_add(block::dim().x);
        }
    }

    /// Copies a contiguous or staged input to shared memory.
    #[inline(always)]
    pub fn stage_in(&self) {
        let Pass { from: Side { format, route, .. }, scaling, len, spectrum, .. } = self.pass;
        if *route == Route::Contiguous {
            return self.copy_in();
        }
        let set = |line, at, z| self.points[self.index(line, at)].set(pack(z));
        if !format.is_plain() || format.reals < len.value as usize {
            // SAFETY: it is the address of an input line.
            let load =
                |Seat { line, at }| unsafe { format.load_parts(self.source(line), at as usize) };
            return self.for_each_input([zero(); STAGED_POINTS], load, |Seat { line, at }, z| {
                set(line, at, format.finish(z, at as usize, scaling.sign));
            });
        }
        // SAFETY: it is the address of an input line, whose points are packed and all stored.
        let load = |Seat { line, at }| unsafe {
            load_packed::<T>(advance(self.source(line), at.into(), format.stride))
        };
        if *spectrum != Spectrum::Input {
            return self.for_each_input([zero(); STAGED_POINTS], load, |Seat { line, at }, z| {
                set(line, at, scaling.input(z));
            });
        }
        let mirror = |k: u32| len.value.wrapping_sub(k);
        let load = |seat @ Seat { line, at }| {
            [load(seat), load(Seat { line, at: mirror(at) }), self.unfold_root(at)]
        };
        self.for_each_input(
            [[zero(); 3]; STAGED_PAIRS],
            load,
            |Seat { line, at }, [a, b, root]| {
                let pair = [scaling.input(a), scaling.input(b)];
                let [low, high] = unfold(real_at_ends(pair, at == 0), root);
                set(line, at, low);
                if at != 0 {
                    set(line, mirror(at), high);
                }
            },
        );
    }

    /// The root that [`unfold`] takes for point `k`.
    #[inline(always)]
    pub fn unfold_root(&self, k: u32) -> Complex<T> {
        unpack(self.table[self.pass.unfold_roots.wrapping_add(k) as usize])
    }

    /// Calls `write` for each of this thread's items of the output, with the address of its line.
    #[inline(always)]
    fn for_each_output(&self, write: impl Fn(u64, Seat)) {
        let (side, mut index) = (&self.pass.to, opaque(thread::idx().x));
        while index < self.pass.lines_per_tile.wrapping_mul(side.items.value) {
            unroll!(1);
            index = opaque(index);
            let seat = side.split(index, side.items);
            if seat.line < self.lines {
                write(self.located(seat.line, 1), seat);
            }
            index = index.wrapping_add(block::dim().x);
        }
    }

    /// Copies shared memory to a contiguous or staged output.
    #[inline(always)]
    pub fn stage_out(&self) {
        let Pass { to: Side { format, route, .. }, scaling, len, spectrum, .. } = self.pass;
        if *route == Route::Contiguous {
            return self.copy_out();
        }
        let get = |line, at| unpack(self.points[self.index(line, at)].get());
        if !format.is_packed {
            return self.for_each_output(|to, Seat { line, at }| {
                // SAFETY: it is the address of an output line.
                unsafe { format.store(to, at as usize, scaling.output(get(line, at))) }
            });
        }
        // SAFETY: `to` is the address of a packed output line, and each item is stored.
        let store = |to, at: u32, z| unsafe {
            store_packed(advance(to, at.into(), format.stride), scaling.output(z));
        };
        if *spectrum != Spectrum::Output {
            return self.for_each_output(|to, Seat { line, at }| store(to, at, get(line, at)));
        }
        self.for_each_output(|to, Seat { line, at }| {
            let mirror = len.value.wrapping_sub(at);
            let pair = [get(line, at), get(line, if at == 0 { 0 } else { mirror })];
            let [low, high] = unfold(pair, self.unfold_root(at));
            store(to, at, low);
            store(to, mirror, high);
        });
    }
}
