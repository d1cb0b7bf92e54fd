//! Clusters: blocks that start together on one worker, and keep their shared memory until all end.

use super::launch::LaunchState;
use super::park::ParkReason;
use super::state::State;
use crate::base::Dim3;
use crate::sim::index::{unflatten, volume};
use crate::sim::race::VectorClock;
use crate::sim::violation::Outcome;

impl LaunchState<'_> {
    pub fn cluster_size(&self) -> u64 {
        volume(self.job.cluster)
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
    /// The indices in `blocks` of the started blocks in the same cluster as the one at index
    /// `block`.
    pub fn members(&self, block: usize) -> impl Iterator<Item = usize> {
        (0..self.blocks.len())
            .filter(move |&it| self.blocks[it].cluster == self.blocks[block].cluster)
    }

    /// Opens the barrier of a block's cluster, if every thread has reached it or ended.
    pub fn open_cluster(&mut self, block: usize) -> bool {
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
    pub fn end_cluster(&mut self) -> Outcome<bool> {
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
