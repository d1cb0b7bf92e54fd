//! The compiler that has loaded this code.

use super::files::about;
use super::jobs;
use crate::error::Result;
use std::process::{Command, Output, Stdio};

/// Set in each rustc that this crate starts, so that the macros there compile nothing.
pub const NESTED: &str = "KERNEL_NESTED_BUILD";

/// Another run of this compiler.
pub fn command() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().map_err(about("rustc".as_ref()))?);
    jobs::share_with(&mut command);
    command.env(NESTED, "1").stdin(Stdio::null());
    Ok(command)
}

pub fn output(command: &mut Command) -> Result<Output> {
    command.output().map_err(about(command.get_program().as_ref()))
}

/// The first line of `-vV`, such as `rustc 1.95.0 (59807616e 2026-04-14)`.
pub fn version() -> String {
    let output = command().and_then(|mut rustc| output(rustc.arg("-vV")));
    let text = output.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&text).lines().next().unwrap_or_default().into()
}

/// Whether this process is rustc under any name, or a driver around it. rustdoc is not.
pub fn is_running() -> bool {
    let exe = std::env::current_exe().unwrap_or_default();
    exe.file_stem() == Some("rustc".as_ref()) || version().starts_with("rustc ")
}
