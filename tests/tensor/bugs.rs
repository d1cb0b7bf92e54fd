//! Mistakes that the simulator reports. They never run on a GPU, where some would hang.

use kernel_runtime::ViolationKind::{self, *};
use kernel_runtime::prelude::*;
use kernel_runtime::tma::{self, Tiled};
use kernel_runtime::wgmma::Accumulator;
use kernel_runtime::{Error, Simulator, TensorMap, cluster, f16, mbarriers, mma, warpgroup};
use kernel_tests::Outcome;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bug {
    None,
    ReadBeforeWait,
    WrongPhase,
    TooManyBytes,
    MissingArrival,
    ExtraArrival,
    EndInFlight,
    MissingFence,
    WriteUnderProduct,
    LoneWarp,
    LoneLanes,
    WriteUnderStore,
    ReadUnderStore,
    PeerRace,
    GreedyRegisters,
}

/// A pipeline with every step, any one of which can go wrong.
#[kernel(max_threads = 256, min_blocks = 2)]
fn pipeline(map: &TensorMap<Slot<f16>, 64, 16>, bug: Bug) {
    let (memory, [full]) =
        (dynamic_shared!(), mbarriers![1 + u32::from(bug == Bug::MissingArrival); 1]);
    let ([loaded, written], rank) = (&memory.tiles(2).as_chunks().0[0], thread::rank() as usize);
    let top = 64 * block::rank() as i32;
    // SAFETY: only the simulator runs this, and it reports what breaks a rule.
    unsafe {
        if bug == Bug::GreedyRegisters {
            warpgroup::raise_registers::<136>();
        }
        if rank == 0 {
            full.arrive_expecting(if bug == Bug::TooManyBytes { 4096 } else { 2048 });
            map.load(loaded, [top, 0], full);
        }
    }
    block::sync();
    match bug {
        Bug::EndInFlight => return,
        Bug::ExtraArrival => full.arrive(),
        Bug::ReadBeforeWait => {}
        _ => full.wait(u32::from(bug == Bug::WrongPhase)),
    }
    let own = written.run::<8>(rank / 2, rank % 2 * 8);
    own.set(loaded.run::<8>(rank / 2, rank % 2 * 8).get());
    if bug != Bug::MissingFence {
        tma::fence();
    }
    block::sync();

    if bug == Bug::LoneWarp && rank < 32 || bug == Bug::LoneLanes && rank == 5 {
        return;
    }
    mma::A::load(loaded, 0, 0);
    let mut accumulator = Accumulator::<f32, 32>::zeros();
    accumulator.add_product(loaded, written);
    if bug == Bug::WriteUnderProduct {
        block::sync();
        own.set([f16::ONE; 8]);
        block::sync();
    }
    accumulator.wait();
    block::sync();

    if rank == 0 {
        map.store([top, 0], written);
        if bug != Bug::WriteUnderStore {
            tma::wait_stores::<0>();
        }
        own.set([f16::ONE; 8]);
        if bug != Bug::ReadUnderStore {
            tma::finish_stores();
        }
        map.elements()[16 * top as usize].get();
    }
    let cells = shared![u32; 128];
    cluster::peer(&cells[..], 1 - cluster::block_rank())[rank].set(1);
    if bug == Bug::PeerRace {
        block::sync()
    } else {
        cluster::sync()
    }
    cells[rank].get();
}

fn run(bug: Bug, seed: u64) -> Result<(), Error> {
    let device = Simulator::new().seed(seed).build()?;
    let mut data = device.filled(128 * 16, f16::PI)?;
    let grid = Grid::new(2, 128).with_cluster(2).with_shared(5 << 10);
    device.launch(grid, pipeline(&mut Tiled::new_mut(&mut data, [128, 16], [16, 1])?, bug))?;
    device.synchronize()
}

#[test]
fn the_right_kernel_passes() -> Outcome {
    Ok((0..4).try_for_each(|seed| run(Bug::None, seed))?)
}

#[test]
fn each_mistake_is_reported() {
    const EXPECTED: [(Bug, ViolationKind, &str); 14] = [
        (Bug::ReadBeforeWait, Race, "still in flight"),
        (Bug::WrongPhase, Race, "still in flight"),
        (Bug::TooManyBytes, Deadlock, "2048 of the 4096 bytes"),
        (Bug::MissingArrival, Deadlock, "1 of its 2 arrivals"),
        (Bug::ExtraArrival, BarrierMismatch, "arrives at an mbarrier"),
        (Bug::EndInFlight, Race, "when its barrier goes away"),
        (Bug::MissingFence, Race, "`tma::fence`"),
        (Bug::WriteUnderProduct, Race, "changed while it was being read"),
        (Bug::LoneWarp, WarpMismatch, "waits in `wgmma`"),
        (Bug::LoneLanes, WarpMismatch, "waits in `mma::load_matrices`"),
        (Bug::WriteUnderStore, Race, "changed while it was being read"),
        (Bug::ReadUnderStore, Race, "still in flight"),
        (Bug::PeerRace, Race, "shared! at"),
        (Bug::GreedyRegisters, Deadlock, "too few registers"),
    ];
    for (bug, kind, text) in EXPECTED {
        for seed in 0..2 {
            let Err(Error::Violation(violation)) = run(bug, seed) else {
                panic!("{bug:?} went unreported")
            };
            let report = violation.to_string();
            assert!(violation.kind == kind && report.contains(text), "{bug:?} gave {report}");
            let mut lines =
                violation.threads.iter().filter_map(|thread| thread.location).peekable();
            assert!(
                lines.peek().is_some() && lines.all(|(file, _)| file == file!()),
                "{bug:?} gave {report}"
            );
        }
    }
}

/// Block 0 writes, and tells block 1 by `arrive_in`.
#[kernel]
fn pass_a_write(releases: bool, acquires: bool, data: &[Slot<u32>]) {
    let [done] = mbarriers![1; 1];
    if cluster::block_rank() == 0 {
        data[0].set(1);
        if releases {
            atomic::fence(atomic::Ordering::Release, Scope::Device);
        }
        done.arrive_in(1);
    } else {
        done.wait(0);
        if acquires {
            atomic::fence(atomic::Ordering::Acquire, Scope::Device);
        }
        data[1].set(data[0].get());
    }
}

#[test]
fn a_write_passes_to_another_block_only_with_both_fences() -> Outcome {
    let device = Device::simulator();
    for (releases, acquires) in [(true, true), (true, false), (false, true), (false, false)] {
        let mut data = device.zeros(2)?;
        device
            .launch(Grid::new(2, 1).with_cluster(2), pass_a_write(releases, acquires, &mut data))?;
        match data.to_vec() {
            Err(Error::Violation(bug)) => {
                assert!(bug.kind == Race && !(releases && acquires), "{bug}")
            }
            other => assert!(other? == [1, 1] && releases && acquires),
        }
    }
    Ok(())
}

/// The source is written while the load is in flight, unless the thread `waits_first`.
#[kernel]
fn overwrite_loaded(waits_first: bool, map: &TensorMap<Slot<u32>, 1, 4>) {
    let (memory, [full]) = (dynamic_shared!(), mbarriers![1; 1]);
    full.arrive_expecting(16);
    // SAFETY: the bytes are expected, and waited for.
    unsafe { map.load(&memory.tiles(1)[0], [0, 0], full) };
    if waits_first {
        full.wait(0);
    }
    map.elements()[2].set(0);
    full.wait(0);
}

#[test]
fn a_write_to_the_source_of_a_load_in_flight_is_a_race() -> Outcome {
    let device = Device::simulator();
    let mut data = device.zeros(4)?;
    let (mut map, grid) =
        (Tiled::new_mut(&mut data, [1, 4], [4, 1])?, Grid::new(1, 1).with_shared(2048));
    device.launch(grid, overwrite_loaded(true, &mut map))?;
    device.synchronize()?;
    device.launch(grid, overwrite_loaded(false, &mut map))?;
    assert!(matches!(device.synchronize(), Err(Error::Violation(bug)) if bug.kind == Race));
    Ok(())
}
