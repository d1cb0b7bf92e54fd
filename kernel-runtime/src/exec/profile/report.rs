//! A finished profile, as programs read it.

use crate::Dim3;
use crate::exec::function::Occupancy;
use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

/// Where a device's time went, as [`Stream::profile`](crate::Stream::profile) measured it.
///
/// It displays as a table, and [`write_trace`](Self::write_trace) writes its timeline.
#[derive(Clone)]
pub struct Profile {
    pub(crate) device: String,
    /// The operations' rows and then the ranges', each with the longest time first.
    rows: Vec<Row>,
    spans: Vec<StoredSpan>,
    omitted_spans: u64,
}

/// What a [`Row`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Launches of a kernel.
    Kernel,
    /// Copies. The row is named `upload` or `download` for a host slice, `copy from host`,
    /// `copy to host` or `copy within host` for pinned memory, and otherwise `copy` or
    /// `copy between devices`. The copy that gives a kernel a [`Constant`](crate::Constant)'s value
    /// is a `copy` too.
    // A public `Copy` would make rustc spell out `std::marker::Copy` in every program's errors.
    Memcpy,
    /// Fills that the driver does itself. A pattern of over four bytes is an upload and copies.
    Memset,
    /// Replays of graphs, which contain other work.
    Replay,
    /// Calls of [`range`](crate::profile::range), which contain other work.
    Range,
}

/// The totals for one kernel, one kind of copy, fills, replays or one range.
///
/// A kernel has a row for each generic instance, block size and amount of shared memory, and its
/// checked version has its own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// What it counts.
    pub kind: Kind,
    /// Such as `saxpy`, `double<4>` or `upload`. If different kernels have the same name, the second
    /// to be launched ends in ` #2`, and so on.
    pub name: String,
    /// How many times it ran.
    pub count: u64,
    /// The time of them all. For a range or a replay, the sum over the work in it, without the gaps.
    pub time: Duration,
    /// That time as a fraction of [`Profile::total`], from 0 to 1.
    pub share: f64,
    /// The bytes that all the copies or fills wrote. It is 0 for other kinds.
    pub bytes: u64,
    /// For a kernel, what it takes of a multiprocessor.
    pub kernel: Option<KernelUsage>,
}

/// What a [`Row`]'s kernel takes of a multiprocessor. What only machine code can tell is `None` on
/// the simulator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelUsage {
    /// The name with every module, such as `app::map<app::Square>`.
    pub path: String,
    /// Whether the launches ran the slower version that keeps every bounds check, in place of the
    /// kernel's fast one. The simulator tells which a GPU would run.
    pub is_checked: bool,
    /// The threads in each block.
    pub threads: u32,
    /// Bytes of static and dynamic shared memory for each block.
    pub shared_memory: usize,
    /// Registers for each thread.
    pub registers: Option<u32>,
    /// Bytes of local memory for each thread: its stack, and registers that spilled.
    pub local_memory: Option<usize>,
    /// The theoretical occupancy, which a grid of few blocks does not reach.
    pub occupancy: Occupancy,
}

/// One launch, copy or fill, or one range or replay on one stream.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Span<'a> {
    /// The row that counts it, which has its kind and its name.
    pub row: &'a Row,
    /// 0 for the stream that was profiled. Others are numbered in order of first use.
    pub stream: usize,
    /// How many ranges and replays it is inside.
    pub depth: usize,
    /// From the start of the profile.
    pub start: Duration,
    /// A range or a replay lasts from the start of its first work on the stream to the end of its last.
    pub duration: Duration,
    /// For a launch, the blocks in its grid.
    pub blocks: Option<Dim3>,
    /// The bytes that a copy or a fill wrote. It is 0 for other kinds.
    pub bytes: u64,
}

/// A [`Span`] with its row as an index.
#[derive(Clone, Copy)]
pub(super) struct StoredSpan {
    pub row: usize,
    pub stream: usize,
    pub depth: usize,
    pub start: Duration,
    pub end: Duration,
    pub blocks: Option<Dim3>,
    pub bytes: u64,
}

impl Profile {
    /// The most spans that a profile keeps. Its rows count later work too.
    pub const MAX_SPANS: usize = 250_000;

    pub(super) fn new(
        device: String,
        rows: Vec<Row>,
        mut spans: Vec<StoredSpan>,
        omitted_spans: u64,
    ) -> Self {
        let mut sorted = Vec::from_iter(rows.into_iter().enumerate());
        sorted.sort_by_key(|(_, row)| (row.is_range(), Reverse(row.time)));
        let mut new_index = vec![0; sorted.len()];
        sorted.iter().enumerate().for_each(|(new, (old, _))| new_index[*old] = new);
        spans.iter_mut().for_each(|span| span.row = new_index[span.row]);
        let rows = sorted.into_iter().map(|(_, row)| row).collect();
        let mut profile = Self { device, rows, spans, omitted_spans };
        let total = profile.total().max(Duration::from_nanos(1));
        profile.rows.iter_mut().for_each(|row| row.share = row.time.div_duration_f64(total));
        profile
    }

    /// The kernels, copies and fills, with the longest time first. Their shares sum to 1.
    pub fn rows(&self) -> &[Row] {
        &self.rows[..self.rows.partition_point(|row| !row.is_range())]
    }

    /// The ranges by name, and one row for all replays, with the longest time first. Their times
    /// are parts of those of the [`rows`](Self::rows).
    pub fn ranges(&self) -> &[Row] {
        &self.rows[self.rows().len()..]
    }

    /// The sum of the times of all kernels, copies and fills. It leaves out the gaps between them,
    /// and counts each stream's work in full where streams overlap.
    pub fn total(&self) -> Duration {
        self.rows().iter().map(|row| row.time).sum()
    }

    /// The first [`MAX_SPANS`](Self::MAX_SPANS) spans, in the order in which they were queued. A
    /// range or a replay comes just ahead of its first work on each stream.
    pub fn spans(&self) -> impl ExactSizeIterator<Item = Span<'_>> + DoubleEndedIterator + Clone {
        self.spans.iter().map(|&StoredSpan { row, stream, depth, start, end, blocks, bytes }| {
            Span {
                row: &self.rows[row],
                stream,
                depth,
                start,
                duration: end - start,
                blocks,
                bytes,
            }
        })
    }

    /// How many later spans were not kept.
    pub fn omitted_spans(&self) -> u64 {
        self.omitted_spans
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Profile");
        fields.field("device", &self.device).field("rows", &self.rows());
        fields.field("ranges", &self.ranges()).finish_non_exhaustive()
    }
}

impl Row {
    pub(super) fn new(kind: Kind, name: &str) -> Self {
        let (name, time) = (name.into(), Duration::ZERO);
        Self { kind, name, count: 0, time, share: 0.0, bytes: 0, kernel: None }
    }

    /// The time divided by the count.
    pub fn mean(&self) -> Duration {
        self.time.div_f64(self.count.max(1) as f64)
    }

    fn is_range(&self) -> bool {
        matches!(self.kind, Kind::Replay | Kind::Range)
    }
}

impl Span<'_> {
    /// When it ended, from the start of the profile.
    pub fn end(&self) -> Duration {
        self.start + self.duration
    }
}
