//! A write races with any one of many readers, and with the source of a copy in flight.

use crate::simulator::violation;
use kernel_runtime::atomic::Ordering::{AcqRel, Acquire, Release};
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Simulator, ViolationKind};
use kernel_tests::{Outcome, seeded};
use rand::RngExt;

const NOBODY: usize = usize::MAX;

/// How the readers tell the writer that they are done.
#[derive(Clone, Copy, Debug)]
enum Signal {
    /// Each takes a ticket, and the last writes.
    Tickets,
    /// Each sets a flag of its own, and thread 0 waits for those.
    Flags,
    /// Each block meets, and then takes a ticket.
    BlockTickets,
    /// Lanes meet in a group, and lane 0 writes.
    Group,
}

/// Every thread uses `x`, and then one overwrites it. But `late` is not waited for.
#[kernel]
fn use_then_overwrite(
    signal: Signal,
    atomically: bool,
    late: usize,
    x: &[Slot<u32>],
    flags: &[Slot<u32>],
) {
    let (own, all) = (thread::global_index(), grid::size());
    let touch = || x.iter().for_each(|x| _ = if atomically { x.atomic_add(1) } else { x.get() });
    let ticket = |count: usize| flags[0].atomic(AcqRel, Scope::Device).add(1) as usize == count - 1;
    if own != late {
        touch();
    }
    let writes = match signal {
        Signal::Tickets => ticket(all),
        Signal::Flags => {
            flags[own].atomic(Release, Scope::Device).store(1);
            own == 0
        }
        Signal::BlockTickets => {
            block::sync();
            thread::rank() == 0 && ticket(grid::dim().x as usize)
        }
        Signal::Group => own == 0,
    };
    if own == late {
        touch();
    }
    match signal {
        Signal::Flags if writes => {
            flags.iter().for_each(|it| {
                thread::spin_until(|| it.atomic(Acquire, Scope::Device).load() == 1)
            });
        }
        Signal::Group if own != late => warp::Group::new(!1_u32.unbounded_shl(late as u32)).sync(),
        _ => {}
    }
    if writes {
        x[x.len() - 1].set(0);
    }
}

#[test]
fn a_write_races_with_just_the_one_that_it_did_not_wait_for() -> Outcome {
    let mut rng = seeded(16);
    for round in 0..160 {
        let signal =
            [Signal::Tickets, Signal::Flags, Signal::BlockTickets, Signal::Group][round % 4];
        let (blocks, threads) = match signal {
            Signal::Group => (1, 32),
            _ => (rng.random_range(3..7), [1, 3, 40, 70][rng.random_range(0..4)]),
        };
        let (seed, atomically) = (rng.random_range(0..3), rng.random());
        let device = Simulator::new().seed(seed).build()?;
        // The writer is ordered after its own accesses, so it is never the late one.
        let late = rng.random_range(1..blocks * threads - 1);
        let case =
            format!("{signal:?}, {blocks} x {threads}, seed {seed}, {atomically}, thread {late}");
        let mut run = |late| {
            let (mut x, mut flags) =
                (device.zeros(rng.random_range(1..20))?, device.zeros(blocks * threads)?);
            device.launch(
                Grid::new(blocks, threads),
                use_then_overwrite(signal, atomically, late, &mut x, &mut flags),
            )?;
            device.synchronize()
        };
        run(NOBODY).map_err(|error| format!("{case}: {error}"))?;
        match run(late) {
            Err(Error::Violation(bug)) if bug.kind == ViolationKind::Race => {
                let mut ranks = bug
                    .threads
                    .iter()
                    .map(|it| it.block.x as usize * threads + it.thread.x as usize);
                assert!(ranks.any(|rank| rank == late), "{case}: {bug}");
            }
            // A shuffled schedule may give it the last ticket.
            Ok(()) if seed != 0 && matches!(signal, Signal::Tickets | Signal::BlockTickets) => {}
            Ok(())
                if threads > 1
                    && late == (blocks - 1) * threads
                    && matches!(signal, Signal::BlockTickets) => {}
            other => panic!("{case}: {other:?}"),
        }
    }
    Ok(())
}

/// The source is overwritten with the value that it has, after `barriers` of them.
#[kernel]
fn overwrite_source(barriers: u32, waits_first: bool, data: &[Slot<u32>]) {
    let (tile, t) = (shared![u32; 64], thread::rank() as usize);
    data[t].set(7);
    memory::copy_async(&tile[t], &data[t]);
    if waits_first {
        memory::wait_all_copies();
    }
    (0..barriers).for_each(|_| block::sync());
    data[if barriers == 0 { t } else { 63 - t }].set(7);
    (1..barriers).for_each(|_| block::sync());
    memory::wait_all_copies();
}

#[test]
fn a_write_to_the_source_of_a_copy_in_flight_is_a_race() -> Outcome {
    let device = Device::simulator();
    let mut data = device.zeros(64)?;
    for barriers in 0..3 {
        device.launch(64, overwrite_source(barriers, true, &mut data))?;
        device.synchronize()?;
        device.launch(64, overwrite_source(barriers, false, &mut data))?;
        let bug = violation(&device);
        assert_eq!((bug.kind, bug.buffer.as_deref()), (ViolationKind::Race, Some("data")));
        assert!(bug.to_string().contains("the copy's source must stay"), "{bug}");
    }
    Ok(())
}
