//! `kernel-rustc-wrapper`: records each crate's rustc command beside the crate's output, for builds
//! whose cargo command can't be replayed.

mod record;
mod shim;

fn main() -> std::io::Result<std::process::ExitCode> {
    shim::run()
}
