//! Races in shared memory.

use super::{Bug, ENDS, bugs, t};
use kernel_runtime::ViolationKind::Race;
use kernel_runtime::prelude::*;

bugs! {
    "shared.rs";
    reverse_without_barrier: Race, 1 x 64, "shared!"[32], ENDS;
    tree_sum_without_barrier: Race, 1 x 64, "shared!"[1], ENDS;
    tile_reused_too_soon: Race, 1 x 64, "shared!"[0], ENDS;
    scan_in_place: Race, 1 x 64, "shared!"[1], ENDS;
    histogram_without_atomics: Race, 1 x 64, "shared!"[0], ENDS;
    counter_cleared_without_barrier: Race, 1 x 64, "shared!"[0], ENDS;
    total_read_before_all_added: Race, 1 x 64, "shared!"[0], ENDS;
    lanes_assumed_in_step: Race, 1 x 32, "shared!"[0], ENDS;
    warp_sync_across_warps: Race, 1 x 64, "shared!"[32], ENDS;
    shuffle_as_barrier: Race, 1 x 32, "shared!"[1], ENDS;
    half_warp_synced: Race, 1 x 32, "shared!"[16], ENDS;
    transpose_without_barrier: Race, 1 x 64, "shared!"[9], ENDS;
    dynamic_memory_cut_twice: Race, 1 x 64, "dynamic_shared!"[0], ENDS;
    copy_read_before_wait: Race, 1 x 64, "shared!"[0], ENDS;
    copy_waited_for_wrong_batch: Race, 1 x 64, "shared!"[64], ENDS;
    copy_shared_without_barrier: Race, 1 x 64, "shared!"[1], ENDS;
}

fn sync_if(fixed: bool) {
    if fixed {
        block::sync();
    }
}

#[kernel]
fn reverse_without_barrier(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let tile = shared![u32; 64];
    tile[t()].set(data[t()].get()); // <-
    sync_if(fixed);
    data[t()].set(tile[63 - t()].get()); // <-
}

#[kernel]
fn tree_sum_without_barrier(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let tile = shared![u32; 64];
    tile[t()].set(data[t()].get());
    block::sync();
    for step in [32, 16, 8, 4, 2, 1] {
        if t() < step {
            let other = tile[t() + step].get(); // <-
            tile[t()].set(tile[t()].get() + other); // <-
        }
        sync_if(fixed);
    }
    data[t()].set(tile[t()].get());
}

#[kernel]
fn tile_reused_too_soon(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let (tile, mut sum) = (shared![u32; 64], 0);
    for part in data.chunks(64) {
        tile[t()].set(part[t()].get()); // <-
        block::sync();
        sum += tile[t() ^ 1].get(); // <-
        sync_if(fixed);
    }
    data[t()].set(sum);
}

#[kernel]
fn scan_in_place(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let tile = shared![u32; 64];
    tile[t()].set(data[t()].get());
    for step in [1, 2, 4, 8, 16, 32] {
        block::sync();
        let left = if t() >= step { tile[t() - step].get() } else { 0 }; // <-
        sync_if(fixed);
        if t() >= step {
            tile[t()].set(tile[t()].get() + left); // <-
        }
    }
    data[t()].set(tile[t()].get());
}

#[kernel]
fn histogram_without_atomics(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let bins = shared![u32; 64];
    bins[t()].set(0);
    block::sync();
    let bin = &bins[data[t()].get() as usize % 8];
    if fixed {
        bin.atomic_add(1);
    } else {
        let count = bin.get(); // <-
        bin.set(count + 1); // <-
    }
    block::sync();
    data[t()].set(bins[t()].get());
}

#[kernel]
fn counter_cleared_without_barrier(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let count = shared![u32];
    if t() == 0 {
        count.set(0); // <-
    }
    sync_if(fixed);
    count.atomic_add(1); // <-
    block::sync();
    data[t()].set(count.get());
}

#[kernel]
fn total_read_before_all_added(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let total = shared![u32];
    if t() == 0 {
        total.set(0);
    }
    block::sync();
    total.atomic_add(data[t()].get()); // <-
    sync_if(fixed);
    if t() == 63 {
        data[63].set(total.get()); // <-
    }
}

#[kernel]
fn lanes_assumed_in_step(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let tile = shared![u32; 32];
    tile[t()].set(data[t()].get()); // <-
    if fixed {
        warp::sync();
    }
    data[t()].set(tile[0].get()); // <-
}

#[kernel]
fn warp_sync_across_warps(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let tile = shared![u32; 64];
    tile[t()].set(data[t()].get()); // <-
    warp::sync();
    sync_if(fixed);
    data[t()].set(tile[t() ^ 32].get()); // <-
}

#[kernel]
fn shuffle_as_barrier(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let tile = shared![u32; 32];
    tile[t()].set(data[t()].get()); // <-
    let partner = warp::shuffle_xor(t(), 1);
    if fixed {
        warp::sync();
    }
    data[t()].set(tile[partner].get()); // <-
}

#[kernel]
fn half_warp_synced(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let tile = shared![u32; 32];
    tile[t()].set(data[t()].get()); // <-
    warp::Group::tile::<16>().sync();
    data[t()].set(tile[t() ^ if fixed { 8 } else { 16 }].get()); // <-
}

#[kernel]
fn transpose_without_barrier(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let (tile, y, x) = (shared![[u32; 9]; 8], t() / 8, t() % 8);
    tile[y][x].set(data[t()].get()); // <-
    sync_if(fixed);
    data[t()].set(tile[x][y].get()); // <-
}

#[kernel]
fn dynamic_memory_cut_twice(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let (memory, again) = (dynamic_shared!(), dynamic_shared!());
    let keys = memory.take::<u32>(64);
    let values = if fixed { memory } else { again }.take::<u32>(64);
    keys[t()].set(1); // <-
    values[(t() + 63) % 64].set(2); // <-
    block::sync();
    data[t()].set(keys[t()].get() + values[t()].get());
}

#[kernel]
fn copy_read_before_wait(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let tile = shared![u32; 64];
    memory::copy_async(&tile[t()], &data[t() + 64]); // <-
    if fixed {
        memory::wait_all_copies();
    }
    block::sync();
    data[t()].set(tile[t()].get()); // <-
}

#[kernel]
fn copy_waited_for_wrong_batch(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let stages = shared![[u32; 64]; 2];
    for stage in 0..2 {
        memory::copy_async(&stages[stage][t()], &data[64 * (stage + 1) + t()]); // <-
        memory::commit_copies();
    }
    memory::wait_copies::<1>();
    data[t()].set(stages[if fixed { 0 } else { 1 }][t()].get()); // <-
    memory::wait_all_copies();
}

#[kernel]
fn copy_shared_without_barrier(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let tile = shared![u32; 64];
    memory::copy_async(&tile[t()], &data[t() + 64]); // <-
    block::sync();
    memory::wait_all_copies();
    sync_if(fixed);
    data[t()].set(tile[t() ^ 1].get()); // <-
}
