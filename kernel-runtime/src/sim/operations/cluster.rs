//! A cluster's shape, its barrier and its distributed shared memory.

use crate::base::Dim3;
use crate::sim::race::{Origin, Region};
use crate::sim::schedule::{ParkReason, State, current};
use std::panic::Location;

pub(crate) fn cluster_dim() -> Dim3 {
    current().worker().launch.job.cluster
}

pub(crate) fn cluster_size() -> u32 {
    current().worker().launch.cluster_size() as u32
}

/// The running block's rank in its cluster.
pub(crate) fn cluster_block_rank() -> u32 {
    let (block, dim) = (current().block.get(), cluster_dim());
    (block.z % dim.z * dim.y + block.y % dim.y) * dim.x + block.x % dim.x
}

#[track_caller]
pub(crate) fn cluster_sync() {
    let at = Location::caller();
    current().worker().wait(|state| {
        let clock = state.release()?;
        state.blocks[state.current].cluster_clock.join(&clock);
        state.park(ParkReason::Cluster, "cluster::sync", at);
        state.open_cluster(state.current);
        Ok(())
    });
}

/// `mapa`: maps an address in this block's shared memory to the same variable in another block of
/// the cluster.
#[track_caller]
pub(crate) fn map_shared_rank(address: usize, member: u32) -> usize {
    let (worker, at) = (current().worker(), Location::caller());
    if worker.with(|state| Ok(state.unstarted_members.is_empty())) == Some(false) {
        // Yield, as the cluster's other blocks all start before any thread resumes.
        worker.wait(|state| {
            state.requeue(at);
            Ok(())
        });
    }
    let map_shared = worker.with(|state| {
        let rank = state.launch.member(state.blocks[state.current].cluster, member.into());
        let other = state.members(state.current).find(|&block| state.blocks[block].rank == rank);
        Ok(state.map_shared(address, other.expect("the whole cluster has started")))
    });
    map_shared.unwrap_or(address)
}

impl State<'_> {
    /// The address in the block at index `other` that corresponds to `address` in the running
    /// block.
    fn map_shared(&mut self, address: usize, other: usize) -> usize {
        let own = self.blocks[self.current].shared.iter().find(|region| region.holds(address));
        let &Region { origin, start, len, .. } = own.expect("it is shared memory");
        let same = |region: &Region| match (region.origin, origin) {
            (Origin::Static(one, _), Origin::Static(another, _)) => one == another,
            (one, another) => matches!((one, another), (Origin::Dynamic, Origin::Dynamic)),
        };
        let regions = &mut self.blocks[other].shared;
        let index = regions.iter().position(same).unwrap_or_else(|| {
            regions.push(Region::shared(origin, len, 1 << start.trailing_zeros().min(16)));
            regions.len() - 1
        });
        regions[index].start + (address - start)
    }
}
