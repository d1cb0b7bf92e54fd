//! The tables of the passes, and each stream's cache of them.
//!
//! The host computes them in `f64`. It also uploads them, because a kernel that filled one would
//! be skipped after a panic, and leave the cache wrong.

use super::butterfly::{POINTS, STORED_POWERS};
use super::float::{Float, Packed, nearest, pack, root_of_unity};
use super::mixed_radix::{MAX_STAGES, PRIME_PAIRS, PrimeStage, Stage, Stages};
use super::plan::{Method, radices, rough_part};
use super::tile::Divider;
use crate::Result;
use kernel_runtime::{Buffer, Stream};
use num_complex::Complex;

/// How many tables a stream keeps for each precision. Each is under 512 KiB.
const CACHED: usize = 32;

/// The most bytes that a stream uploads without waiting.
const UPLOAD_BYTES: usize = 64 << 10;

pub(super) struct Table<T: Float> {
    /// The length, and whether the table has the roots for real transforms.
    key: (usize, bool),
    pub entries: Buffer<Packed<T>>,
    pub stages: Stages,
    pub chirp: u32,
    pub unfold_roots: u32,
}

/// From the least recently used.
struct Cache<T: Float>(Vec<Table<T>>);

impl<T: Float> Default for Cache<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// Lends `work` the table for passes of `len` points.
pub(super) fn with_table<T: Float>(
    stream: &Stream,
    len: usize,
    is_real: bool,
    work: impl FnOnce(&Table<T>) -> Result<()>,
) -> Result<()> {
    stream.with_local(|Cache::<T>(tables)| {
        let table = match tables.iter().position(|table| table.key == (len, is_real)) {
            Some(at) => tables.remove(at),
            None => Table::new(stream, len, is_real)?,
        };
        let result = work(&table);
        if tables.len() == CACHED {
            tables.remove(0);
        }
        tables.push(table);
        result
    })
}

impl<T: Float> Table<T> {
    fn new(stream: &Stream, len: usize, is_real: bool) -> Result<Self> {
        let (one, mut all) = (Divider::new(1), Vec::new());
        let mut stages = [Stage { radix: 1, twiddles: 0, span: one, butterflies: 0 }; MAX_STAGES];
        let (mut prime, mut chirp) = (None, 0);
        match Method::of(len) {
            Method::MixedRadix { len } => {
                let mut span = rough_part(len);
                if span > 1 {
                    let threads = (span / 2).div_ceil(PRIME_PAIRS);
                    all.extend(prime_roots(span, threads));
                    let (butterflies, threads) = (Divider::new(len / span), threads as u32);
                    prime = Some(PrimeStage { radix: span as u32, butterflies, threads });
                }
                for (at, radix) in radices(len / span).into_iter().enumerate() {
                    stages[at] = Stage {
                        radix: radix as u32,
                        twiddles: all.len() as u32,
                        span: Divider::new(span),
                        butterflies: (len / radix) as u32,
                    };
                    all.extend(twiddles(span, radix, span));
                    span *= radix;
                }
            }
            Method::PowerOfTwo { size } => {
                let mut span = POINTS;
                while span < size {
                    all.extend(twiddles(span, POINTS.min(size / span), span.min(size / POINTS)));
                    span *= POINTS;
                }
                chirp = all.len() as u32;
                if size > len {
                    all.extend(chirp_and_filter(len, size));
                }
            }
        }
        let unfold_roots = all.len() as u32;
        if is_real {
            all.extend((0..=len / 2).map(|k| root_of_unity(k, 2 * len)));
        }

        let all: Vec<Packed<T>> = all.into_iter().map(|z| pack(nearest(z))).collect();
        let (mut entries, piece) = (stream.uninit(all.len())?, UPLOAD_BYTES / size_of::<[T; 2]>());
        for (from, mut to) in all.chunks(piece).zip(entries.chunks_mut(piece)) {
            stream.upload_into(from, &mut to)?;
        }
        Ok(Self {
            key: (len, is_real),
            entries,
            stages: Stages { prime, others: stages },
            chirp,
            unfold_roots,
        })
    }
}

/// The rows of `width` factors for a stage that joins `radix` transforms of `span` points.
fn twiddles(span: usize, radix: usize, width: usize) -> impl Iterator<Item = Complex<f64>> {
    let powers = STORED_POWERS.into_iter().filter(move |&power| power < radix);
    powers.flat_map(move |power| (0..width).map(move |k| root_of_unity(k * power, span * radix)))
}

/// The matrix for a [`PrimeStage`].
fn prime_roots(radix: usize, threads: usize) -> impl Iterator<Item = Complex<f64>> {
    let row = move |j| (1..=threads * PRIME_PAIRS).map(move |k| root_of_unity(j * k, radix));
    (1..=radix / 2).flat_map(row)
}

/// Bluestein's chirp, padded with zeros to `size`, and then the transform of its mirrored form.
///
/// That form is even, so its transform is the conjugate of its conjugate's, as the kernel needs.
fn chirp_and_filter(len: usize, size: usize) -> Vec<Complex<f64>> {
    let mut chirp: Vec<_> = (0..len).map(|j| root_of_unity(j * j, 2 * len)).collect();
    chirp.resize(size, Complex::ZERO);
    let mirrored: Vec<_> = (0..size).map(|j| chirp[j.min(size - j)] / size as f64).collect();
    chirp.extend(host_transform(&mirrored));
    chirp
}

/// The transform of a power of two of points, in radix 2.
fn host_transform(points: &[Complex<f64>]) -> Vec<Complex<f64>> {
    let len = points.len();
    let roots: Vec<_> = (0..len / 2).map(|k| root_of_unity(k, len)).collect();
    let reversed = |j: usize| j.reverse_bits() >> (usize::BITS - len.ilog2());
    let mut points: Vec<_> = (0..len).map(|j| points[reversed(j)]).collect();
    for span in (0..len.ilog2()).map(|stage| 1 << stage) {
        for both in points.chunks_mut(2 * span) {
            for k in 0..span {
                let (even, odd) = (both[k], both[span + k] * roots[k * (len / 2 / span)]);
                (both[k], both[span + k]) = (even + odd, even - odd);
            }
        }
    }
    points
}
