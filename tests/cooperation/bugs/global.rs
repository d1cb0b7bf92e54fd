//! Races in global memory.

use super::{Bug, ENDS, MAY_HANG, bugs, t};
use kernel_runtime::ViolationKind::Race;
use kernel_runtime::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use kernel_runtime::prelude::*;

bugs! {
    "global.rs";
    block_index_forgotten: Race, 2 x 64, "data"[0], ENDS;
    sum_without_atomics: Race, 4 x 32, "data"[255], ENDS;
    stencil_in_place: Race, 2 x 32, "data"[1], ENDS;
    block_barrier_across_blocks: Race, 2 x 32, "data"[32], ENDS;
    chunks_overlap: Race, 1 x 32, "data"[4], ENDS;
    stride_of_one_block: Race, 2 x 32, "data"[32], ENDS;
    maximum_checked_plainly: Race, 2 x 32, "data"[0], ENDS;
    block_scope_across_blocks: Race, 2 x 32, "data"[0], ENDS;
    flag_without_release: Race, 2 x 32, "data"[0], ENDS;
    flag_without_acquire: Race, 2 x 32, "data"[0], ENDS;
    flag_set_plainly: Race, 2 x 32, "flags"[0], MAY_HANG;
    fence_before_the_write: Race, 2 x 32, "data"[0], ENDS;
    fence_too_narrow: Race, 2 x 32, "data"[0], ENDS;
    released_before_the_block_wrote: Race, 2 x 64, "data"[1], ENDS;
    last_block_without_ordering: Race, 4 x 32, "data"[0], ENDS;
    lock_released_relaxed: Race, 4 x 32, "data"[0], ENDS;
    one_of_many_readers: Race, 3 x 64, "data"[255], ENDS;
    vector_store_overlaps: Race, 1 x 32, "data"[4], ENDS;
}

fn first() -> bool {
    t() == 0
}

#[kernel]
fn block_index_forgotten(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let i = if fixed { thread::global_index() } else { t() };
    data[i].set(block::idx().x); // <-
}

#[kernel]
fn sum_without_atomics(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let sum = warp::reduce_add(data[thread::global_index()].get());
    if first() && fixed {
        data[255].atomic_add(sum);
    } else if first() {
        let before = data[255].get(); // <-
        data[255].set(before + sum); // <-
    }
}

#[kernel]
fn stencil_in_place(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let i = thread::global_index();
    let sum = data[i].get() + data[i + 1].get(); // <-
    data[if fixed { i + 128 } else { i }].set(sum); // <-
}

#[kernel]
fn block_barrier_across_blocks(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let i = thread::global_index();
    data[i].set(7); // <-
    if fixed {
        grid::sync()
    } else {
        block::sync()
    }
    data[i + 128].set(data[i ^ 32].get()); // <-
}

#[kernel]
fn chunks_overlap(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    for slot in &data[t() * 4..][..if fixed { 4 } else { 5 }] {
        slot.set(t() as u32); // <-
    }
}

#[kernel]
fn stride_of_one_block(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let step = if fixed { grid::size() } else { block::size() as usize };
    for i in (thread::global_index()..data.len()).step_by(step) {
        data[i].set(i as u32 * 2); // <-
    }
}

#[kernel]
fn maximum_checked_plainly(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let own = thread::global_index() as u32 + 1;
    let best = if fixed { data[0].atomic_load() } else { data[0].get() }; // <-
    if own > best {
        data[0].atomic_max(own); // <-
    }
}

#[kernel]
fn block_scope_across_blocks(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    data[0].atomic(Relaxed, if fixed { Scope::Device } else { Scope::Block }).add(1); // <-
}

#[kernel]
fn flag_without_release(data: &[Slot<u32>], flags: &[Slot<u32>], fixed: bool) {
    if first() && block::rank() == 0 {
        data[0].set(42); // <-
        flags[0].atomic(if fixed { Release } else { Relaxed }, Scope::Device).store(1);
    } else if first() {
        thread::spin_until(|| flags[0].atomic(Acquire, Scope::Device).load() == 1);
        data[1].set(data[0].get()); // <-
    }
}

#[kernel]
fn flag_without_acquire(data: &[Slot<u32>], flags: &[Slot<u32>], fixed: bool) {
    if first() && block::rank() == 0 {
        data[0].set(42); // <-
        flags[0].atomic(Release, Scope::Device).store(1);
    } else if first() {
        thread::spin_until(|| flags[0].atomic_load() == 1);
        if fixed {
            atomic::fence(Acquire, Scope::Device);
        }
        data[1].set(data[0].get()); // <-
    }
}

#[kernel]
fn flag_set_plainly(data: &[Slot<u32>], flags: &[Slot<u32>], fixed: bool) {
    if first() && block::rank() == 0 && fixed {
        flags[0].atomic_store(1);
    } else if first() && block::rank() == 0 {
        flags[0].set(1); // <-
    } else if first() && fixed {
        thread::spin_until(|| flags[0].atomic_load() == 1);
        data[0].set(1);
    } else if first() {
        while flags[0].get() == 0 {} // <-
    }
}

#[kernel]
fn fence_before_the_write(data: &[Slot<u32>], flags: &[Slot<u32>], fixed: bool) {
    if first() && block::rank() == 0 {
        atomic::fence(SeqCst, Scope::Device);
        data[0].set(42); // <-
        if fixed {
            atomic::fence(SeqCst, Scope::Device);
        }
        flags[0].atomic_store(1);
    } else if first() {
        thread::spin_until(|| flags[0].atomic(Acquire, Scope::Device).load() == 1);
        data[1].set(data[0].get()); // <-
    }
}

#[kernel]
fn fence_too_narrow(data: &[Slot<u32>], flags: &[Slot<u32>], fixed: bool) {
    if first() && block::rank() == 0 {
        data[0].set(42); // <-
        atomic::fence(SeqCst, if fixed { Scope::System } else { Scope::Block });
        flags[0].atomic_store(1);
    } else if first() {
        thread::spin_until(|| flags[0].atomic_load() == 1);
        atomic::fence(SeqCst, Scope::Device);
        data[1].set(data[0].get()); // <-
    }
}

#[kernel]
fn released_before_the_block_wrote(data: &[Slot<u32>], flags: &[Slot<u32>], fixed: bool) {
    if block::rank() == 0 {
        data[t()].set(42); // <-
        if fixed {
            block::sync();
        }
        if first() {
            flags[0].atomic(Release, Scope::Device).store(1);
        }
    } else {
        if first() {
            thread::spin_until(|| flags[0].atomic(Acquire, Scope::Device).load() == 1);
        }
        block::sync();
        data[t() + 64].set(data[t()].get()); // <-
    }
}

#[kernel]
fn last_block_without_ordering(data: &[Slot<u32>], flags: &[Slot<u32>], fixed: bool) {
    if !first() {
        return;
    }
    data[block::rank()].set(10); // <-
    let ordering = if fixed { SeqCst } else { Relaxed };
    atomic::fence(ordering, Scope::Device);
    if flags[0].atomic_add(1) == 3 {
        atomic::fence(ordering, Scope::Device);
        data[4].set(data[..4].iter().map(|part| part.get()).sum()); // <-
        flags[0].set(0);
    }
}

#[kernel]
fn lock_released_relaxed(data: &[Slot<u32>], flags: &[Slot<u32>], fixed: bool) {
    if first() {
        let lock = flags[0].atomic(AcqRel, Scope::Device);
        thread::spin_until(|| lock.compare_exchange(0, 1).is_ok());
        let count = data[0].get(); // <-
        data[0].set(count + 1); // <-
        flags[0].atomic(if fixed { Release } else { Relaxed }, Scope::Device).store(0);
    }
}

#[kernel]
fn one_of_many_readers(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let scale = data[255].get(); // <-
    data[thread::global_index()].set(scale);
    if fixed {
        grid::sync()
    } else {
        block::sync()
    }
    if first() && block::rank() == 2 {
        data[255].set(0); // <-
    }
}

#[kernel]
fn vector_store_overlaps(data: &[Slot<u32>], _flags: &[Slot<u32>], fixed: bool) {
    let (quads, _) = memory::runs::<4, _>(data);
    quads[t()].set([1, 2, 3, 4]); // <-
    data[t() * 4 + if fixed { 3 } else { 4 }].set(9); // <-
}
