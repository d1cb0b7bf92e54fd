//! A panic never leaves the other threads waiting.

use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Simulator};
use kernel_tests::{Outcome, on_both};

#[derive(Clone, Copy, Debug)]
enum Wait {
    Barrier,
    Shuffle,
    Spin,
}

#[kernel]
fn fail_then_wait(flags: &[Slot<u32>], culprit: usize, wait: Wait) {
    let i = thread::global_index();
    assert!(i != culprit, "thread {i} fails");
    match wait {
        Wait::Barrier => block::sync(),
        Wait::Shuffle => _ = flags[1].atomic_or(warp::shuffle_xor(0, 1)),
        Wait::Spin => {
            flags[0].atomic_add(1);
            thread::spin_until(|| flags[0].atomic_load() as usize == grid::size());
        }
    }
}

#[kernel]
fn fail_then_meet(passed: &[Slot<u32>], culprit: usize) {
    let i = thread::global_index();
    grid::sync();
    assert!(i != culprit, "thread {i} fails");
    grid::sync();
    grid::sync();
    passed[0].atomic_add(1);
}

struct Mark<'a>(&'a Slot<u32>);

impl Drop for Mark<'_> {
    fn drop(&mut self) {
        self.0.set(1);
        block::sync();
        self.0.atomic_add(1);
    }
}

#[kernel]
fn fail_with_guard(marks: &[Slot<u32>], culprit: usize) {
    let _mark = Mark(&marks[thread::global_index()]);
    block::sync();
    assert!(thread::global_index() != culprit, "thread {culprit} fails");
}

fn expect_panic(device: &Device, culprit: usize) {
    let outcome = device.synchronize();
    let Err(Error::Panic(panic)) = outcome else { panic!("thread {culprit} gave {outcome:?}") };
    assert_eq!((panic.message, &*panic.file), (format!("thread {culprit} fails"), file!()));
    assert_eq!((panic.block.x * 64 + panic.thread.x) as usize, culprit);
}

fn check_waits(device: &Device) -> Outcome {
    for wait in [Wait::Barrier, Wait::Shuffle, Wait::Spin] {
        for culprit in [0, 77, 191] {
            device
                .launch(Grid::new(3, 64), fail_then_wait(&mut device.zeros(2)?, culprit, wait))?;
            expect_panic(device, culprit);
        }
        device.launch(Grid::new(3, 64), fail_then_wait(&mut device.zeros(2)?, usize::MAX, wait))?;
        device.synchronize()?;
    }
    Ok(())
}

fn check_grid_sync(device: &Device) -> Outcome {
    for culprit in [0, 64, 77] {
        let mut passed = device.zeros(1)?;
        device.launch(Grid::new(3, 64), fail_then_meet(&mut passed, culprit))?;
        expect_panic(device, culprit);
        device.fill(&mut passed, 0)?;
        device.launch(Grid::new(3, 64), fail_then_meet(&mut passed, usize::MAX))?;
        assert_eq!(passed.to_vec()?, [192]);
    }
    Ok(())
}

on_both! {
    fn a_panic_releases_barriers_shuffles_and_spins(device) {
        check_waits(device)?;
    }

    fn a_panic_releases_the_grid(device) {
        check_grid_sync(device)?;
    }

    fn a_panicking_thread_drops_nothing(device) {
        let mut marks = device.zeros(64)?;
        device.launch(Grid::new(1, 64), fail_with_guard(&mut marks, 5))?;
        expect_panic(device, 5);
        assert_eq!(marks.to_vec()?[5], 0);
    }
}

#[test]
fn a_panic_stops_every_worker() -> Outcome {
    let device = Simulator::new().checks(false).workers(3).build()?;
    check_waits(&device)?;
    check_grid_sync(&device)
}
