//! Compares one access with its word's stamps, and adds it to them.
//!
//! An access may be forgotten only if whatever would race with it also races with one that is kept:
//!
//! - A later access replaces it, if that is ordered after it and conflicts with at least as much.
//! - Of the unordered accesses of one kind, the shadow keeps the two whose threads are furthest
//!   apart in the grid. Any barrier of a whole warp, block or grid that orders both orders the rest
//!   too.
//! - The rest are [evicted](super::evicted), and are checked only once ordering is fine-grained. An
//!   evicted access is outdated if one from its block replaced it and both are
//!   [sealed](HappensBefore::is_sealed). It is not logged at all if the shadow keeps an
//!   [orphan](HappensBefore::is_orphan), which races with every later access that conflicts.

use super::access::{AccessKind, Relation};
use super::evicted::{Entry, Verdict};
use super::order::HappensBefore;
use super::shadow::{Cell, Shadow, Stamp};
use super::site::Sites;

/// One access to some bytes of one word.
pub struct WordAccess {
    pub word: usize,
    pub stamp: Stamp,
    pub kind: AccessKind,
    pub address: usize,
    /// Accesses before this time are ordered for every thread that can reach the word.
    pub settled: u32,
    /// Only this block can reach it.
    pub is_private: bool,
}

/// The earlier access of a race.
pub type Race = (Stamp, Relation);

impl WordAccess {
    /// Whether it must be ordered after an access of that kind, by a thread in that relation.
    #[inline(always)]
    fn conflicts(&self, other: AccessKind, relation: Relation) -> bool {
        (self.kind.writes() || other.writes())
            && !(self.kind.atomic_for(relation) && other.atomic_for(relation))
    }

    /// For an access that conflicts and is not ordered, whether its write has been acquired from.
    fn has_acquired_from(
        &self,
        order: &HappensBefore,
        old: Stamp,
        kind: AccessKind,
        relation: Relation,
    ) -> bool {
        kind.writes()
            && kind.atomic_for(relation)
            && order.has_acquired_from(self.address, old.time(), self.stamp.thread())
    }

    fn outdates(&self, order: &HappensBefore, entry: &Entry) -> bool {
        entry.stamp.time() < self.settled || entry.has_replacement && order.is_sealed(entry.stamp)
    }
}

/// An unordered access of the same kind, to the same bytes.
#[derive(Clone, Copy)]
struct Peer {
    cell: Cell,
    stamp: Stamp,
    relation: Relation,
}

/// Checks `access` against its word's stamps and any evicted accesses, and records it.
#[inline(always)]
pub fn record(
    order: &HappensBefore,
    sites: &Sites,
    shadow: &mut Shadow,
    access: &WordAccess,
) -> Result<(), Race> {
    let &WordAccess { word, stamp, kind, .. } = access;
    let (bytes, rank) = (stamp.bytes(), stamp.thread());
    if !kind.writes()
        && !order.is_fine_grained
        && let Some(old) = join_broadcast(shadow, access)
    {
        log(order, shadow, access, old, true);
        return Ok(());
    }
    let (mut free, mut nearest, mut further) = (None, None::<Peer>, None);
    let (mut mergeable, mut needless) = (None, false);
    let mut next = shadow.first(word);
    while let Some(cell) = next {
        next = shadow.next(cell);
        let old = shadow.get(cell);
        if old.bytes() == 0 {
            free = Some(cell);
            continue;
        }
        let old_kind = sites.all[old.site()].1;
        let in_flight =
            old_kind == AccessKind::AsyncWriteStart && kind != AccessKind::AsyncWriteEnd;
        if kind == AccessKind::AsyncSharedRead
            && old_kind == AccessKind::Write
            && old.bytes() & bytes != 0
            && order.lacks_proxy_fence(old, rank)
        {
            return Err((old, order.relation(old, old_kind, rank)));
        } else if old.time() < access.settled && old_kind != AccessKind::AsyncWriteStart {
            shadow.set(cell, old.with_bytes(0));
            free = Some(cell);
        } else if old.bytes() & bytes == 0 {
            mergeable = mergeable.or((old.with_bytes(bytes) == stamp).then_some(cell));
        } else if in_flight {
            return Err((old, Relation::Ordered));
        } else {
            let relation = order.relation(old, old_kind, rank);
            if relation == Relation::Ordered && kind.covers(old_kind) {
                shadow.set(cell, old.with_bytes(old.bytes() & !bytes));
                free = free.or((old.bytes() & !bytes == 0).then_some(cell));
            } else if relation == Relation::Ordered {
                let same_step = (old.thread(), old.time()) == (rank, stamp.time());
                needless |= same_step && old_kind == AccessKind::Write && bytes & !old.bytes() == 0;
            } else if access.conflicts(old_kind, relation) {
                if !access.has_acquired_from(order, old, old_kind, relation) {
                    return Err((old, relation));
                }
            } else if old_kind == kind && old.bytes() == bytes {
                let peer = Peer { cell, stamp: old, relation };
                let is_nearer = |it: Peer| (relation, old.time()) < (it.relation, it.stamp.time());
                further =
                    if nearest.is_none_or(is_nearer) { nearest.replace(peer) } else { Some(peer) };
            }
        }
    }
    if order.is_fine_grained && !shadow.evicted.is_empty() {
        compare_with_evicted(order, shadow, access)?;
    }
    match (nearest.zip(further), mergeable) {
        _ if needless => {}
        (Some((nearest, further)), _) => {
            shadow.set(nearest.cell, stamp);
            evict(order, shadow, access, nearest, further);
        }
        (_, Some(cell)) => shadow.set(cell, stamp.with_bytes(shadow.get(cell).bytes() | bytes)),
        _ => {
            let cell = free.unwrap_or_else(|| shadow.grow(word));
            shadow.set(cell, stamp);
        }
    }
    Ok(())
}

#[inline(always)]
fn evict(order: &HappensBefore, shadow: &mut Shadow, access: &WordAccess, old: Peer, kept: Peer) {
    // Acquiring from an atomic write also orders earlier ones, so only a later write can replace
    // one.
    let replaces_it = !access.kind.writes() || kept.stamp.time() >= old.stamp.time();
    if kept.relation == Relation::OtherBlock && replaces_it && order.is_orphan(kept.stamp) {
        return;
    }
    log(order, shadow, access, old.stamp, old.relation != Relation::OtherBlock);
}

/// The fast path for a broadcast read: the word has only two stamps, both by other threads at this
/// site and time. Replaces one of them, and returns it.
#[inline(always)]
fn join_broadcast(
    shadow: &mut Shadow,
    &WordAccess { word, stamp, .. }: &WordAccess,
) -> Option<Stamp> {
    let first = shadow.first(word)?;
    let second = shadow.next(first).filter(|&it| shadow.next(it).is_none())?;
    let (a, b) = (shadow.get(first), shadow.get(second));
    if !(stamp.differs_only_in_thread(a) && stamp.differs_only_in_thread(b)) {
        return None;
    }
    let (cell, old) = if a.thread() / 32 == stamp.thread() / 32 { (first, a) } else { (second, b) };
    shadow.set(cell, stamp);
    Some(old)
}

/// Adds `old` to the log of evicted accesses.
#[inline(always)]
fn log(
    order: &HappensBefore,
    shadow: &mut Shadow,
    access: &WordAccess,
    old: Stamp,
    has_replacement: bool,
) {
    if shadow.evicted.push(access.word, old, access.kind, has_replacement) {
        shadow.evicted.sweep(|entry| access.outdates(order, entry), |time| order.block_at(time));
    }
}

#[inline(never)]
fn compare_with_evicted(
    order: &HappensBefore,
    shadow: &mut Shadow,
    access: &WordAccess,
) -> Result<(), Race> {
    let furthest = if access.is_private { Relation::OtherWarp } else { Relation::OtherBlock };
    let judge = |old, kind| match order.relation(old, kind, access.stamp.thread()) {
        Relation::Ordered if access.kind.covers(kind) => Ok(Verdict::Forget),
        Relation::Ordered => Ok(Verdict::Keep),
        relation if !access.conflicts(kind, relation) => Ok(Verdict::Keep),
        relation if access.has_acquired_from(order, old, kind, relation) => Ok(Verdict::Keep),
        relation => Err((old, relation)),
    };
    let (bytes, matters) =
        ((access.word, access.stamp.bytes()), |kind| access.conflicts(kind, furthest));
    shadow.evicted.scan(bytes, matters, |entry| access.outdates(order, entry), judge)
}
