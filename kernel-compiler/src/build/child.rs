//! The part of a build that runs in the child process, which has LLVM.

use super::{Outcome, image};
use crate::error::{Error, Result};
use crate::llvm::{self, LoadError};
use crate::settings::setting;
use crate::toolchain::command::RustcCommand;
use crate::toolchain::invocation::Invocation;
use crate::toolchain::{bitcode, child};
use crate::util::rustc;
use std::path::Path;

/// The child process's half of [`build`](super::build).
pub fn serve() {
    child::answer(|invocation| compile(invocation).unwrap_or_else(Outcome::failed));
}

fn compile(invocation: &Invocation) -> Result<Outcome> {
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
            return Err(Error::user(format!("KERNEL_LLVM is `{file}`, but {why}")));
        }
        (Err(LoadError::Unusable(why)), None) => {
            return Err(Error::environment(format!(
                "the LLVM of {} can't be used: {why}\nupdate kernel-runtime, or set KERNEL_LLVM",
                rustc::version()
            )));
        }
    }
    let current = RustcCommand::current(invocation)?;
    match bitcode::generate(&current, &invocation.work_dir()) {
        Ok(first) => image::build(&current, &first),
        // The outer rustc is about to report the crate's errors in full.
        Err(Error::Rejected(message)) => {
            Ok(Outcome { late_error: Some(message), ..Outcome::default() })
        }
        Err(error) => Err(error),
    }
}
