//! What the copy engine and the tensor cores do to memory while threads go on.
//!
//! A target is off limits from the start of a copy until a wait lands it. A source is read at the
//! start and again at the wait, so that any write between the two is reported.

use super::access::{copy_in, copy_out, stop_unless};
use super::check::{self, Kind};
use super::here::here;
use super::party::{Cause, gather};
use super::state::{Outcome, State};
use super::{Line, Violation, ViolationKind, Witness};
use crate::base::swizzle::offset;
use std::collections::VecDeque;
use std::ops::Range;
use std::panic::Location;
use std::ptr::with_exposed_provenance_mut as pointer;

/// A tile's place in an array. The strides count bytes.
pub(crate) struct Window<'a> {
    pub first: usize,
    pub shape: &'a [usize],
    pub strides: &'a [usize],
    pub corner: &'a [i32],
    pub rows: usize,
    pub row_bytes: usize,
}

impl Window<'_> {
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
pub(super) struct Delivery {
    to: usize,
    bytes: Vec<u8>,
    /// The parts of a load's source that could be written meanwhile.
    sources: Vec<check::Source>,
    at: Line,
    pub sender: Witness,
}

impl Delivery {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }
}

/// Shared memory that a unit is reading, and what it held at the start.
struct Source {
    from: Range<usize>,
    bytes: Vec<u8>,
    at: Line,
}

/// One thread's unfinished work.
#[derive(Default)]
pub(super) struct InFlight {
    products: VecDeque<Vec<Source>>,
    stores: VecDeque<Source>,
    deliveries: Vec<Delivery>,
}

/// Reads a tile or a part of a mapped array, unchecked.
pub(crate) fn peek(from: Range<usize>) -> Vec<u8> {
    let mut bytes = vec![0; from.len()];
    // SAFETY: the callers' types keep the range within memory that the kernel can reach.
    unsafe { copy_out(pointer(from.start), bytes.as_mut_ptr(), from.len(), 1) };
    bytes
}

#[track_caller]
pub(crate) fn load(to: usize, from: &Window<'_>, barrier: usize) {
    let (at, mut bytes) = (Location::caller(), vec![0; from.rows * from.row_bytes]);
    stop_unless(here().worker().with(|state| {
        let slots = state
            .checker
            .as_ref()
            .is_some_and(|it| it.regions.iter().any(|it| it.holds(from.first)));
        let mut sources = Vec::new();
        for (piece, offset) in from.pieces() {
            if slots && !state.check(piece.start, piece.len(), Kind::Read, true, at)? {
                return Ok(false);
            }
            sources.extend(state.start_reading(piece.start, piece.len())?);
            bytes[offset..][..piece.len()].copy_from_slice(&peek(piece));
        }
        let (delivery, past) = (state.send(to, bytes, at)?, state.release()?);
        let (block, counter) = state.mbarrier(barrier);
        counter.loads.push(Delivery { sources, ..delivery });
        counter.released.join(&past);
        state.wake(block, Cause::Mbarrier(barrier));
        Ok(true)
    }));
}

#[track_caller]
pub(crate) fn store(to: &Window<'_>, from: usize) {
    let at = Location::caller();
    stop_unless(here().worker().with(|state| {
        // The thread's end must be seen, as that finishes its stores.
        state.introduce()?;
        let tile = from..from + to.rows * to.row_bytes;
        state.check(from, tile.len(), Kind::Fetch, false, at)?;
        let source = Source { bytes: peek(tile.clone()), from: tile, at };
        for (piece, offset) in to.pieces() {
            if !state.check(from + offset, piece.len(), Kind::Fetch, true, at)? {
                return Ok(false);
            }
            let delivery =
                state.send(piece.start, source.bytes[offset..][..piece.len()].into(), at)?;
            state.in_flight().deliveries.push(delivery);
        }
        state.in_flight().stores.push_back(source);
        Ok(true)
    }));
}

pub(crate) fn wait_stores(pending: usize) {
    here().worker().with(|state| state.wait_stores(pending));
}

pub(crate) fn finish_stores() {
    here().worker().with(State::finish_stores);
}

pub(crate) fn fence() {
    let rank = here().place.get().rank.into();
    here().worker().with(|state| state.order(|order| order.fence_for_units(rank)));
}

/// Each thread of the warpgroup answers for its share of the factors.
#[track_caller]
pub(crate) fn start_product(factors: impl Iterator<Item = Range<usize>>) {
    let (at, member) = (Location::caller(), usize::from(here().place.get().rank) % 128);
    stop_unless(here().worker().with(|state| {
        let mut batch = Vec::new();
        for factor in factors.filter(|_| here().closely.get()) {
            let share = factor.len() / 128;
            let from = factor.start + member * share..factor.start + (member + 1) * share;
            if !state.check(from.start, share, Kind::Fetch, true, at)? {
                return Ok(false);
            }
            batch.push(Source { bytes: peek(from.clone()), from, at });
        }
        state.in_flight().products.push_back(batch);
        Ok(true)
    }));
}

#[track_caller]
pub(crate) fn wait_products(pending: usize) {
    here().worker().with(|state| {
        while state.in_flight().products.len() > pending {
            let batch = state.in_flight().products.pop_front().unwrap_or_default();
            batch.into_iter().try_for_each(|source| state.finish_reading(source))?;
        }
        Ok(())
    });
    // The first lane to go on tells the checks that its warp has met, before any other moves.
    gather(32, "wgmma::wait", [0; 6]).once(|_| {
        let warp = usize::from(here().place.get().rank) / 32;
        here().worker().with(|state| state.order(|order| order.lanes_meet(warp, u32::MAX)));
        Vec::new()
    });
}

impl State<'_> {
    fn in_flight(&mut self) -> &mut InFlight {
        let rank = self.id().rank();
        self.blocks[self.current].units.in_flight.entry(rank).or_default()
    }

    fn send(&mut self, to: usize, bytes: Vec<u8>, at: Line) -> Outcome<Delivery> {
        self.check(to, bytes.len(), Kind::Copying, false, at)?;
        let sender = self.running(Kind::Copying.action(), at);
        Ok(Delivery { to, bytes, sources: Vec::new(), at, sender })
    }

    pub(super) fn land(&mut self, Delivery { to, bytes, sources, at, .. }: Delivery) -> Outcome {
        sources.into_iter().try_for_each(|source| self.finish_source(source, at))?;
        self.check(to, bytes.len(), Kind::Landing, false, at)?;
        // SAFETY: the target is slots, which last as long as the cluster or the launch.
        unsafe { copy_in(bytes.as_ptr(), pointer(to), bytes.len(), 1) };
        Ok(())
    }

    fn finish_reading(&mut self, Source { from, bytes, at }: Source) -> Outcome {
        if self.checker.is_some() && peek(from.clone()) != bytes {
            let advice = "the tile changed while it was being read; `wgmma::wait` or \
                          `tma::wait_stores` must come before the next write";
            let reader = self.running(Kind::Fetch.action(), at);
            let race = Violation::new(ViolationKind::Race, [reader], advice);
            return Err(race.at(self.element_at(from.start).expect("it is shared memory")));
        }
        self.check(from.start, from.len(), Kind::Fetch, false, at).map(drop)
    }

    fn wait_stores(&mut self, pending: usize) -> Outcome {
        let stores = &mut self.in_flight().stores;
        let done: Vec<_> = stores.drain(..stores.len().saturating_sub(pending)).collect();
        done.into_iter().try_for_each(|source| self.finish_reading(source))
    }

    pub(super) fn finish_stores(&mut self) -> Outcome {
        self.wait_stores(0)?;
        std::mem::take(&mut self.in_flight().deliveries)
            .into_iter()
            .try_for_each(|it| self.land(it))
    }
}
