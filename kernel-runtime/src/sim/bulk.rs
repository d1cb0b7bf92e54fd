//! What the copy engine and the tensor cores do to memory while threads go on.
//!
//! A target is off limits from the start of a copy until a wait lands it. A source is read at the
//! start and again at the wait, so that any write between the two is reported.

use super::access::{atomic_copy_from, atomic_copy_to, stop_if_unwritten};
use super::check::{self, AccessKind};
use super::current::current;
use super::rendezvous::{ParkReason, rendezvous};
use super::state::{Outcome, State};
use super::{SourceLocation, Violation, ViolationKind, Witness};
use crate::base::swizzle::offset;
use std::collections::VecDeque;
use std::ops::Range;
use std::panic::Location;
use std::ptr::with_exposed_provenance_mut as pointer;

/// A tile's place in an array. The strides count bytes.
pub(crate) struct TensorTile<'a> {
    pub first: usize,
    pub shape: &'a [usize],
    pub strides: &'a [usize],
    pub corner: &'a [i32],
    pub rows: usize,
    pub row_bytes: usize,
}

impl TensorTile<'_> {
    /// Each piece that is inside the array: its bytes there, and its offset in the tile.
    fn pieces(&self) -> Vec<(Range<usize>, usize)> {
        let &Self { first, shape, strides, corner, rows, row_bytes } = self;
        let (last, mut pieces) = (shape.len() - 1, Vec::new());
        let (left, width) =
            (i64::from(corner[last]) * strides[last] as i64, shape[last] * strides[last]);
        for row in 0..rows {
            let step = |axis: usize| {
                let index = i64::from(corner[axis]) + if axis == last - 1 { row as i64 } else { 0 };
                Some(
                    usize::try_from(index).ok().filter(|&index| index < shape[axis])?
                        * strides[axis],
                )
            };
            let Some(start) = (0..last).map(step).sum::<Option<usize>>() else { continue };
            for byte in (0..row_bytes).step_by(16) {
                if let Some(column) =
                    usize::try_from(left + byte as i64).ok().filter(|&at| at < width)
                {
                    let bytes = first + start + column..first + start + width.min(column + 16);
                    pieces.push((bytes, offset(row, byte, row_bytes)));
                }
            }
        }
        pieces
    }
}

/// Bytes on their way.
pub(super) struct TmaWrite {
    to: usize,
    bytes: Vec<u8>,
    /// The parts of a load's source that could be written meanwhile.
    sources: Vec<check::GlobalRead>,
    at: SourceLocation,
    pub issuer: Witness,
}

impl TmaWrite {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }
}

/// Shared memory that a unit is reading, and what it held at the start.
struct SharedRead {
    from: Range<usize>,
    bytes: Vec<u8>,
    at: SourceLocation,
}

/// One thread's unfinished work.
#[derive(Default)]
pub(super) struct InFlight {
    mmas: VecDeque<Vec<SharedRead>>,
    stores: VecDeque<SharedRead>,
    writes: Vec<TmaWrite>,
}

/// Reads a tile or a part of a mapped array, unchecked.
pub(crate) fn read_unchecked(from: Range<usize>) -> Vec<u8> {
    let mut bytes = vec![0; from.len()];
    // SAFETY: the callers' types keep the range within memory that the kernel can reach.
    unsafe { atomic_copy_from(pointer(from.start), bytes.as_mut_ptr(), from.len(), 1) };
    bytes
}

#[track_caller]
pub(crate) fn load(to: usize, from: &TensorTile<'_>, barrier: usize) {
    let (at, mut bytes) = (Location::caller(), vec![0; from.rows * from.row_bytes]);
    stop_if_unwritten(current().worker().with(|state| {
        let slots = state
            .checker
            .as_ref()
            .is_some_and(|it| it.regions.iter().any(|it| it.holds(from.first)));
        let mut sources = Vec::new();
        for (piece, offset) in from.pieces() {
            if slots && !state.check(piece.start, piece.len(), AccessKind::Read, true, at)? {
                return Ok(false);
            }
            sources.extend(state.start_global_read(piece.start, piece.len())?);
            bytes[offset..][..piece.len()].copy_from_slice(&read_unchecked(piece));
        }
        let (write, clock) = (state.start_write(to, bytes, at)?, state.release()?);
        let (block, mbarrier) = state.mbarrier(barrier);
        mbarrier.loads.push(TmaWrite { sources, ..write });
        mbarrier.released.join(&clock);
        state.wake(block, ParkReason::Mbarrier(barrier));
        Ok(true)
    }));
}

#[track_caller]
pub(crate) fn store(to: &TensorTile<'_>, from: usize) {
    let at = Location::caller();
    stop_if_unwritten(current().worker().with(|state| {
        // The thread's end must be seen, as that finishes its stores.
        state.track_thread()?;
        let tile = from..from + to.rows * to.row_bytes;
        state.check(from, tile.len(), AccessKind::AsyncSharedRead, false, at)?;
        let source = SharedRead { bytes: read_unchecked(tile.clone()), from: tile, at };
        for (piece, offset) in to.pieces() {
            if !state.check(from + offset, piece.len(), AccessKind::AsyncSharedRead, true, at)? {
                return Ok(false);
            }
            let write =
                state.start_write(piece.start, source.bytes[offset..][..piece.len()].into(), at)?;
            state.in_flight().writes.push(write);
        }
        state.in_flight().stores.push_back(source);
        Ok(true)
    }));
}

pub(crate) fn wait_stores(pending: usize) {
    current().worker().with(|state| state.wait_stores(pending));
}

pub(crate) fn finish_stores() {
    current().worker().with(State::finish_stores);
}

pub(crate) fn fence() {
    let rank = current().place.get().rank.into();
    current().worker().with(|state| state.order(|order| order.proxy_fence(rank)));
}

/// Each thread of the warpgroup answers for its share of the factors.
#[track_caller]
pub(crate) fn start_mma(operands: impl Iterator<Item = Range<usize>>) {
    let (at, member) = (Location::caller(), usize::from(current().place.get().rank) % 128);
    stop_if_unwritten(current().worker().with(|state| {
        let mut group = Vec::new();
        for operand in operands.filter(|_| current().slow_path.get()) {
            let share = operand.len() / 128;
            let from = operand.start + member * share..operand.start + (member + 1) * share;
            if !state.check(from.start, share, AccessKind::AsyncSharedRead, true, at)? {
                return Ok(false);
            }
            group.push(SharedRead { bytes: read_unchecked(from.clone()), from, at });
        }
        state.in_flight().mmas.push_back(group);
        Ok(true)
    }));
}

#[track_caller]
pub(crate) fn wait_mmas(pending: usize) {
    current().worker().with(|state| {
        while state.in_flight().mmas.len() > pending {
            let group = state.in_flight().mmas.pop_front().unwrap_or_default();
            group.into_iter().try_for_each(|source| state.finish_shared_read(source))?;
        }
        Ok(())
    });
    // The first lane to go on tells the checks that its warp has met, before any other moves.
    rendezvous(32, "wgmma::wait", [0; 6]).once(|_| {
        let warp = usize::from(current().place.get().rank) / 32;
        current().worker().with(|state| state.order(|order| order.warp_barrier(warp, u32::MAX)));
        Vec::new()
    });
}

impl State<'_> {
    fn in_flight(&mut self) -> &mut InFlight {
        let rank = self.id().rank();
        self.blocks[self.current].async_state.in_flight.entry(rank).or_default()
    }

    fn start_write(&mut self, to: usize, bytes: Vec<u8>, at: SourceLocation) -> Outcome<TmaWrite> {
        self.check(to, bytes.len(), AccessKind::AsyncWriteStart, false, at)?;
        let issuer = self.describe_running(AccessKind::AsyncWriteStart.action(), at);
        Ok(TmaWrite { to, bytes, sources: Vec::new(), at, issuer })
    }

    pub(super) fn complete_write(
        &mut self,
        TmaWrite { to, bytes, sources, at, .. }: TmaWrite,
    ) -> Outcome {
        sources.into_iter().try_for_each(|source| self.finish_global_read(source, at))?;
        self.check(to, bytes.len(), AccessKind::AsyncWriteEnd, false, at)?;
        // SAFETY: the target is slots, which last as long as the cluster or the launch.
        unsafe { atomic_copy_to(bytes.as_ptr(), pointer(to), bytes.len(), 1) };
        Ok(())
    }

    fn finish_shared_read(&mut self, SharedRead { from, bytes, at }: SharedRead) -> Outcome {
        if self.checker.is_some() && read_unchecked(from.clone()) != bytes {
            let advice = "the tile changed while it was being read; `wgmma::wait` or \
                          `tma::wait_stores` must come before the next write";
            let reader = self.describe_running(AccessKind::AsyncSharedRead.action(), at);
            let race = Violation::new(ViolationKind::Race, [reader], advice);
            return Err(race.at(self.element_at(from.start).expect("it is shared memory")));
        }
        self.check(from.start, from.len(), AccessKind::AsyncSharedRead, false, at).map(drop)
    }

    fn wait_stores(&mut self, pending: usize) -> Outcome {
        let stores = &mut self.in_flight().stores;
        let done: Vec<_> = stores.drain(..stores.len().saturating_sub(pending)).collect();
        done.into_iter().try_for_each(|source| self.finish_shared_read(source))
    }

    pub(super) fn finish_stores(&mut self) -> Outcome {
        self.wait_stores(0)?;
        std::mem::take(&mut self.in_flight().writes)
            .into_iter()
            .try_for_each(|it| self.complete_write(it))
    }
}

pub(crate) use {
    TensorTile as Window, read_unchecked as peek, start_mma as start_product,
    wait_mmas as wait_products,
};
