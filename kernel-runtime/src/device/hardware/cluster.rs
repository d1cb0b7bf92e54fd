//! The running block's cluster: blocks that run together and reach each other's shared memory.
//!
//! [`Grid::with_cluster`](crate::Grid::with_cluster) makes them. Otherwise each block is a cluster
//! of one. All of this needs sm_90 or later.

use crate::compiler_abi::on_device;
use crate::device::{special_dim3, special_register};
use crate::{Dim3, Slot, arch, ptx, sim};

/// The cluster's size in blocks.
#[doc(alias = "__clusterDim", alias = "dim_blocks")]
#[inline(always)]
#[track_caller]
pub fn dim() -> Dim3 {
    arch::require::<90>();
    special_dim3!("cluster.nctaid", sim::cluster_dim())
}

/// The cluster's index in the grid.
#[doc(alias = "__clusterIdx", alias = "clusterid")]
#[inline(always)]
#[track_caller]
pub fn idx() -> Dim3 {
    arch::require::<90>();
    special_dim3!("clusterid", {
        let (block, dim) = (crate::block::idx(), dim());
        Dim3::new(block.x / dim.x, block.y / dim.y, block.z / dim.z)
    })
}

/// How many blocks the cluster has.
#[doc(alias = "__clusterSizeInBlocks", alias = "num_blocks")]
#[inline(always)]
#[track_caller]
pub fn size() -> u32 {
    arch::require::<90>();
    if on_device() { special_register!("cluster.nctarank") } else { sim::cluster_size() }
}

/// This block's number in its cluster, with `x` varying fastest.
#[doc(alias = "__clusterRelativeBlockRank", alias = "cluster_ctarank")]
#[inline(always)]
#[track_caller]
pub fn block_rank() -> u32 {
    arch::require::<90>();
    if on_device() { special_register!("cluster.ctarank") } else { sim::cluster_block_rank() }
}

/// Waits for every thread of the cluster that has not returned. Writes before it are visible to
/// all of them after it.
#[doc(alias = "cluster_group::sync", alias = "barrier.cluster")]
#[inline(always)]
#[track_caller]
pub fn sync() {
    arch::require::<90>();
    // SAFETY: a barrier touches no memory.
    unsafe {
        ptx!("barrier.cluster.arrive; barrier.cluster.wait;", simulator { sim::cluster_sync() })
    }
}

/// Distributed shared memory: the same slots in the block whose [`block_rank`] is `block`.
///
/// They last until the whole cluster has ended, even if that block returns or panics first.
/// Atomics on them need `Scope::Device`.
///
/// # Panics
///
/// If the cluster has no such block, or the slots are not in this block's shared memory.
#[doc(alias = "map_shared_rank", alias = "mapa", alias = "DSMEM")]
#[inline(always)]
#[track_caller]
pub fn peer<T>(slots: &[Slot<T>], block: u32) -> &[Slot<T>] {
    assert_member(block);
    if size_of_val(slots) == 0 {
        return slots;
    }
    let (own, other): (_, *const Slot<T>);
    own = slots.as_ptr();
    super::assert_shared(own);
    // SAFETY: every block has the same layout of shared memory, and the exit protocol keeps that
    // memory alive until the whole cluster has ended.
    unsafe {
        ptx!(
            "mapa.u64 {}, {}, {};", out(reg) other, in(reg) own, in(reg) block,
            options(pure, nomem),
            simulator { other = std::ptr::with_exposed_provenance(sim::map_shared_rank(own.addr(), block)) },
        );
        std::slice::from_raw_parts(other, slots.len())
    }
}

#[inline(always)]
#[track_caller]
pub(super) fn assert_member(block: u32) {
    assert!(block < size(), "there is no block {block} in a cluster of {}", size());
}
