//! Barriers, warp operations and waits that do not meet.

use super::{Bug, ENDS, MAY_HANG, bugs, t};
use kernel_runtime::ViolationKind::{AbsentLane, BarrierMismatch, Deadlock, WarpMismatch};
use kernel_runtime::atomic::Ordering::{Acquire, Release};
use kernel_runtime::prelude::*;

bugs! {
    "waiting.rs";
    barrier_in_each_branch: BarrierMismatch, 1 x 64, ENDS;
    barrier_in_uneven_loop: BarrierMismatch, 1 x 64, ENDS;
    barrier_skipped_by_some: BarrierMismatch, 1 x 64, MAY_HANG;
    block_barrier_against_grid: BarrierMismatch, 2 x 64, MAY_HANG;
    full_mask_in_a_branch: WarpMismatch, 1 x 32, MAY_HANG;
    masks_disagree: WarpMismatch, 1 x 32, MAY_HANG;
    shuffle_against_vote: WarpMismatch, 1 x 32, MAY_HANG;
    shuffle_from_returned_lane: AbsentLane, 1 x 32, ENDS;
    shuffle_past_a_partial_warp: AbsentLane, 1 x 48, ENDS;
    shuffle_from_outside_the_group: AbsentLane, 1 x 32, ENDS;
    return_before_grid_sync: Deadlock, 2 x 32, MAY_HANG;
    block_skips_grid_sync: Deadlock, 2 x 32, MAY_HANG;
    flag_never_set: Deadlock, 2 x 32, "flags"[1], MAY_HANG;
    flag_set_after_barrier: Deadlock, 1 x 32, "flags"[0], MAY_HANG;
    lock_never_released: Deadlock, 2 x 32, "flags"[0], MAY_HANG;
}

#[kernel]
fn barrier_in_each_branch(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    if t() < 16 || fixed {
        data[t()].set(1);
        block::sync(); // <-
    } else {
        block::sync(); // <-
        data[t()].set(2);
    }
}

#[kernel]
fn barrier_in_uneven_loop(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    for i in (t()..if fixed { 128 } else { 100 }).step_by(64) {
        data[i].set(1);
        block::sync(); // <-
    }
    block::sync(); // <-
}

#[kernel]
fn barrier_skipped_by_some(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let odd = data[t()].get() % 2 == 1;
    if odd || fixed {
        block::sync(); // <-
    }
    data[t()].set(block::sync_count(odd)); // <-
}

#[kernel]
fn block_barrier_against_grid(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    if t() == 0 || fixed {
        grid::sync(); // <-
    }
    block::sync(); // <-
    data[thread::global_index()].set(1);
}

#[kernel]
fn full_mask_in_a_branch(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let low = warp::ballot(t() < 10);
    if t() < 10 {
        let group = if fixed { warp::Group::new(low) } else { warp::Group::WARP };
        data[t()].set(group.reduce_add(1)); // <-
    }
    block::sync(); // <-
}

#[kernel]
fn masks_disagree(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let mask = if fixed { u32::MAX } else { warp::lane_mask_ge() | 1 };
    data[t()].set(warp::Group::new(mask).ballot(true)); // <-
}

#[kernel]
fn shuffle_against_vote(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    if t() < 16 || fixed {
        data[t()].set(warp::shuffle(t() as u32, 3)); // <-
    } else {
        data[t()].set(warp::ballot(true)); // <-
    }
}

#[kernel]
fn shuffle_from_returned_lane(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    if t() >= 20 && !fixed {
        return;
    }
    let own = if t() < 20 { data[t()].get() } else { 0 };
    data[t()].set(own.wrapping_add(warp::shuffle_down(own, 16))); // <-
}

#[kernel]
fn shuffle_past_a_partial_warp(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let last = if fixed { warp::ballot(true).ilog2() } else { 31 };
    data[t()].set(warp::shuffle(t() as u32, last)); // <-
}

#[kernel]
fn shuffle_from_outside_the_group(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let peers = warp::match_any(t() % 2);
    let leader = if fixed { peers.trailing_zeros() } else { 0 };
    data[t()].set(warp::Group::new(peers).shuffle(t() as u32, leader)); // <-
}

#[kernel]
fn return_before_grid_sync(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    if thread::global_index() >= 50 && !fixed {
        return;
    }
    grid::sync(); // <-
    data[thread::global_index()].set(1);
}

#[kernel]
fn block_skips_grid_sync(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    if block::rank() == 0 || fixed {
        grid::sync(); // <-
    }
    data[thread::global_index()].set(1);
}

#[kernel]
fn flag_never_set(data: &[Slot<u32>], flags: &[Slot<u32>], fixed: bool) {
    if thread::global_index() == 0 {
        flags[usize::from(fixed)].atomic_store(1);
    } else if thread::global_index() == 32 {
        thread::spin_until(|| flags[1].atomic_load() == 1); // <-
        data[0].set(1);
    }
}

#[kernel]
fn flag_set_after_barrier(data: &[Slot<u32>], flags: &[Slot<u32>], fixed: bool) {
    if t() == 31 && fixed {
        flags[0].atomic_store(1);
    } else if t() == 0 {
        thread::spin_until(|| flags[0].atomic_load() == 1); // <-
    }
    block::sync(); // <-
    flags[0].atomic_store(1);
    data[t()].set(1);
}

#[kernel]
fn lock_never_released(data: &[Slot<u32>], flags: &[Slot<u32>], fixed: bool) {
    if t() == 0 {
        thread::spin_until(|| flags[0].atomic(Acquire, Scope::Device).swap(1) == 0); // <-
        data[0].set(data[0].get() + 1);
        if fixed {
            flags[0].atomic(Release, Scope::Device).store(0);
        }
    }
}
