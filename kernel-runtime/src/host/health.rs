//! Whether a queue has failed, by a kernel of its own or by one whose output it uses.

use super::Error;
use super::backend::Status;
use super::queue::Ticket;
use std::sync::Arc;

pub(super) struct Health {
    own: Arc<Status>,
    watches: Vec<Watch>,
}

/// Another queue's status, which the work in `first..=last` depends on.
struct Watch {
    status: Arc<Status>,
    first: Ticket,
    last: Ticket,
    /// The lane has been told to skip kernels if the status is a failure.
    relayed: bool,
}

impl Health {
    pub fn new(own: Arc<Status>) -> Self {
        Self { own, watches: Vec::new() }
    }

    fn behind(&self, ticket: Ticket) -> impl Iterator<Item = &Arc<Status>> {
        let watches = self.watches.iter().filter(move |watch| watch.first <= ticket);
        [&self.own].into_iter().chain(watches.map(|watch| &watch.status))
    }

    /// All that the work up to `ticket` depends on.
    pub fn statuses(&self, ticket: Ticket) -> Vec<Arc<Status>> {
        self.behind(ticket).cloned().collect()
    }

    pub fn has_failed(&self, ticket: Ticket) -> bool {
        self.behind(ticket).any(|status| status.has_failed())
    }

    pub fn failure(&self) -> Option<Error> {
        self.own.failure().or_else(|| {
            let cause = self.watches.iter().find_map(|watch| watch.status.failure())?;
            Some(Error::Upstream(Box::new(cause)))
        })
    }

    pub fn watch(&mut self, statuses: Vec<Arc<Status>>, ticket: Ticket) {
        for status in statuses.into_iter().filter(|status| !Arc::ptr_eq(status, &self.own)) {
            match self.watches.iter_mut().find(|watch| Arc::ptr_eq(&watch.status, &status)) {
                Some(watch) => (watch.last, watch.relayed) = (ticket, false),
                None => {
                    self.watches.push(Watch { status, first: ticket, last: ticket, relayed: false })
                }
            }
        }
    }

    /// The statuses that the kernel with `ticket` must look at first. They are kept until then.
    pub fn take_unrelayed(&mut self, ticket: Ticket) -> Vec<Arc<Status>> {
        let unrelayed = self.watches.iter_mut().filter(|watch| !watch.relayed);
        unrelayed
            .map(|watch| {
                (watch.last, watch.relayed) = (ticket, true);
                watch.status.clone()
            })
            .collect()
    }

    /// Work up to `ticket` is done, and nothing that it depends on failed.
    pub fn forget(&mut self, ticket: Ticket) {
        self.watches.retain(|watch| watch.last > ticket);
    }
}
