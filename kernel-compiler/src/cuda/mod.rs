//! Finds and runs NVIDIA's tools.

pub mod nvidia;
pub mod toolkit;
