//! The happens-before relation of PTX's memory model.
//!
//! The whole launch has one logical time. It advances at each barrier, release and switch of block,
//! so a time also tells which block was running. A barrier needs only the time at which it last
//! opened. Vector clocks hold what threads have acquired, and stay empty in a kernel that never
//! acquires.

use super::access::{AccessKind, AtomicOp, Relation};
use super::clock::VectorClock;
use super::shadow::{LAST_TIME, Stamp};
use crate::base::Scope;
use crate::sim::index::lanes;
use crate::sim::violation::{Outcome, Violation, ViolationKind};
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering;

/// The ordering between a launch's threads so far.
#[derive(Default)]
pub struct HappensBefore {
    /// The logical time.
    pub now: u32,
    /// The time of each switch of block, and the rank of the block that then ran.
    turns: Vec<(u32, u64)>,
    /// The time of the last such switch.
    turn: u32,
    /// When the oldest live block started. Any earlier access is by a block that has ended.
    oldest_start: u32,
    /// When the grid's barrier last opened.
    pub grid: u32,
    /// Indexed like the scheduler's blocks.
    blocks: Vec<Block>,
    current: usize,
    /// What has been released at each address to the whole device.
    released: HashMap<usize, VectorClock>,
    /// The time of a block's last release between two barriers, keyed by the block's rank and the
    /// time of the first barrier.
    releases: BTreeMap<(u64, u32), u32>,
    /// Something other than a barrier of a whole warp, block or grid may have ordered accesses.
    pub is_fine_grained: bool,
}

#[derive(Default)]
struct Block {
    rank: u64,
    start: u32,
    has_ended: bool,
    /// When its barrier last opened, or else when it started.
    barrier: u32,
    warps: Vec<Warp>,
    /// What all its threads have acquired.
    acquired: VectorClock,
    /// Grown on demand, up to the last thread that has used a fence or an ordering.
    threads: Vec<Thread>,
    /// What this block has released at each address, at any scope.
    released: HashMap<usize, VectorClock>,
}

#[derive(Clone, Default)]
struct Warp {
    /// When all 32 lanes last passed a barrier together.
    last_barrier: u32,
    /// `seen[a][b]` is the time before which lane `b`'s accesses are ordered for lane `a`. Empty
    /// until the first barrier of part of the warp.
    seen: Vec<[u32; 32]>,
}

/// A thread's clocks. Each pair is for block scope and then device scope.
#[derive(Clone, Default)]
struct Thread {
    acquired: VectorClock,
    /// What its last release fence covered, which its next atomic write will publish.
    fenced: [VectorClock; 2],
    /// The releases that its relaxed reads have observed, which its next acquire fence will
    /// acquire.
    observed: [VectorClock; 2],
    /// When it last ran `fence.proxy.async`, which makes its writes visible to TMA and `wgmma`.
    proxy_fence: u32,
}

/// A vector clock's key for a `part` of a block: a thread's rank, [`FIRST_WARP`] plus a warp's
/// index, or [`WHOLE_BLOCK`].
fn key(block: u64, part: usize) -> u64 {
    block << 11 | part as u64
}
const FIRST_WARP: usize = 1024;
const WHOLE_BLOCK: usize = FIRST_WARP + 32;
/// Marks a key that stands for the atomic writes to an address.
const ADDRESS: u64 = 1 << 63;
/// Marks a key that orders all earlier accesses except threads' own writes.
const ALL_BUT_WRITES: u64 = 1 << 62;

fn acquires(ordering: Ordering) -> bool {
    !matches!(ordering, Ordering::Relaxed | Ordering::Release)
}

fn releases(ordering: Ordering) -> bool {
    !matches!(ordering, Ordering::Relaxed | Ordering::Acquire)
}

impl Block {
    fn thread(&mut self, rank: usize) -> &mut Thread {
        if self.threads.len() <= rank {
            self.threads.resize_with(rank + 1, Thread::default);
        }
        &mut self.threads[rank]
    }

    /// Whether the thread has acquired a time after `time` for any of `keys`.
    fn has_acquired(&self, rank: usize, keys: &[u64], time: u32) -> bool {
        let own = self.threads.get(rank).map(|thread| &thread.acquired);
        let mut clocks = [&self.acquired].into_iter().chain(own);
        clocks.any(|clock| !clock.is_empty() && keys.iter().any(|&key| clock.get(key) > time))
    }
}

impl HappensBefore {
    /// Advances the time, and returns it.
    #[inline]
    pub fn tick(&mut self) -> Outcome<u32> {
        if self.now == LAST_TIME {
            let advice = "a checked launch must have fewer than 2^30 barriers, releases and block \
                          switches; launch less at a time, or turn the checks off";
            return Err(Violation::new(ViolationKind::Capacity, [], advice));
        }
        self.now += 1;
        Ok(self.now)
    }

    pub fn start_block(&mut self, slot: usize, rank: u64, warps: usize) {
        if self.blocks.len() <= slot {
            self.blocks.push(Block { warps: vec![Warp::default(); warps], ..Block::default() });
        }
        // The warps' old times are all before the new block's, so they can stay.
        let block = &mut self.blocks[slot];
        (block.rank, block.barrier, block.acquired) = (rank, self.now + 1, VectorClock::default());
        (block.start, block.has_ended) = (block.barrier, false);
        block.threads.clear();
        block.released.clear();
        let live = self.blocks.iter().filter(|block| !block.has_ended);
        self.oldest_start = live.map(|block| block.start).min().unwrap_or(0);
    }

    pub fn end_block(&mut self) {
        self.blocks[self.current].has_ended = true;
    }

    pub fn switch_to(&mut self, slot: usize) -> Outcome {
        (self.current, self.turn) = (slot, self.tick()?);
        self.turns.push((self.turn, self.blocks[slot].rank));
        Ok(())
    }

    /// When the running block's barrier last opened.
    #[inline]
    pub fn barrier_time(&self) -> u32 {
        self.blocks[self.current].barrier
    }

    /// The rank of the block that was running at `time`.
    #[inline]
    pub fn block_at(&self, time: u32) -> u64 {
        if time >= self.turn {
            return self.blocks[self.current].rank;
        }
        self.turns[self.turns.partition_point(|&(start, _)| start <= time) - 1].1
    }

    fn live_block(&self, rank: u64) -> Option<&Block> {
        let blocks = std::iter::once(&self.blocks[self.current]).chain(&self.blocks);
        blocks.into_iter().find(|block| block.rank == rank && !block.has_ended)
    }

    /// Whether the block released after `time`, counting only releases before its first barrier
    /// after `last_barrier`.
    fn has_released(&self, block: u64, time: u32, last_barrier: u32) -> bool {
        self.releases
            .range((block, 0)..=(block, last_barrier))
            .next_back()
            .is_some_and(|it| *it.1 > time)
    }

    /// Whether the access's block has passed a barrier or ended since, with no release between.
    /// Then whatever is ordered after the access is ordered after all that the block did between
    /// those two barriers.
    pub fn is_sealed(&self, access: Stamp) -> bool {
        let (time, owner) = (access.time(), self.block_at(access.time()));
        self.live_block(owner).is_none_or(|block| time < block.barrier)
            && !self.has_released(owner, time, time)
    }

    /// Whether the access's block has ended with no release since. Nothing can be ordered after it.
    #[inline]
    pub fn is_orphan(&self, access: Stamp) -> bool {
        if access.time() < self.oldest_start && self.releases.is_empty() {
            return true;
        }
        let (time, owner) = (access.time(), self.block_at(access.time()));
        self.live_block(owner).is_none() && !self.has_released(owner, time, u32::MAX)
    }

    /// How an `earlier` access of this `kind` relates to thread `rank` of the running block.
    #[inline(always)]
    pub fn relation(&self, earlier: Stamp, kind: AccessKind, rank: usize) -> Relation {
        let (block, time, other) = (&self.blocks[self.current], earlier.time(), earlier.thread());
        if time < block.start && block.threads.is_empty() {
            return Relation::OtherBlock;
        }
        let owner = self.block_at(time);
        let apart = if owner != block.rank {
            Relation::OtherBlock
        } else if other == rank || time < block.barrier {
            return Relation::Ordered;
        } else if other / 32 != rank / 32 {
            Relation::OtherWarp
        } else {
            let warp = &block.warps[rank / 32];
            if time < warp.last_barrier
                || warp.seen.get(rank % 32).is_some_and(|seen| time < seen[other % 32])
            {
                return Relation::Ordered;
            }
            Relation::OtherLane
        };
        if block.threads.is_empty() {
            return apart;
        }
        let keys = [WHOLE_BLOCK, FIRST_WARP + other / 32, other].map(|part| key(owner, part));
        let is_write = matches!(
            kind,
            AccessKind::Write | AccessKind::AtomicWrite | AccessKind::BlockAtomicWrite
        );
        let is_known = block.has_acquired(rank, &keys, time)
            || !is_write && block.has_acquired(rank, &keys.map(|key| key | ALL_BUT_WRITES), time);
        if is_known { Relation::Ordered } else { apart }
    }

    /// Whether the thread has acquired from an atomic write to `address` at `time` or later. Such
    /// a write comes after the fence that it publishes, so [`Self::relation`] does not cover it.
    pub fn has_acquired_from(&self, address: usize, time: u32, rank: usize) -> bool {
        self.blocks[self.current].has_acquired(rank, &[ADDRESS | address as u64], time)
    }

    pub fn grid_barrier(&mut self) -> Outcome {
        self.grid = self.tick()?;
        self.blocks.iter_mut().for_each(|block| block.barrier = self.grid);
        Ok(())
    }

    pub fn block_barrier(&mut self) -> Outcome {
        let now = self.tick()?;
        let block = &mut self.blocks[self.current];
        block.barrier = now;
        for thread in &mut block.threads {
            block.acquired.join(&std::mem::take(&mut thread.acquired));
        }
        Ok(())
    }

    pub fn warp_barrier(&mut self, warp: usize, mask: u32) -> Outcome {
        let now = self.tick()?;
        let block = &mut self.blocks[self.current];
        let Warp { last_barrier, seen } = &mut block.warps[warp];
        if mask == u32::MAX {
            *last_barrier = now;
        } else {
            self.is_fine_grained = true;
            seen.resize(32, [0; 32]);
            let latest = |other| lanes(mask).map(|lane| seen[lane][other]).max().unwrap_or(0);
            let joined =
                std::array::from_fn(
                    |other| if mask >> other & 1 != 0 { now } else { latest(other) },
                );
            lanes(mask).for_each(|lane| seen[lane] = joined);
        }
        let (mut joined, ranks) =
            (VectorClock::default(), || lanes(mask).map(|lane| warp * 32 + lane));
        ranks()
            .filter_map(|rank| block.threads.get(rank))
            .for_each(|thread| joined.join(&thread.acquired));
        if !joined.is_empty() {
            ranks().for_each(|rank| block.thread(rank).acquired = joined.clone());
        }
        Ok(())
    }

    /// A clock of all that happens before the thread's next step.
    pub fn release(&mut self, rank: usize) -> Outcome<VectorClock> {
        self.release_with_flag(rank, 0)
    }

    /// The two clocks that an arrival at another block's mbarrier releases. The first leaves out
    /// the writes of this block's threads. The second is what the thread's last fence released, and
    /// the waiter needs a fence to acquire it.
    pub fn release_to_peer(&mut self, rank: usize) -> Outcome<[VectorClock; 2]> {
        let fenced = self.blocks[self.current].thread(rank).fenced[1].clone();
        Ok([self.release_with_flag(rank, ALL_BUT_WRITES)?, fenced])
    }

    /// Makes the thread's next acquire fence at device scope acquire `clock`.
    pub fn acquire_at_next_fence(&mut self, rank: usize, clock: &VectorClock) {
        self.blocks[self.current].thread(rank).observed[1].join(clock);
    }

    fn release_with_flag(&mut self, rank: usize, flag: u64) -> Outcome<VectorClock> {
        let key = |block, part| key(block, part) | flag;
        let now = self.tick()?;
        let block = &mut self.blocks[self.current];
        self.is_fine_grained = true;
        self.releases.insert((block.rank, block.barrier), now);
        let mut clock = block.thread(rank).acquired.clone();
        let mut own = VectorClock::default();
        own.raise(key(block.rank, WHOLE_BLOCK), block.barrier);
        own.raise(key(block.rank, rank), now);
        let Warp { last_barrier, seen } = &block.warps[rank / 32];
        let lanes = seen.get(rank % 32).into_iter().flatten().zip(rank & !31..);
        for (&time, part) in lanes.chain([(last_barrier, FIRST_WARP + rank / 32)]) {
            if time > block.barrier {
                own.raise(key(block.rank, part), time);
            }
        }
        clock.join(&block.acquired);
        clock.join(&own);
        Ok(clock)
    }

    /// Orders all that `clock` covers before the next step of a thread of the running block.
    pub fn acquire(&mut self, rank: usize, clock: &VectorClock) {
        self.blocks[self.current].thread(rank).acquired.join(clock);
    }

    /// The same for all the threads of the block at `slot`.
    pub fn acquire_for_block(&mut self, slot: usize, clock: &VectorClock) {
        self.blocks[slot].thread(0);
        self.blocks[slot].acquired.join(clock);
    }

    pub fn proxy_fence(&mut self, rank: usize) -> Outcome {
        self.blocks[self.current].thread(rank).proxy_fence = self.tick()?;
        Ok(())
    }

    /// Whether `write` is by this block, and neither its thread nor `rank` has run a proxy fence
    /// since.
    pub fn lacks_proxy_fence(&self, write: Stamp, rank: usize) -> bool {
        let block = &self.blocks[self.current];
        let proxy_fence =
            |rank: usize| block.threads.get(rank).is_some_and(|it| it.proxy_fence > write.time());
        !proxy_fence(write.thread())
            && !proxy_fence(rank)
            && self.block_at(write.time()) == block.rank
    }

    pub fn fence(&mut self, rank: usize, ordering: Ordering, scope: Scope) -> Outcome {
        let scopes = if scope == Scope::Block { 1 } else { 2 };
        if acquires(ordering) {
            let Thread { acquired, observed, .. } = self.blocks[self.current].thread(rank);
            observed[..scopes]
                .iter_mut()
                .for_each(|observed| acquired.join(&std::mem::take(observed)));
        }
        if releases(ordering) {
            let clock = self.release(rank)?;
            self.blocks[self.current].thread(rank).fenced[..scopes].fill(clock);
        }
        Ok(())
    }

    /// Applies the acquire and release effects of an atomic operation.
    pub fn atomic(&mut self, rank: usize, address: usize, op: AtomicOp, writes: bool) -> Outcome {
        let (block, scopes) =
            (&mut self.blocks[self.current], if op.scope == Scope::Block { 1 } else { 2 });
        if !op.reads {
            // A store begins a new release sequence.
            block.released.remove(&address);
            self.released.remove(&address);
        } else {
            let observed =
                [block.released.get(&address).cloned(), self.released.get(&address).cloned()];
            for (level, observed) in observed[..scopes].iter().enumerate() {
                let Some(observed) = observed else { continue };
                let thread = block.thread(rank);
                if acquires(op.ordering) {
                    &mut thread.acquired
                } else {
                    &mut thread.observed[level]
                }
                .join(observed);
            }
        }
        if !writes {
            return Ok(());
        }
        let published = match block.threads.get(rank) {
            _ if releases(op.ordering) => std::array::repeat(self.release(rank)?),
            Some(thread) if !thread.fenced[0].is_empty() => thread.fenced.clone(),
            _ => return Ok(()),
        };
        let now = self.tick()?;
        let tables = [&mut self.blocks[self.current].released, &mut self.released];
        for (table, clock) in tables.into_iter().zip(&published).take(scopes) {
            if !clock.is_empty() {
                let released = table.entry(address).or_default();
                released.join(clock);
                released.raise(ADDRESS | address as u64, now);
            }
        }
        Ok(())
    }
}
