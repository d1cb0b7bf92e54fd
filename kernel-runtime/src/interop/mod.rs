//! Working with other CUDA code: its streams, its kernels and its memory.

mod exports;
mod external;
#[cfg(feature = "cudarc")]
mod lend;
mod raw;
#[cfg(feature = "cudarc")]
mod slices;
mod streams;

/// The version of cudarc that the types here come from.
#[cfg(feature = "cudarc")]
pub use cudarc;
#[cfg(feature = "cudarc")]
pub use lend::Lent;

pub use exports::Exports;
pub use external::synchronize_external;
pub use raw::{RawCall, RawKernel, RawModule};
