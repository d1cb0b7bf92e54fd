//! A rustc command, as one file. The macros, the wrapper and a replay all write this format.
//!
//! Only the variables that cargo sets for the one crate are kept, so no secret reaches the disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Set for rustc by the recording wrapper.
pub const WRAPPED: &str = "KERNEL_WRAPPED";
/// In a replay, the folder for the records.
pub const REPLAY: &str = "KERNEL_REPLAY";
/// In a replay, the real build's profile folder.
pub const REAL_PROFILE: &str = "KERNEL_REPLAY_OF";

/// The file for the command of `unit`.
pub fn file(dir: &Path, unit: &str) -> PathBuf {
    dir.join(format!("{unit}.command"))
}

/// The arguments of this process, with each `@file` expanded as rustc does.
pub fn arguments() -> Vec<String> {
    expand(env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()))
}

pub fn expand(words: impl Iterator<Item = String>) -> Vec<String> {
    let expand = |word: String| match word.strip_prefix('@').map(fs::read_to_string) {
        Some(Ok(file)) => file.lines().map(String::from).collect(),
        _ => vec![word],
    };
    words.flat_map(expand).collect()
}

/// What the build script with this `OUT_DIR` printed, in either of cargo's layouts.
pub fn build_script_output(out_dir: &Path) -> Option<String> {
    let read = |names: [&str; 2]| {
        let bytes = names.iter().find_map(|name| fs::read(out_dir.with_file_name(name)).ok())?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let output = read(["output", "run/stdout"])?;
    // As cargo does, for a target folder that has moved since the script ran.
    Some(match read(["root-output", "run/root-output"]).filter(|old| !old.is_empty()) {
        Some(old) => output.replace(&old, &out_dir.to_string_lossy()),
        None => output,
    })
}

/// The variables of this process that cargo and the build script set for the crate being compiled.
pub fn crate_variables() -> BTreeMap<String, String> {
    const PREFIXES: [&str; 6] = [
        "CARGO_PKG_",
        "CARGO_MANIFEST_",
        "CARGO_CRATE_",
        "CARGO_BIN_",
        "CARGO_PRIMARY_",
        "CARGO_TARGET_TMPDIR",
    ];
    let output = env::var_os("OUT_DIR").and_then(|dir| build_script_output(dir.as_ref()));
    let scripted = output.iter().flat_map(|output| output.lines()).filter_map(|line| {
        let directive = line.trim().strip_prefix("cargo:")?.trim_start_matches(':');
        Some(directive.strip_prefix("rustc-env=")?.split_once('=')?.0)
    });
    let named: Vec<_> = scripted.chain(["OUT_DIR"]).collect();
    env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| {
            named.contains(&name.as_str()) || PREFIXES.iter().any(|start| name.starts_with(start))
        })
        .collect()
}

/// Records this process's folder and variables with `arguments`: the folder, each variable, an
/// empty field and each argument, with a zero byte after each.
pub fn write(file: &Path, arguments: &[String]) -> io::Result<()> {
    let mut fields = vec![env::current_dir()?.to_string_lossy().into_owned()];
    fields.extend(crate_variables().iter().map(|(name, value)| format!("{name}={value}")));
    fields.push(String::new());
    fields.extend_from_slice(arguments);
    // A dependent crate's build may be reading it.
    let partial = file.with_extension("partial");
    fs::write(&partial, fields.join("\0") + "\0")?;
    fs::rename(partial, file)
}
