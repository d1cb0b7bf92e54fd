//! Safe code that tries for undefined behaviour. What must not compile is in `tests/ui`, and in the
//! `compile_fail` examples of the types concerned.

use crate::common::*;
use kernel_runtime::prelude::*;
use kernel_runtime::{Simulator, warp::Group};
use kernel_tests::{Outcome, on_both};
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{fmt, mem};

on_both! {
    fn a_forgotten_call_launches_nothing_and_holds_nothing(device) {
        let mut x = device.filled(4, 1_u32)?;
        mem::forget(step(0, 0, 9, &mut x));
        device.launch(4, step(0, 2, 0, &mut x))?;
        assert_eq!(x.to_vec()?, [2; 4]);
    }

    fn forgetting_a_stream_or_a_graph_keeps_its_work_in_order(device) {
        let (stream, mut x) = (device.stream()?, device.filled(4, 1_u32)?);
        let graph = stream.record(|it| it.launch(4, step(delay(device), 3, 0, &mut x)))?;
        stream.replay(&graph)?;
        mem::forget((graph, stream));
        device.launch(4, step(0, 1, 1, &mut x))?;
        assert_eq!(x.to_vec()?, [4; 4]);
        device.synchronize()?;
    }

    fn a_graph_cannot_write_what_the_host_is_reading(device) {
        let mut host = device.pinned::<u32>(4)?;
        let graph = device.record(|it| it.launch(4, step(0, 1, 1, &mut host)))?;
        let leaked: &[u32] = Box::leak(Box::new(host.read()?));
        assert_error!(device.replay(&graph), Invalid, "still borrowed");
        device.synchronize()?;
        assert_eq!(leaked, [0; 4]);
    }

    fn a_recorder_that_outlives_its_graph_queues_nothing(device) {
        let (mut kept, mut x) = (None, device.zeros::<u32>(4)?);
        let graph = device.record(|recorder| {
            kept = Some(recorder.clone());
            Ok::<_, kernel_runtime::Error>(())
        })?;
        assert_error!(kept.unwrap().fill(&mut x, 1), Invalid, "finished");
        device.replay(&graph)?;
        assert_eq!(x.to_vec()?, [0; 4]);
    }
}

#[test]
fn a_buffer_outlives_its_device() -> Outcome {
    let device = Device::simulator();
    let mut x = device.filled(4, 1_u32)?;
    device.launch(4, step(0, 5, 0, &mut x))?;
    drop(device);
    assert_eq!(x.to_vec()?, [5; 4]);
    Ok(())
}

#[test]
fn each_kind_of_intrinsic_panics_outside_a_kernel() {
    let intrinsics: [fn(); 14] = [
        || _ = thread::idx(),
        || _ = thread::clock(),
        || thread::nanosleep(1),
        || thread::spin_until(|| false),
        || _ = grid::stride(1),
        || grid::sync(),
        || block::sync(),
        || _ = warp::active_mask(),
        || _ = Group::WARP.shuffle(1_u64, 0),
        || _ = arch::at_least::<80>(),
        || atomic::fence(atomic::Ordering::SeqCst, Scope::Device),
        || memory::wait_all_copies(),
        || _ = shared![u32; 4].len(),
        || _ = dynamic_shared!().rest::<u8>().len(),
    ];
    for (index, intrinsic) in intrinsics.into_iter().enumerate() {
        let payload = std::panic::catch_unwind(intrinsic).expect_err("it must panic");
        let text = payload.downcast_ref::<&str>();
        assert!(
            text.is_some_and(|text| text.contains("only inside a kernel")),
            "{index}: {text:?}"
        );
    }
}

device_static! {
    static TARGET: Global<u32> = 0;
}

thread_local!(static KEPT: Cell<Option<&'static Slot<u32>>> = const { Cell::new(None) });
static TRIES: AtomicU32 = AtomicU32::new(0);

/// A formatter is host code, which only the simulator runs. So it may use a thread-local.
struct Smuggler;

impl fmt::Display for Smuggler {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        assert!(KEPT.replace(Some(&TARGET)).is_none(), "a slot outlived its launch");
        TRIES.fetch_add(1, Relaxed);
        Ok(())
    }
}

#[kernel]
fn smuggle() {
    TARGET.set(1);
    print!("{Smuggler}");
}

#[test]
fn a_slot_kept_in_a_thread_local_ends_with_its_launch() -> Outcome {
    for checks in [false, false, true, true] {
        let device = Simulator::new().checks(checks).build()?;
        device.launch(Grid::new(1, 1), smuggle())?;
        device.synchronize()?;
        assert!(KEPT.get().is_none());
    }
    assert_eq!(TRIES.load(Relaxed), 4);
    Ok(())
}
