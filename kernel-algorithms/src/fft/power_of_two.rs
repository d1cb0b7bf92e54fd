//! The kernel for powers of two from 16 on, and for Bluestein's convolutions of those sizes.
//!
//! It is Stockham's algorithm, with stages of radix 16 and perhaps a last one of 2, 4 or 8. Points
//! stay in registers, and pass through shared memory only between stages. A thread holds the same
//! positions of a line before and after, so both can be direct.

use super::butterfly::{POINTS, Points, STORED_POWERS, butterfly, rotate, twiddles};
use super::float::{Float, Packed, pack, unpack, zero};
use super::tile::{Pass, Route, Seat};
use kernel_runtime::prelude::*;
use num_complex::Complex;

type Tile<'a, T> = super::tile::Tile<'a, T, true>;

/// If the lines are shorter than their threads' points, `table` has Bluestein's chirp at `chirp`
/// and then the filter. The buffers only order the launch.
///
/// # Safety
///
/// That of [`Tile::new`], and `table` must be the one for the pass.
#[kernel(fma, unchecked, max_threads = T::MAX_THREADS, min_blocks = 1)]
pub(super) fn fft_power_of_two<T: Float>(
    pass: Pass<T>,
    chirp: u32,
    table: &[Packed<T>],
    _from: Option<&[T]>,
    _to: &[Slot<T>],
) {
    let memory = dynamic_shared!();
    // SAFETY: the caller's promise.
    let tile = unsafe { Tile::new(&pass, table, memory) };
    let mut seat = tile.seat(&pass.from);
    let mut points = match pass.from.route {
        Route::Direct => tile.load(seat),
        Route::Split => tile.load_split(seat),
        Route::Spectrum => {
            if pass.shuffles {
                seat = tile.facing_mirror(seat);
            }
            tile.load_spectrum(seat)
        }
        Route::Contiguous | Route::Staged => {
            tile.stage_in();
            block::sync();
            tile.gather(seat)
        }
    };

    // A convolution multiplies by the chirp, the filter and the chirp again, with a transform
    // between each two. The loop keeps one copy of each in the code.
    let (size, mut round) = (tile.offset(POINTS), 0_u32);
    let is_convolution = pass.len.value < size;
    loop {
        unroll!(1);
        if is_convolution {
            let first = chirp.wrapping_add(seat.at).wrapping_add((round & 1).wrapping_mul(size));
            let sign = if round == 0 { T::one() } else { -T::one() };
            for i in 0..POINTS {
                unroll!();
                let factor = unpack(table[first.wrapping_add(tile.offset(i)) as usize]);
                points[i] = Complex { re: points[i].re, im: points[i].im * sign } * factor;
            }
            if round == 2 {
                break;
            }
        }
        let is_in_use = round > 0
            || !(matches!(pass.from.route, Route::Direct | Route::Split) || pass.shuffles);
        transform(&tile, &mut points, &mut seat, is_in_use);
        if !is_convolution {
            break;
        }
        round = round.wrapping_add(1);
    }

    match pass.to.route {
        Route::Direct => tile.store(seat, &points),
        Route::Split => tile.store_split(seat, &points),
        Route::Spectrum => tile.store_spectrum(seat, &points),
        Route::Contiguous | Route::Staged => {
            // Each thread overwrites only what it has itself just read.
            tile.scatter(seat, &points);
            block::sync();
            tile.stage_out();
        }
    }
}

/// Transforms the tile's lines. At the first exchange the thread moves to its seat for the output,
/// which transposes the tile at no cost. If shared memory `is_in_use`, others may still be reading it.
#[inline(always)]
fn transform<T: Float>(
    tile: &Tile<'_, T>,
    points: &mut Points<T>,
    seat: &mut Seat,
    is_in_use: bool,
) {
    // `span` is the length of the transforms that the stages so far have made.
    let (threads, mut span, mut row) = (tile.offset(1), 1_u32, 0_u32);
    loop {
        unroll!(1);
        *points = butterfly::<T, POINTS, 4, 4>(*points);
        if span == threads {
            // A pass may be in place, and threads past the last line read that one.
            if span == 1 {
                block::sync();
            }
            return;
        }
        // A staged output would overwrite the slots that a partner is reading.
        let is_staged = matches!(tile.pass.to.route, Route::Contiguous | Route::Staged);
        if span > 1 && span == threads / 2 && !is_staged {
            return last_stage_with_partner(tile, points, *seat, row.wrapping_add(seat.at));
        }
        if is_in_use || span > 1 {
            block::sync();
        }
        tile.write_stage(*seat, span, points);
        block::sync();
        *seat = tile.seat(&tile.pass.to);
        tile.read_own(*seat, 0, points);
        span = span.wrapping_mul(POINTS as u32);
        if span > threads {
            break;
        }
        let column = row.wrapping_add(seat.at & span.wrapping_sub(1));
        let factors = twiddles::<T, POINTS>(tile.table, column, span);
        for i in 1..POINTS {
            unroll!();
            points[i] = points[i] * factors[i];
        }
        row = row.wrapping_add(span.wrapping_mul(STORED_POWERS.len() as u32));
    }
    let column = row.wrapping_add(seat.at);
    if span == tile.offset(8) {
        last_stage::<T, 2, 2, 1>(tile, points, column);
    } else if span == tile.offset(4) {
        last_stage::<T, 4, 4, 1>(tile, points, column);
    } else {
        last_stage::<T, 8, 4, 2>(tile, points, column);
    }
}

/// The last exchange, and a stage of radix 2. A thread keeps every other point and swaps the rest with
/// one partner, through slots that it has itself just read. That saves a barrier.
#[inline(always)]
fn last_stage_with_partner<T: Float>(
    tile: &Tile<'_, T>,
    points: &mut Points<T>,
    seat: Seat,
    column: u32,
) {
    let (span, old) = (tile.offset(1) / 2, *points);
    let is_upper = seat.at >= span;
    if is_upper {
        tile.for_lower_half(
            seat,
            #[inline(always)]
            |i, slot| slot.set(pack(old[2 * i])),
        );
    } else {
        tile.for_lower_half(
            seat,
            #[inline(always)]
            |i, slot| slot.set(pack(old[2 * i + 1])),
        );
    }
    block::sync();
    let partner = Seat { at: seat.at ^ span, ..seat };
    if is_upper {
        tile.for_lower_half(
            partner,
            #[inline(always)]
            |i, slot| {
                (points[i], points[POINTS / 2 + i]) = (unpack(slot.get()), old[2 * i + 1]);
            },
        );
    } else {
        tile.for_lower_half(
            partner,
            #[inline(always)]
            |i, slot| {
                (points[i], points[POINTS / 2 + i]) = (old[2 * i], unpack(slot.get()));
            },
        );
    }
    last_stage::<T, 2, 2, 1>(tile, points, column);
}

/// A stage of radix `N`. A thread's butterflies have the same twiddle factors, up to constants.
#[inline(always)]
fn last_stage<T: Float, const N: usize, const A: usize, const B: usize>(
    tile: &Tile<'_, T>,
    points: &mut Points<T>,
    column: u32,
) {
    let (factors, count) = (twiddles::<T, N>(tile.table, column, tile.offset(1)), POINTS / N);
    for first in 0..count {
        unroll!();
        let mut own = [zero(); N];
        own[0] = points[first];
        for i in 1..N {
            unroll!();
            own[i] = rotate::<T, POINTS>(points[first + i * count] * factors[i], first * i);
        }
        own = butterfly::<T, N, A, B>(own);
        for i in 0..N {
            unroll!();
            points[first + i * count] = own[i];
        }
    }
}
