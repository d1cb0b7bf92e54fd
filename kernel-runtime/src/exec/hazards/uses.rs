//! The pending uses of one allocation.
//!
//! Nearly always they are few, and a list serves. Those that don't fit there go into an index by
//! address, so that work looks only at the uses that it may conflict with, however many streams
//! share the memory.

use crate::exec::allocation::Access;
use crate::exec::queue::{Queue, SequenceNumber};
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

/// The most uses in the list.
const MAX_RECENT: usize = 32;

/// Queued work that reaches `start..end`.
pub(crate) struct Use {
    pub queue: Arc<Queue>,
    pub sequence: SequenceNumber,
    pub start: usize,
    pub end: usize,
    pub writes: bool,
    /// What it wrote comes from a kernel that may turn out to have failed.
    pub unchecked: bool,
}

impl Use {
    #[inline]
    pub fn is_pending(&self) -> bool {
        self.sequence > self.queue.checked()
    }

    #[inline]
    pub fn conflicts(&self, access: Access<'_>) -> bool {
        (self.writes || access.writes()) && self.start < access.end && access.start < self.end
    }
}

pub(crate) struct Uses {
    recent: Vec<Use>,
    older: Option<Box<Index>>,
}

impl Uses {
    pub fn new() -> Self {
        Self { recent: Vec::with_capacity(4), older: None }
    }

    #[inline]
    pub fn are_all_of(&self, queue: &Arc<Queue>) -> bool {
        self.older.is_none() && self.recent.iter().all(|used| Arc::ptr_eq(&used.queue, queue))
    }

    /// Shows `keep` at least the uses that conflict with `access`, and drops those that it refuses.
    pub fn retain_near(&mut self, access: Access<'_>, mut keep: impl FnMut(&Use) -> bool) {
        if let Some(index) = &mut self.older {
            for key in Vec::from_iter(index.conflicting(access).map(|(&key, _)| key)) {
                let group = index.groups.get_mut(&key).expect("it was just found");
                index.len -= group.extract_if(.., |used| !keep(used)).count();
                if group.is_empty() {
                    index.groups.remove(&key);
                }
            }
        }
        self.older.take_if(|index| index.len == 0);
        self.recent.retain(keep);
    }

    /// The pending uses that conflict with `access`.
    pub fn conflicting(&self, access: Access<'_>) -> impl Iterator<Item = &Use> {
        let groups = self.older.iter().flat_map(move |index| index.conflicting(access));
        let uses = groups.flat_map(|(_, group)| group).chain(&self.recent);
        uses.filter(move |used| used.conflicts(access) && used.is_pending())
    }

    /// Removes all, and gives those that are pending.
    pub fn drain(&mut self) -> impl Iterator<Item = Use> {
        let older = self.older.take().into_iter().flat_map(|index| index.groups.into_values());
        older.flatten().chain(self.recent.drain(..)).filter(Use::is_pending)
    }

    #[inline]
    pub fn note(
        &mut self,
        access: Access<'_>,
        queue: &Arc<Queue>,
        sequence: SequenceNumber,
        unchecked: bool,
    ) {
        let (Access { start, end, .. }, writes) = (access, access.writes());
        let same = |used: &&mut Use| {
            Arc::ptr_eq(&used.queue, queue)
                && (used.start, used.end, used.writes) == (start, end, writes)
        };
        match self.recent.iter_mut().find(same) {
            Some(used) => (used.sequence, used.unchecked) = (sequence, unchecked),
            None => self.add(Use { queue: queue.clone(), sequence, start, end, writes, unchecked }),
        }
    }

    fn add(&mut self, used: Use) {
        self.recent.retain(Use::is_pending);
        if self.recent.len() >= MAX_RECENT {
            self.make_room();
        }
        self.recent.push(used);
    }

    /// Replaces two uses of one queue by one that spans both, which can only add waits. If there are
    /// no such two, the oldest goes to the index.
    #[cold]
    fn make_room(&mut self) {
        let uses = &mut self.recent;
        let alike = |a: &Use, b: &Use| Arc::ptr_eq(&a.queue, &b.queue) && a.writes == b.writes;
        let mut pairs = (1..uses.len()).flat_map(|j| (0..j).map(move |i| (i, j)));
        let Some((i, j)) = pairs.find(|&(i, j)| alike(&uses[i], &uses[j])) else {
            return self.older.get_or_insert_default().insert(uses.remove(0));
        };
        let (other, kept) = (uses.remove(j), &mut uses[i]);
        (kept.start, kept.end) = (kept.start.min(other.start), kept.end.max(other.end));
        kept.sequence = kept.sequence.max(other.sequence);
        kept.unchecked |= other.unchecked;
    }
}

/// Whether the uses write, the logarithm of their length, their start and their end.
type Key = (bool, u32, usize, usize);

#[derive(Default)]
struct Index {
    /// Each has its oldest first.
    groups: BTreeMap<Key, Vec<Use>>,
    /// A bit for each logarithm that reads have had, and the same for writes.
    sizes: [u64; 2],
    len: usize,
    /// The length at which finished and outdated uses are next removed.
    sweep_at: usize,
}

impl Index {
    fn insert(&mut self, used: Use) {
        if self.len >= self.sweep_at {
            self.sweep();
        }
        let size = (used.end - used.start).ilog2();
        self.sizes[usize::from(used.writes)] |= 1 << size;
        self.groups.entry((used.writes, size, used.start, used.end)).or_default().push(used);
        self.len += 1;
    }

    fn sweep(&mut self) {
        self.groups.retain(|_, group| {
            let mut queues = HashSet::new();
            group.reverse();
            group.retain(|used| used.is_pending() && queues.insert(Arc::as_ptr(&used.queue)));
            group.reverse();
            !group.is_empty()
        });
        self.len = self.groups.values().map(Vec::len).sum();
        self.sweep_at = 2 * self.len + MAX_RECENT;
    }

    fn conflicting(&self, access: Access<'_>) -> impl Iterator<Item = (&Key, &Vec<Use>)> {
        let (Range { start, end }, modes) = (access.start..access.end, [true, false]);
        let modes = modes.into_iter().take(1 + usize::from(access.writes()));
        modes.flat_map(move |writes| {
            let sizes =
                (0..63).filter(move |size| self.sizes[usize::from(writes)] >> size & 1 != 0);
            let near = sizes.flat_map(move |size| {
                let earliest = start.saturating_sub(2 << size);
                self.groups.range((writes, size, earliest, 0)..(writes, size, end, 0))
            });
            near.filter(move |(key, _)| start < key.3)
        })
    }
}
