//! Gathers the threads of a warp or warpgroup at one `.aligned` instruction.

use crate::sim::hardware::{Operands, Rendezvous};
use crate::sim::schedule::{MUST_CONVERGE, ParkReason, Wait, current};
use crate::sim::violation::{Violation, ViolationKind};
use std::panic::Location;
use std::rc::Rc;

/// Waits for the other threads of an aligned group of `size`, which must all call this from the
/// same source location.
#[track_caller]
pub(crate) fn rendezvous(size: usize, name: &'static str, operands: Operands) -> Rc<Rendezvous> {
    let fresh = || Rc::new(Rendezvous::new(size));
    let (at, mut joined) = (Location::caller(), None);
    current().worker().wait(|state| {
        let id = state.id();
        let first = id.rank() - id.rank() % size;
        state.park(ParkReason::Rendezvous(first, size), name, at);
        let block = &mut state.blocks[state.current];
        let (group, leader, count) =
            block.async_state.rendezvous.entry((first, size)).or_insert_with(|| (fresh(), id, 0));
        group.set_operands(id.rank() - first, operands);
        *count += 1;
        joined = Some(group.clone());
        let (leader, is_complete) = (leader.rank(), *count == size);
        if (block.threads[leader].wait, block.threads[leader].at) != (Wait::Parked(name), at) {
            let block = &state.blocks[state.current];
            let threads = [leader, id.rank()].map(|rank| state.describe_thread(block, rank));
            return Err(Violation::new(ViolationKind::WarpMismatch, threads, MUST_CONVERGE));
        } else if is_complete {
            block.async_state.rendezvous.remove(&(first, size));
            state.wake(state.current, ParkReason::Rendezvous(first, size));
        }
        Ok(())
    });
    joined.unwrap_or_else(fresh)
}
