//! Working with other CUDA code: its streams, its kernels and its memory.

#[cfg(feature = "cudarc")]
mod lend;
#[cfg(feature = "cudarc")]
mod slices;
mod streams;

/// The version of cudarc that the types here come from.
#[cfg(feature = "cudarc")]
pub use cudarc;
#[cfg(feature = "cudarc")]
pub use lend::Lent;
