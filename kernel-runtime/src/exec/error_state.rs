//! Whether a queue has failed, by a kernel of its own or by one whose output it uses.
//!
//! Each queue has a [`Status`] that holds its first failure. When its work reads output that is not
//! yet checked, it also *watches* the statuses of the queue that wrote it. A watch has two states:
//!
//! - **Unrelayed:** only the host knows of it, so a queue that depends on this one must watch it too.
//! - **Relayed:** ahead of its next kernel, the stream copies any failure in that status into its own.
//!   For later work the queue's own status covers it, so a chain of streams passes on one status and
//!   not a list that grows.
//!
//! A watch is dropped when all work that depends on it is checked. `unrelayed` lists exactly the
//! watches that are not relayed.

use super::backend::Status;
use super::queue::SequenceNumber;
use crate::error::Error;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) struct ErrorState {
    own: Arc<Status>,
    /// By the status's address.
    watches: BTreeMap<usize, Watch>,
    /// The keys of those that have yet to be relayed.
    unrelayed: Vec<usize>,
    last_relay: SequenceNumber,
}

/// Another queue's status, which the work in `first..=last` depends on.
struct Watch {
    status: Arc<Status>,
    first: SequenceNumber,
    last: SequenceNumber,
    /// The stream relays it ahead of the work `last`.
    is_relayed: bool,
}

impl ErrorState {
    pub fn new(own: Arc<Status>) -> Self {
        Self { own, watches: BTreeMap::new(), unrelayed: Vec::new(), last_relay: 0 }
    }

    /// The statuses that, once the work with `sequence` is done, tell whether it has failed.
    pub fn statuses(&self, sequence: SequenceNumber) -> Vec<Arc<Status>> {
        let mut watches = Vec::from_iter(self.unrelayed.iter().map(|key| &self.watches[key]));
        if self.last_relay > sequence {
            watches.extend(self.watches.values().filter(|it| it.is_relayed && it.last > sequence));
        }
        let others = watches.into_iter().filter(|it| it.first <= sequence).map(|it| &it.status);
        [&self.own].into_iter().chain(others).cloned().collect()
    }

    pub fn has_failed(&self, sequence: SequenceNumber) -> bool {
        self.own.has_failed()
            || self.watches.values().any(|it| it.first <= sequence && it.status.has_failed())
    }

    pub fn failure(&self) -> Option<Error> {
        self.own.failure().or_else(|| {
            let failed = self.watches.values().filter(|watch| watch.status.has_failed());
            Some(failed.min_by_key(|watch| watch.first)?.status.failure()?.upstream())
        })
    }

    /// Makes the work `sequence` depend on `statuses`. Returns the number of unrelayed watches.
    pub fn watch(&mut self, statuses: Vec<Arc<Status>>, sequence: SequenceNumber) -> usize {
        for status in statuses.into_iter().filter(|status| !Arc::ptr_eq(status, &self.own)) {
            let key = Arc::as_ptr(&status).addr();
            let new = Watch { status, first: sequence, last: sequence, is_relayed: true };
            let watch = self.watches.entry(key).or_insert(new);
            watch.last = sequence;
            self.unrelayed.extend(std::mem::take(&mut watch.is_relayed).then_some(key));
        }
        self.unrelayed.len()
    }

    /// The statuses to relay ahead of the work with `sequence`. They are kept until that is done.
    pub fn take_unrelayed(&mut self, sequence: SequenceNumber) -> Vec<Arc<Status>> {
        self.last_relay = sequence;
        let relay = |key| {
            let watch = self.watches.get_mut(&key).expect("`forget` removes both");
            (watch.last, watch.is_relayed) = (sequence, true);
            watch.status.clone()
        };
        self.unrelayed.drain(..).map(relay).collect()
    }

    /// Work up to `sequence` is done, and nothing that it depends on failed.
    pub fn forget(&mut self, sequence: SequenceNumber) {
        self.watches.retain(|_, watch| watch.last > sequence);
        self.unrelayed.retain(|key| self.watches.contains_key(key));
    }
}
