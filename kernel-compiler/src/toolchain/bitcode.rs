//! Runs rustc on a crate again, for its unoptimised bitcode.

use super::command::RustcCommand;
use crate::error::{Error, Result};
use crate::util::files::{Scratch, about, entries, fresh_dir, lock};
use crate::util::{rustc, store};
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// One module for each codegen unit.
pub struct Bitcode {
    pub units: Vec<serde_bytes::ByteBuf>,
    /// When rustc ended, as the time since the Unix epoch.
    ended: Duration,
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Compiles the crate. `dir` is its own folder, for rustc's incremental state.
pub fn generate(command: &RustcCommand, dir: &Path) -> Result<Bitcode> {
    if command.invocation.is_incremental() {
        // With this flag an inline function has one copy, and not one in each unit that calls it,
        // so an edit changes few units. But a constant in dead code may now fail to evaluate.
        match generate_with(command, dir, &["-Clink-dead-code".into()]) {
            Err(failure)
                if ["E0080", "recursion limit"]
                    .iter()
                    .any(|it| failure.to_string().contains(it)) => {}
            result => return result,
        }
    }
    generate_with(command, dir, &[])
}

/// Like [`generate`], with `more` arguments.
pub fn generate_with(command: &RustcCommand, dir: &Path, more: &[String]) -> Result<Bitcode> {
    // The state holds only for one output folder, so that has a fixed name where it can be locked.
    let dir = std::path::absolute(dir.join("rustc")).map_err(about(dir))?;
    let guard = lock(&dir)?;
    let private = guard.is_none().then(|| Scratch::new(&dir, "private")).transpose()?;
    let dir = private.as_ref().map_or(&dir, |private| &private.0);
    // rustc trusts that state blindly, so it is dropped if anything else has touched it.
    let (incremental, seal) = (dir.join("incremental"), dir.join("incremental.seal"));
    if store::read::<()>(&seal, store::stamp(&incremental)).is_none() {
        fresh_dir(&incremental)?;
    }
    let out = Scratch(dir.join("bitcode"));
    fresh_dir(&out.0)?;
    let arguments = [&command.invocation.for_bitcode(&out.0, &incremental), more].concat();
    // Windows limits the length of a command line.
    let file = out.0.join("arguments");
    fs::write(&file, arguments.join("\n")).map_err(about(&file))?;
    let output = rustc::output(command.rustc()?.arg(format!("@{}", file.display())))?;

    let is_rejection = output.status.code() == Some(1);
    if output.status.success() || is_rejection {
        store::write(&seal, store::stamp(&incremental), &())?;
    } else {
        fresh_dir(&incremental)?;
    }
    let files = entries(&out.0).into_iter();
    let files = files.filter(|file| file.extension().is_some_and(|kind| kind == "bc"));
    let units = files.map(|file| fs::read(&file).map(Into::into).map_err(about(&file)));
    let units = units.collect::<Result<Vec<_>, _>>()?;
    if output.status.success() && !units.is_empty() {
        return Ok(Bitcode { units, ended: now() });
    }
    let (name, status) = (command.invocation.crate_name(), output.status);
    let log = String::from_utf8_lossy(&output.stderr);
    let message =
        format!("the run of rustc that compiles `{name}` for the GPU failed ({status})\n{log}");
    let message = message.trim_end().to_owned();
    Err(if is_rejection { Error::Rejected(message) } else { Error::Environment(message) })
}

/// Compiles the crate once more, and gives the bitcode if it differs from the `first`. Then a macro
/// expands differently from run to run.
pub fn regenerate(command: &RustcCommand, dir: &Path, first: &Bitcode) -> Result<Option<Bitcode>> {
    if !command.invocation.may_use_foreign_macros() {
        return Ok(None);
    }
    // A macro that reads the clock must see another second.
    let next_second = Duration::from_secs(first.ended.as_secs() + 1);
    std::thread::sleep(next_second.saturating_sub(now()).min(Duration::from_secs(1)));
    Ok(Some(generate(command, dir)?).filter(|second| second.units != first.units))
}
