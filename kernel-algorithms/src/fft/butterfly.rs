//! Forward transforms of up to 16 points in registers, and their twiddle factors.

use super::float::{Float, Packed, nearest, root_of_unity, unpack, zero};
use kernel_runtime::unroll;
use num_complex::Complex;

/// The largest radix, and the number of points that a thread holds.
pub(super) const POINTS: usize = 16;

pub(super) type Points<T> = [Complex<T>; POINTS];

const fn roots(n: usize) -> [Complex<f64>; 2 * POINTS] {
    let (mut roots, mut k) = ([Complex::new(1.0, 0.0); 2 * POINTS], 1);
    while k < n {
        roots[k] = root_of_unity(k, n);
        k += 1;
    }
    roots
}

#[inline(always)]
fn times_minus_i<T: Float>(z: Complex<T>) -> Complex<T> {
    Complex { re: z.im, im: -z.re }
}

/// `z` × exp(−2πi `k` / `N`), for a `k` below `N` that is constant after unrolling.
#[inline(always)]
pub(super) fn rotate<T: Float, const N: usize>(z: Complex<T>, k: usize) -> Complex<T> {
    if k == 0 {
        z
    } else if k.wrapping_mul(4) == N {
        times_minus_i(z)
    } else {
        z * nearest::<T>((const { &roots(N) })[k])
    }
}

/// The transform of 2, 4 or an odd number of points.
#[inline(always)]
fn direct<T: Float, const N: usize>(x: [Complex<T>; N]) -> [Complex<T>; N] {
    let mut y = x;
    match (&x[..], &mut y[..]) {
        (&[a, b], [y0, y1]) => (*y0, *y1) = (a + b, a - b),
        (&[a, b, c, d], [y0, y1, y2, y3]) => {
            let (even, odd) = ([a + c, a - c], [b + d, times_minus_i(b - d)]);
            (*y0, *y2) = (even[0] + odd[0], even[0] - odd[0]);
            (*y1, *y3) = (even[1] + odd[1], even[1] - odd[1]);
        }
        _ => return odd(x),
    }
    y
}

/// Points `j` and `N - j` have conjugate factors, so their sum takes cosines and their difference
/// sines.
#[inline(always)]
fn odd<T: Float, const N: usize>(mut x: [Complex<T>; N]) -> [Complex<T>; N] {
    let (mut y, roots) = (x, const { &roots(N) });
    for j in 1..N / 2 + 1 {
        unroll!();
        (x[j], x[N - j]) = (x[j] + x[N - j], x[j] - x[N - j]);
        y[0] = y[0] + x[j];
    }
    for k in 1..N / 2 + 1 {
        unroll!();
        let root = nearest::<T>(roots[k]);
        let (mut cosines, mut sines) = (x[0] + x[1] * root.re, x[N - 1] * root.im);
        for j in 2..N / 2 + 1 {
            unroll!();
            let root = nearest::<T>(roots[j * k % N]);
            (cosines, sines) = (cosines + x[j] * root.re, sines + x[N - j] * root.im);
        }
        [y[k], y[N - k]] = conjugate_outputs(cosines, sines);
    }
    y
}

/// Results `k` and `N - k`, from the sums over the real and the imaginary parts of their roots.
#[inline(always)]
pub(super) fn conjugate_outputs<T: Float>(
    cosines: Complex<T>,
    sines: Complex<T>,
) -> [Complex<T>; 2] {
    [cosines - times_minus_i(sines), cosines + times_minus_i(sines)]
}

/// The transform of `N` = `A` × `B` points, by one step of Cooley and Tukey's algorithm.
#[inline(always)]
pub(super) fn butterfly<T: Float, const N: usize, const A: usize, const B: usize>(
    mut x: [Complex<T>; N],
) -> [Complex<T>; N] {
    const { assert!(N == A * B) };
    if B == 1 {
        return direct(x);
    }
    let mut columns = [[zero(); A]; B];
    for b in 0..B {
        unroll!();
        for a in 0..A {
            unroll!();
            columns[b][a] = x[a * B + b];
        }
        columns[b] = direct(columns[b]);
    }
    let mut rows = [[zero(); B]; A];
    for a in 0..A {
        unroll!();
        for b in 0..B {
            unroll!();
            rows[a][b] = rotate::<T, N>(columns[b][a], a * b);
        }
        rows[a] = direct(rows[a]);
    }
    for k in 0..N {
        unroll!();
        x[k] = rows[k % A][k / A];
    }
    x
}

/// The powers of a twiddle factor that a table holds, a row for each. Any other power is the
/// product of two of them, which is cheaper than a load and costs one more rounding.
pub(super) const STORED_POWERS: [usize; 6] = [1, 2, 3, 4, 8, 12];

/// The powers below `N` of the twiddle factor in `column` of a table with rows of `width`.
#[inline(always)]
pub(super) fn twiddles<T: Float, const N: usize>(
    table: &[Packed<T>],
    column: u32,
    width: u32,
) -> [Complex<T>; N] {
    let mut powers = [zero(); N];
    for row in 0..const { (N - 1) / 4 + if N < 4 { N - 1 } else { 3 } } {
        unroll!();
        let at = column.wrapping_add(width.wrapping_mul(row as u32));
        powers[STORED_POWERS[row]] = unpack(table[at as usize]);
    }
    for power in 5..N {
        unroll!();
        if power % 4 != 0 {
            powers[power] = powers[power & 3] * powers[power & !3];
        }
    }
    powers
}

/// Turns points `k` and `h - k` of the transform of `2h` real numbers, taken in pairs as complex
/// ones, into twice those of their own transform. `root` is exp(−πi `k` / `h`).
///
/// On conjugates it is its own inverse, up to a factor.
#[inline(always)]
pub(super) fn unfold<T: Float>([a, b]: [Complex<T>; 2], root: Complex<T>) -> [Complex<T>; 2] {
    let (even, odd) = (a + b.conj(), times_minus_i(root * (a - b.conj())));
    [even + odd, Complex { re: even.re - odd.re, im: odd.im - even.im }]
}

/// A point of a real signal's spectrum and its mirror. The first and last points count as real.
#[inline(always)]
pub(super) fn real_at_ends<T: Float>([a, b]: [Complex<T>; 2], is_end: bool) -> [Complex<T>; 2] {
    if is_end { [Complex { im: T::zero(), ..a }, Complex { im: T::zero(), ..b }] } else { [a, b] }
}
