//! Buffers, and the ways to make, fill and copy them.

pub(crate) mod buffer;
mod from_access;
pub(crate) mod host_buffer;
pub(crate) mod partition;
pub mod storage;
pub(crate) mod tiled;
mod transfer;
