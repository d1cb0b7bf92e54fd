//! NVIDIA GPU kernels as ordinary Rust functions.
//!
//! Put [`#[kernel]`](kernel) on a function, and `cargo build` compiles it to PTX. A [`Device`] runs it
//! on a GPU, or on a [`Simulator`] that finds races. A panic comes back as an [`Error`].
//!
//! ```
//! use kernel_runtime::prelude::*;
//!
//! #[kernel]
//! fn squares(out: &mut Exclusive<usize>) {
//!     for (i, x) in out.iter_mut() {
//!         *x = i * i;
//!     }
//! }
//!
//! fn main() -> Result<(), kernel_runtime::Error> {
//!     let device = Device::auto()?;
//!     let mut out = device.zeros(4)?;
//!     device.launch(out.len(), squares(&mut out))?;
//!     assert_eq!(out.to_vec()?, [0, 1, 4, 9]);
//!     Ok(())
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Find a thread's index | [`thread`], [`block`], [`grid`], [`warp`] |
//! | Write from a kernel | [`Exclusive`], [`Slot`], [`field!`], [`shared!`], [`device_static!`] |
//! | Compute | `f32` and `f64`'s own methods, and [`math`] |
//! | Hold and move data | [`Buffer`], [`HostBuffer`], [`Stream`] |
//! | Shape, repeat and tune launches | [`Grid`], [`Graph`], [`Tuner`] |
//! | See where the time goes | [`Stream::profile`] |
//!
//! The manual is the repository's `docs` folder.

#![warn(missing_debug_implementations, clippy::missing_errors_doc)]

extern crate self as kernel_runtime;

kernel_macros::__record_command!();

// Layers: compiler_abi, base, registry, report, sim, arch, ptx, math, device, error, driver, exec, host, interop, dlpack
pub mod arch;
mod base;
mod compiler_abi;
mod device;
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod driver;
mod error;
mod exec;
mod host;
pub mod interop;
pub mod math;
pub mod ptx;
mod registry;
mod report;
mod sim;

pub use base::{DeviceInfo, DevicePtr, Dim3, Element, Lane, Vector1, Vector2, Vector3, Vector4};
pub use bytemuck::Pod;
pub use device::{ByValue, Params, SharedParams};
pub use device::{
    ColumnsMut, ExclusiveBlockRows, ExclusiveRows, ExclusiveTiles, PodFields, TileMut,
};
pub use device::{DynamicShared, Exclusive, Mbarrier, Param, ParamMut, Slot, TensorMap, Tile};
pub use device::{atomic, block, cluster, grid, memory, mma, thread, warp, warpgroup, wgmma};
pub use error::{DriverError, Error};
pub use exec::allocation::Access;
pub use exec::grid::{Grid, extent::Extent};
pub use half::{bf16, f16};
pub use host::memory::partition::{ByRows, ByTiles};
pub use host::memory::storage;
pub use host::profile;
pub use host::{AnyArgs, Arg, ArgMut, Args, ParamsStruct};
pub use host::{Buffer, Constant, Global, HostBuffer, Slice, SliceMut, Symbol};
pub use host::{Call, KernelInfo, Occupancy, Tuner};
pub use host::{Device, DeviceChoice, Event, Graph, Simulator, Stream};
pub use kernel_macros::{Params, compile_kernels, cuda_exports, export_cuda, kernel, link_cuda};
pub use math::halves::{Bf16x2, F16x2};
pub use math::narrow::{F8E4M3, F8E5M2, Tf32};
pub use report::{OutOfBounds, Panic};
pub use sim::{Violation, ViolationKind, Witness};

/// Tile operations: the steps of a kernel such as flash attention, with no register layouts to know.
///
/// A block copies part of a [`Matrix`](tile::Matrix) into [`Tiles`](tile::Tiles). Each warp multiplies
/// those into a [`Fragment`](tile::Fragment), works along its rows, and stores it or makes it the next
/// product's operand.
pub mod tile {
    pub use crate::device::hardware::fragment::{Fragment, Half, Matrix, PerRow, Tiles, Value};
}

/// Hopper's Tensor Memory Accelerator (TMA), which copies whole [`Tile`]s while the threads go on.
///
/// The host describes a buffer as a [`Tiled`](tma::Tiled), and a kernel takes that as a [`TensorMap`].
pub mod tma {
    pub use crate::device::hardware::tma::{TensorMap, fence, finish_stores, wait_stores};
    pub use crate::host::memory::tiled::Tiled;
}

/// The names that most programs need.
pub mod prelude {
    pub use crate::atomic::Scope;
    pub use crate::{
        Buffer, Device, Exclusive, Grid, Pod, Slot, Stream, Vector2, Vector3, Vector4,
    };
    pub use crate::{ExclusiveBlockRows, ExclusiveRows, ExclusiveTiles, field};
    pub use crate::{arch, atomic, block, grid, math, memory, thread, warp};
    pub use crate::{device_static, dynamic_shared, kernel, shared, unroll};
    pub use kernel_macros::Params;
}

/// What the macros expand to. None of it is stable.
#[doc(hidden)]
pub mod __private {
    pub use crate::compiler_abi::{on_device, operation, spec};
    pub use crate::device::field::{as_slot, project};
    pub use crate::device::hardware::mbarrier::Mbarriers;
    pub use crate::device::{ParamElement, StaticShared, ffi};
    pub use crate::exec::statics::Declared;
    pub use crate::host::launch::args::Accesses;
    pub use crate::host::launch::call::Bound;
    pub use crate::host::statics::StaticKey;
    #[cfg(feature = "testing")]
    pub use crate::math::testing::portable_maths;
    pub use crate::ptx::{immediate, no_simulator_body};
    pub use crate::registry::{Body, Keep, Kernel, NoAddress, embed};
    pub use kernel_image::contract::abi::{Declaration, Options};
    pub use kernel_image::contract::buffers::Buffers;
    pub use kernel_macros::__ptx as ptx;
}
