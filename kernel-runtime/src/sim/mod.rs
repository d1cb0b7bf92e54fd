//! The simulator's engine: it owns simulated memory and runs one launch at a time. Streams are the
//! job of `exec`.
//!
//! | Module | Holds |
//! |---|---|
//! | [`operations`] | What device code calls in place of a PTX instruction |
//! | [`schedule`] | The scheduler, which runs a launch's threads on fibers, and deadlock detection |
//! | [`hardware`] | The state of warps, mbarriers and asynchronous operations, as plain data |
//! | [`race`] | The race checker |
//! | [`memory`] | Allocations, and which of their bytes have been written |
//! | [`violation`] | The reports that users see |

// Layers: index, rng, violation, memory, race, hardware, schedule, operations
mod hardware;
mod index;
mod memory;
mod operations;
mod race;
mod rng;
mod schedule;
mod violation;

pub(crate) use hardware::{
    Barrier, Collective, MULTIPROCESSORS, Multiprocessor, Operands, Reduction, Shuffle, TensorTile,
};
pub(crate) use memory::{Binding, BindingName, Memory, page_size, read_unchecked};
pub(crate) use operations::{
    active_mask, arch, atomic, barrier, clock, cluster_block_rank, cluster_dim, cluster_size,
    cluster_sync, collective, complete_async_copies, dynamic_shared, fence, grid_sync, is_shared,
    load, map_shared_rank, mark_borrowed_mut, mbarrier_arrive, mbarrier_init, mbarrier_wait, pause,
    proxy_fence, rendezvous, set_registers, shared, sleep, start_async_copy, start_mma, store,
    symbol_address, tma_finish_stores, tma_load, tma_store, tma_wait_stores, wait_mmas,
};
pub(crate) use race::AtomicOp;
pub(crate) use schedule::{Failure, Job, Program, Settings, current_thread, execute};
pub use violation::{Violation, ViolationKind, Witness};
