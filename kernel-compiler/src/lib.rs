//! Compiles the kernels of a Rust crate to PTX, from inside a procedural macro.
//!
//! rustc compiles the crate a second time, to the host's LLVM bitcode (`toolchain`). A child
//! process gathers what the kernels reach, from the crate and its dependencies (`program`), and takes
//! each kernel through the stages in `kernel`.
//!
//! This crate serves `kernel-macros`. Its API is not stable.

mod batch;
mod cache;
mod cuda;
mod dump;
mod fingerprint;
mod graph;
mod kernel;
mod llvm;
mod names;
mod program;
mod ptx;
mod settings;
mod snapshot;
mod toolchain;

pub use settings::SETTINGS;
pub use toolchain::invocation::Invocation;
pub use toolchain::rustc::NESTED;

use kernel_image::Image;
use llvm::LoadError;
use serde::{Deserialize, Serialize};
use settings::{Archs, setting};
use std::path::Path;
use toolchain::command::{self, RustcCommand};
use toolchain::{bitcode, child, files, rustc};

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

    fn unsupported(reason: &str) -> Self {
        Self { warning: Some(reason.into()), ..Self::unavailable(reason) }
    }

    fn failed(message: String) -> Self {
        Self { errors: vec![Diagnostic { kernel: None, message }], ..Self::default() }
    }
}

/// Whether this process is the build's own rustc, on its way to machine code. Clippy, rustdoc and
/// rust-analyzer expand macros too.
fn is_real_build(invocation: &Invocation) -> bool {
    invocation.makes_code() && std::env::var_os(NESTED).is_none() && rustc::is_running()
}

/// Records the command of the library that this process is compiling, so that kernels in other
/// crates can call its functions with no replay of the build.
pub fn record(invocation: &Invocation) -> Outcome {
    let record = || {
        if invocation.lists_inputs() {
            return defeat_compiler_cache(invocation);
        }
        if invocation.is_library() && is_real_build(invocation) {
            command::record_current(invocation)?;
        }
        Ok(Outcome::default())
    };
    record().unwrap_or_else(Outcome::failed)
}

/// A cache such as sccache can't see all that the compiler reads and writes. An input that is new
/// each time makes it run rustc.
fn defeat_compiler_cache(invocation: &Invocation) -> Result<Outcome, String> {
    let file = invocation.work_root().join(invocation.unit()).join("nonce");
    files::update(&file, &format!("{:?}", std::time::SystemTime::now()))?;
    let file = std::path::absolute(&file).map_err(files::about(&file))?;
    Ok(Outcome { inputs: vec![file.display().to_string()], ..Outcome::default() })
}

/// Compiles the kernels of the crate that this process is compiling.
pub fn build(invocation: &Invocation) -> Outcome {
    let recorded = record(invocation);
    if !recorded.errors.is_empty() || !is_real_build(invocation) {
        return recorded;
    }
    let compile = || match Archs::requested()? {
        Archs::SimulatorOnly => Ok(Outcome::unavailable("it was built with KERNEL_ARCH=sim")),
        _ if invocation.reads_stdin() => Ok(Outcome::unsupported(
            "its source came on standard input, as a standalone doctest's does",
        )),
        _ => {
            let dir = invocation.work_dir();
            let _lock = files::lock(&dir)?;
            child::run(invocation, &dir)
        }
    };
    compile().unwrap_or_else(Outcome::failed)
}

/// The child process's half of [`build`].
pub fn serve() {
    child::answer(|invocation| compile(invocation).unwrap_or_else(Outcome::failed));
}

fn compile(invocation: &Invocation) -> Result<Outcome, String> {
    let file = setting("KERNEL_LLVM");
    match (llvm::load(file.as_deref().map(Path::new)), &file) {
        (Ok(()), _) => {}
        (Err(LoadError::NotExposed), _) => {
            return Ok(Outcome::unsupported(&format!(
                "{} does not expose an LLVM with the NVPTX back end; set KERNEL_LLVM to a shared \
                 library of LLVM that is no older than the one that `rustc -vV` names",
                rustc::version()
            )));
        }
        (Err(LoadError::Unusable(why)), Some(file)) => {
            return Err(format!("KERNEL_LLVM is `{file}`, but {why}"));
        }
        (Err(LoadError::Unusable(why)), None) => {
            return Err(format!(
                "the LLVM of {} can't be used: {why}\nupdate kernel-runtime, or set KERNEL_LLVM",
                rustc::version()
            ));
        }
    }
    let current = RustcCommand::current(invocation)?;
    match bitcode::generate(&current, &invocation.work_dir()) {
        Ok(first) => batch::compile(&current, &first),
        // The run that this is part of is about to report the crate's errors in full.
        Err(failure) if failure.is_rejection => {
            Ok(Outcome { late_error: Some(failure.to_string()), ..Outcome::default() })
        }
        Err(failure) => Err(failure.to_string()),
    }
}

/// Names the toolchain, for an error that a newer one may have caused.
fn versions() -> String {
    let [major, minor, patch] = llvm::version();
    let ours = env!("CARGO_PKG_VERSION");
    format!(
        "this is kernel-runtime {ours}, with {} and LLVM {major}.{minor}.{patch}",
        rustc::version()
    )
}
