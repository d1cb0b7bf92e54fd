//! Checks each access against the shadow memory, and builds the reports.

use super::access::{AccessKind, Relation};
use super::order::HappensBefore;
use super::record::{WordAccess, record};
use super::region::Region;
use super::shadow::Stamp;
use super::site::Sites;
use crate::sim::memory::Binding;
use crate::sim::violation::{
    Outcome, SourceLocation, Violation, ViolationKind, Witness, Witnesses,
};

/// The race checker's state for one launch.
pub(crate) struct Checker {
    pub order: HappensBefore,
    sites: Sites,
    /// The regions of global memory. Each block holds its own regions of shared memory.
    pub regions: Vec<Region>,
    /// The first read of unwritten memory, and whether another block could yet write there.
    ///
    /// Its thread is stopped while the others go on. If one of them then writes that byte, the
    /// report is of the race, which is the cause.
    pub unwritten_read: Option<(Box<Violation>, bool)>,
}

const SOURCE_IN_FLIGHT: &str = "the copy's source must stay as it is until the wait for that copy, and \
                                other threads need a barrier after the wait";

/// Writable global memory that an asynchronous copy may read at any time until it is waited for.
pub(crate) struct GlobalRead {
    pub bytes: std::ops::Range<usize>,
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

/// One thread's access to a range of bytes.
pub(crate) struct Access {
    /// The block's rank in the grid, and the thread's in the block.
    pub block: u64,
    pub rank: usize,
    pub address: usize,
    pub size: usize,
    pub kind: AccessKind,
    /// Whether the thread uses the old bytes, which must then have been written.
    pub reads: bool,
    pub at: SourceLocation,
}

impl Checker {
    pub fn new(bindings: &[Binding]) -> Self {
        // An input can't race, but slots and copies may read it where it is unwritten.
        let inputs = bindings.iter().filter(|it| !it.writable && it.is_partly_unwritten());
        let regions =
            bindings.iter().filter(|it| it.writable).chain(inputs).map(Region::of_binding);
        Self {
            order: HappensBefore::default(),
            sites: Sites::default(),
            regions: regions.collect(),
            unwritten_read: None,
        }
    }

    /// The fast path: a whole word of written global memory that no other thread has accessed.
    /// Returns `None` if the access needs [`Self::check`].
    #[inline(always)]
    pub fn check_own_word(
        &mut self,
        rank: usize,
        address: usize,
        size: usize,
        kind: AccessKind,
        at: SourceLocation,
    ) -> Option<()> {
        let Self { order, sites, regions, .. } = self;
        let region = regions.iter_mut().find(|region| region.holds_written(address))?;
        let cell = region.shadow.first(address / 4 - region.start / 4)?;
        let stamp = Stamp::new(rank, sites.number(at, kind).ok()?, order.now).with_bytes(15);
        let old = region.shadow.get(cell);
        let own = kind == AccessKind::Write && (old.thread(), old.time()) == (rank, order.now);
        let alone = region.shadow.next(cell).is_none() && (own || old.bytes() == 0);
        (alone && size == 4 && address.is_multiple_of(4)).then(|| region.shadow.set(cell, stamp))
    }

    /// Checks an access and records it. Returns false if it reads unwritten memory.
    ///
    /// `shared` is the region of shared memory that holds the address, if any. A block is `alone`
    /// if its cluster has no others.
    #[inline(always)]
    pub fn check(
        &mut self,
        access: Access,
        shared: Option<&mut Region>,
        alone: bool,
        launch: &impl Witnesses,
    ) -> Outcome<bool> {
        let Access { block, rank, address, size, kind, reads, at } = access;
        let Self { order, sites, regions, unwritten_read } = self;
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
                    launch.witness(
                        order.block_at(old.time()),
                        old.thread(),
                        old_kind.action(),
                        Some(old_at),
                    ),
                    launch.witness(block, rank, kind.action(), Some(at)),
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
                let reader = launch.witness(block, rank, "reads", Some(at));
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
    pub fn start_global_read(
        &mut self,
        address: usize,
        size: usize,
    ) -> Outcome<Option<GlobalRead>> {
        if !self.regions.iter().any(|it| it.holds(address) && it.is_binding()) {
            return Ok(None);
        }
        Ok(Some(GlobalRead { bytes: address..address + size, since: self.order.tick()? }))
    }

    /// Checks that nothing has written a copy's source since the copy began.
    pub fn check_source_unchanged(
        &self,
        &GlobalRead { ref bytes, since }: &GlobalRead,
        reader: impl Fn() -> Witness,
        launch: &impl Witnesses,
    ) -> Outcome {
        let Self { order, sites, regions, .. } = self;
        let region = regions
            .iter()
            .find(|it| it.holds(bytes.start))
            .expect("the region existed when the copy began");
        for byte in bytes.clone() {
            let first = region.shadow.first(byte / 4 - region.start / 4);
            let cells = std::iter::successors(first, |&cell| region.shadow.next(cell));
            for old in cells
                .map(|cell| region.shadow.get(cell))
                .filter(|it| it.bytes() >> (byte % 4) & 1 != 0)
            {
                let (old_at, kind) = sites.all[old.site()];
                if kind.writes() && old.time() >= since {
                    let writer = launch.witness(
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
        Ok(())
    }
}
