//! Runs LLVM in a child process, because a fatal error in LLVM ends the process that it is in.
//!
//! The child is rustc, expanding a hidden macro from the library that holds this code. So it needs
//! no program of our own, and it has the LLVM that wrote the bitcode.

use super::invocation::Invocation;
use crate::error::{Error, Result};
use crate::util::files::{Scratch, about};
use crate::util::rustc;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};
use std::{env, fs};

const JOB: &str = "KERNEL_CHILD_JOB";
const LOST: &str = "the macros can't find their own library";

/// The shared library that this code is in.
#[cfg(unix)]
pub fn library() -> Result<PathBuf> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;
    // SAFETY: zero is a valid `Dl_info`, and on success it names a file by a C string.
    unsafe {
        let mut info = std::mem::zeroed();
        let found = libc::dladdr(library as *const _, &mut info) != 0;
        let file = found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()));
        file.map(PathBuf::from).ok_or_else(|| Error::environment(LOST))
    }
}

/// The shared library that this code is in.
#[cfg(windows)]
pub fn library() -> Result<PathBuf> {
    use std::ffi::{OsString, c_void};
    use std::os::windows::ffi::OsStringExt;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut *mut c_void) -> i32;
        fn GetModuleFileNameW(module: *mut c_void, name: *mut u16, room: u32) -> u32;
    }
    /// `GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT`
    const FLAGS: u32 = 4 | 2;
    let (mut module, mut name) = (std::ptr::null_mut(), vec![0; 1 << 15]);
    // SAFETY: the address is in a loaded module, and `name` has the room stated.
    let len = unsafe {
        match GetModuleHandleExW(FLAGS, library as *const _, &mut module) {
            0 => 0,
            _ => GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32),
        }
    };
    (len != 0)
        .then(|| OsString::from_wide(&name[..len as usize]).into())
        .ok_or_else(|| Error::environment(LOST))
}

/// Runs a child process on `invocation`, and returns its result. `dir` is the crate's own folder.
pub fn run<R: DeserializeOwned>(invocation: &Invocation, dir: &Path) -> Result<R> {
    let scratch = Scratch::new(dir, "child")?;
    let [job, source, reply] = ["job", "child.rs", "job.reply"].map(|name| scratch.0.join(name));
    fs::write(&job, kernel_image::encode(invocation)).map_err(about(&job))?;
    fs::write(&source, "macros::__compile!();").map_err(about(&source))?;

    let mut child = rustc::command()?;
    child.arg(&source).args(["--edition=2021", "--crate-type=lib", "--emit=dep-info"]);
    child.arg("--out-dir").arg(&scratch.0).env(JOB, &job);
    child.arg(format!("--extern=macros={}", library()?.display()));
    // rustc asks LLVM for this part of the debug info, which ptxas can't read.
    child.arg("-Cllvm-args=-generate-arange-section=false");
    // A compiler that has been copied out of its toolchain is told where that is.
    child.args(invocation.values("--sysroot").flat_map(|dir| ["--sysroot", dir]));
    let output = rustc::output(&mut child)?;

    let answer = fs::read(&reply).ok().and_then(|bytes| kernel_image::decode(&bytes));
    answer.filter(|_| output.status.success()).ok_or_else(|| {
        let (status, log) = (output.status, String::from_utf8_lossy(&output.stderr));
        Error::internal(format!(
            "the process that compiles this crate's kernels stopped ({status}), under {}\n{log}",
            rustc::version()
        ))
    })
}

/// In the child: answers the job with `compile`.
pub fn answer<R: Serialize>(compile: impl FnOnce(&Invocation) -> R) {
    let job = PathBuf::from(env::var_os(JOB).expect("only the compiler expands this macro"));
    let request = fs::read(&job).expect("the parent wrote the job");
    let reply = compile(&kernel_image::decode(&request).expect("the parent wrote the job"));
    fs::write(job.with_extension("reply"), kernel_image::encode(&reply))
        .expect("the job's folder is writable");
}
