//! Finds and runs NVIDIA's tools.

pub mod libdevice;
pub mod nvidia;
pub mod toolkit;
