//! Runs rustc on a crate again, for its unoptimised bitcode.

use super::invocation::{Invocation, NESTED};
use super::{about, entries, fresh_dir};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Another run of the rustc that this code is loaded in.
pub fn rustc() -> Result<Command, String> {
    let mut command = Command::new(std::env::current_exe().map_err(about("rustc".as_ref()))?);
    // The pipes of cargo's jobserver are not inherited.
    command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").env_remove("MFLAGS");
    command.env(NESTED, "1").stdin(Stdio::null());
    Ok(command)
}

/// Compiles the crate into its own folder, `dir`. `rustc` has the crate's folder and variables.
pub fn generate(mut rustc: Command, invocation: &Invocation, dir: &Path) -> Result<(), String> {
    let out = dir.join("bitcode");
    fresh_dir(&out)?;
    rustc.args(invocation.for_bitcode(&out, &dir.join("incremental")));
    let output = rustc.output().map_err(about("rustc".as_ref()))?;
    if output.status.success() {
        return Ok(());
    }
    let (unit, log) = (invocation.unit(), String::from_utf8_lossy(&output.stderr));
    Err(format!("rustc could not compile `{unit}` to bitcode:\n{log}"))
}

/// What [`generate`] wrote: one file for each codegen unit.
pub fn read(dir: &Path) -> Result<Vec<Vec<u8>>, String> {
    let is_bitcode = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "bc");
    let files = entries(&dir.join("bitcode")).into_iter().filter(is_bitcode);
    files.map(|path| std::fs::read(&path).map_err(about(&path))).collect()
}
