//! Moves registers between the warpgroups of a block.

use super::rendezvous::rendezvous;
use crate::sim::schedule::{ParkReason, current};
use std::panic::Location;

/// `setmaxnreg`. A warpgroup that `grows` waits until the others have given up enough registers.
#[track_caller]
pub(crate) fn set_registers(wanted: u32, grows: bool) {
    let name = if grows { "warpgroup::raise_registers" } else { "warpgroup::lower_registers" };
    let (worker, at) = (current().worker(), Location::caller());
    rendezvous(128, name, [0; 6]);
    let options = worker.launch.job.kernel.declaration.options;
    assert!(options.min_blocks > 0, "`{name}` needs the options `max_threads` and `min_blocks`");
    let share = 65536 / (options.max_threads.next_multiple_of(128) * options.min_blocks);
    let limit = if options.max_registers == 0 { 255 } else { options.max_registers };
    let first = (share.min(limit) & !7) as i32;
    let (group, gain) = (usize::from(current().thread.get().rank) / 128, wanted as i32 - first);
    let had = worker.with(|state| Ok(state.blocks[state.current].async_state.register_gain[group]));
    let had = had.unwrap_or(gain);
    assert!(
        had == gain || (had < gain) == grows,
        "`{name}` can't go from {} to {wanted}",
        first + had
    );
    let mut done = false;
    while !done {
        done = true;
        worker.wait(|state| {
            let register_gain = &mut state.blocks[state.current].async_state.register_gain;
            done = register_gain.iter().sum::<i32>() - register_gain[group] + gain <= 0;
            if done {
                register_gain[group] = gain;
            }
            state.park(ParkReason::Registers, name, at);
            if done {
                state.wake(state.current, ParkReason::Registers);
            }
            Ok(())
        });
    }
}
