//! One stream's work, on either back end: submitting it, waiting for it, and reporting its failure.
//!
//! Each piece of work gets the next sequence number, and passes through these states:
//!
//! | State | Holds when | Meaning |
//! |---|---|---|
//! | Entered | [`hazards::enter`] has returned | Other queues can see that they must wait for it |
//! | Submitted | `sequence <= submitted` | The back-end stream has it, so an event can follow it |
//! | Checked | `sequence <= checked` | It is done, and any failure in it has been reported |
//!
//! Invariants:
//!
//! - `checked <= submitted`, and both only grow.
//! - Only the thread that holds `submitter` has work that is entered but not submitted. That work
//!   always becomes submitted, even if queuing it fails, so another queue's wait for it ends.
//! - Work waits only for work that entered earlier, so queues can't wait for each other in a cycle.
//! - A failure is reported once for each stream that it reaches. The stream then works again.
//!
//! Locks are taken in this order: a queue's `submitter`, the hazard tracker's lock, then any queue's
//! `events` or `errors`. An allocation is never dropped under one, since freeing submits work.

use super::allocation::Access;
use super::awaited::Awaited;
use super::backend::{Backend, BackendEvent, BackendStream, Backing, Origin};
use super::error_state::ErrorState;
use super::function::FunctionCache;
use super::hazards::{self, Dependency, Peers};
use crate::base::lock;
use crate::driver;
use crate::error::{Error, Result};
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

/// The number of a piece of work on its queue, from 1.
pub(crate) type SequenceNumber = u64;

/// How many events a queue keeps for others to wait on.
const MAX_EVENTS: usize = 64;

/// On a GPU a [relay](super::error_state) is a kernel, which a copy should not have to wait for. So
/// relays are deferred until the next kernel, unless more than this many are outstanding.
const MAX_UNRELAYED: usize = 8;

/// How work relates to a kernel's failure.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    /// It can fail, and is skipped after a failure.
    Kernel,
    /// It runs regardless, and may pass a failed kernel's output on.
    Copy,
    /// Like a copy, but another library is about to queue it, so an event now would come too soon.
    External,
    /// Its result does not depend on any kernel.
    Other,
}

pub(crate) struct Queue {
    pub backend: Arc<Backend>,
    pub stream: BackendStream,
    pub awaited: Mutex<Awaited>,
    submitter: Mutex<Submitter>,
    /// The last work that the stream has been given.
    submitted: AtomicU64,
    /// The last work that is done, and whose failure, if any, has been reported.
    checked: AtomicU64,
    /// The last work that could fail, or that shares another queue's failure.
    last_fallible: AtomicU64,
    /// Events for other queues to wait on, oldest first, each with the last work before it.
    events: Mutex<VecDeque<(SequenceNumber, BackendEvent)>>,
    errors: Mutex<ErrorState>,
}

/// What only the thread that is submitting uses.
#[derive(Default)]
pub(crate) struct Submitter {
    pub functions: FunctionCache,
    pub graphs: CompiledGraphs,
    pub order: Order,
}

/// The driver's graphs for one queue, by `Graph::id`, each with the revision that it holds. A
/// kernel's parameters name its queue, so queues can't share them.
pub(crate) type CompiledGraphs = BTreeMap<u64, (u64, driver::Graph)>;

/// What a queue knows about the other queues that it has followed.
#[derive(Default)]
pub(crate) struct Order {
    peers: Peers,
    /// How many other queues' statuses the next kernel must first look at.
    unrelayed: usize,
}

/// Where in its queue a program's event was recorded.
pub(crate) struct EventPoint {
    /// That of the last work before it.
    pub sequence: SequenceNumber,
    /// Whether that work may turn out to have failed.
    pub unchecked: bool,
    pub event: BackendEvent,
}

/// Marks work as submitted even if it fails to queue, since other threads may be waiting for that.
struct Publish<'a>(&'a AtomicU64, SequenceNumber);

impl Drop for Publish<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.store(self.1, Release);
    }
}

impl Queue {
    pub fn new(backend: &Arc<Backend>, origin: Origin) -> Result<Arc<Self>> {
        let status = backend.status()?;
        Ok(Arc::new(Self {
            backend: backend.clone(),
            stream: backend.new_stream(origin, &status)?,
            awaited: Mutex::default(),
            submitter: Mutex::default(),
            submitted: AtomicU64::new(0),
            checked: AtomicU64::new(0),
            last_fallible: AtomicU64::new(0),
            events: Mutex::default(),
            errors: Mutex::new(ErrorState::new(status)),
        }))
    }

    #[inline]
    pub fn checked(&self) -> SequenceNumber {
        self.checked.load(Acquire)
    }

    /// Whether some of the work so far may turn out to have failed.
    pub fn is_unchecked(&self) -> bool {
        self.last_fallible.load(Relaxed) > self.checked()
    }

    pub fn ends_with(&self, sequence: SequenceNumber) -> bool {
        self.submitted.load(Acquire) == sequence
    }

    /// A failure that has already happened. This never blocks.
    pub fn known_failure(&self) -> Option<Error> {
        self.errors.try_lock().ok()?.failure()
    }

    #[inline]
    pub fn submitter(&self) -> MutexGuard<'_, Submitter> {
        lock(&self.submitter)
    }

    /// Runs `issue` when the stream has been told to wait for all that conflicts with `accesses`.
    pub fn submit<'a, R>(
        self: &Arc<Self>,
        work: Work,
        accesses: impl IntoIterator<Item = Access<'a>, IntoIter: Clone>,
        issue: impl FnOnce(&BackendStream) -> Result<R>,
    ) -> Result<R> {
        self.submit_in(&mut self.submitter().order, work, accesses.into_iter(), issue)
    }

    /// [`Self::submit`], for a caller that holds the submitter.
    #[inline]
    pub fn submit_in<'a, R>(
        self: &Arc<Self>,
        order: &mut Order,
        work: Work,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        issue: impl FnOnce(&BackendStream) -> Result<R>,
    ) -> Result<R> {
        let sequence = self.submitted.load(Relaxed) + 1;
        let publish = Publish(&self.submitted, sequence);
        let event = hazards::enter(self, sequence, work, accesses, &mut order.peers)?;
        if !order.peers.dependencies.is_empty() {
            self.follow(order, sequence)?;
        }
        if work == Work::Kernel {
            self.last_fallible.store(sequence, Relaxed);
            self.relay_past(0, order, sequence)?;
        }
        let result = issue(&self.stream)?;
        drop(publish);
        if event && work != Work::External {
            self.event_after(sequence)?;
        }
        Ok(result)
    }

    /// Queues the waits that the hazard tracker found, and inherits those queues' failures.
    #[cold]
    fn follow(&self, order: &mut Order, sequence: SequenceNumber) -> Result<()> {
        for Dependency { queue, sequence: theirs, wait, inherit } in
            order.peers.dependencies.drain(..)
        {
            if wait {
                self.stream.wait(&queue.event_after(theirs)?)?;
            }
            if inherit {
                order.unrelayed = self.inherit(&queue, theirs, sequence).unwrap_or(order.unrelayed);
            }
        }
        self.relay_past(MAX_UNRELAYED, order, sequence)
    }

    /// Relays the statuses that this queue has inherited, if there are more than `most`.
    #[inline]
    fn relay_past(&self, most: usize, order: &mut Order, sequence: SequenceNumber) -> Result<()> {
        if order.unrelayed <= most { Ok(()) } else { self.relay(order, sequence) }
    }

    #[cold]
    fn relay(&self, order: &mut Order, sequence: SequenceNumber) -> Result<()> {
        order.unrelayed = 0;
        let statuses = lock(&self.errors).take_unrelayed(sequence);
        statuses.iter().try_for_each(|status| self.stream.relay(status))
    }

    /// Makes this queue's work from `sequence` on depend on the work `theirs` of `other` not failing.
    /// Returns the number of statuses to relay, or `None` if that work is already checked.
    fn inherit(
        &self,
        other: &Self,
        theirs: SequenceNumber,
        sequence: SequenceNumber,
    ) -> Option<usize> {
        let statuses = {
            let errors = lock(&other.errors);
            if theirs <= other.checked() {
                return None;
            }
            errors.statuses(theirs)
        };
        let unrelayed = lock(&self.errors).watch(statuses, sequence);
        self.last_fallible.store(sequence, Relaxed);
        Some(unrelayed)
    }

    /// Records a timed event after the work so far.
    pub fn record_event(&self) -> Result<EventPoint> {
        let _submitter = self.submitter();
        let (sequence, unchecked) = (self.submitted.load(Relaxed), self.is_unchecked());
        Ok(EventPoint { sequence, unchecked, event: self.stream.record_timed_event()? })
    }

    /// Makes later work wait for a point in `other`.
    pub fn follow_event(&self, other: &Self, point: &EventPoint) -> Result<()> {
        let EventPoint { sequence: theirs, unchecked, event } = point;
        let mut submitter = self.submitter();
        let sequence = self.submitted.load(Relaxed) + 1;
        let _publish = Publish(&self.submitted, sequence);
        self.stream.wait(event)?;
        let order = &mut submitter.order;
        if *unchecked {
            order.unrelayed = self.inherit(other, *theirs, sequence).unwrap_or(order.unrelayed);
        }
        self.relay_past(MAX_UNRELAYED, order, sequence)
    }

    /// The earliest event after the work `sequence`. If there is none, one is recorded now.
    fn event_after(&self, sequence: SequenceNumber) -> Result<BackendEvent> {
        // The thread with this sequence number may be between the hazard tracker and the stream.
        while self.submitted.load(Acquire) < sequence {
            std::thread::sleep(Duration::from_micros(20));
        }
        let mut events = lock(&self.events);
        if let Some((_, event)) = events.get(events.partition_point(|&(at, _)| at < sequence)) {
            return Ok(event.clone());
        }
        let spare = if events.len() == MAX_EVENTS { events.pop_front() } else { None };
        let at = self.submitted.load(Acquire);
        let event = self.stream.record_event(spare.map(|(_, event)| event))?;
        events.push_back((at, event.clone()));
        Ok(event)
    }

    /// Frees memory when its `pending` uses are done.
    pub fn release(
        self: &Arc<Self>,
        pending: &[(Arc<Self>, SequenceNumber)],
        backing: Backing,
        bytes: usize,
    ) -> Result<()> {
        if let Backing::Foreign { lender: Some(lender), .. } = &backing {
            let mut others = pending.iter().filter(|(queue, _)| !Arc::ptr_eq(queue, lender));
            return others.try_for_each(|(queue, at)| lender.stream.wait(&queue.event_after(*at)?));
        }
        if matches!(backing, Backing::Host(_) | Backing::Foreign { .. }) {
            // The driver or the owner frees such memory at once.
            return pending
                .iter()
                .try_for_each(|(queue, at)| queue.event_after(*at)?.synchronize());
        }
        let order = &mut self.submitter().order;
        for (queue, sequence) in pending.iter().filter(|(queue, _)| !Arc::ptr_eq(queue, self)) {
            order.peers.follow(queue, *sequence, false);
        }
        self.submit_in(order, Work::Other, [].into_iter(), |stream| stream.free(backing, bytes))
    }

    /// Waits for all work so far, and reports a failure.
    pub fn wait(&self) -> Result<()> {
        let sequence = self.submitted.load(Acquire);
        self.stream.synchronize()?;
        self.check_through(sequence)
    }

    /// Waits for the work with `sequence`, and reports a failure.
    pub fn wait_for(&self, sequence: SequenceNumber) -> Result<()> {
        if self.ends_with(sequence) {
            return self.wait();
        }
        self.event_after(sequence)?.synchronize()?;
        self.check_through(sequence)
    }

    /// Given that work up to `sequence` is done, prints its output and reports a failure, once.
    pub fn check_through(&self, sequence: SequenceNumber) -> Result<()> {
        if !self.stream.has_output() {
            let mut errors = lock(&self.errors);
            if !errors.has_failed(sequence) {
                errors.forget(sequence);
                self.checked.fetch_max(sequence, Release);
                return Ok(());
            }
        }
        self.check_after(|| self.stream.synchronize())
    }

    /// Prints the output of all work so far and reports a failure, once `wait` has waited for it.
    pub fn check_after(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        // The log and the error code can be reset only while nothing runs.
        let _submitter = self.submitter();
        let sequence = self.submitted.load(Relaxed);
        wait()?;
        self.stream.flush_output()?;
        let mut errors = lock(&self.errors);
        let failure = errors.failure();
        if failure.is_some() {
            // Other queues may still look at the old status, so it is replaced and not cleared.
            let status = self.backend.status()?;
            self.stream.restart(&status)?;
            *errors = ErrorState::new(status);
        }
        errors.forget(sequence);
        self.checked.fetch_max(sequence, Release);
        failure.map_or(Ok(()), Err)
    }

    /// Ends the program's use of the queue. A failure is also kept for whoever reads its output.
    pub fn close(&self) -> Result<()> {
        // Loaded kernels hold statics, which hold this queue.
        let functions = std::mem::take(&mut self.submitter().functions);
        drop(functions);
        let _submitter = self.submitter();
        let sequence = self.submitted.load(Relaxed);
        if sequence == self.checked() {
            return Ok(());
        }
        self.stream.synchronize()?;
        self.stream.flush_output()?;
        let mut errors = lock(&self.errors);
        errors.failure().map_or(Ok(()), Err)?;
        errors.forget(sequence);
        self.checked.fetch_max(sequence, Release);
        Ok(())
    }
}
