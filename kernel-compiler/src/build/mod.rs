//! The build of one crate's kernels, from the macro's request to the embedded image.
//!
//! [`build`] runs in the user's rustc and starts a child process, in which [`serve`] does the work.

mod cache;
mod child;
mod cubins;
mod determinism;
mod dump;
mod fingerprint;
mod image;
mod kernels;
mod outcome;
mod snapshot;
mod unit;

pub use child::serve;
pub use outcome::Outcome;

use crate::error::Result;
use crate::settings::Archs;
use crate::toolchain::invocation::Invocation;
use crate::toolchain::{self, command};
use crate::util::files;
use crate::util::rustc::{self, NESTED};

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
fn defeat_compiler_cache(invocation: &Invocation) -> Result<Outcome> {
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
            toolchain::child::run(invocation, &dir)
        }
    };
    compile().unwrap_or_else(Outcome::failed)
}
