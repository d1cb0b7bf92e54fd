//! The hazard tracker: which queued work uses which bytes, and so what new work must wait for.
//!
//! Two uses conflict if their bytes overlap and at least one writes. Each allocation has a
//! [`History`] of its pending uses, which are those that their queue has not yet checked.
//!
//! Invariants:
//!
//! - All work enters under one short lock. That puts it in one order, in which work waits only for
//!   what came before, even when a graph or a static reaches memory that no borrow protects.
//! - Work follows every conflicting pending use of another queue, directly or through work that it
//!   waits for. A use is dropped early only for a write that covers it and follows it.
//! - Work that reads the output of an unchecked kernel inherits that kernel's failure.
//! - While the host borrows an allocation, no work that conflicts with the borrow can enter.

mod uses;

use super::allocation::{Access, Allocation, Mode};
use super::queue::{Queue, SequenceNumber, Work};
use crate::base::lock;
use crate::error::{Error, Result};
use std::cell::UnsafeCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use uses::Uses;

/// Guards every [`History`].
static ORDER: Mutex<()> = Mutex::new(());

/// After memory has passed from one stream to another, an event is recorded straight after each of
/// this many uses. The next stream then waits for that use alone, and not for all work since.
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
    /// How many more uses get an event. See [`EAGER_USES`].
    eager: u8,
    /// How many host slices read the memory, or -1 for one that writes it.
    host_borrows: isize,
    /// How many unfinished recordings write the memory.
    recordings: usize,
}

impl History {
    pub fn new(queue: &Arc<Queue>) -> Self {
        let (uses, home) = (Uses::new(), queue.clone());
        Self(UnsafeCell::new(State {
            uses,
            home,
            version: 0,
            eager: 0,
            host_borrows: 0,
            recordings: 0,
        }))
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
    pub fn finish(&mut self) -> (Arc<Queue>, Vec<(Arc<Queue>, SequenceNumber)>) {
        let state = self.0.get_mut();
        let pending = state.uses.drain();
        let pending: Vec<_> = pending.map(|used| (used.queue, used.sequence)).collect();
        let last = pending.iter().map(|(queue, _)| queue).rfind(|queue| state.is_local(queue));
        (last.unwrap_or(&state.home).clone(), pending)
    }
}

impl State {
    /// False for another GPU's queue, which reaches the memory only to copy it.
    fn is_local(&self, queue: &Queue) -> bool {
        Arc::ptr_eq(&self.home.backend, &queue.backend)
    }

    /// Has `queue` follow the others' uses that conflict. Tells whether it reads unchecked output.
    fn follow(&mut self, access: Access<'_>, queue: &Arc<Queue>, peers: &mut Peers) -> bool {
        let (mut unchecked, eager) = (false, &mut self.eager);
        self.uses.retain_near(access, |used| {
            if Arc::ptr_eq(&used.queue, queue) {
                return true;
            }
            if !used.is_pending() {
                return false;
            }
            if used.conflicts(access) {
                let inherit = used.writes && used.unchecked && access.mode != Mode::Replace;
                unchecked |= inherit;
                if peers.follow(&used.queue, used.sequence, inherit) {
                    *eager = EAGER_USES;
                }
            }
            // Whoever would have waited for it will wait for a write that covers and follows it.
            !(access.writes() && access.start <= used.start && used.end <= access.end)
        });
        unchecked
    }

    #[inline]
    fn note(
        &mut self,
        access: Access<'_>,
        queue: &Arc<Queue>,
        sequence: SequenceNumber,
        unchecked: bool,
    ) {
        if access.writes() {
            self.version += 1;
            if !Arc::ptr_eq(&self.home, queue) && self.is_local(queue) {
                self.home = queue.clone();
            }
        }
        self.uses.note(access, queue, sequence, unchecked);
    }

    #[inline]
    fn check_not_borrowed(&self, writes: bool) -> Result<()> {
        if self.host_borrows < 0 || self.host_borrows > 0 && writes {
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
pub(crate) struct Dependency {
    pub queue: Arc<Queue>,
    pub sequence: SequenceNumber,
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
    pub dependencies: Vec<Dependency>,
}

struct Peer {
    queue: Weak<Queue>,
    waited: SequenceNumber,
    inherited: SequenceNumber,
}

impl Peers {
    /// Whether that takes a new wait.
    pub fn follow(&mut self, queue: &Arc<Queue>, sequence: SequenceNumber, inherit: bool) -> bool {
        if self.known.len() == self.known.capacity() {
            self.known.retain(|_, peer| peer.queue.strong_count() > 0);
            self.known.reserve(self.known.len() + 1);
        }
        let new = || Peer { queue: Arc::downgrade(queue), waited: 0, inherited: 0 };
        let peer = self.known.entry(Arc::as_ptr(queue).addr()).or_insert_with(new);
        let (wait, inherit) = (sequence > peer.waited, inherit && sequence > peer.inherited);
        peer.waited = peer.waited.max(sequence);
        if inherit {
            peer.inherited = sequence;
        }
        if wait || inherit {
            self.dependencies.push(Dependency { queue: queue.clone(), sequence, wait, inherit });
        }
        wait
    }
}

/// Notes the accesses of the work with `sequence`, and leaves what it must follow in `peers`.
/// The result is whether an event should come straight after it.
#[inline]
pub(crate) fn enter<'a>(
    queue: &Arc<Queue>,
    sequence: SequenceNumber,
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
        state.check_not_borrowed(access.writes())?;
        shared |= !state.uses.are_all_of(queue);
    }
    let mut unchecked = work == Work::Kernel || work != Work::Other && queue.is_unchecked();
    if shared {
        for access in accesses.clone() {
            unchecked |= access.allocation.history.state(&mut order).follow(access, queue, peers);
        }
    }
    let mut event = false;
    for access in accesses {
        let state = access.allocation.history.state(&mut order);
        state.note(access, queue, sequence, unchecked);
        event |= state.eager > 0;
        state.eager = state.eager.saturating_sub(1);
    }
    Ok(event)
}

/// The work that the host must wait for before it makes this access.
pub(crate) fn pending(access: Access<'_>) -> Result<Vec<(Arc<Queue>, SequenceNumber)>> {
    let mut order = lock(&ORDER);
    let state = access.allocation.history.state(&mut order);
    if state.recordings > 0 {
        return Err(Error::Invalid(
            "the host can't use a buffer that a graph being recorded writes: recorded work runs \
             only when the graph is replayed"
                .into(),
        ));
    }
    Ok(state.uses.conflicting(access).map(|used| (used.queue.clone(), used.sequence)).collect())
}

/// The host's own access to an allocation. Work that conflicts with it is refused.
pub(crate) struct HostBorrow<'a>(&'a Allocation);

impl<'a> HostBorrow<'a> {
    /// Waits for the work that conflicts.
    pub fn new(access: Access<'a>) -> Result<Self> {
        let borrow = {
            let mut order = lock(&ORDER);
            let state = access.allocation.history.state(&mut order);
            state.check_not_borrowed(access.writes())?;
            state.host_borrows += if access.writes() { -1 } else { 1 };
            // With events, the host's next wait will not include what is queued behind its work.
            if state.uses.conflicting(access).any(|used| !used.queue.ends_with(used.sequence)) {
                state.eager = EAGER_USES;
            }
            Self(access.allocation)
        };
        pending(access)?.iter().try_for_each(|(queue, sequence)| queue.wait_for(*sequence))?;
        Ok(borrow)
    }
}

impl Drop for HostBorrow<'_> {
    fn drop(&mut self) {
        let mut order = lock(&ORDER);
        let state = self.0.history.state(&mut order);
        state.host_borrows -= state.host_borrows.signum();
    }
}
