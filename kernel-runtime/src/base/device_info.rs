//! What both back ends say about a device.

use crate::Dim3;
use std::fmt;

/// A device's name and limits.
#[doc(alias("cudaDeviceProp", "cudaGetDeviceProperties"))]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The GPU's number, or `None` for a simulator.
    pub ordinal: Option<usize>,
    /// Such as `NVIDIA H200`.
    pub name: String,
    /// The compute capability: 90 is 9.0, or sm_90.
    pub arch: u32,
    /// The newest CUDA release that the driver supports: 12040 is 12.4.
    pub driver: Option<u32>,
    /// Bytes of memory.
    pub memory: usize,
    /// Bytes of second-level cache.
    pub l2_cache: usize,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// The most threads that one multiprocessor runs at once.
    pub max_threads_per_multiprocessor: u32,
    /// The most threads in a block.
    pub max_threads_per_block: u32,
    /// The most threads along each dimension of a block.
    pub max_block: Dim3,
    /// The most blocks along each dimension of a grid.
    pub max_grid: Dim3,
    /// The most bytes of static and dynamic shared memory together, in one block.
    pub max_shared_per_block: usize,
    /// Whether [`Stream::managed`](crate::Stream::managed) works.
    pub managed_memory: bool,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, arch, .. } = self;
        match self.ordinal {
            Some(ordinal) => write!(f, "{name} (GPU {ordinal}, sm_{arch})"),
            None => write!(f, "{name} (sm_{arch})"),
        }
    }
}
