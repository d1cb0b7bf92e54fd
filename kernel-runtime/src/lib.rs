//! NVIDIA GPU kernels as ordinary Rust functions.

extern crate self as kernel_runtime;

mod call;
mod device;
mod dim;
mod host;
mod lower;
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
pub use kernel_macros::{compile_kernels, kernel};
pub use math::halves::{Bf16x2, F16x2};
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
    pub use crate::host::statics::{Declared, Marks};
    pub use crate::lower::{on_device, operation};
    pub use crate::math::portable_maths;
    pub use crate::registry::embed;
    pub use kernel_image::abi::{Declaration, Options};
}
