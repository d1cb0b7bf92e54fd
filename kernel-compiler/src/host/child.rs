//! Runs LLVM in a child process, because a fatal error in LLVM ends the process that it is in.
//!
//! The child is rustc, expanding a hidden macro from the library that holds this code. So it needs
//! no program of our own, and it has the LLVM that wrote the bitcode.

use super::invocation::Invocation;
use super::{about, bitcode};
use crate::Outcome;
use std::path::{Path, PathBuf};
use std::{env, fs};

const JOB: &str = "KERNEL_CHILD_JOB";

/// The shared library that this code is in.
#[cfg(unix)]
pub fn library() -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    // SAFETY: zero is a valid `Dl_info`, and on success it names a file by a C string.
    unsafe {
        let mut info = std::mem::zeroed();
        let found = libc::dladdr(library as *const _, &mut info) != 0;
        found.then(|| {
            std::ffi::OsStr::from_bytes(std::ffi::CStr::from_ptr(info.dli_fname).to_bytes()).into()
        })
    }
}

#[cfg(not(unix))]
pub fn library() -> Option<PathBuf> {
    None
}

/// Has a child compile the bitcode in `dir`.
pub fn run(library: &Path, invocation: &Invocation, dir: &Path) -> Result<Outcome, String> {
    let (job, source) = (dir.join("job"), dir.join("child.rs"));
    fs::write(&job, kernel_image::encode(invocation)).map_err(about(&job))?;
    fs::write(&source, "macros::__compile!();").map_err(about(&source))?;

    let mut rustc = bitcode::rustc()?;
    rustc
        .arg(&source)
        .args(["--edition=2021", "--crate-type=lib", "--emit=dep-info", "--out-dir"])
        .arg(dir);
    rustc.arg(format!("--extern=macros={}", library.display())).env(JOB, &job);
    // rustc asks LLVM for this part of the debug info, which ptxas can't read.
    rustc.arg("-Cllvm-args=-generate-arange-section=false");
    let output = rustc.output().map_err(about("rustc".as_ref()))?;

    let reply = fs::read(&job).map_err(about(&job))?;
    kernel_image::decode(&reply).filter(|_| output.status.success()).ok_or_else(|| {
        let log = String::from_utf8_lossy(&output.stderr);
        format!("LLVM stopped while it compiled this crate's kernels ({}):\n{log}", output.status)
    })
}

/// In the child: answers the job with `compile`.
pub fn answer(compile: impl FnOnce(&Invocation) -> Outcome) {
    let job = env::var_os(JOB).expect("only the compiler expands this macro");
    let request = fs::read(&job).expect("the parent wrote the job");
    let outcome = compile(&kernel_image::decode(&request).expect("the parent wrote the job"));
    fs::write(&job, kernel_image::encode(&outcome)).expect("the job's file is writable");
}
