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
pub(crate) use memory::{Binding, Memory, page_size, read_unchecked};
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

// TEMPORARY: the old names, for callers outside `sim`. This block runs to the end of the file.
pub(crate) use self::{
    AtomicOp as Atomically, Operands as Gift, cluster_block_rank as cluster_member,
    complete_async_copies as settle_copies, map_shared_rank as peer, mark_borrowed_mut as hand_out,
    rendezvous as gather, start_async_copy as start_copy,
};
pub(crate) mod bulk {
    pub(crate) use super::{
        TensorTile as Window, proxy_fence as fence, read_unchecked as peek,
        start_mma as start_product, tma_finish_stores as finish_stores, tma_load as load,
        tma_store as store, tma_wait_stores as wait_stores, wait_mmas as wait_products,
    };
}
pub(crate) mod mbarrier {
    pub(crate) use super::{
        mbarrier_arrive as arrive, mbarrier_init as make, mbarrier_wait as wait,
    };
}
impl hardware::Rendezvous {
    pub fn gifts(&self) -> std::cell::Ref<'_, Vec<Operands>> {
        self.operands()
    }
}
pub(crate) struct Inside {
    pub place: &'static std::cell::Cell<index::ThreadIndex>,
    pub block: &'static std::cell::Cell<crate::base::Dim3>,
    pub block_dim: &'static std::cell::Cell<crate::base::Dim3>,
    pub grid_dim: &'static std::cell::Cell<crate::base::Dim3>,
    pub extent: &'static std::cell::Cell<kernel_image::contract::abi::Extent>,
}
#[inline(always)]
#[track_caller]
pub(crate) fn inside() -> Inside {
    let it = current_thread();
    Inside {
        place: &it.thread,
        block: &it.block,
        block_dim: &it.block_dim,
        grid_dim: &it.grid_dim,
        extent: &it.extent,
    }
}
