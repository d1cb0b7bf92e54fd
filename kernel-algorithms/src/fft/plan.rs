//! Chooses the passes of a transform, and the kernel and the tile of each.

use super::MAX_PASSES;
use super::butterfly::POINTS;
use super::float::Float;
use super::mixed_radix::{MAX_PRIME, RADICES};
use super::tile::LINE_BYTES;
use kernel_runtime::DeviceInfo;

/// The bytes that shared memory's banks serve at once.
const BANK_BYTES: usize = 128;

/// Internal and unstable: what the benchmark sweeps, and tests shrink.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The data in a tile, unless a line or a segment needs more.
    pub tile_bytes: usize,
    /// The most data in a tile.
    pub max_tile_bytes: usize,
    /// The neighbouring bytes that a tile takes of interleaved lines, if two blocks then still fit
    /// on a multiprocessor.
    pub segment_bytes: usize,
    /// A transform takes another pass rather than have shorter segments than these.
    pub min_segment_bytes: usize,
    /// A side is staged if threads would access fewer neighbouring bytes directly.
    pub min_direct_bytes: usize,
    /// Whether mixed radices copy a contiguous side even if it could be direct.
    pub prefers_contiguous: bool,
    /// How far ahead of its loads a pass prefetches. Zero turns that off.
    pub prefetch_bytes: usize,
    /// A direct pass of a power of two prefetches only for tiles of at least this much data.
    pub min_prefetch_tile_bytes: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            tile_bytes: 16 << 10,
            max_tile_bytes: 128 << 10,
            segment_bytes: 256,
            min_segment_bytes: 64,
            min_direct_bytes: 64,
            prefers_contiguous: true,
            prefetch_bytes: 1 << 20,
            min_prefetch_tile_bytes: 64 << 10,
        }
    }
}

/// The prime factors, from the least.
fn prime_factors(mut n: usize) -> Vec<usize> {
    let (mut factors, mut trial) = (Vec::new(), 2);
    while n > 1 {
        if n.is_multiple_of(trial) {
            factors.push(trial);
            n /= trial;
        } else {
            trial = if trial * trial > n { n } else { trial + 1 };
        }
    }
    factors
}

/// The product of the prime factors that have no butterfly.
pub(super) fn rough_part(len: usize) -> usize {
    prime_factors(len).into_iter().filter(|&prime| prime > POINTS).product()
}

/// The radices of a `len` with no rough part: as few as can be, and then with the least sum.
pub(super) fn radices(len: usize) -> Vec<usize> {
    fn search(len: usize, allowed: &[usize]) -> Option<Vec<usize>> {
        if len == 1 {
            return Some(Vec::new());
        }
        let dividing = allowed.iter().enumerate().filter(|(_, radix)| len.is_multiple_of(**radix));
        dividing
            .filter_map(|(at, &radix)| {
                let mut rest = search(len / radix, &allowed[at..])?;
                rest.push(radix);
                Some(rest)
            })
            .min_by_key(|radices| (radices.len(), radices.iter().sum::<usize>()))
    }
    let mut radices = search(len, RADICES).expect("the length has only small factors");
    // The first stage writes with its radix as the stride, so an odd one has no bank conflicts.
    radices.sort_by_key(|&radix| (radix.trailing_zeros(), !radix));
    radices
}

/// The kernel for a pass.
#[derive(Clone, Copy)]
pub(super) enum Method {
    /// The size is more than the length for a convolution.
    PowerOfTwo {
        size: usize,
    },
    MixedRadix {
        len: usize,
    },
}

impl Method {
    pub fn of(len: usize) -> Self {
        if len.is_power_of_two() && len >= POINTS {
            Self::PowerOfTwo { size: len }
        } else if rough_part(len) <= MAX_PRIME {
            // Two such factors would make more.
            const { assert!(MAX_PRIME < POINTS * POINTS) };
            Self::MixedRadix { len }
        } else {
            Self::PowerOfTwo { size: (2 * len - 2).next_power_of_two() }
        }
    }

    /// Whether it transforms `len` points as a power of two, with no convolution.
    pub fn is_power_of_two(self, len: usize) -> bool {
        matches!(self, Self::PowerOfTwo { size } if size == len)
    }

    fn size(self) -> usize {
        let (Self::PowerOfTwo { size } | Self::MixedRadix { len: size }) = self;
        size
    }

    pub fn threads_per_line(self) -> usize {
        // A multiple of four keeps a warp's accesses aligned to sectors.
        let threads = self.size().div_ceil(POINTS);
        if threads > 4 { threads.next_multiple_of(4) } else { threads }
    }

    /// A pitch that is an odd multiple of `unit`, or just odd if that would waste much.
    fn pitch(self, unit: usize) -> usize {
        let points = match self {
            Self::PowerOfTwo { size } => size + size / POINTS,
            Self::MixedRadix { len } => len,
        };
        let unit = if points < 64 { unit.min(2) } else { unit };
        (points.div_ceil(unit) | 1) * unit
    }

    fn line_bytes<T>(self, pitch: usize) -> usize {
        let copies = if matches!(self, Self::MixedRadix { .. }) { 2 } else { 1 };
        copies * pitch * size_of::<[T; 2]>() + LINE_BYTES
    }
}

/// How a pass cuts its lines into tiles.
pub(super) struct Tiling {
    pub lines: usize,
    /// For the input and the output, how many lines go to neighbouring threads.
    pub groups: [usize; 2],
    pub pitch: usize,
    pub shared_bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    pub info: &'a DeviceInfo,
    pub tuning: Tuning,
}

impl Planner<'_> {
    /// The most lines in a tile, if `blocks` are to share a multiprocessor.
    fn capacity<T: Float>(&self, method: Method, blocks: usize) -> usize {
        // A block's share includes 1 KiB that the driver reserves.
        let shared = (self.info.max_shared_per_block / blocks).saturating_sub(1024);
        let pitch = [1, 2, 4, 8, 16].map(|unit| method.pitch(unit)).into_iter().fold(0, usize::max);
        let by_shared = shared / method.line_bytes::<T>(pitch);
        let by_threads = T::MAX_THREADS / blocks / method.threads_per_line();
        let by_tuning = self.tuning.max_tile_bytes / (method.size() * size_of::<[T; 2]>());
        // Lines of a few points are staged, and so need no thread each.
        let lines_per_thread = (POINTS / 2).div_ceil(method.size());
        by_shared.min(by_threads * lines_per_thread).min(by_tuning)
    }

    /// For a tile of [`LinePairs`](super::address::LinePairs), which takes two segments at a time.
    pub fn for_pairs(mut self) -> Self {
        self.tuning.segment_bytes *= 2;
        self.tuning.min_segment_bytes *= 2;
        self
    }

    fn min_lines<T>(&self, interleaved: usize) -> usize {
        (self.tuning.min_segment_bytes / size_of::<[T; 2]>()).clamp(1, interleaved)
    }

    /// The lengths of the passes for lines of which `interleaved` lie side by side, or `None` if a
    /// prime factor of `len` is too large for a tile.
    pub fn passes<T: Float>(&self, len: usize, interleaved: usize) -> Option<Vec<usize>> {
        let fits = |len, lines| self.capacity::<T>(Method::of(len), 1) >= lines;
        if fits(len, self.min_lines::<T>(interleaved)) {
            return Some(vec![len]);
        }
        let primes = prime_factors(len);
        let balanced = |count| {
            let mut lengths = vec![1; count];
            for prime in primes.iter().rev() {
                *lengths.iter_mut().min().expect("there are passes") *= prime;
            }
            lengths
        };
        (2..=primes.len().min(MAX_PASSES))
            .map(balanced)
            .find(|lengths| lengths.iter().all(|&len| fits(len, self.min_lines::<T>(usize::MAX))))
            // Short segments cost less than a convolution in global memory.
            .or_else(|| fits(len, 1).then(|| vec![len]))
    }

    /// `interleaved` is how many of the `lines` lie side by side in the input and in the output. One
    /// count divides the other. `part_bytes` is the least that either moves at once.
    pub fn tiling<T: Float>(
        &self,
        len: usize,
        lines: usize,
        interleaved: [usize; 2],
        part_bytes: usize,
        max_lines: usize,
    ) -> Tiling {
        let method = Method::of(len);
        let (point_bytes, widest) = (size_of::<[T; 2]>(), interleaved[0].max(interleaved[1]));
        let fills_device =
            (lines / (2 * self.info.multiprocessors as usize)).max(64 / method.threads_per_line());
        // Lines of one butterfly are quickest in small tiles.
        let tile_bytes = self.tuning.tile_bytes >> (u8::from(len <= POINTS) + u8::from(len <= 2));
        // Other lengths compute for longer, so a second block is worth shorter segments.
        let least = self.min_lines::<T>(usize::MAX) >> usize::from(!method.is_power_of_two(len));
        let by_bytes = tile_bytes / (method.size() * point_bytes);
        let whole_warps =
            by_bytes.next_multiple_of(32 >> method.threads_per_line().trailing_zeros().min(5));
        // A block of whole warps is worth up to half as many lines again.
        let grows = 2 * whole_warps <= 3 * by_bytes;
        let preferred = (if grows { whole_warps } else { by_bytes })
            .min(fills_device)
            .max(widest.min(self.tuning.segment_bytes / part_bytes))
            .min(self.capacity::<T>(method, 2))
            .max(least.min(widest))
            .min(self.capacity::<T>(method, 1))
            .min(max_lines)
            .clamp(1, lines);
        let aligned = if widest > preferred { 1 << preferred.ilog2() } else { preferred };
        let whole = interleaved.into_iter().filter(|&count| count <= aligned).max().unwrap_or(1);
        let lines = aligned - aligned % whole;
        let groups = interleaved.map(|count| count.min(lines));

        // The lanes that access shared memory together take this many neighbouring points of each
        // line, so lines must start that far apart in the banks.
        let lanes = BANK_BYTES / point_bytes;
        let run = match (method, groups[0].max(groups[1])) {
            (Method::PowerOfTwo { .. }, 1) => method.threads_per_line().min(lanes),
            (Method::MixedRadix { .. }, 1) => 1,
            (_, group) => (lanes / group.next_power_of_two()).max(1),
        };
        let pitch = method.pitch(run);
        Tiling { lines, groups, pitch, shared_bytes: lines * method.line_bytes::<T>(pitch) }
    }
}

/// The size of Bluestein's convolution in global memory: a power of two times 1, 3, 5 or 7.
pub(super) fn convolution_size(len: usize) -> usize {
    let least = 2 * len - 2;
    least.next_multiple_of(least.next_power_of_two() / 8)
}
