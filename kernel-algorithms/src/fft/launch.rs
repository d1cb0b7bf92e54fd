//! Lines in global memory, and single launches over them.

use super::MAX_AXES;
use super::address::{Batch, BatchAxis, Format, Scaling, Spectrum};
use super::butterfly::POINTS;
use super::float::{Float, Turn};
use super::mixed_radix::fft_mixed_radix;
use super::plan::{Method, Planner};
use super::pointwise::{ITEMS, Operation, Pointwise, fft_pointwise};
use super::power_of_two::fft_power_of_two;
use super::prefetch::Prefetch;
use super::tables::with_table;
use super::tile::{Divider, LINE_BYTES, Pass, Route, Side};
use crate::Result;
use kernel_runtime::{Access, Arg, Buffer, Grid, Slice, SliceMut, Stream};

/// The lines of a [`Job`], as an input or an output.
///
/// A line stores at least one point. Each stored part lies within `memory`, which is a whole number
/// of `T`s. An output's parts do not overlap, and its `memory` may be written. Two of these have the same memory or
/// share none.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    pub memory: Access<'a>,
    pub address: u64,
    /// In bytes, for each axis of the job. That of the transform's axis is from point to point.
    pub strides: [i64; MAX_AXES],
    /// This and the next three are as in [`Format`].
    pub to_imaginary: i64,
    pub reals: usize,
    pub imaginaries: usize,
    pub period: usize,
}

impl<'a> Lines<'a> {
    /// Lines of `len` complex numbers, the first of which starts `offset` bytes into `memory`.
    pub fn new<T>(memory: Access<'a>, offset: u64, strides: [i64; MAX_AXES], len: usize) -> Self {
        let address = memory.as_device_ptr::<T>().address() + offset;
        let (to_imaginary, period) = (size_of::<T>() as i64, usize::MAX);
        Self { memory, address, strides, to_imaginary, reals: len, imaginaries: len, period }
    }

    /// Only the first `len` points of each line.
    pub fn truncated(self, len: usize) -> Self {
        Self { reals: self.reals.min(len), imaginaries: self.imaginaries.min(len), ..self }
    }

    /// Whether all of `len` points are stored, and all alike.
    pub fn is_whole(&self, len: usize) -> bool {
        self.reals >= len && (self.imaginaries >= len || self.imaginaries == 0)
    }

    pub fn is_packed<T>(&self) -> bool {
        let offsets = self.strides.iter().fold(self.address, |all, &stride| all | stride as u64);
        offsets.is_multiple_of(size_of::<[T; 2]>() as u64)
            && (self.to_imaginary, self.imaginaries) == (size_of::<T>() as i64, self.reals)
    }

    fn format<T>(&self, stride: i64) -> Format {
        let Self { reals, imaginaries, period, .. } = *self;
        let (stride, to_imaginary) = (stride as u64, self.to_imaginary as u64);
        let is_packed = self.is_packed::<T>();
        Format { stride, to_imaginary, reals, imaginaries, period, is_packed }
    }
}

/// The arguments that order a launch from one set of lines to another, or to the same.
fn buffers<'a, T>(from: Lines<'a>, to: Lines<'a>) -> (Option<Slice<'a, T>>, SliceMut<'a, T>) {
    let start = |lines: Lines<'_>| lines.memory.as_device_ptr::<T>().address();
    let is_apart = start(from) != start(to);
    // SAFETY: the invariants of `Lines`, and the slices last for one launch.
    unsafe { (is_apart.then(|| from.memory.read_only().as_slice()), to.memory.as_slice_mut()) }
}

fn optional<'a, T: Float>(slice: &'a Option<Slice<'_, T>>) -> Option<&'a dyn Arg<[T]>> {
    slice.as_ref().map(|slice| slice as _)
}

/// Temporary lines of packed points.
pub(super) struct Scratch<T> {
    buffer: Buffer<T>,
    strides: [i64; MAX_AXES],
    len: usize,
}

impl<T> Scratch<T> {
    pub fn lines(&mut self) -> Lines<'_> {
        Lines::new::<T>(self.buffer.access_mut(), 0, self.strides, self.len)
    }
}

/// A pass's part in a transform.
pub(super) struct Part {
    pub len: usize,
    /// The points from one of the pass's own to the next, in the input and in the output.
    pub steps: [usize; 2],
    /// The other passes' axes, with steps in points.
    pub others: Vec<BatchAxis>,
    pub twiddle: Option<Turn>,
    pub spectrum: Spectrum,
}

impl Part {
    /// The only pass.
    pub fn whole(len: usize, spectrum: Spectrum) -> Self {
        Self { len, steps: [1, 1], others: Vec::new(), twiddle: None, spectrum }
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

    /// Queues one pass. If it has a twiddle, `from` must be packed and whole. So must a spectrum.
    pub fn pass<T: Float>(
        &self,
        part: &Part,
        [from, to]: [Lines<'_>; 2],
        scaling: Scaling<T>,
    ) -> Result<()> {
        let &Part { len, twiddle, spectrum, .. } = part;
        let (method, axes) = (Method::of(len), self.axes(from, to, &part.others));
        let (batch, threads) =
            (Batch::new(from.address, to.address, &axes), method.threads_per_line());
        let strides = [0, 1].map(|at| [from, to][at].strides[self.axis] * part.steps[at] as i64);
        let formats = [from.format::<T>(strides[0]), to.format::<T>(strides[1])];
        let part_bytes = size_of::<T>() << usize::from(formats.iter().all(|it| it.is_packed));
        let is_tiny = len < POINTS / 2 && twiddle.is_none();
        let tiling = self.planner.tiling::<T>(
            len,
            batch.lines as usize,
            interleaved(&axes, strides),
            part_bytes,
            if is_tiny { usize::MAX } else { T::MAX_THREADS / threads },
        );
        let (tuning, point_bytes) = (self.planner.tuning, size_of::<[T; 2]>());
        let is_power_of_two = method.is_power_of_two(len);
        let side = |at: usize, has_spectrum: bool| {
            let (format, group) = (formats[at], tiling.groups[at]);
            let is_plain = format.is_plain() && !has_spectrum;
            let is_whole = format.imaginaries >= len && format.period == usize::MAX;
            let is_contiguous = (is_plain && is_whole)
                && format.stride == point_bytes as u64
                && axes.len() <= 1
                && axes.iter().all(|axis| axis.steps[at] == (len * point_bytes) as i64);
            let coalesces = !is_tiny && group * threads * point_bytes >= tuning.min_direct_bytes;
            let prefers_contiguous =
                tuning.prefers_contiguous && matches!(method, Method::MixedRadix { .. });
            let route = match () {
                _ if at == 0 && twiddle.is_some() => Route::Direct,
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
        let prefetch = Prefetch::new::<T>(from.address, &formats[0], &axes, tile, distance);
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
                unfold_roots: table.unfold_roots,
                len: Divider::new(len),
                lines_per_tile: tiling.lines as u32,
                located_lines: located_lines as u32,
                prefetch: prefetch.filter(|_| !is_streaming).unwrap_or_default(),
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
