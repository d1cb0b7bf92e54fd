//! Sleeping, yielding and the simulated clock.

use crate::sim::schedule::{POLL_FUEL, burn_fuel, current, end_turn};

/// Lets other threads run. `pause` is the simulated time that passes.
#[track_caller]
pub(crate) fn sleep(pause: u32) {
    current().worker().with(|state| {
        state.progress.now += u64::from(pause);
        Ok(())
    });
    end_turn(std::panic::Location::caller());
}

/// Yields to other threads, in a loop that polls.
#[track_caller]
pub(crate) fn pause() {
    end_turn(std::panic::Location::caller());
}

/// Simulated nanoseconds, which pass only while threads sleep or look at the clock.
#[track_caller]
pub(crate) fn clock() -> u64 {
    let at = std::panic::Location::caller();
    let now = current().worker().with(|state| {
        // A thread that watches the clock may be about to give up waiting.
        state.note_progress();
        state.progress.now += 32;
        Ok(state.progress.now)
    });
    burn_fuel(POLL_FUEL, at);
    now.unwrap_or(u64::MAX)
}
