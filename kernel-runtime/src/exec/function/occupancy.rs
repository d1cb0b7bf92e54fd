//! How much of a kernel runs at once.

use super::Function;
use crate::base::DeviceInfo;
use crate::error::Result;
use crate::{driver, sim};

/// How much of a kernel runs at once, for one block size.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occupancy {
    /// The blocks on the whole device. This many suit a grid-stride loop, and a cooperative launch
    /// can have no more.
    pub blocks: u32,
    /// The blocks on each multiprocessor.
    pub blocks_per_multiprocessor: u32,
    /// The share of the device's warps that those blocks fill, from 0 to 1.
    pub fraction: f64,
}

impl Function {
    /// The occupancy of blocks of this size, which is within the limits.
    pub fn occupancy(&self, threads: u32, shared: u32, device: &DeviceInfo) -> Result<Occupancy> {
        self.occupancy_of(self.code, threads, shared, device)
    }

    /// [`Self::occupancy`], for `code`, which is the fast or the checked version.
    pub fn occupancy_of(
        &self,
        code: Option<driver::Function>,
        threads: u32,
        shared: u32,
        device: &DeviceInfo,
    ) -> Result<Occupancy> {
        self.allow_shared(shared, device)?;
        let blocks = match code {
            Some(code) => code.blocks_per_multiprocessor(threads, shared)?,
            None => sim::Multiprocessor::of(device.arch)
                .blocks_of(threads, shared as usize + self.resources.shared),
        };
        let resident_threads = blocks * threads.next_multiple_of(32);
        Ok(Occupancy {
            blocks: blocks * device.multiprocessors,
            blocks_per_multiprocessor: blocks,
            fraction: f64::from(resident_threads)
                / f64::from(device.max_threads_per_multiprocessor),
        })
    }
}
