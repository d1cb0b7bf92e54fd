//! Working with the rest of the CUDA world.

mod common;
mod cudarc;
mod dlpack;
mod export;
#[cfg(feature = "toolkit")]
mod import;
#[cfg(target_os = "linux")]
mod nvtx;
mod raw;
