//! One stream's order of work, on either back end: submitting, waiting, and reporting failures.
//!
//! Locks are taken in this order: a queue's `submitter`, the tracker's lock, then any queue's
//! `fences` or `health`. An allocation is never dropped under one, since freeing submits work.

use super::allocation::Access;
use super::awaited::Awaited;
use super::backend::{Backend, Backing, Fence, Lane, Origin};
use super::error_state::Health;
use super::function::Functions;
use super::hazards::{self, Need, Peers};
use crate::base::lock;
use crate::driver;
use crate::error::{Error, Result};
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

/// The number of a piece of work on its queue, from 1.
pub(crate) type Ticket = u64;

/// How many fences a queue keeps for others to wait on.
const MAX_FENCES: usize = 64;

/// A relay is a kernel, which a copy should not have to wait for. So it is put off until the next
/// kernel, unless more statuses than these would have to be passed on.
const MAX_UNRELAYED: usize = 8;

/// How work relates to a kernel's failure.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    /// It can fail, and is skipped after a failure.
    Kernel,
    /// It runs regardless, and may pass a failed kernel's output on.
    Copy,
    /// Like a copy, but another library is about to queue it, so a fence now would come too soon.
    Announced,
    /// Its result does not depend on any kernel.
    Other,
}

pub(crate) struct Queue {
    pub backend: Arc<Backend>,
    pub lane: Lane,
    pub awaited: Mutex<Awaited>,
    submitter: Mutex<Submitter>,
    /// The last work that the lane has been given.
    submitted: AtomicU64,
    /// Work up to here is done, and any failure in it has been reported.
    checked: AtomicU64,
    /// The last work that could fail, or that shares another queue's failure.
    risk: AtomicU64,
    /// Each stands after the work with its ticket. The oldest is first.
    fences: Mutex<VecDeque<(Ticket, Fence)>>,
    health: Mutex<Health>,
}

/// What only the thread that is submitting uses.
#[derive(Default)]
pub(crate) struct Submitter {
    pub functions: Functions,
    pub graphs: CompiledGraphs,
    pub order: Order,
}

/// The driver's graphs for one queue, by `Graph::id`, each with the revision that it holds. A
/// kernel's parameters name its queue, so queues can't share them.
pub(crate) type CompiledGraphs = BTreeMap<u64, (u64, driver::Graph)>;

#[derive(Default)]
pub(crate) struct Order {
    peers: Peers,
    /// How many other queues' statuses the next kernel must first look at.
    unrelayed: usize,
}

/// Where in its queue a program's event was recorded.
pub(crate) struct EventPoint {
    /// That of the last work before it.
    pub ticket: Ticket,
    /// Whether that work may turn out to have failed.
    pub doubtful: bool,
    pub fence: Fence,
}

/// Publishes a ticket even if its work fails to queue, since other threads may be waiting for it.
struct Publish<'a>(&'a AtomicU64, Ticket);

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
            lane: backend.lane(origin, &status)?,
            awaited: Mutex::default(),
            submitter: Mutex::default(),
            submitted: AtomicU64::new(0),
            checked: AtomicU64::new(0),
            risk: AtomicU64::new(0),
            fences: Mutex::default(),
            health: Mutex::new(Health::new(status)),
        }))
    }

    #[inline]
    pub fn checked(&self) -> Ticket {
        self.checked.load(Acquire)
    }

    /// Whether some of the work so far may turn out to have failed.
    pub fn is_doubtful(&self) -> bool {
        self.risk.load(Relaxed) > self.checked()
    }

    pub fn ends_with(&self, ticket: Ticket) -> bool {
        self.submitted.load(Acquire) == ticket
    }

    /// A failure that has already happened. This never blocks.
    pub fn known_failure(&self) -> Option<Error> {
        self.health.try_lock().ok()?.failure()
    }

    #[inline]
    pub fn submitter(&self) -> MutexGuard<'_, Submitter> {
        lock(&self.submitter)
    }

    /// Runs `issue` when the lane has been told to wait for all that conflicts with `accesses`.
    pub fn submit<'a, R>(
        self: &Arc<Self>,
        work: Work,
        accesses: impl IntoIterator<Item = Access<'a>, IntoIter: Clone>,
        issue: impl FnOnce(&Lane) -> Result<R>,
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
        issue: impl FnOnce(&Lane) -> Result<R>,
    ) -> Result<R> {
        let ticket = self.submitted.load(Relaxed) + 1;
        let publish = Publish(&self.submitted, ticket);
        let fence = hazards::enter(self, ticket, work, accesses, &mut order.peers)?;
        if !order.peers.needs.is_empty() {
            self.follow(order, ticket)?;
        }
        if work == Work::Kernel {
            self.risk.store(ticket, Relaxed);
            self.relay_past(0, order, ticket)?;
        }
        let result = issue(&self.lane)?;
        drop(publish);
        if fence && work != Work::Announced {
            self.fence_after(ticket)?;
        }
        Ok(result)
    }

    #[cold]
    fn follow(&self, order: &mut Order, ticket: Ticket) -> Result<()> {
        for Need { queue, ticket: theirs, wait, inherit } in order.peers.needs.drain(..) {
            if wait {
                self.lane.wait(&queue.fence_after(theirs)?)?;
            }
            if inherit {
                order.unrelayed = self.inherit(&queue, theirs, ticket).unwrap_or(order.unrelayed);
            }
        }
        self.relay_past(MAX_UNRELAYED, order, ticket)
    }

    /// Relays the statuses that this queue has inherited, if there are more than `most`.
    #[inline]
    fn relay_past(&self, most: usize, order: &mut Order, ticket: Ticket) -> Result<()> {
        if order.unrelayed <= most {
            return Ok(());
        }
        order.unrelayed = 0;
        let statuses = lock(&self.health).take_unrelayed(ticket);
        statuses.iter().try_for_each(|status| self.lane.relay(status))
    }

    /// Makes this queue fail, from `ticket` on, if `other` still can. It then gives the number of
    /// statuses to relay.
    fn inherit(&self, other: &Self, theirs: Ticket, ticket: Ticket) -> Option<usize> {
        let statuses = {
            let health = lock(&other.health);
            if theirs <= other.checked() {
                return None;
            }
            health.statuses(theirs)
        };
        let unrelayed = lock(&self.health).watch(statuses, ticket);
        self.risk.store(ticket, Relaxed);
        Some(unrelayed)
    }

    /// Records a timed event after the work so far.
    pub fn record_event(&self) -> Result<EventPoint> {
        let _submitter = self.submitter();
        let (ticket, doubtful) = (self.submitted.load(Relaxed), self.is_doubtful());
        Ok(EventPoint { ticket, doubtful, fence: self.lane.timed_fence()? })
    }

    /// Makes later work wait for a point in `other`.
    pub fn follow_event(&self, other: &Self, point: &EventPoint) -> Result<()> {
        let EventPoint { ticket: theirs, doubtful, fence } = point;
        let mut submitter = self.submitter();
        let ticket = self.submitted.load(Relaxed) + 1;
        let _publish = Publish(&self.submitted, ticket);
        self.lane.wait(fence)?;
        let order = &mut submitter.order;
        if *doubtful {
            order.unrelayed = self.inherit(other, *theirs, ticket).unwrap_or(order.unrelayed);
        }
        self.relay_past(MAX_UNRELAYED, order, ticket)
    }

    /// The earliest fence that stands after `ticket`, which is placed now if there is none.
    fn fence_after(&self, ticket: Ticket) -> Result<Fence> {
        // The thread with this ticket may be between the tracker and the lane.
        while self.submitted.load(Acquire) < ticket {
            std::thread::sleep(Duration::from_micros(20));
        }
        let mut fences = lock(&self.fences);
        if let Some((_, fence)) = fences.get(fences.partition_point(|&(at, _)| at < ticket)) {
            return Ok(fence.clone());
        }
        let spare = if fences.len() == MAX_FENCES { fences.pop_front() } else { None };
        let at = self.submitted.load(Acquire);
        let fence = self.lane.fence(spare.map(|(_, fence)| fence))?;
        fences.push_back((at, fence.clone()));
        Ok(fence)
    }

    /// Frees memory when its `pending` uses are done.
    pub fn release(
        self: &Arc<Self>,
        pending: &[(Arc<Self>, Ticket)],
        backing: Backing,
        bytes: usize,
    ) -> Result<()> {
        if matches!(backing, Backing::Host(_) | Backing::Foreign { .. }) {
            // The driver or the owner frees such memory at once.
            return pending.iter().try_for_each(|(queue, at)| queue.fence_after(*at)?.reach());
        }
        let order = &mut self.submitter().order;
        for (queue, ticket) in pending.iter().filter(|(queue, _)| !Arc::ptr_eq(queue, self)) {
            order.peers.follow(queue, *ticket, false);
        }
        self.submit_in(order, Work::Other, [].into_iter(), |lane| lane.free(backing, bytes))
    }

    /// Waits for all work so far, and reports a failure.
    pub fn wait(&self) -> Result<()> {
        let ticket = self.submitted.load(Acquire);
        self.lane.drain()?;
        self.settle(ticket)
    }

    /// Waits for the work with `ticket`, and reports a failure.
    pub fn wait_for(&self, ticket: Ticket) -> Result<()> {
        if self.ends_with(ticket) {
            return self.wait();
        }
        self.fence_after(ticket)?.reach()?;
        self.settle(ticket)
    }

    /// Given that work up to `ticket` is done, prints its output and reports a failure, once.
    pub fn settle(&self, ticket: Ticket) -> Result<()> {
        if !self.lane.has_output() {
            let mut health = lock(&self.health);
            if !health.has_failed(ticket) {
                health.forget(ticket);
                self.checked.fetch_max(ticket, Release);
                return Ok(());
            }
        }
        // The log and the error code can be reset only while nothing runs.
        let _submitter = self.submitter();
        let ticket = self.submitted.load(Relaxed);
        self.lane.drain()?;
        self.lane.flush_output()?;
        let mut health = lock(&self.health);
        let failure = health.failure();
        if failure.is_some() {
            // Other queues may still look at the old status, so it is replaced and not cleared.
            let status = self.backend.status()?;
            self.lane.restart(&status)?;
            *health = Health::new(status);
        }
        health.forget(ticket);
        self.checked.fetch_max(ticket, Release);
        failure.map_or(Ok(()), Err)
    }

    /// Ends the program's use of the queue. A failure is also kept for whoever reads its output.
    pub fn close(&self) -> Result<()> {
        // Loaded kernels hold statics, which hold this queue.
        let functions = std::mem::take(&mut self.submitter().functions);
        drop(functions);
        let _submitter = self.submitter();
        let ticket = self.submitted.load(Relaxed);
        if ticket == self.checked() {
            return Ok(());
        }
        self.lane.drain()?;
        self.lane.flush_output()?;
        let mut health = lock(&self.health);
        health.failure().map_or(Ok(()), Err)?;
        health.forget(ticket);
        self.checked.fetch_max(ticket, Release);
        Ok(())
    }
}
