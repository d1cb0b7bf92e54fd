//! The kernel for lengths whose prime factors are at most 13, but for one of up to [`MAX_PRIME`].
//!
//! It is Stockham's algorithm between two copies of the tile in shared memory. The radices are
//! run-time data, so the code has one butterfly of each.

use super::butterfly::{butterfly, conjugate_outputs, twiddles};
use super::float::{Float, Packed, pack, unpack, zero};
use super::tile::{Divider, Pass, Route, opaque, suffix};
use kernel_runtime::prelude::*;

type Tile<'a, T> = super::tile::Tile<'a, T, false>;

/// More than any length needs that fits in shared memory.
pub(super) const MAX_STAGES: usize = 8;

/// The largest radix of [`run_prime`]. Its work and its table grow with the square of the radix.
pub(super) const MAX_PRIME: usize = 89;

/// The pairs of results that a thread of [`run_prime`] computes together.
pub(super) const PRIME_PAIRS: usize = 4;

/// A first stage whose radix has no butterfly.
#[derive(Clone, Copy)]
pub(super) struct PrimeStage {
    pub radix: u32,
    /// How many butterflies a line has.
    pub butterflies: Divider,
    /// The threads that share a butterfly.
    pub threads: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Stages {
    pub prime: Option<PrimeStage>,
    pub others: [Stage; MAX_STAGES],
}

#[derive(Clone, Copy)]
pub(super) struct Stage {
    /// One after the last stage.
    pub radix: u32,
    /// Where the table has the stage's twiddle factors.
    pub twiddles: u32,
    /// The product of the earlier radices.
    pub span: Divider,
    /// How many a line has.
    pub butterflies: u32,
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
    stages: Stages,
    table: &[Packed<T>],
    _from: Option<&[T]>,
    _to: &[Slot<T>],
) {
    let memory = dynamic_shared!();
    let mut spare = memory.take(pass.lines_per_tile.wrapping_mul(pass.pitch) as usize);
    // SAFETY: the caller's promise.
    let mut tile = unsafe { Tile::new(&pass, table, memory) };
    if pass.from.route == Route::Direct {
        let seat = tile.seat(&pass.from);
        tile.scatter(seat, &tile.load(seat));
    } else {
        tile.stage_in();
    }
    block::sync();
    if let Some(stage) = stages.prime {
        run_prime(&tile, stage, spare);
        (tile.points, spare) = (spare, tile.points);
        block::sync();
    }
    for at in 0..MAX_STAGES {
        unroll!(1);
        // An index that is not constant would move all the arguments to local memory.
        let mut stage = stages.others[0];
        for other in 1..MAX_STAGES {
            unroll!();
            stage = if other == at { stages.others[other] } else { stage };
        }
        if stage.radix == 1 {
            break;
        }
        run_any(&tile, stage, spare);
        (tile.points, spare) = (spare, tile.points);
        block::sync();
    }
    if pass.to.route == Route::Direct {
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
    let mut index = opaque(thread::idx().x);
    while index < tile.lines.wrapping_mul(stage.butterflies) {
        unroll!(1);
        index = opaque(index);
        let (span, butterflies) = (opaque(stage.span.value), opaque(stage.butterflies));
        let line = tile.pass.len.divide(index.wrapping_mul(N as u32)).0;
        let at = index.wrapping_sub(line.wrapping_mul(butterflies));
        let (from, low) = (tile.from(line, at), stage.span.divide(at).1);
        let mut points = [zero(); N];
        for i in 0..N {
            unroll!();
            points[i] = unpack(from[butterflies.wrapping_mul(i as u32) as usize].get());
        }
        if stage.span.value > 1 {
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

/// The first stage, from the tile's points to `to`, as a product with a matrix of roots.
///
/// The table starts with that matrix: a row for each pair of points `j` and `radix - j`, and a
/// column for each pair of results after the first. Neighbouring threads take the same columns for
/// different butterflies, so a warp reads each root as one broadcast.
#[inline(always)]
fn run_prime<T: Float>(tile: &Tile<'_, T>, stage: PrimeStage, to: &[Slot<Packed<T>>]) {
    let PrimeStage { radix, butterflies, threads } = stage;
    let count = tile.lines.wrapping_mul(butterflies.value).max(1);
    let (mut butterfly, mut part) = (opaque(thread::idx().x), 0_u32);
    loop {
        unroll!(1);
        (butterfly, part) = (opaque(butterfly % count), part.wrapping_add(butterfly / count));
        if part >= threads {
            break;
        }
        let (line, at) = butterflies.divide(butterfly);
        let from = tile.from(line, at);
        let get = |j: u32| unpack(from[j.wrapping_mul(butterflies.value) as usize].get());
        let (mut sum, first) = (get(0), part.wrapping_mul(PRIME_PAIRS as u32));
        let (mut cosines, mut sines) = ([sum; PRIME_PAIRS], [zero(); PRIME_PAIRS]);
        let (mut j, mut column) = (1, first);
        while j <= radix / 2 {
            unroll!(2);
            let (low, high) = (get(j), get(radix.wrapping_sub(j)));
            let roots = suffix(tile.table, column as usize);
            sum = sum + (low + high);
            for i in 0..PRIME_PAIRS {
                unroll!();
                let root = unpack(roots[i]);
                cosines[i] = cosines[i] + (low + high) * root.re;
                sines[i] = sines[i] + (low - high) * root.im;
            }
            column = column.wrapping_add(threads.wrapping_mul(PRIME_PAIRS as u32));
            j = j.wrapping_add(1);
        }
        let to = suffix(to, tile.index(line, at.wrapping_mul(radix)));
        if part == 0 {
            to[0].set(pack(sum));
        }
        for i in 0..PRIME_PAIRS {
            unroll!();
            let k = first.wrapping_add(i as u32 + 1);
            let [low, high] = conjugate_outputs(cosines[i], sines[i]);
            if k <= radix / 2 {
                to[k as usize].set(pack(low));
                to[radix.wrapping_sub(k) as usize].set(pack(high));
            }
        }
        butterfly = butterfly.wrapping_add(block::dim().x);
    }
}
