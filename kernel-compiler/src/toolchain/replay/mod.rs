//! Learns dependencies' rustc commands by replaying cargo's build.
//!
//! A nested cargo runs with a shim in rustc's place, which records each command and compiles
//! nothing. Cargo names each library by a hash of its features, profile, flags and dependencies.
//! So a recorded command is right for a library of the same name, whichever cargo command gave it,
//! and a wrong guess at that command costs only time.

mod arguments;
mod guesses;
mod process;

use super::command::{RustcCommand, without_crate_variables};
use super::library::Library;
use super::record;
use crate::error::{Error, Result};
use crate::util::files::{Scratch, about, lock};
use crate::util::{jobs, store};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

static SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim"));

/// A cargo command that builds, and runs nothing.
#[derive(Clone, PartialEq)]
struct Selection {
    dir: PathBuf,
    words: Vec<String>,
}

pub struct Replays<'a> {
    current: &'a RustcCommand,
    selections: Box<dyn Iterator<Item = Selection> + 'a>,
    /// What was tried, for the error.
    tried: Vec<String>,
}

fn cargo(dir: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    without_crate_variables(cargo.current_dir(dir).stdin(Stdio::null()));
    jobs::share_with(&mut cargo);
    cargo.env("CARGO_TERM_COLOR", "never");
    cargo
}

/// What a cargo command prints, if it succeeds.
fn ask(dir: &Path, words: &[&str]) -> Option<String> {
    let output = cargo(dir).args(words).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

impl<'a> Replays<'a> {
    pub fn new(current: &'a RustcCommand) -> Self {
        let seen = std::iter::once_with(|| {
            let (dir, words) = process::outer_cargo(&current.invocation)?;
            Some(Selection { words: arguments::selection(&words, |words| ask(&dir, words))?, dir })
        });
        let guessed = std::iter::once_with(|| guesses::all(current));
        Self {
            current,
            selections: Box::new(seen.flatten().chain(guessed.flatten())),
            tried: Vec::new(),
        }
    }

    fn store(&self) -> PathBuf {
        self.current.invocation.work_root().join("commands")
    }

    /// What a replay has recorded for the latest build of `library`.
    pub fn stored(&self, library: &Library) -> Option<RustcCommand> {
        store::read(&self.store().join(&library.unit), library.stamp())
    }

    /// Replays the next selection. The error, when none is left, is about the crate `wanted`.
    pub fn run_next(&mut self, wanted: &str) -> Result<()> {
        let under_cargo =
            self.current.invocation.profile_dir().filter(|_| env::var_os("CARGO").is_some());
        let Some(profile) = under_cargo else {
            return Err(Error::environment(
                "cargo is not running this build, so kernels can call only generic and \
                        `#[inline]` functions of crates that have no kernels",
            ));
        };
        let Some(selection) = self.selections.next() else {
            return Err(Error::environment(format!(
                "no replay of cargo's build compiled `{wanted}` as this build does\n\
                 have the commands recorded: `cargo install` the package `kernel-compiler`, set \
                 RUSTC_WRAPPER=kernel-rustc-wrapper, and run `cargo clean` once\n\
                 the replays were:\n    {}",
                self.tried.join("\n    ")
            )));
        };
        let _lock = lock(&self.store())?;
        let scratch = Scratch::new(&self.store(), "replay")?;
        let complaint = replay(&selection, &profile, &scratch.0)?;
        self.tried.push(format!("cargo {}{complaint}", selection.words.join(" ")));

        let invocation = &self.current.invocation;
        let twin = RustcCommand::read(&record::file(&scratch.0, &invocation.unit()));
        let is_exact = twin.is_some_and(|twin| twin.invocation.metadata() == invocation.metadata());
        // A doctest is no unit of cargo's, so nothing more can be checked.
        self.keep(
            self.current,
            is_exact || invocation.metadata().is_none(),
            &scratch.0,
            &mut Vec::new(),
        )
    }

    /// Stores the records of all that `command` depends on. A library with no hash in its name
    /// is vouched for only by a dependent that the replay `reproduced`.
    fn keep(
        &self,
        command: &RustcCommand,
        reproduced: bool,
        records: &Path,
        seen: &mut Vec<Library>,
    ) -> Result<()> {
        for library in command.invocation.libraries() {
            if seen.contains(&library) {
                continue;
            }
            seen.push(library.clone());
            let replayed = RustcCommand::read(&record::file(records, &library.unit));
            if let Some(mut found) = replayed.filter(|_| reproduced || library.is_hashed()) {
                found.rebase(records, &library);
                store::write(&self.store().join(&library.unit), library.stamp(), &found)?;
                self.keep(&found, true, records, seen)?;
            } else if let Some(known) =
                RustcCommand::recorded(&library).or_else(|| self.stored(&library))
            {
                self.keep(&known, false, records, seen)?;
            }
        }
        Ok(())
    }
}

/// Leaves the records in `scratch`, and gives cargo's first error. Even a run that fails, as an
/// `install` of nothing does, may have recorded all that is wanted.
fn replay(selection: &Selection, profile: &Path, scratch: &Path) -> Result<String> {
    let shim = scratch.join(format!("shim{}", env::consts::EXE_SUFFIX));
    fs::write(&shim, SHIM).map_err(about(&shim))?;
    #[cfg(unix)]
    fs::set_permissions(&shim, std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .map_err(about(&shim))?;

    let mut cargo = cargo(&selection.dir);
    cargo.args(&selection.words).args(["--offline", "--target-dir"]).arg(scratch);
    if selection.words[0] == "install" {
        cargo.arg("--root").arg(scratch);
    }
    // The real build holds the lock on its own build folder, which `--config` may have named.
    let toml =
        serde_json::to_string(scratch).map_err(|error| Error::environment(error.to_string()))?;
    cargo.arg(format!("--config=build.build-dir={toml}"));
    cargo
        .env("RUSTC_WRAPPER", &shim)
        .env(record::REPLAY, scratch)
        .env(record::REAL_PROFILE, profile);
    // Under coverage the shim is instrumented too.
    cargo.env("LLVM_PROFILE_FILE", scratch.join("shim.profraw"));
    let output = cargo.output().map_err(about("cargo".as_ref()))?;
    let log = String::from_utf8_lossy(&output.stderr);
    let error = log.lines().find(|line| line.starts_with("error"));
    Ok(error.map(|line| format!(" ({line})")).unwrap_or_default())
}
