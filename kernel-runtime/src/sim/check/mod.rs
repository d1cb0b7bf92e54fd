//! Finds races and reads of unwritten memory.
//!
//! Each word has a shadow of the accesses that a later one could race with. `order` tells which
//! happen before which, and `record` which of them are kept.

mod clock;
mod evicted;
mod order;
mod record;
mod shadow;
mod site;

pub(super) use clock::VectorClock;
pub(super) use shadow::Shadow;
pub(super) use site::AccessKind;

use super::region::Region;
use super::state::{Outcome, State};
use super::{Job, SourceLocation, Violation, ViolationKind};
use order::{HappensBefore, Relation};
use record::{WordAccess, record};
use shadow::Stamp;
use site::Sites;

pub(super) struct Checker {
    pub order: HappensBefore,
    sites: Sites,
    pub regions: Vec<Region>,
    /// The first read of unwritten memory, and whether another block could yet write there.
    ///
    /// Its thread is stopped while the others go on. If one of them then writes that byte, the
    /// report is of the race, which is the cause.
    pub unwritten_read: Option<(Box<Violation>, bool)>,
}

impl Checker {
    pub fn new(job: &Job) -> Self {
        // An input can't race, but slots and copies may read it where it is unwritten.
        let inputs = job.bindings.iter().filter(|it| !it.writable && it.is_partly_unwritten());
        let regions = job.bindings.iter().filter(|it| it.writable).chain(inputs).map(Region::bound);
        Self {
            order: HappensBefore::default(),
            sites: Sites::default(),
            regions: regions.collect(),
            unwritten_read: None,
        }
    }
}

const SOURCE_IN_FLIGHT: &str = "the copy's source must stay as it is until the wait for that copy, and \
                                other threads need a barrier after the wait";

/// Writable global memory that an asynchronous copy may read at any time until it is waited for.
pub(super) struct GlobalRead {
    bytes: std::ops::Range<usize>,
    /// When the copy began.
    since: u32,
}

fn advice(earlier: AccessKind, later: AccessKind, relation: Relation) -> &'static str {
    let atomic = |kind: AccessKind| kind.atomic_for(Relation::OtherLane);
    match relation {
        _ if (earlier, later) == (AccessKind::Write, AccessKind::AsyncSharedRead) => {
            "the writer must call `tma::fence` and then meet the reader at a barrier, and not write again until a wait has ended the read"
        }
        _ if earlier == AccessKind::AsyncGlobalRead || later == AccessKind::AsyncGlobalRead => {
            SOURCE_IN_FLIGHT
        }
        Relation::Ordered => {
            "the copy is still in flight; `memory::wait_copies`, `Mbarrier::wait` or `tma::finish_stores` must come first"
        }
        _ if earlier == AccessKind::AsyncSharedRead => {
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
        kind: AccessKind,
        reads: bool,
        at: SourceLocation,
    ) -> Outcome<bool> {
        match self.check_own_word(address, size, kind, at) {
            Some(()) => Ok(true),
            None => self.check_in_full(address, size, kind, reads, at),
        }
    }

    /// The commonest case: a whole written word that no other thread has touched.
    #[inline(always)]
    fn check_own_word(
        &mut self,
        address: usize,
        size: usize,
        kind: AccessKind,
        at: SourceLocation,
    ) -> Option<()> {
        let rank = self.id().rank();
        let Checker { order, sites, regions, .. } = self.checker.as_deref_mut()?;
        let region = regions.iter_mut().find(|region| region.holds_written(address))?;
        let cell = region.shadow.first(address / 4 - region.start / 4)?;
        let stamp = Stamp::new(rank, sites.number(at, kind).ok()?, order.now).with_bytes(15);
        let old = region.shadow.get(cell);
        let own = kind == AccessKind::Write && (old.thread(), old.time()) == (rank, order.now);
        let alone = region.shadow.next(cell).is_none() && (own || old.bytes() == 0);
        (alone && size == 4 && address.is_multiple_of(4)).then(|| region.shadow.set(cell, stamp))
    }

    #[inline(never)]
    fn check_in_full(
        &mut self,
        address: usize,
        size: usize,
        kind: AccessKind,
        reads: bool,
        at: SourceLocation,
    ) -> Outcome<bool> {
        let rank = self.id().rank();
        let Some(checker) = self.checker.as_deref_mut().filter(|_| size > 0) else {
            return Ok(true);
        };
        let Checker { order, sites, regions, unwritten_read } = checker;
        let (own, alone) =
            (self.blocks[self.current].rank, self.launch.clusters == self.launch.blocks);
        let reach =
            if alone { &mut self.blocks[self.current..=self.current] } else { &mut self.blocks };
        let shared =
            reach.iter_mut().find_map(|it| it.shared.iter_mut().find(|it| it.holds(address)));
        let global = shared.is_none();
        let is_private = alone && !global;
        let settled = if is_private { order.barrier_time() } else { order.grid };
        let region = shared.unwrap_or_else(|| Region::find(regions, address));

        let stamp = Stamp::new(rank, sites.number(at, kind)?, order.now);
        let size = size.min(region.start + region.len - address);
        let (mut byte, end) = (address, address + size);
        while byte < end {
            let upto = end.min((byte | 3) + 1);
            let stamp = stamp.with_bytes(((1 << (upto - byte)) - 1) << (byte % 4));
            let access = WordAccess {
                word: byte / 4 - region.start / 4,
                stamp,
                kind,
                address,
                settled,
                is_private,
            };
            if let Err((old, relation)) = record(order, sites, &mut region.shadow, &access) {
                let (old_at, old_kind) = sites.all[old.site()];
                let threads = [
                    self.launch.witness(
                        order.block_at(old.time()),
                        old.thread(),
                        old_kind.action(),
                        Some(old_at),
                    ),
                    self.launch.witness(own, rank, kind.action(), Some(at)),
                ];
                let byte = (byte & !3) + (old.bytes() & stamp.bytes()).trailing_zeros() as usize;
                let race =
                    Violation::new(ViolationKind::Race, threads, advice(old_kind, kind, relation));
                return Err(race.at(region.element(byte, size)));
            }
            byte = upto;
        }

        if reads && let Some(byte) = region.first_unwritten(address, size) {
            unwritten_read.get_or_insert_with(|| {
                let reader = self.launch.witness(own, rank, "reads", Some(at));
                let advice = match global {
                    true => "write it first, or allocate the buffer with `zeros`",
                    false => "shared memory starts unwritten in each block; write it first",
                };
                let read = Violation::new(ViolationKind::Unwritten, [reader], advice);
                (read.at(region.element(byte, size)), global)
            });
            return Ok(false);
        }
        if kind.writes() && kind != AccessKind::AsyncWriteStart {
            region.mark_written(address, size);
        }
        Ok(true)
    }

    /// Notes that a copy from these bytes begins. `None` if there will be nothing to check.
    pub(super) fn start_global_read(
        &mut self,
        address: usize,
        size: usize,
    ) -> Outcome<Option<GlobalRead>> {
        let Some(checker) = self.checker.as_deref_mut() else { return Ok(None) };
        if !checker.regions.iter().any(|it| it.holds(address) && it.is_binding()) {
            return Ok(None);
        }
        Ok(Some(GlobalRead { bytes: address..address + size, since: checker.order.tick()? }))
    }

    /// Checks that nothing has written the source since then, and reads it now.
    pub(super) fn finish_global_read(
        &mut self,
        GlobalRead { bytes, since }: GlobalRead,
        at: SourceLocation,
    ) -> Outcome {
        let reader = || self.describe_running(AccessKind::AsyncGlobalRead.action(), at);
        let Checker { order, sites, regions, .. } =
            self.checker.as_deref().expect("it made the source");
        let region =
            regions.iter().find(|it| it.holds(bytes.start)).expect("so it was at the start");
        for byte in bytes.clone() {
            let first = region.shadow.first(byte / 4 - region.start / 4);
            let cells = std::iter::successors(first, |&cell| region.shadow.next(cell));
            for old in cells
                .map(|cell| region.shadow.get(cell))
                .filter(|it| it.bytes() >> (byte % 4) & 1 != 0)
            {
                let (old_at, kind) = sites.all[old.site()];
                if kind.writes() && old.time() >= since {
                    let writer = self.launch.witness(
                        order.block_at(old.time()),
                        old.thread(),
                        kind.action(),
                        Some(old_at),
                    );
                    let race =
                        Violation::new(ViolationKind::Race, [writer, reader()], SOURCE_IN_FLIGHT);
                    return Err(race.at(region.element(byte, bytes.len())));
                }
            }
        }
        self.check(bytes.start, bytes.len(), AccessKind::AsyncGlobalRead, false, at).map(drop)
    }

    /// All that happens before the running thread's next step, for another to [`Self::acquire`].
    pub(super) fn release(&mut self) -> Outcome<VectorClock> {
        let rank = self.id().rank();
        self.checker.as_deref_mut().map_or(Ok(VectorClock::default()), |it| it.order.release(rank))
    }

    pub(super) fn acquire(&mut self, clock: &VectorClock) {
        let rank = self.id().rank();
        self.checker.iter_mut().for_each(|checker| checker.order.acquire(rank, clock));
    }

    /// Tells the checker, if there is one, how the threads are ordered.
    #[inline(always)]
    pub(super) fn order(&mut self, event: impl FnOnce(&mut HappensBefore) -> Outcome) -> Outcome {
        self.checker.as_deref_mut().map_or(Ok(()), |checker| event(&mut checker.order))
    }
}
