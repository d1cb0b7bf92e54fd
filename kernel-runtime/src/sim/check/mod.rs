//! Finds races and reads of unwritten memory.
//!
//! Each byte remembers its last write. Of each other kind of access since then, it remembers the
//! two unordered ones that lie furthest apart in the grid: whatever barrier orders both of those
//! orders all the others too.

mod clock;
mod order;
mod shadow;
mod site;

pub(super) use clock::Clock;
pub(super) use shadow::Shadow;
pub(super) use site::Kind;

use super::region::Region;
use super::state::{Outcome, State};
use super::{Job, Line, Violation, ViolationKind};
use order::{Order, Relation};
use shadow::{Cell, Stamp};
use site::Sites;

pub(super) struct Checker {
    pub order: Order,
    sites: Sites,
    pub regions: Vec<Region>,
    /// The first read of unwritten memory, and whether another block could yet write there.
    ///
    /// Its thread is stopped while the others go on. If one of them then writes that byte, the
    /// report is of the race, which is the cause.
    pub suspicion: Option<(Box<Violation>, bool)>,
}

/// One access to some bytes of one word.
struct Touch {
    word: usize,
    stamp: Stamp,
    kind: Kind,
    address: usize,
    /// Accesses before this time are ordered for every thread that can reach the word.
    settled: u32,
}

impl Checker {
    pub fn new(job: &Job) -> Self {
        let regions = job.bindings.iter().filter(|binding| binding.writable).map(Region::bound);
        Self {
            order: Order::default(),
            sites: Sites::default(),
            regions: regions.collect(),
            suspicion: None,
        }
    }
}

/// Records the access, or gives the earlier one that it races with.
#[inline(always)]
fn record(
    order: &Order,
    sites: &Sites,
    shadow: &mut Shadow,
    touch: &Touch,
) -> Result<(), (Stamp, Relation)> {
    let &Touch { word, stamp, kind, .. } = touch;
    let (bytes, rank) = (stamp.bytes(), stamp.thread());
    let (mut free, mut peers, mut nearest) = (None, 0, None::<(Cell, Relation)>);
    let (mut twin, mut needless) = (None, false);
    let mut next = shadow.first(word);
    while let Some(cell) = next {
        next = shadow.next(cell);
        let old = shadow.get(cell);
        if old.bytes() == 0 {
            free = Some(cell);
            continue;
        }
        let old_kind = sites.all[old.site()].1;
        let in_flight = old_kind == Kind::Copying && kind != Kind::Landing;
        if kind == Kind::Fetch
            && old_kind == Kind::Write
            && old.bytes() & bytes != 0
            && order.is_hidden(old, rank)
        {
            return Err((old, order.relation(old, rank)));
        } else if old.time() < touch.settled && old_kind != Kind::Copying {
            shadow.set(cell, old.with_bytes(0));
            free = Some(cell);
        } else if old.bytes() & bytes == 0 {
            twin = twin.or((old.with_bytes(bytes) == stamp).then_some(cell));
        } else if in_flight {
            return Err((old, Relation::Ordered));
        } else {
            let relation = order.relation(old, rank);
            if relation == Relation::Ordered && kind.covers(old_kind) {
                shadow.set(cell, old.with_bytes(old.bytes() & !bytes));
                free = free.or((old.bytes() & !bytes == 0).then_some(cell));
            } else if relation == Relation::Ordered {
                let same_step = (old.thread(), old.time()) == (rank, stamp.time());
                needless |= same_step && old_kind == Kind::Write && bytes & !old.bytes() == 0;
            } else if (kind.writes() || old_kind.writes())
                && !(kind.atomic_for(relation) && old_kind.atomic_for(relation))
            {
                let atomic_write = old_kind.writes() && old_kind.atomic_for(relation);
                if !(atomic_write && order.observed(touch.address, old.time(), rank)) {
                    return Err((old, relation));
                }
            } else if old_kind == kind && old.bytes() == bytes {
                peers += 1;
                if nearest.is_none_or(|(_, distance)| relation < distance) {
                    nearest = Some((cell, relation));
                }
            }
        }
    }
    match (nearest, twin) {
        _ if needless => {}
        (Some((cell, _)), _) if peers >= 2 => shadow.set(cell, stamp),
        (_, Some(cell)) => shadow.set(cell, stamp.with_bytes(shadow.get(cell).bytes() | bytes)),
        _ => {
            let cell = free.unwrap_or_else(|| shadow.grow(word));
            shadow.set(cell, stamp);
        }
    }
    Ok(())
}

fn advice(earlier: Kind, later: Kind, relation: Relation) -> &'static str {
    let atomic = |kind: Kind| kind.atomic_for(Relation::OtherLane);
    match relation {
        _ if (earlier, later) == (Kind::Write, Kind::Fetch) => {
            "the writer must call `tma::fence` and then meet the reader at a barrier, and not write again until a wait has ended the read"
        }
        Relation::Ordered => {
            "the copy is still in flight; `memory::wait_copies`, `Mbarrier::wait` or `tma::finish_stores` must come first"
        }
        _ if earlier == Kind::Fetch => {
            "`wgmma::wait` or `tma::wait_stores`, and then a barrier, must come before the write"
        }
        _ if atomic(earlier) && atomic(later) => "atomics that blocks share need `Scope::Device`",
        Relation::OtherLane => {
            "lanes do not run in step; put `warp::sync` or `block::sync` between the two, or make both atomic"
        }
        Relation::OtherWarp => "put `block::sync` between the two, or make both atomic",
        Relation::OtherBlock => {
            "order the two with a release and an acquire, `grid::sync` or a second launch, or make both atomic"
        }
    }
}

impl State<'_> {
    /// Checks the running thread's access, if checks are on. False means that it `reads` unwritten
    /// memory, and must stop.
    #[inline(always)]
    pub(super) fn check(
        &mut self,
        address: usize,
        size: usize,
        kind: Kind,
        reads: bool,
        at: Line,
    ) -> Outcome<bool> {
        match self.check_own_word(address, size, kind, at) {
            Some(()) => Ok(true),
            None => self.check_in_full(address, size, kind, reads, at),
        }
    }

    /// The commonest case: a whole written word that no other thread has touched.
    #[inline(always)]
    fn check_own_word(&mut self, address: usize, size: usize, kind: Kind, at: Line) -> Option<()> {
        let rank = self.id().rank();
        let Checker { order, sites, regions, .. } = self.checker.as_deref_mut()?;
        let region = regions.iter_mut().find(|region| region.holds_written(address))?;
        let cell = region.shadow.first(address / 4 - region.start / 4)?;
        let stamp = Stamp::new(rank, sites.number(at, kind).ok()?, order.now).with_bytes(15);
        let old = region.shadow.get(cell);
        let own = kind == Kind::Write && (old.thread(), old.time()) == (rank, order.now);
        let alone = region.shadow.next(cell).is_none() && (own || old.bytes() == 0);
        (alone && size == 4 && address.is_multiple_of(4)).then(|| region.shadow.set(cell, stamp))
    }

    #[inline(never)]
    fn check_in_full(
        &mut self,
        address: usize,
        size: usize,
        kind: Kind,
        reads: bool,
        at: Line,
    ) -> Outcome<bool> {
        let rank = self.id().rank();
        let Some(checker) = self.checker.as_deref_mut().filter(|_| size > 0) else {
            return Ok(true);
        };
        let Checker { order, sites, regions, suspicion } = checker;
        let (own, alone) = (self.blocks[self.current].rank, self.crew.clusters == self.crew.blocks);
        let reach =
            if alone { &mut self.blocks[self.current..=self.current] } else { &mut self.blocks };
        let shared =
            reach.iter_mut().find_map(|it| it.shared.iter_mut().find(|it| it.holds(address)));
        let global = shared.is_none();
        let settled = if alone && !global { order.barrier_time() } else { order.grid };
        let region = shared.unwrap_or_else(|| Region::find(regions, address));

        let stamp = Stamp::new(rank, sites.number(at, kind)?, order.now);
        let size = size.min(region.start + region.len - address);
        let (mut byte, end) = (address, address + size);
        while byte < end {
            let upto = end.min((byte | 3) + 1);
            let stamp = stamp.with_bytes(((1 << (upto - byte)) - 1) << (byte % 4));
            let touch = Touch { word: byte / 4 - region.start / 4, stamp, kind, address, settled };
            if let Err((old, relation)) = record(order, sites, &mut region.shadow, &touch) {
                let (old_at, old_kind) = sites.all[old.site()];
                let threads = [
                    self.crew.witness(
                        order.block_at(old.time()),
                        old.thread(),
                        old_kind.action(),
                        Some(old_at),
                    ),
                    self.crew.witness(own, rank, kind.action(), Some(at)),
                ];
                let byte = (byte & !3) + (old.bytes() & stamp.bytes()).trailing_zeros() as usize;
                let race =
                    Violation::new(ViolationKind::Race, threads, advice(old_kind, kind, relation));
                return Err(race.at(region.element(byte, size)));
            }
            byte = upto;
        }

        if reads && let Some(byte) = region.first_unwritten(address, size) {
            suspicion.get_or_insert_with(|| {
                let reader = self.crew.witness(own, rank, "reads", Some(at));
                let advice = match global {
                    true => "write it first, or allocate the buffer with `zeros`",
                    false => "shared memory starts unwritten in each block; write it first",
                };
                let read = Violation::new(ViolationKind::Unwritten, [reader], advice);
                (read.at(region.element(byte, size)), global)
            });
            return Ok(false);
        }
        if kind.writes() && kind != Kind::Copying {
            region.mark_written(address, size);
        }
        Ok(true)
    }

    /// All that happens before the running thread's next step, for another to [`Self::acquire`].
    pub(super) fn release(&mut self) -> Outcome<Clock> {
        let rank = self.id().rank();
        self.checker.as_deref_mut().map_or(Ok(Clock::default()), |it| it.order.past(rank))
    }

    pub(super) fn acquire(&mut self, clock: &Clock) {
        let rank = self.id().rank();
        self.checker.iter_mut().for_each(|checker| checker.order.tell(rank, clock));
    }

    /// Tells the checker, if there is one, how the threads are ordered.
    #[inline(always)]
    pub(super) fn order(&mut self, event: impl FnOnce(&mut Order) -> Outcome) -> Outcome {
        self.checker.as_deref_mut().map_or(Ok(()), |checker| event(&mut checker.order))
    }
}
