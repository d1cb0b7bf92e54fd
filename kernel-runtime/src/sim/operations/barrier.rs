//! The block's and the grid's barriers.

use crate::sim::hardware::Barrier;
use crate::sim::schedule::{Arrival, Wait, YieldReason, current, suspend, yield_to_scheduler};

/// Waits for the block, and counts the threads whose `vote` is true.
#[inline(always)]
#[track_caller]
pub(crate) fn barrier(form: Barrier, vote: bool) -> u32 {
    #[inline(never)]
    #[track_caller]
    fn arrive(form: Barrier, vote: bool) -> Arrival {
        let at = std::panic::Location::caller();
        current().worker().arrive(|state| state.reach_barrier(form, vote, at))
    }
    #[inline(never)]
    fn vote_count() -> u32 {
        current().worker().with(|state| Ok(state.blocks[state.current].vote_count)).unwrap_or(0)
    }
    if matches!(form, Barrier::Sync) && current().can_take_fast_path() {
        current().at.set(std::panic::Location::caller());
        yield_to_scheduler(YieldReason::Sync);
        return 0;
    }
    suspend(arrive(form, vote));
    if matches!(form, Barrier::Sync) { 0 } else { vote_count() }
}

/// Waits for every thread of the launch.
#[track_caller]
pub(crate) fn grid_sync() {
    let at = std::panic::Location::caller();
    current().worker().wait(|state| {
        let (id, thread) = (state.id(), state.thread());
        (thread.wait, thread.at) = (Wait::Grid, at);
        state.blocks[state.current].at_grid.push(id);
        Ok(())
    });
}
