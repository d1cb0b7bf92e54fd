//! Blocks that start together on one worker, and keep their shared memory until all have ended.

use super::check::VectorClock;
use super::current::current;
use super::launch::{LaunchState, unflatten};
use super::rendezvous::ParkReason;
use super::state::{Outcome, State};
use crate::Dim3;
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

/// The twin, in another block of the cluster, of an address in this block's shared memory.
#[track_caller]
pub(crate) fn map_shared_rank(address: usize, member: u32) -> usize {
    let (worker, at) = (current().worker(), Location::caller());
    if worker.with(|state| Ok(state.unstarted_members.is_empty())) == Some(false) {
        // They all start before any thread resumes.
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

impl LaunchState<'_> {
    pub fn cluster_size(&self) -> u64 {
        super::launch::volume(self.job.cluster)
    }

    /// The rank in the grid of one block of a cluster.
    pub fn member(&self, cluster: u64, member: u64) -> u64 {
        let (grid, size) = (self.job.blocks, self.job.cluster);
        let clusters = Dim3::new(grid.x / size.x, grid.y / size.y, grid.z / size.z);
        let (outer, inner) = (unflatten(cluster, clusters), unflatten(member, size));
        let z = u64::from(outer.z * size.z + inner.z);
        let row = z * u64::from(grid.y) + u64::from(outer.y * size.y + inner.y);
        row * u64::from(grid.x) + u64::from(outer.x * size.x + inner.x)
    }
}

impl State<'_> {
    /// The places of the started blocks in the same cluster as the one at `block`.
    pub(super) fn members(&self, block: usize) -> impl Iterator<Item = usize> {
        (0..self.blocks.len())
            .filter(move |&it| self.blocks[it].cluster == self.blocks[block].cluster)
    }

    /// Opens the barrier of a block's cluster, if every thread has reached it or ended.
    pub(super) fn open_cluster(&mut self, block: usize) -> bool {
        let waiting = |it: usize| {
            self.blocks[it]
                .async_state
                .parked
                .iter()
                .filter(|(_, reason)| *reason == ParkReason::Cluster)
                .count()
        };
        let members: Vec<_> = self.members(block).collect();
        if waiting(block) == 0
            || members.len() as u64 != self.launch.cluster_size()
            || members.iter().any(|&it| waiting(it) != self.blocks[it].live)
        {
            return false;
        }
        let mut joined = VectorClock::default();
        members.iter().for_each(|&it| joined.join(&self.blocks[it].cluster_clock));
        for member in members {
            if let Some(checker) = &mut self.checker {
                checker.order.acquire_for_block(member, &joined);
            }
            self.wake(member, ParkReason::Cluster);
        }
        true
    }

    /// Frees the running block's cluster, if that was its last block.
    pub(super) fn end_cluster(&mut self) -> Outcome<bool> {
        let members: Vec<_> = self.members(self.current).collect();
        if !self.unstarted_members.is_empty() || members.iter().any(|&it| self.blocks[it].live > 0)
        {
            return Ok(false);
        }
        members.iter().try_for_each(|&member| self.check_no_pending_loads(member, None))?;
        self.vacant.extend(members);
        Ok(true)
    }
}
