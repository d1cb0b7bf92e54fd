//! The kernels for sm_90, which load with TMA and multiply with `wgmma`.

mod maps;
pub(super) mod persistent;
mod pipeline;
mod staging;
mod subtiles;
mod sums;
pub(super) mod tiled;
