//! Compiles the kernels of a Rust crate to PTX, from inside a procedural macro.
//!
//! rustc compiles the crate a second time, to the host's LLVM bitcode (`toolchain`). A child
//! process gathers what the kernels reach, from the crate and its dependencies (`link`), and takes
//! each kernel through the phases in `pipeline`. `build` runs all of that, and caches the results.
//!
//! This crate serves `kernel-macros`. Its API is not stable.

// Each module imports only those before it.
// Layers: error, util, settings, names, llvm, ir, toolchain, cuda, ptx, ffi, link, passes, codegen, pipeline, build

mod build;
mod codegen;
mod cuda;
mod error;
mod ffi;
mod ir;
mod link;
mod llvm;
mod names;
mod passes;
mod pipeline;
mod ptx;
mod settings;
mod toolchain;
mod util;

pub use build::{Outcome, build, record, serve};
pub use error::{Declared, Diagnostic};
pub use settings::SETTINGS;
pub use toolchain::invocation::Invocation;
pub use util::rustc::NESTED;
