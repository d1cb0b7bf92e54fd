//! One running profile, which turns pairs of events into spans and totals.
//!
//! An operation is *pending* from when it is queued until its events are read. They are read in
//! the order of queuing, and only a bounded number stay pending, so events do not pile up.

use super::report::{Kind, Profile, StoredSpan};
use super::rows::{Operation, Rows};
use crate::Dim3;
use crate::error::Result;
use crate::exec::backend::{Backend, BackendEvent};
use crate::exec::queue::Queue;
use std::cell::OnceCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// With more operations pending than this, the host waits for the oldest.
const MAX_PENDING: usize = 1024;

pub(super) struct Collector {
    backend: Arc<Backend>,
    /// Time zero.
    origin: BackendEvent,
    rows: Rows,
    spans: Vec<StoredSpan>,
    omitted_spans: u64,
    pending: VecDeque<Pending>,
    /// The ranges that are open on the host, outermost first.
    ranges: Vec<Rc<Range>>,
    /// One for each stream, in order of first use.
    tracks: Vec<Track>,
    /// Indices into `tracks`, by the queue's address.
    track_of: HashMap<*const Queue, usize>,
}

/// One call of `range`, or one replay.
struct Range {
    kind: Kind,
    name: Arc<str>,
    /// Set by its first operation, so that a range with none has no row.
    row: OnceCell<usize>,
}

struct Pending {
    row: usize,
    track: usize,
    blocks: Option<Dim3>,
    bytes: u64,
    ranges: Vec<Rc<Range>>,
    events: [BackendEvent; 2],
}

/// One stream's timeline.
struct Track {
    /// It also keeps the queue's address from being reused.
    queue: Weak<Queue>,
    /// The last event that was read, and its time. The next is measured from it and not from the
    /// origin, because the driver gives an `f32`, which is too coarse for a long interval.
    last: (BackendEvent, Duration),
    /// The ranges around the last operation, each with the index of its span if that was kept.
    ranges: Vec<(Rc<Range>, Option<usize>)>,
}

impl Collector {
    /// Waits for the work so far on `queue`, so that nothing on any stream starts before the origin.
    pub fn new(queue: &Arc<Queue>) -> Result<Self> {
        let origin = queue.record_event()?.event;
        origin.synchronize()?;
        let mut new = Self {
            backend: queue.backend.clone(),
            origin,
            rows: Rows::default(),
            spans: Vec::new(),
            omitted_spans: 0,
            pending: VecDeque::new(),
            ranges: Vec::new(),
            tracks: Vec::new(),
            track_of: HashMap::new(),
        };
        new.add_stream(queue).map(|()| new)
    }

    pub fn covers(&self, queue: &Queue) -> bool {
        Arc::ptr_eq(&self.backend, &queue.backend)
    }

    /// Gives `queue` a track, if it has none. This must precede its first timed event.
    pub fn add_stream(&mut self, queue: &Arc<Queue>) -> Result<()> {
        if self.track_of.contains_key(&Arc::as_ptr(queue)) {
            return Ok(());
        }
        // Each simulated stream has a clock of its own, which this brings up to the origin.
        queue.stream.wait(&self.origin)?;
        self.track_of.insert(Arc::as_ptr(queue), self.tracks.len());
        let last = (self.origin.clone(), Duration::ZERO);
        self.tracks.push(Track { queue: Arc::downgrade(queue), last, ranges: Vec::new() });
        Ok(())
    }

    /// How many ranges are open.
    pub fn depth(&self) -> usize {
        self.ranges.len()
    }

    pub fn enter(&mut self, kind: Kind, name: &Arc<str>) {
        self.ranges.push(Rc::new(Range { kind, name: name.clone(), row: OnceCell::new() }));
    }

    /// Closes ranges until `depth` are open.
    pub fn exit(&mut self, depth: usize) {
        self.ranges.truncate(depth);
    }

    /// Takes an operation that `queue` runs between two `events`.
    pub fn add(
        &mut self,
        queue: &Arc<Queue>,
        operation: Operation<'_>,
        events: [BackendEvent; 2],
    ) -> Result<()> {
        let (blocks, bytes) = match operation {
            Operation::Launch(launch) => (Some(launch.shape.blocks), 0),
            Operation::Memory { bytes, .. } => (None, bytes as u64),
        };
        let row = self.rows.of_operation(operation, &self.backend.info)?;
        let (track, ranges) = (self.track_of[&Arc::as_ptr(queue)], self.ranges.clone());
        self.pending.push_back(Pending { row, track, blocks, bytes, ranges, events });
        self.read_down_to(MAX_PENDING)
    }

    /// Waits for every stream that was used, and reports the first failure.
    pub fn finish(mut self) -> Result<Profile> {
        self.read_down_to(0)?;
        let mut queues = self.tracks.iter().filter_map(|track| track.queue.upgrade());
        queues.try_for_each(|queue| queue.wait())?;
        let device = self.backend.info.to_string();
        Ok(Profile::new(device, self.rows.into_vec(), self.spans, self.omitted_spans))
    }

    fn read_down_to(&mut self, pending: usize) -> Result<()> {
        while self.pending.len() > pending {
            let oldest = self.pending.pop_front().expect("there are more than `pending`");
            self.read(oldest)?;
        }
        Ok(())
    }

    fn read(&mut self, pending: Pending) -> Result<()> {
        let Pending { row, track, blocks, bytes, ranges, events: [before, after] } = pending;
        after.synchronize()?;
        let (last, time) = &self.tracks[track].last;
        let start = *time + before.since(last)?;
        let end = start + after.since(&before)?;
        self.tracks[track].last = (after, end);
        let span =
            StoredSpan { row, stream: track, depth: ranges.len(), start, end, blocks, bytes };
        self.rows[row].count += 1;
        self.rows[row].time += end - start;
        self.rows[row].bytes += bytes;
        self.extend_ranges(&ranges, &span);
        self.keep(span);
        Ok(())
    }

    /// Adds an operation to the totals and the spans of the `ranges` around it.
    fn extend_ranges(&mut self, ranges: &[Rc<Range>], operation: &StoredSpan) {
        let mut open = std::mem::take(&mut self.tracks[operation.stream].ranges);
        let same = open.iter().zip(ranges).take_while(|((old, _), new)| Rc::ptr_eq(old, new));
        open.truncate(same.count());
        for (depth, range) in ranges.iter().enumerate() {
            let row = *range.row.get_or_init(|| {
                let row = self.rows.of_range(range.kind, &range.name);
                self.rows[row].count += 1;
                row
            });
            // A range inside one of the same name must not count the time twice.
            if ranges[..depth].iter().all(|outer| outer.row.get() != Some(&row)) {
                self.rows[row].time += operation.end - operation.start;
            }
            if depth == open.len() {
                let span = StoredSpan { row, depth, blocks: None, bytes: 0, ..*operation };
                open.push((range.clone(), self.keep(span)));
            } else if let Some(span) = open[depth].1 {
                self.spans[span].end = operation.end;
            }
        }
        self.tracks[operation.stream].ranges = open;
    }

    /// The span's index, or `None` if there is no room for it.
    fn keep(&mut self, span: StoredSpan) -> Option<usize> {
        if self.spans.len() == Profile::MAX_SPANS {
            self.omitted_spans += 1;
            return None;
        }
        self.spans.push(span);
        Some(self.spans.len() - 1)
    }
}
