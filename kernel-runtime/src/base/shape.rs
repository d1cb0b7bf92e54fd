//! The checked configuration of a launch.

use crate::Dim3;
use kernel_image::contract::abi;

/// A grid that has passed every limit and is not empty.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub blocks: Dim3,
    pub threads: Dim3,
    pub extent: abi::Extent,
    pub shared: u32,
    pub cooperative: bool,
    pub starts_early: bool,
    pub cluster: [u8; 3],
}

impl Shape {
    pub const ONE_THREAD: Self = Self {
        blocks: Dim3::new(1, 1, 1),
        threads: Dim3::new(1, 1, 1),
        extent: [1; 4],
        shared: 0,
        cooperative: false,
        starts_early: false,
        cluster: [1; 3],
    };
}
