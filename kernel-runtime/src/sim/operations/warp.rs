//! Warp collectives, and the active mask.

use crate::sim::hardware::{Collective, CollectiveOperands};
use crate::sim::index::lanes;
use crate::sim::schedule::{Arrival, State, YieldReason, current, suspend, yield_to_scheduler};

/// Runs a collective with the lanes of `mask`, which include this one. Only a shuffle uses
/// `source`.
#[inline(always)]
#[track_caller]
pub(crate) fn collective(op: Collective, mask: u32, value: u64, source: u32) -> u32 {
    current().operands.set(CollectiveOperands { op, mask, value, source: source as u8 });
    if current().can_take_fast_path() {
        current().at.set(std::panic::Location::caller());
        yield_to_scheduler(YieldReason::Warp);
    } else {
        // A thread that is unwinding does not wait, and gets its own value.
        current().result.set(value as u32);
        suspend(arrive());
    }
    current().result.get()
}

#[inline(never)]
#[track_caller]
fn arrive() -> Arrival {
    let at = std::panic::Location::caller();
    current().worker().arrive(|state| state.reach_collective(at))
}

/// The lanes that reach this source location while the rest of the warp has one turn each.
#[track_caller]
pub(crate) fn active_mask() -> u32 {
    let (worker, at) = (current().worker(), std::panic::Location::caller());
    let rank = usize::from(current().thread.get().rank);
    let own = 1 << (rank % 32);
    worker.wait(|state| {
        state.blocks[state.current].warps[rank / 32].in_active_mask |= own;
        state.requeue(at);
        Ok(())
    });
    let gather = |state: &mut State<'_>| {
        let block = &mut state.blocks[state.current];
        let (warp, threads) = (&mut block.warps[rank / 32], &mut block.threads[rank & !31..]);
        if warp.in_active_mask & own != 0 {
            let together = lanes(warp.in_active_mask).filter(|&lane| threads[lane].at == at);
            let together = together.fold(0, |mask, lane| mask | 1 << lane);
            lanes(together).for_each(|lane| threads[lane].result = together);
            warp.in_active_mask &= !together;
        }
        Ok(threads[rank % 32].result)
    };
    worker.with(gather).unwrap_or(own)
}
