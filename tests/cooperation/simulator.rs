//! What only the simulator does.

use crate::barriers::chain;
use kernel_runtime::prelude::*;
use kernel_runtime::{DevicePtr, Error, Simulator, Violation, ViolationKind};
use kernel_tests::Outcome;
use std::process::{Command, Output};

pub fn violation(device: &Device) -> Violation {
    match device.synchronize() {
        Err(Error::Violation(violation)) => *violation,
        other => panic!("expected a violation, not {other:?}"),
    }
}

#[kernel]
fn write_bytes(bytes: &[Slot<u8>], spread: usize) {
    let i = thread::global_index();
    bytes[i / spread].set(i as u8);
}

#[test]
fn neighbouring_bytes_are_no_race_but_one_byte_is() -> Outcome {
    let device = Device::simulator();
    let mut bytes = device.uninit(67)?;
    device.launch(Grid::new(2, 32), write_bytes(&mut bytes.slice_mut(3..), 1))?;
    assert_eq!(bytes.slice(3..).to_vec()?, Vec::from_iter(0..64));

    device.launch(Grid::new(2, 32), write_bytes(&mut bytes.slice_mut(3..), 2))?;
    let text = violation(&device).to_string();
    let lines: Vec<_> = text.lines().map(|line| line.split(" at tests").next().unwrap()).collect();
    let expected = [
        "data race in kernel `write_bytes`, at index 0 of `bytes`",
        "  thread (0, 0, 0) of block (0, 0, 0) writes",
        "  thread (1, 0, 0) of block (0, 0, 0) writes",
    ];
    assert_eq!(lines[..3], expected, "{text}");
    Ok(())
}

#[test]
fn checks_can_be_turned_off() -> Outcome {
    let device = Simulator::new().checks(false).build()?;
    let mut bytes = device.uninit(32)?;
    device.launch(Grid::new(2, 32), write_bytes(&mut bytes, 2))?;
    assert!((0..).zip(bytes.to_vec()?).all(|(i, byte)| byte / 2 == i));
    Ok(())
}

#[kernel]
fn write_through(address: DevicePtr<u32>) {
    // SAFETY: the test keeps the buffer until the kernel has ended.
    unsafe { &*address.as_ptr().cast::<Slot<u32>>() }.set(1);
}

#[test]
fn a_race_through_a_raw_pointer_is_found() -> Outcome {
    let device = Device::simulator();
    let cell = device.zeros::<u32>(1)?;
    device.launch(Grid::new(2, 1), write_through(cell.as_device_ptr()))?;
    assert_eq!(violation(&device).kind, ViolationKind::Race);
    Ok(())
}

#[kernel]
fn take_tickets(counter: &[Slot<u32>], tickets: &[Slot<u32>]) {
    block::sync();
    tickets[thread::global_index()].set(counter[0].atomic_add(1));
}

#[test]
fn the_seed_alone_decides_the_schedule() -> Outcome {
    let tickets = |seed, workers| {
        let device = Simulator::new().seed(seed).workers(workers).build()?;
        let mut tickets = device.uninit(400)?;
        device.launch(Grid::new(10, 40), take_tickets(&mut device.zeros(1)?, &mut tickets))?;
        tickets.to_vec()
    };
    assert_eq!(tickets(0, 4)?, Vec::from_iter(0..400));
    assert_eq!(tickets(7, 1)?, tickets(7, 4)?);
    assert_ne!(tickets(7, 1)?, tickets(8, 1)?);
    Ok(())
}

#[kernel]
fn spin_plainly(flag: &[Slot<u32>], setter: usize) {
    if thread::global_index() == setter {
        flag[0].set(1);
    }
    while flag[0].get() == 0 {}
}

#[test]
fn a_bare_spin_lets_others_run_and_ends_if_none_can() -> Outcome {
    let device = Simulator::new().checks(false).workers(2).build()?;
    let mut flag = device.zeros(1)?;
    device.launch(Grid::new(4, 4), spin_plainly(&mut flag, 15))?;
    assert_eq!(flag.to_vec()?, [1]);
    device.launch(Grid::new(4, 4), spin_plainly(&mut device.zeros(1)?, 16))?;
    assert_eq!(violation(&device).kind, ViolationKind::Deadlock);
    Ok(())
}

#[kernel]
fn reread(cells: &[Slot<u32>], rounds: u32) {
    let sum = (0..rounds).map(|_| cells[0].get()).sum();
    cells[1 + thread::global_index()].set(sum);
}

#[test]
fn a_long_loop_over_one_slot_is_no_deadlock() -> Outcome {
    let device = Simulator::new().checks(false).build()?;
    let mut cells = device.filled(33, 1)?;
    device.launch(Grid::new(1, 32), reread(&mut cells, 50_000))?;
    assert_eq!(cells.to_vec()?[1..], [50_000; 32]);
    Ok(())
}

#[test]
fn waiting_for_a_block_that_cannot_start_is_a_deadlock() -> Outcome {
    let device = Device::simulator();
    let (mut totals, mut ready) = (device.zeros(9)?, device.zeros(9)?);
    device.launch(Grid::new(9, 1024), chain(&mut totals, &mut ready, true))?;
    let report = violation(&device);
    assert!(report.to_string().contains("8 blocks fill the device"), "{report}");
    Ok(())
}

/// Runs `body` in a process of its own, by running the test `name` again.
fn apart(name: &str, body: fn() -> Outcome) -> Result<Output, Box<dyn std::error::Error>> {
    if std::env::var_os("KERNEL_TEST_APART").is_some() {
        body()?;
        std::process::exit(0);
    }
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--exact", "--nocapture", &format!("simulator::{name}")]);
    Ok(command.env("KERNEL_TEST_APART", "1").output()?)
}

fn descend(cell: &Slot<u32>, depth: u32) -> u32 {
    if depth == cell.get() { 0 } else { descend(cell, depth + 1) ^ cell.get() }
}

#[kernel]
fn recurse(cells: &[Slot<u32>]) {
    cells[1].set(descend(&cells[0], 1));
}

#[test]
fn a_runaway_recursion_names_its_kernel() -> Outcome {
    let device = Device::simulator();
    device.launch(Grid::new(1, 1), recurse(&mut device.zeros(2)?))?;
    let text = device.synchronize().unwrap_err().to_string();
    assert!(text.contains("kernel `recurse`") && text.contains("overflowed its stack"), "{text}");
    Ok(())
}

#[test]
fn the_programs_hook_gets_only_its_own_panics() -> Outcome {
    let output = apart("the_programs_hook_gets_only_its_own_panics", || {
        let device = Device::simulator();
        for round in 0..2 {
            std::panic::set_hook(Box::new(move |_| eprintln!("hook {round}")));
            device.launch(Grid::new(1, 2), write_bytes(&mut device.zeros(1)?, 1))?;
            let Err(Error::Panic(panic)) = device.synchronize() else {
                return Err("no panic".into());
            };
            eprintln!(
                "{}",
                include_str!("simulator.rs").lines().nth(panic.line as usize - 1).unwrap()
            );
            assert!(std::panic::catch_unwind(|| panic!("on the host")).is_err());
        }
        Ok(())
    })?;
    let line = "    bytes[i / spread].set(i as u8);";
    assert_eq!(String::from_utf8(output.stderr)?, format!("{line}\nhook 0\n{line}\nhook 1\n"));
    Ok(())
}
