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
