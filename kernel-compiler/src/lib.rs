//! Compiles the kernels of a Rust crate to PTX, from inside a procedural macro.
//!
//! rustc compiles the crate a second time, to the host's LLVM bitcode (`host`). A child process
//! then gathers what the kernels reach, from the crate and its dependencies (`program`), and takes
//! each kernel through the stages in `kernel`.
//!
//! This crate serves `kernel-macros`. Its API is not stable.

mod batch;
mod host;
mod kernel;
mod llvm;
mod names;
mod program;
mod ptx;

pub use host::invocation::Invocation;

use kernel_image::Image;
use serde::{Deserialize, Serialize};

/// The environment variables that change the result of a build.
pub const SETTINGS: [&str; 7] = [
    "KERNEL_DUMP",
    "KERNEL_LIBDEVICE",
    "KERNEL_CUBIN",
    "KERNEL_NVRTC",
    "KERNEL_EXPORT",
    "CUDA_HOME",
    "CUDA_PATH",
];

/// What a build gives.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// An encoded [`Image`], or nothing where rustc makes no program.
    pub image: Vec<u8>,
    /// Why the build must fail.
    pub errors: Vec<Diagnostic>,
    /// The C++ headers that the build read.
    pub inputs: Vec<String>,
    /// The crate's exports, as one module.
    pub exported_ptx: String,
    /// Their C++ header.
    pub header: String,
}

/// A build error.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// The kernel at fault, if it is one kernel.
    pub kernel: Option<Declared>,
    /// What is wrong and what to do.
    pub message: String,
}

/// Where a kernel is written.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    /// The function's name.
    pub name: String,
    /// The source file.
    pub file: String,
    /// The line of the name.
    pub line: u32,
    /// The crate, as [`Invocation::unit`] gives it.
    pub unit: String,
}

impl Outcome {
    /// The program builds, and runs its kernels on the simulator only.
    fn unavailable(reason: &str) -> Self {
        Self { image: kernel_image::encode(&Image::Unavailable(reason)), ..Self::default() }
    }

    fn failed(message: String) -> Self {
        Self { errors: vec![Diagnostic { kernel: None, message }], ..Self::default() }
    }
}

/// Compiles the kernels of the crate that this process is compiling.
pub fn build(invocation: &Invocation) -> Outcome {
    // Clippy, rustdoc and rust-analyzer expand macros in programs of their own.
    let in_rustc =
        std::env::current_exe().is_ok_and(|exe| exe.file_stem() == Some("rustc".as_ref()));
    if !in_rustc || !invocation.makes_code() || std::env::var_os(host::invocation::NESTED).is_some()
    {
        return Outcome::default();
    }
    if invocation.reads_stdin() {
        return Outcome::unavailable(
            "its source came on standard input, as a standalone doctest's does",
        );
    }
    let Some(library) = host::child::library() else {
        return Outcome::unavailable(
            "the compiler can't reach rustc's LLVM on this operating system",
        );
    };
    let dir = invocation.work_dir();
    let compile = || {
        let _lock = host::lock(&dir)?;
        // If the user's code has an error, the run that we are part of is about to report it.
        if let Err(reason) = host::bitcode::generate(host::bitcode::rustc()?, invocation, &dir) {
            return Ok(Outcome::unavailable(&reason));
        }
        host::child::run(&library, invocation, &dir)
    };
    compile().unwrap_or_else(Outcome::failed)
}

/// The child process's half of [`build`].
pub fn serve() {
    host::child::answer(|invocation| match llvm::load() {
        Ok(()) => batch::compile(invocation).unwrap_or_else(Outcome::failed),
        Err(reason) => Outcome::unavailable(&reason),
    });
}
