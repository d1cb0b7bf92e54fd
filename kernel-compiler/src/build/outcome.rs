//! What the macros get back from a build.

use crate::error::{Diagnostic, Error};
use kernel_image::Image;
use serde::{Deserialize, Serialize};

/// What a build gives.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// An encoded [`Image`], or nothing where rustc makes no program.
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    /// Why the build must fail.
    pub errors: Vec<Diagnostic>,
    /// Why the build must fail if rustc finds no error of its own in the crate.
    pub late_error: Option<String>,
    /// Why there is no GPU code, where the user did not ask for that.
    pub warning: Option<String>,
    /// The files whose change must rebuild the crate, such as C++ headers.
    pub inputs: Vec<String>,
    /// The crate's exports, as one module.
    pub exported_ptx: String,
    /// Their C++ header.
    pub header: String,
}

impl Outcome {
    /// The program builds, and runs its kernels on the simulator only.
    pub(super) fn unavailable(reason: &str) -> Self {
        Self { image: kernel_image::encode(&Image::Unavailable(reason)), ..Self::default() }
    }

    pub(super) fn unsupported(reason: &str) -> Self {
        Self { warning: Some(reason.into()), ..Self::unavailable(reason) }
    }

    pub(super) fn failed(error: Error) -> Self {
        let message = error.to_string();
        Self { errors: vec![Diagnostic { kernel: None, message }], ..Self::default() }
    }
}
