//! What runs in rustc's place, under `RUSTC_WRAPPER`.

use crate::record;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

/// The arguments of a run that compiles a crate, and not one of cargo's questions.
struct Compilation {
    arguments: Vec<String>,
    out_dir: PathBuf,
    /// The stem of the output files.
    unit: String,
}

impl Compilation {
    fn current() -> Option<Self> {
        let mut arguments = record::arguments();
        // The compiler comes first, after any workspace wrapper.
        arguments.drain(..arguments.iter().position(|word| word == "--crate-name")?);
        let out_dir = arguments.iter().skip_while(|word| *word != "--out-dir").nth(1)?.into();
        let suffix = arguments.iter().find_map(|word| word.strip_prefix("extra-filename="));
        let unit = format!("{}{}", arguments.get(1)?, suffix.unwrap_or_default());
        Some(Self { arguments, out_dir, unit })
    }

    fn record(&self, dir: &Path) -> io::Result<()> {
        record::write(&record::file(dir, &self.unit), &self.arguments)
    }
}

pub fn run() -> io::Result<ExitCode> {
    match (env::var_os(record::REPLAY), Compilation::current()) {
        (Some(replay), Some(compilation)) => pretend(&compilation, replay.as_ref()),
        (Some(replay), None) if env::args_os().len() == 1 => repeat_build_script(replay.as_ref()),
        (None, Some(compilation)) => {
            // A dependent crate starts while this one is still compiling. The second write dates
            // the record after rustc's own files.
            compilation.record(&compilation.out_dir)?;
            let status = forward()?;
            compilation.record(&compilation.out_dir).map(|()| status)
        }
        (_, None) => forward(),
    }
}

/// Runs the real compiler, through the wrapper in `KERNEL_RUSTC_WRAPPER` if there is one.
fn forward() -> io::Result<ExitCode> {
    let next = env::var_os("KERNEL_RUSTC_WRAPPER").filter(|next| !next.is_empty());
    let mut words = next.into_iter().chain(env::args_os().skip(1));
    let usage = || io::Error::other("set RUSTC_WRAPPER to this program, and run cargo");
    let mut rustc = Command::new(words.next().ok_or_else(usage)?);
    let status = rustc.args(words).env(record::WRAPPED, "1").status()?;
    let code =
        status.code().ok_or_else(|| io::Error::other(format!("rustc ended with {status}")))?;
    Ok(u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from))
}

/// Records a replay's command and compiles nothing. This program stands in for each build script.
fn pretend(compilation: &Compilation, replay: &Path) -> io::Result<ExitCode> {
    let Compilation { unit, out_dir, .. } = compilation;
    if unit.starts_with("build_script_") {
        let script = out_dir.join(format!("{unit}{}", env::consts::EXE_SUFFIX));
        fs::copy(env::current_exe()?, script)?;
    }
    compilation.record(replay).map(|()| ExitCode::SUCCESS)
}

/// Prints what the real build's script printed. One that never ran there is no part of that build.
fn repeat_build_script(replay: &Path) -> io::Result<ExitCode> {
    let [out_dir, profile] =
        ["OUT_DIR", record::REAL_PROFILE].map(|name| env::var_os(name).unwrap_or_default());
    let within = Path::new(&out_dir).strip_prefix(replay).map_err(io::Error::other)?;
    let mut roots = Path::new(&profile).ancestors().skip(1);
    let output = roots.find_map(|root| record::build_script_output(&root.join(within)));
    print!("{}", output.unwrap_or_default());
    Ok(ExitCode::SUCCESS)
}
