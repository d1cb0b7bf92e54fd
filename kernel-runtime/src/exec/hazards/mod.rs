//! Which queued work uses which bytes, and so what new work must wait for.
//!
//! All work enters under one short lock. That puts it in one order, in which work waits only for
//! what came before, even when a graph or a static reaches memory that no borrow protects.

mod uses;

use super::allocation::{Access, Allocation, Mode};
use super::queue::{Queue, Ticket, Work};
use crate::base::lock;
use crate::error::{Error, Result};
use std::cell::UnsafeCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use uses::Uses;

/// Guards every [`History`].
static ORDER: Mutex<()> = Mutex::new(());

/// For how many uses memory that changed hands gets a fence straight after each. The next stream
/// then waits for that use alone, and not for all that was queued since.
const EAGER_USES: u8 = 16;

/// The uses of one allocation.
pub(crate) struct History(UnsafeCell<State>);

// SAFETY: the state is reached only under `ORDER`, or through `&mut self`.
unsafe impl Sync for History {}
// No panic leaves the state half changed.
impl std::panic::RefUnwindSafe for History {}

struct State {
    uses: Uses,
    /// The last queue of the memory's own device that wrote it.
    home: Arc<Queue>,
    /// Counts writes.
    version: u64,
    eager: u8,
    /// How many host slices read the memory, or -1 for one that writes it.
    lent: isize,
    /// How many unfinished recordings write the memory.
    recordings: usize,
}

impl History {
    pub fn new(queue: &Arc<Queue>) -> Self {
        let (uses, home) = (Uses::new(), queue.clone());
        Self(UnsafeCell::new(State { uses, home, version: 0, eager: 0, lent: 0, recordings: 0 }))
    }

    #[inline]
    fn state<'a>(&'a self, _: &'a mut MutexGuard<'static, ()>) -> &'a mut State {
        // SAFETY: the guard is that of `ORDER`, and is borrowed for as long as the result.
        unsafe { &mut *self.0.get() }
    }

    pub fn home(&self) -> Arc<Queue> {
        self.state(&mut lock(&ORDER)).home.clone()
    }

    pub fn version(&self) -> u64 {
        self.state(&mut lock(&ORDER)).version
    }

    pub fn count_recordings(&self, change: isize) {
        let mut order = lock(&ORDER);
        let state = self.state(&mut order);
        state.recordings = state.recordings.wrapping_add_signed(change);
    }

    /// The queue to free the memory on, and the uses that are still pending.
    pub fn finish(&mut self) -> (Arc<Queue>, Vec<(Arc<Queue>, Ticket)>) {
        let state = self.0.get_mut();
        let pending = state.uses.drain();
        let pending: Vec<_> = pending.map(|used| (used.queue, used.ticket)).collect();
        let last = pending.iter().map(|(queue, _)| queue).rfind(|queue| state.is_local(queue));
        (last.unwrap_or(&state.home).clone(), pending)
    }
}

impl State {
    /// False for another GPU's queue, which reaches the memory only to copy it.
    fn is_local(&self, queue: &Queue) -> bool {
        Arc::ptr_eq(&self.home.backend, &queue.backend)
    }

    /// Has `queue` follow the others' uses that conflict. Tells whether it reads doubtful output.
    fn follow(&mut self, access: Access<'_>, queue: &Arc<Queue>, peers: &mut Peers) -> bool {
        let (mut doubtful, eager) = (false, &mut self.eager);
        self.uses.retain_near(access, |used| {
            if Arc::ptr_eq(&used.queue, queue) {
                return true;
            }
            if !used.is_pending() {
                return false;
            }
            if used.conflicts(access) {
                let inherit = used.writes && used.doubtful && access.mode != Mode::Replace;
                doubtful |= inherit;
                if peers.follow(&used.queue, used.ticket, inherit) {
                    *eager = EAGER_USES;
                }
            }
            // Whoever would have waited for it will wait for a write that covers and follows it.
            !(access.writes() && access.start <= used.start && used.end <= access.end)
        });
        doubtful
    }

    #[inline]
    fn note(&mut self, access: Access<'_>, queue: &Arc<Queue>, ticket: Ticket, doubtful: bool) {
        if access.writes() {
            self.version += 1;
            if !Arc::ptr_eq(&self.home, queue) && self.is_local(queue) {
                self.home = queue.clone();
            }
        }
        self.uses.note(access, queue, ticket, doubtful);
    }

    #[inline]
    fn check_not_lent(&self, writes: bool) -> Result<()> {
        if self.lent < 0 || self.lent > 0 && writes {
            return Err(Error::Invalid(
                "a host buffer is still borrowed on the host; drop what its `read` or `write` \
                 returned first"
                    .into(),
            ));
        }
        Ok(())
    }
}

/// Work on another queue that new work must follow.
pub(crate) struct Need {
    pub queue: Arc<Queue>,
    pub ticket: Ticket,
    pub wait: bool,
    /// The new work reads its output, and so shares its failure.
    pub inherit: bool,
}

/// How far one queue already follows the others.
#[derive(Default)]
pub(crate) struct Peers {
    /// By the queue's address.
    known: HashMap<usize, Peer>,
    /// What [`enter`] found. It is kept here so that a launch reuses its memory.
    pub needs: Vec<Need>,
}

struct Peer {
    queue: Weak<Queue>,
    waited: Ticket,
    inherited: Ticket,
}

impl Peers {
    /// Whether that takes a new wait.
    pub fn follow(&mut self, queue: &Arc<Queue>, ticket: Ticket, inherit: bool) -> bool {
        if self.known.len() == self.known.capacity() {
            self.known.retain(|_, peer| peer.queue.strong_count() > 0);
            self.known.reserve(self.known.len() + 1);
        }
        let new = || Peer { queue: Arc::downgrade(queue), waited: 0, inherited: 0 };
        let peer = self.known.entry(Arc::as_ptr(queue).addr()).or_insert_with(new);
        let (wait, inherit) = (ticket > peer.waited, inherit && ticket > peer.inherited);
        peer.waited = peer.waited.max(ticket);
        if inherit {
            peer.inherited = ticket;
        }
        if wait || inherit {
            self.needs.push(Need { queue: queue.clone(), ticket, wait, inherit });
        }
        wait
    }
}

/// Notes the accesses of the work with `ticket`, and leaves what it must follow in `peers`.
/// The result is whether a fence should come straight after it.
#[inline]
pub(crate) fn enter<'a>(
    queue: &Arc<Queue>,
    ticket: Ticket,
    work: Work,
    accesses: impl Iterator<Item = Access<'a>> + Clone,
    peers: &mut Peers,
) -> Result<bool> {
    if accesses.size_hint().1 == Some(0) {
        return Ok(false);
    }
    let accesses = accesses.filter(|access| access.start < access.end);
    let (mut order, mut shared) = (lock(&ORDER), false);
    for access in accesses.clone() {
        let state = access.allocation.history.state(&mut order);
        state.check_not_lent(access.writes())?;
        shared |= !state.uses.are_all_of(queue);
    }
    let mut doubtful = work == Work::Kernel || work != Work::Other && queue.is_doubtful();
    if shared {
        for access in accesses.clone() {
            doubtful |= access.allocation.history.state(&mut order).follow(access, queue, peers);
        }
    }
    let mut fence = false;
    for access in accesses {
        let state = access.allocation.history.state(&mut order);
        state.note(access, queue, ticket, doubtful);
        fence |= state.eager > 0;
        state.eager = state.eager.saturating_sub(1);
    }
    Ok(fence)
}

/// The work that the host must wait for before it makes this access.
pub(crate) fn pending(access: Access<'_>) -> Result<Vec<(Arc<Queue>, Ticket)>> {
    let mut order = lock(&ORDER);
    let state = access.allocation.history.state(&mut order);
    if state.recordings > 0 {
        return Err(Error::Invalid(
            "the host can't use a buffer that a graph being recorded writes: recorded work runs \
             only when the graph is replayed"
                .into(),
        ));
    }
    Ok(state.uses.conflicting(access).map(|used| (used.queue.clone(), used.ticket)).collect())
}

/// The host's own access to an allocation. Work that conflicts with it is refused.
pub(crate) struct Loan<'a>(&'a Allocation);

impl<'a> Loan<'a> {
    /// Waits for the work that conflicts.
    pub fn new(access: Access<'a>) -> Result<Self> {
        let loan = {
            let mut order = lock(&ORDER);
            let state = access.allocation.history.state(&mut order);
            state.check_not_lent(access.writes())?;
            state.lent += if access.writes() { -1 } else { 1 };
            // With fences, the host's next wait will not include what is queued behind its work.
            if state.uses.conflicting(access).any(|used| !used.queue.ends_with(used.ticket)) {
                state.eager = EAGER_USES;
            }
            Self(access.allocation)
        };
        pending(access)?.iter().try_for_each(|(queue, ticket)| queue.wait_for(*ticket))?;
        Ok(loan)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut order = lock(&ORDER);
        let state = self.0.history.state(&mut order);
        state.lent -= state.lent.signum();
    }
}
