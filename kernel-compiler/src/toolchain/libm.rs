//! A private build of the `libm` that the runtime's portable maths calls.
//!
//! `libm` records no command, but any build of it will do here: only the runtime's bitcode, which
//! is compiled against this one, names its symbols. So `sin` needs no replay.

use super::bitcode::{self, Bitcode};
use super::command::RustcCommand;
use super::invocation::Invocation;
use crate::error::Result;
use crate::util::files::about;
use std::path::Path;

/// Gives the runtime's bitcode together with that of its `libm`.
pub fn with_runtime(mut runtime: RustcCommand, dir: &Path) -> Result<Bitcode> {
    let metadata = std::path::absolute(dir.join("liblibm-portable.rmeta")).map_err(about(dir))?;
    let Some(libm) = command(&runtime) else { return bitcode::generate(&runtime, dir) };
    let emit = format!("--emit=metadata={}", metadata.display());
    let libm = bitcode::generate_with(&libm, &dir.join("libm"), &[emit])?;
    runtime.invocation.replace_extern("libm", &metadata);
    let mut both = bitcode::generate(&runtime, dir)?;
    both.units.extend(libm.units);
    Ok(both)
}

/// Without the cfgs of its build script, `libm` uses none of the host's assembly.
fn command(runtime: &RustcCommand) -> Option<RustcCommand> {
    let library = runtime.invocation.libraries().find(|library| library.crate_name() == "libm")?;
    let root = library.dep_info().root.filter(|root| root.is_file())?;
    let manifest = std::fs::read_to_string(root.ancestors().nth(2)?.join("Cargo.toml")).ok()?;
    let edition = manifest.lines().find_map(|line| line.strip_prefix("edition = "))?;

    let mut words = vec![root.to_str()?, "--edition", edition.trim_matches('"'), "-O"];
    words.extend(["--crate-name=libm", "--crate-type=lib", "-Cmetadata=portable"]);
    for flag in ["--target", "--sysroot"] {
        words.extend(runtime.invocation.values(flag).flat_map(|value| [flag, value]));
    }
    let invocation = Invocation::parse(words.into_iter().map(String::from));
    Some(RustcCommand {
        dir: std::env::current_dir().ok()?,
        variables: Default::default(),
        invocation,
    })
}
