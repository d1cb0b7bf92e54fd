//! What device code calls in place of a PTX instruction.
//!
//! These functions run on the calling thread's fiber. They reach the scheduler's state through
//! `Worker::with`, or through `Worker::wait` if they block. Once the launch has failed, either
//! unwinds the thread. Destructors may then call operations, which must return without waiting.

mod access;
mod barrier;
mod cluster;
mod copy;
mod mbarrier;
mod query;
mod registers;
mod rendezvous;
mod shared;
mod time;
mod tma;
mod warp;
mod wgmma;

pub(crate) use access::{atomic, fence, load, mark_borrowed_mut, store};
pub(crate) use barrier::{barrier, grid_sync};
pub(crate) use cluster::{
    cluster_block_rank, cluster_dim, cluster_size, cluster_sync, map_shared_rank,
};
pub(crate) use copy::{complete_async_copies, start_async_copy};
pub(crate) use mbarrier::{mbarrier_arrive, mbarrier_init, mbarrier_wait};
pub(crate) use query::{arch, symbol_address};
pub(crate) use registers::set_registers;
pub(crate) use rendezvous::rendezvous;
pub(crate) use shared::{dynamic_shared, is_shared, shared};
pub(crate) use time::{clock, pause, sleep};
pub(crate) use tma::{proxy_fence, tma_finish_stores, tma_load, tma_store, tma_wait_stores};
pub(crate) use warp::{active_mask, collective};
pub(crate) use wgmma::{start_mma, wait_mmas};
