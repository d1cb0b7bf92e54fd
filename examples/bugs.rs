//! A kernel with two bugs, the report that each gets, and the kernel mended.

use anyhow::{Result, bail, ensure};
use kernel_runtime::{Error, Simulator, ViolationKind, prelude::*};

/// Shows the reports for a data race and for an index out of bounds
#[derive(clap::Args)]
struct Args {}

const BLOCK: usize = 64;

// Each of these three should take from every element the first one of its block.

#[kernel]
fn racing(data: &[Slot<i32>]) {
    let (first, i) = (shared![i32], thread::global_index());
    if thread::rank() == 0 {
        first.set(data[i].get());
    }
    // Bug: nothing makes the other threads wait for that.
    if i < data.len() {
        data[i].set(data[i].get() - first.get());
    }
}

#[kernel]
fn overrunning(data: &[Slot<i32>]) {
    let (first, i) = (shared![i32], thread::global_index());
    if thread::rank() == 0 {
        first.set(data[i].get());
    }
    block::sync();
    // Bug: this lets one thread too many through.
    if i <= data.len() {
        data[i].set(data[i].get() - first.get());
    }
}

#[kernel]
fn mended(data: &[Slot<i32>]) {
    let (first, i) = (shared![i32], thread::global_index());
    if thread::rank() == 0 {
        first.set(data[i].get());
    }
    block::sync();
    if i < data.len() {
        data[i].set(data[i].get() - first.get());
    }
}

fn run(device: &Device, _: Args) -> Result<()> {
    let squares: Vec<i32> = (0..100).map(|n| n * n).collect();
    let grid = Grid::covering(squares.len(), BLOCK);

    // A GPU reports no race, and often gets the right answer by luck. The simulator always tells.
    let simulator = Simulator::new().checks(true).seed(0).build()?;
    simulator.launch(grid, racing(&mut simulator.upload(&squares)?))?;
    let Err(Error::Violation(race)) = simulator.synchronize() else { bail!("no race was found") };
    println!("On {simulator}:\n{race}\n");
    ensure!(race.kind == ViolationKind::Race && race.threads.len() == 2, "that is another bug");

    // A launch returns at once, so its panic comes from the next call that waits.
    let mut data = device.upload(&squares)?;
    device.launch(grid, overrunning(&mut data))?;
    let Err(Error::Panic(panic)) = data.to_vec() else { bail!("no panic was reported") };
    println!("On {device}:\n{panic}\n");
    let index = panic.out_of_bounds.map(|bad| bad.index);
    ensure!((panic.block.x, panic.thread.x, index) == (1, 36, Some(100)), "that is another panic");

    device.upload_into(&squares, &mut data)?;
    device.launch(grid, mended(&mut data))?;
    let wanted = squares.chunks(BLOCK).flat_map(|block| block.iter().map(|n| n - block[0]));
    ensure!(wanted.eq(data.to_vec()?), "the mended kernel is wrong");
    println!("checked: both bugs were found, and the same device then ran the mended kernel");
    Ok(())
}

fn main() -> std::process::ExitCode {
    kernel_examples::main(run)
}
