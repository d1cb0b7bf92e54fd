//! Working with the rest of the CUDA world.

mod common;
mod cudarc;
mod dlpack;
