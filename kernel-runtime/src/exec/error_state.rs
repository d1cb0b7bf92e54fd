//! Whether a queue has failed, by a kernel of its own or by one whose output it uses.
//!
//! A queue watches the statuses of those that it depends on. Ahead of its next kernel it relays each:
//! the lane copies a failure there into its own status. From then on that status stands for all of
//! them, so a chain of streams passes on one status and not a list that grows.

use super::backend::Status;
use super::queue::Ticket;
use crate::error::Error;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) struct Health {
    own: Arc<Status>,
    /// By the status's address.
    watches: BTreeMap<usize, Watch>,
    /// The keys of those that have yet to be relayed.
    unrelayed: Vec<usize>,
    last_relay: Ticket,
}

/// Another queue's status, which the work in `first..=last` depends on.
struct Watch {
    status: Arc<Status>,
    first: Ticket,
    last: Ticket,
    /// The lane relays it ahead of the work `last`.
    is_relayed: bool,
}

impl Health {
    pub fn new(own: Arc<Status>) -> Self {
        Self { own, watches: BTreeMap::new(), unrelayed: Vec::new(), last_relay: 0 }
    }

    /// The statuses that, once the work with `ticket` is done, tell whether it has failed.
    pub fn statuses(&self, ticket: Ticket) -> Vec<Arc<Status>> {
        let mut watches = Vec::from_iter(self.unrelayed.iter().map(|key| &self.watches[key]));
        if self.last_relay > ticket {
            watches.extend(self.watches.values().filter(|it| it.is_relayed && it.last > ticket));
        }
        let others = watches.into_iter().filter(|it| it.first <= ticket).map(|it| &it.status);
        [&self.own].into_iter().chain(others).cloned().collect()
    }

    pub fn has_failed(&self, ticket: Ticket) -> bool {
        self.own.has_failed()
            || self.watches.values().any(|it| it.first <= ticket && it.status.has_failed())
    }

    pub fn failure(&self) -> Option<Error> {
        self.own.failure().or_else(|| {
            let failed = self.watches.values().filter(|watch| watch.status.has_failed());
            Some(failed.min_by_key(|watch| watch.first)?.status.failure()?.upstream())
        })
    }

    /// Gives the number of statuses that are now to be relayed.
    pub fn watch(&mut self, statuses: Vec<Arc<Status>>, ticket: Ticket) -> usize {
        for status in statuses.into_iter().filter(|status| !Arc::ptr_eq(status, &self.own)) {
            let key = Arc::as_ptr(&status).addr();
            let new = Watch { status, first: ticket, last: ticket, is_relayed: true };
            let watch = self.watches.entry(key).or_insert(new);
            watch.last = ticket;
            self.unrelayed.extend(std::mem::take(&mut watch.is_relayed).then_some(key));
        }
        self.unrelayed.len()
    }

    /// The statuses to relay ahead of the work with `ticket`. They are kept until that is done.
    pub fn take_unrelayed(&mut self, ticket: Ticket) -> Vec<Arc<Status>> {
        self.last_relay = ticket;
        let relay = |key| {
            let watch = self.watches.get_mut(&key).expect("`forget` removes both");
            (watch.last, watch.is_relayed) = (ticket, true);
            watch.status.clone()
        };
        self.unrelayed.drain(..).map(relay).collect()
    }

    /// Work up to `ticket` is done, and nothing that it depends on failed.
    pub fn forget(&mut self, ticket: Ticket) {
        self.watches.retain(|_, watch| watch.last > ticket);
        self.unrelayed.retain(|key| self.watches.contains_key(key));
    }
}
