//! Single launches over lines.

use super::MAX_AXES;
use super::address::{Batch, BatchAxis, LinePairs, Scaling, Spectrum, advance};
use super::butterfly::POINTS;
use super::float::{Float, Turn};
use super::lines::{Lines, Scratch, buffers, optional};
use super::mixed_radix::fft_mixed_radix;
use super::plan::{Method, Planner};
use super::pointwise::{ITEMS, Operation, Pointwise, fft_pointwise};
use super::power_of_two::fft_power_of_two;
use super::prefetch::Prefetch;
use super::short::{Place, SHORT_LENGTHS, Short, fft_short};
use super::tables::with_table;
use super::tile::{Divider, LINE_BYTES, Pass, Route, Side};
use crate::Result;
use kernel_runtime::{Grid, Stream};

/// A pass's part in a transform.
pub(super) struct Part {
    pub len: usize,
    /// The points from one of the pass's own to the next, in the input and in the output.
    pub steps: [usize; 2],
    /// The other passes' axes, with steps in points.
    pub others: Vec<BatchAxis>,
    pub twiddle: Option<Turn>,
    pub spectrum: Spectrum,
    pub pairs: Option<LinePairs>,
}

impl Part {
    /// The only pass.
    pub fn whole(len: usize, spectrum: Spectrum) -> Self {
        Self { len, steps: [1, 1], others: Vec::new(), twiddle: None, spectrum, pairs: None }
    }
}

/// A batch of at least one transform, along one axis of a shape.
pub(super) struct Job<'a> {
    pub stream: &'a Stream,
    pub planner: Planner<'a>,
    /// The length of `axis` is not used.
    pub shape: &'a [usize],
    pub axis: usize,
    /// The axes of the output, from the fastest-varying.
    pub order: &'a [usize],
}

impl Job<'_> {
    /// The strides in bytes of lines of `len` elements of `size` bytes with no gaps, and their
    /// bytes in all, which saturate.
    pub fn dense(&self, len: usize, size: usize) -> ([i64; MAX_AXES], usize) {
        let (mut strides, mut bytes) = ([0; MAX_AXES], size);
        for &axis in self.order {
            let len = if axis == self.axis { len } else { self.shape[axis] };
            // A stride that is never used must not make the lines look misaligned.
            strides[axis] = if len > 1 { bytes as i64 } else { 0 };
            bytes = bytes.saturating_mul(len);
        }
        (strides, bytes)
    }

    pub fn scratch<T: Float>(&self, len: usize) -> Result<Scratch<T>> {
        let (strides, bytes) = self.dense(len, size_of::<[T; 2]>());
        Ok(Scratch { buffer: self.stream.uninit(bytes / size_of::<T>())?, strides, len })
    }

    /// The axes of the batch, with `more` whose steps are in points.
    fn axes(&self, from: Lines<'_>, to: Lines<'_>, more: &[BatchAxis]) -> Vec<BatchAxis> {
        let own = (0..self.shape.len()).filter(|&axis| axis != self.axis).map(|axis| BatchAxis {
            len: self.shape[axis] as u64,
            steps: [from.strides[axis], to.strides[axis], 0],
        });
        let more = more.iter().map(|&BatchAxis { len, steps: [x, y, index] }| BatchAxis {
            len,
            steps: [x * from.strides[self.axis], y * to.strides[self.axis], index],
        });
        Batch::simplify(own.chain(more).collect())
    }

    /// The lengths of the passes, as [`Planner::passes`] gives them.
    pub fn passes<T: Float>(&self, len: usize, from: Lines, to: Lines) -> Option<Vec<usize>> {
        let strides = [from, to].map(|lines| lines.strides[self.axis]);
        let [reading, writing] = interleaved(&self.axes(from, to, &[]), strides);
        self.planner.passes::<T>(len, reading.max(writing))
    }

    /// The same for a real transform that takes several, if one can unfold `spectrum` on its way.
    pub fn unfolding_passes<T: Float>(&self, len: usize, spectrum: Lines) -> Option<Vec<usize>> {
        let point_bytes = size_of::<[T; 2]>();
        let is_outer = |axis: usize| {
            self.shape[axis] == 1
                || spectrum.strides[axis].unsigned_abs() >= (len * point_bytes) as u64
        };
        let is_rows = (spectrum.is_packed::<T>() && spectrum.reals > len)
            && spectrum.strides[self.axis] == point_bytes as i64
            && (0..self.shape.len()).all(|axis| axis == self.axis || is_outer(axis));
        let lengths = self.planner.for_pairs().passes::<T>(len, 1)?;
        let are_powers = lengths.iter().all(|&len| Method::of(len).is_power_of_two(len));
        (is_rows && are_powers && lengths.len() > 1).then_some(lengths)
    }

    /// Queues one pass. If it has a twiddle, `from` must be packed and whole. So must a spectrum.
    /// One with pairs must be among the [`unfolding_passes`](Self::unfolding_passes).
    pub fn pass<T: Float>(
        &self,
        part: &Part,
        [from, to]: [Lines<'_>; 2],
        scaling: Scaling<T>,
    ) -> Result<()> {
        let &Part { len, twiddle, spectrum, pairs, .. } = part;
        let (method, axes) = (Method::of(len), self.axes(from, to, &part.others));
        let (batch, threads) =
            (Batch::new(from.address, to.address, &axes), method.threads_per_line());
        let strides = [0, 1].map(|at| [from, to][at].strides[self.axis] * part.steps[at] as i64);
        let formats = [from.format::<T>(strides[0]), to.format::<T>(strides[1])];
        let part_bytes = size_of::<T>() << usize::from(formats.iter().all(|it| it.is_packed));
        let is_tiny = len < POINTS / 2 && twiddle.is_none();
        let planner = if pairs.is_some() { self.planner.for_pairs() } else { self.planner };
        let tiling = planner.tiling::<T>(
            len,
            batch.lines as usize,
            interleaved(&axes, strides),
            part_bytes,
            if is_tiny { usize::MAX } else { T::MAX_THREADS / threads },
        );
        assert!(pairs.is_none() || tiling.lines.is_multiple_of(2), "a tile has whole pairs");
        let (tuning, point_bytes) = (self.planner.tuning, size_of::<[T; 2]>());
        let is_power_of_two = method.is_power_of_two(len);
        let side = |at: usize, has_spectrum: bool| {
            let (format, group) = (formats[at], tiling.groups[at]);
            let is_plain = format.is_plain() && !has_spectrum;
            let is_whole = format.imaginaries >= len && format.period == usize::MAX;
            let is_contiguous = (is_plain && is_whole && pairs.is_none())
                && format.stride == point_bytes as u64
                && axes.len() <= 1
                && axes.iter().all(|axis| axis.steps[at] == (len * point_bytes) as i64);
            let coalesces = !is_tiny && group * threads * point_bytes >= tuning.min_direct_bytes;
            let prefers_contiguous =
                tuning.prefers_contiguous && matches!(method, Method::MixedRadix { .. });
            let route = match () {
                _ if at == 0 && twiddle.is_some() => Route::Direct,
                _ if has_spectrum && pairs.is_some() => Route::Spectrum,
                _ if is_contiguous && (prefers_contiguous || !coalesces) => Route::Contiguous,
                _ if !coalesces => Route::Staged,
                _ if is_plain => Route::Direct,
                _ if is_power_of_two && has_spectrum => Route::Spectrum,
                _ if is_power_of_two && is_whole => Route::Split,
                _ => Route::Staged,
            };
            let points = if at == 1 { len.min(format.reals) } else { len };
            let items = Divider::new(if has_spectrum { len / 2 + 1 } else { points });
            let step = format.stride.wrapping_mul(threads as u64);
            Side { format, route, step, group: Divider::new(group), items }
        };
        let sides = [side(0, spectrum == Spectrum::Input), side(1, spectrum == Spectrum::Output)];
        let are_both = |route| sides.iter().all(|side| side.route == route);
        let located_lines = if are_both(Route::Contiguous) { 1 } else { tiling.lines };
        // Many small direct tiles share a multiprocessor, and keep memory busy by themselves.
        let is_streaming = (is_power_of_two && are_both(Route::Direct))
            && tiling.lines * len * point_bytes < tuning.min_prefetch_tile_bytes;
        let (tile, distance) = ([len, tiling.lines], tuning.prefetch_bytes);
        let prefetch = Prefetch::new::<T>(from.address, &formats[0], &axes, tile, distance)
            .filter(|_| !is_streaming && pairs.is_none());
        let block = if is_tiny {
            (tiling.lines * len).div_ceil(POINTS).next_multiple_of(32).min(T::MAX_THREADS)
        } else {
            tiling.lines * threads
        };
        let grid = Grid::new((batch.lines as usize).div_ceil(tiling.lines), block)
            .with_shared(tiling.shared_bytes - (tiling.lines - located_lines) * LINE_BYTES);
        let (reads, mut writes) = buffers::<T>(from, to);
        with_table::<T>(self.stream, len, spectrum != Spectrum::Neither, |table| {
            let pass = Pass {
                batch,
                from: sides[0],
                to: sides[1],
                scaling,
                twiddle,
                spectrum,
                pairs,
                shuffles: (sides[0].route == Route::Spectrum && pairs.is_none())
                    && tiling.groups[0] == 1
                    && threads >= 32,
                unfold_roots: table.unfold_roots,
                len: Divider::new(len),
                lines_per_tile: tiling.lines as u32,
                located_lines: located_lines as u32,
                prefetch,
                threads_per_line: Divider::new(threads),
                pitch: tiling.pitch as u32,
            };
            let (entries, reads) = (&table.entries, optional(&reads));
            // SAFETY: the invariants of `Lines`, and the table and the tiling are for this length.
            unsafe {
                match method {
                    Method::PowerOfTwo { .. } => self.stream.launch(
                        grid,
                        fft_power_of_two(pass, table.chirp, entries, reads, &mut writes),
                    ),
                    Method::MixedRadix { .. } => self.stream.launch(
                        grid,
                        fft_mixed_radix(pass, table.stages, entries, reads, &mut writes),
                    ),
                }
            }
        })
    }

    /// Whether the lines are a few points long, and so many lie side by side that a warp's accesses
    /// coalesce if each thread takes whole ones.
    pub fn is_short<T>(&self, len: usize, from: Lines, to: Lines) -> bool {
        let is_simple = |lines: Lines| lines.is_packed::<T>() || lines.imaginaries == 0;
        SHORT_LENGTHS.contains(&len) && is_simple(from) && is_simple(to) && {
            let strides = [from, to].map(|lines| lines.strides[self.axis]);
            let widths = interleaved(self.axes(from, to, &[]).get(..1).unwrap_or(&[]), strides);
            widths.into_iter().all(|width| width >= 16 * (POINTS / len))
        }
    }

    /// Queues the whole of a transform that [`is_short`](Self::is_short).
    pub fn short<T: Float>(
        &self,
        len: usize,
        [from, to]: [Lines<'_>; 2],
        scaling: Scaling<T>,
    ) -> Result<()> {
        let mut axes = self.axes(from, to, &[]);
        let BatchAxis { len: width, steps: [x, y, _] } = axes[0];
        // Whole sectors keep a thread's other lines as well aligned as its first.
        let threads = width.div_ceil((POINTS / len) as u64).next_multiple_of(8).min(width);
        axes[0] = BatchAxis { len: threads, steps: [x, y, 1] };
        let places: [[Place; POINTS]; 2] = [(from, x), (to, y)].map(|(lines, step)| {
            std::array::from_fn(|i| {
                let (skipped, j) = ((i / len) as u64 * threads, i % len);
                let at = j.min(lines.period - j);
                let start = skipped.wrapping_mul(step as u64);
                Place {
                    end: if at < lines.reals { width.saturating_sub(skipped) } else { 0 },
                    offset: advance(start, at as u64, lines.strides[self.axis] as u64),
                }
            })
        });
        let signs = std::array::from_fn(|i| match i % len {
            _ if places[0][i].end == 0 => [T::zero(); 2],
            j if from.period == len && (2 * j).is_multiple_of(len) => [T::one(), T::zero()],
            j if 2 * j > from.period => [T::one(), -scaling.sign],
            _ => [T::one(), scaling.sign],
        });
        let batch = Batch::new(from.address, to.address, &axes);
        let are_packed = [from, to].map(|lines| lines.is_packed::<T>());
        let job = Short { batch, len, places, are_packed, signs, scaling };
        let (reads, mut writes) = buffers::<T>(from, to);
        // SAFETY: the invariants of `Lines`, and only stored points have places.
        let call = unsafe { fft_short(job, optional(&reads), &mut writes) };
        self.stream.launch(Grid::covering(batch.lines as usize, 128), call)
    }

    /// Queues `operation` on lines of `len` points. For [`Operation::Filter`], `filter` must be the
    /// line that it names, and as long.
    pub fn pointwise<T: Float>(
        &self,
        (operation, filter): (Operation, Option<Lines<'_>>),
        len: usize,
        [from, to]: [Lines<'_>; 2],
        scaling: Scaling<T>,
    ) -> Result<()> {
        let items = if matches!(operation, Operation::Unfold(..)) { len / 2 + 1 } else { len };
        let step = items.div_ceil(ITEMS);
        // The threads of a line go between the axes with shorter strides and those with longer.
        let mut axes = self.axes(from, to, &[]);
        let inner = axes.iter().take_while(|axis| axis.steps[1] < to.strides[self.axis]).count();
        axes.insert(inner, BatchAxis { len: step as u64, steps: [0, 0, 1] });
        let batch = Batch::new(from.address, to.address, &axes);
        let (reads, mut writes) = buffers::<T>(from, to);
        let filter = filter.and_then(|filter| buffers::<T>(filter, to).0);
        let [from, to] = [from, to].map(|lines| lines.format::<T>(lines.strides[self.axis]));
        let job = Pointwise { batch, from, to, scaling, operation, len, items, step };
        // SAFETY: the invariants of `Lines`, and the caller's promise about the filter.
        let call = unsafe { fft_pointwise(job, optional(&filter), optional(&reads), &mut writes) };
        self.stream.launch(Grid::covering(batch.lines as usize, 256), call)
    }
}

/// For the input and the output, how many consecutive lines lie between two points of one.
fn interleaved(axes: &[BatchAxis], strides: [i64; 2]) -> [usize; 2] {
    [0, 1].map(|side| {
        let is_inner = |axis: &&BatchAxis| axis.steps[side].abs() < strides[side].abs();
        axes.iter().take_while(is_inner).map(|axis| axis.len as usize).product()
    })
}
