//! The kernel for lengths whose prime factors are at most 13.
//!
//! It is Stockham's algorithm between two copies of the tile in shared memory. The radices are
//! run-time data, so the code has one butterfly of each.

use super::butterfly::{butterfly, twiddles};
use super::float::{Float, Packed, pack, unpack, zero};
use super::tile::{Divider, Pass, suffix};
use kernel_runtime::prelude::*;

type Tile<'a, T> = super::tile::Tile<'a, T, false>;

/// More than any length needs that fits in shared memory.
pub(super) const MAX_STAGES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Stage {
    /// One after the last stage.
    pub radix: u32,
    /// Where the table has the stage's twiddle factors.
    pub twiddles: u32,
    /// The product of the earlier radices.
    pub span: Divider,
    /// How many there are in a line.
    pub butterflies: Divider,
}

/// Lists each radix with its two factors.
macro_rules! radices {
    ($($radix:literal = $a:literal * $b:literal),*) => {
        pub(super) const RADICES: &[usize] = &[$($radix),*];

        #[inline(always)]
        fn run_any<T: Float>(tile: &Tile<'_, T>, stage: Stage, to: &[Slot<Packed<T>>]) {
            match stage.radix {
                $($radix => run::<T, $radix, $a, $b>(tile, stage, to),)*
                _ => {}
            }
        }
    };
}

radices!(
    16 = 4 * 4,
    15 = 3 * 5,
    13 = 13 * 1,
    12 = 4 * 3,
    11 = 11 * 1,
    10 = 2 * 5,
    9 = 3 * 3,
    8 = 4 * 2,
    7 = 7 * 1,
    6 = 2 * 3,
    5 = 5 * 1,
    4 = 4 * 1,
    3 = 3 * 1,
    2 = 2 * 1
);

/// The buffers only order the launch.
///
/// # Safety
///
/// That of [`Tile::new`], and `stages` and `table` must be those for the pass.
#[kernel(fma, unchecked, max_threads = T::MAX_THREADS, min_blocks = 1)]
pub(super) fn fft_mixed_radix<T: Float>(
    pass: Pass<T>,
    stages: [Stage; MAX_STAGES],
    table: &[Packed<T>],
    _from: Option<&[T]>,
    _to: &[Slot<T>],
) {
    let memory = dynamic_shared!();
    let mut spare = memory.take(pass.lines_per_tile.wrapping_mul(pass.pitch) as usize);
    // SAFETY: the caller's promise.
    let mut tile = unsafe { Tile::new(&pass, table, memory) };
    if pass.from.is_direct {
        let seat = tile.seat(&pass.from);
        tile.scatter(seat, &tile.load(seat));
    } else {
        tile.stage_in();
    }
    block::sync();
    for at in 0..MAX_STAGES {
        unroll!(1);
        if stages[at].radix == 1 {
            break;
        }
        run_any(&tile, stages[at], spare);
        (tile.points, spare) = (spare, tile.points);
        block::sync();
    }
    if pass.to.is_direct {
        let seat = tile.seat(&pass.to);
        tile.store(seat, &tile.gather(seat));
    } else {
        tile.stage_out();
    }
}

/// One stage of radix `N`, from the tile's points to `to`.
#[inline(always)]
fn run<T: Float, const N: usize, const A: usize, const B: usize>(
    tile: &Tile<'_, T>,
    stage: Stage,
    to: &[Slot<Packed<T>>],
) {
    let (span, butterflies) = (stage.span.value, stage.butterflies.value);
    let mut index = thread::idx().x;
    while index < tile.lines.wrapping_mul(butterflies) {
        unroll!(1);
        let (line, at) = stage.butterflies.divide(index);
        let (from, low) = (tile.from(line, at), stage.span.divide(at).1);
        let mut points = [zero(); N];
        for i in 0..N {
            unroll!();
            points[i] = unpack(from[butterflies.wrapping_mul(i as u32) as usize].get());
        }
        if span > 1 {
            let factors = twiddles::<T, N>(tile.table, stage.twiddles.wrapping_add(low), span);
            for i in 1..N {
                unroll!();
                points[i] = points[i] * factors[i];
            }
        }
        points = butterfly::<T, N, A, B>(points);
        let first = at.wrapping_sub(low).wrapping_mul(N as u32).wrapping_add(low);
        let to = suffix(to, line.wrapping_mul(tile.pass.pitch).wrapping_add(first) as usize);
        for i in 0..N {
            unroll!();
            to[span.wrapping_mul(i as u32) as usize].set(pack(points[i]));
        }
        index = index.wrapping_add(block::dim().x);
    }
}
