//! Reads of memory that nothing wrote. A parameter called `fresh` gets an uninitialised buffer.

use super::{Bug, ENDS, bugs, t};
use kernel_runtime::ViolationKind::Unwritten;
use kernel_runtime::prelude::*;

bugs! {
    "unwritten.rs";
    halo_never_loaded: Unwritten, 1 x 64, "shared!"[64], ENDS;
    bins_never_cleared: Unwritten, 1 x 64, "shared!"[0], ENDS;
    tail_of_tile_left_out: Unwritten, 1 x 64, "shared!"[50], ENDS;
    tile_kept_from_earlier_block: Unwritten, 2 x 32, "shared!"[0], ENDS;
    dynamic_slice_too_long: Unwritten, 1 x 32, "dynamic_shared!"[32], ENDS;
    accumulator_never_cleared: Unwritten, 1 x 32, "fresh"[0], ENDS;
    odd_elements_never_written: Unwritten, 1 x 32, "fresh"[1], ENDS;
    counter_never_cleared: Unwritten, 1 x 32, "fresh"[7], ENDS;
}

#[kernel]
fn halo_never_loaded(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let tile = shared![u32; 65];
    tile[t()].set(data[t()].get());
    if fixed && t() == 0 {
        tile[64].set(data[64].get());
    }
    block::sync();
    data[t()].set(tile[t() + 1].get()); // <-
}

#[kernel]
fn bins_never_cleared(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let bins = shared![u32; 64];
    if fixed {
        bins[t()].set(0);
    }
    block::sync();
    bins[t() % 8].atomic_add(1); // <-
    block::sync();
    data[t()].set(bins[t() % 8].get());
}

#[kernel]
fn tail_of_tile_left_out(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let tile = shared![u32; 64];
    if t() < 50 {
        tile[t()].set(data[t()].get());
    } else if fixed {
        tile[t()].set(0);
    }
    block::sync();
    if t() == 0 {
        data[0].set(tile.iter().fold(0, |bits, slot| bits ^ slot.get())); // <-
    }
}

#[kernel]
fn tile_kept_from_earlier_block(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let table = shared![u32; 32];
    if fixed || block::rank() == 0 {
        table[t()].set(3);
    }
    block::sync();
    data[thread::global_index()].set(table[t()].get()); // <-
}

#[kernel]
fn dynamic_slice_too_long(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let memory = dynamic_shared!();
    let values = if fixed { memory.take::<u32>(32) } else { memory.rest() };
    values[t()].set(data[t()].get());
    block::sync();
    data[t()].set(values.iter().fold(0, |bits, slot| bits | slot.get())); // <-
}

#[kernel]
fn accumulator_never_cleared(data: &[Slot<u32>], fresh: &[Slot<u32>], fixed: bool) {
    if fixed {
        fresh[t()].set(0);
    }
    for row in data.chunks(32) {
        fresh[t()].set(fresh[t()].get().wrapping_add(row[t()].get())); // <-
    }
    data[t()].set(fresh[t()].get());
}

#[kernel]
fn odd_elements_never_written(data: &[Slot<u32>], fresh: &[Slot<u32>], fixed: bool) {
    fresh[if fixed { t() } else { 2 * t() }].set(5);
    block::sync();
    data[t()].set(fresh[t()].get()); // <-
}

#[kernel]
fn counter_never_cleared(data: &[Slot<u32>], fresh: &[Slot<u32>], fixed: bool) {
    if fixed && t() == 0 {
        fresh[7].set(0);
    }
    block::sync();
    let place = fresh[7].atomic_add(1); // <-
    data[place as usize % 32].atomic_add(1);
}
