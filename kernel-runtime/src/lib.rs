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
//! | Find a thread's place | [`thread`], [`block`], [`grid`], [`warp`] |
//! | Write from a kernel | [`Exclusive`], [`Slot`], [`shared!`], [`device_static!`] |
//! | Compute | `f32` and `f64`'s own methods, and [`math`] |
//! | Hold and move data | [`Buffer`], [`HostBuffer`], [`Stream`] |
//! | Shape, repeat and tune launches | [`Grid`], [`Graph`], [`Tuner`] |
//!
//! The manual is the repository's `docs` folder.

extern crate self as kernel_runtime;

kernel_macros::__record_command!();

mod boundary;
mod call;
mod compiler_abi;
mod device;
mod dim;
mod host;
pub mod math;
mod param;
mod pointer;
mod registry;
mod report;
mod sim;
mod startup;
mod vector;

pub use bytemuck::Pod;
pub use call::Call;
pub use device::*;
pub use dim::Dim3;
pub use half::{bf16, f16};
pub use host::*;
pub use kernel_macros::{compile_kernels, cuda_exports, export_cuda, kernel, link_cuda};
pub use math::halves::{Bf16x2, F16x2};
pub use math::narrow::{F8E4M3, F8E5M2, Tf32};
pub use param::{Arg, ArgMut, Element, Param, ParamMut};
pub use pointer::DevicePtr;
pub use report::{OutOfBounds, Panic};
pub use sim::{Violation, ViolationKind, Witness};
pub use vector::{Lane, Vector1, Vector2, Vector3, Vector4};

/// The names that most programs need.
pub mod prelude {
    pub use crate::device::prelude::*;
    pub use crate::host::prelude::*;
    pub use crate::{Pod, Vector2, Vector3, Vector4, kernel, math};
}

/// What the macros expand to. None of it is stable.
#[doc(hidden)]
pub mod __private {
    pub use crate::call::{Body, Bound, Keep, Kernel};
    pub use crate::compiler_abi::{on_device, operation, spec};
    pub use crate::device::hardware::mbarrier::Mbarriers;
    pub use crate::device::hardware::ptx::{immediate, no_simulator_body};
    pub use crate::host::statics::{Declared, Marks};
    pub use crate::math::portable_maths;
    pub use crate::param::ParamElement;
    pub use crate::registry::embed;
    pub use kernel_image::contract::abi::{Declaration, Options};
    pub use kernel_macros::__ptx as ptx;

    pub mod boundary {
        pub use crate::boundary::*;
    }
}
