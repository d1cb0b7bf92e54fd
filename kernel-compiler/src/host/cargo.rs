//! Learns the exact rustc command of each dependency.
//!
//! A symbol's name depends on a hash that cargo takes over the features, profile and dependencies
//! of its crate, and those depend on everything that the user's cargo command selected. So this
//! repeats that selection in a nested cargo, whose rustc is a script that only takes notes.

use super::invocation::Invocation;
use super::{about, entries, fresh_dir};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// The flags that change what is built, without and with a value. All others are left out.
const SWITCHES: [&str; 15] = [
    "--workspace",
    "--all",
    "--all-features",
    "--no-default-features",
    "--release",
    "-r",
    "--debug",
    "--lib",
    "--bins",
    "--examples",
    "--tests",
    "--benches",
    "--all-targets",
    "--locked",
    "--ignore-rust-version",
];
const VALUED: [&str; 24] = [
    "-p",
    "--package",
    "--exclude",
    "-F",
    "--features",
    "--profile",
    "--target",
    "--bin",
    "--example",
    "--test",
    "--bench",
    "--manifest-path",
    "--config",
    "-Z",
    "--path",
    "--git",
    "--branch",
    "--tag",
    "--rev",
    "--version",
    "--vers",
    "--registry",
    "--index",
    "--crate-type",
];
/// Flags that are left out with their values.
const SKIPPED: [&str; 6] =
    ["--target-dir", "--root", "--color", "--message-format", "-j", "--jobs"];

/// How cargo compiles one crate.
#[derive(Serialize, Deserialize)]
pub struct Recipe {
    pub dir: PathBuf,
    pub variables: BTreeMap<String, String>,
    pub invocation: Invocation,
}

/// The recipe of each crate in the build. `root` is the real build's top folder.
pub fn recipes(current: &Invocation, root: &Path, scratch: &Path) -> Result<Vec<Recipe>, String> {
    fresh_dir(scratch)?;
    let recorder = scratch.join("record.sh");
    write_script(&recorder, include_str!("record.sh")).map_err(about(&recorder))?;

    let cargo = env::var_os("CARGO").ok_or("cargo is not running this build")?;
    let mut command = Command::new(&cargo);
    let outer = outer_command().and_then(|(dir, words)| {
        Some((dir.clone(), selection(&words, |name| alias(cargo.as_ref(), &dir, name))?))
    });
    match outer {
        Some((dir, words)) if words[0] == "install" => {
            command.current_dir(dir).args(words).arg("--root").arg(scratch)
        }
        Some((dir, words)) => command.current_dir(dir).args(words),
        None => command.args(guessed_selection(current)),
    };
    command.args(["--offline", "--target-dir"]).arg(scratch).stdin(Stdio::null());

    // What cargo then sets for each crate shows as a difference.
    let mut inherited: BTreeMap<_, _> = env::vars_os().collect();
    inherited.retain(|name, _| !is_per_crate(&name.to_string_lossy()));
    for (name, value) in [
        ("RUSTC_WRAPPER", recorder.as_path()),
        ("CARGO_BUILD_BUILD_DIR", scratch),
        ("KERNEL_NESTED_ROOT", scratch),
        ("KERNEL_REAL_ROOT", root),
    ] {
        inherited.insert(name.into(), value.into());
    }
    let output = command.env_clear().envs(&inherited).output().map_err(about("cargo".as_ref()))?;

    let (from, to) = (scratch.to_string_lossy(), root.to_string_lossy());
    let read = |path: &Path| {
        let text = String::from_utf8_lossy(&fs::read(path).ok()?).replace(&*from, &to);
        Some(text.split_terminator('\0').map(String::from).collect::<Vec<_>>())
    };
    let recipe = |path: PathBuf| {
        let words = read(path.extension().filter(|&kind| kind == "words").map(|_| &path)?)?;
        let variables = read(&path.with_extension("variables"))?;
        let variables =
            variables.iter().filter_map(|line| line.split_once('=')).filter(|(name, _)| {
                !inherited.contains_key(std::ffi::OsStr::new(name)) && *name != "CARGO_MAKEFLAGS"
            });
        Some(Recipe {
            dir: words.first()?.into(),
            variables: variables.map(|(name, value)| (name.into(), value.into())).collect(),
            invocation: Invocation::parse(
                words.into_iter().skip_while(|word| word != "--crate-name"),
            ),
        })
    };
    let recipes: Vec<_> = entries(scratch).into_iter().filter_map(recipe).collect();
    // The notes hold the whole environment, which may have secrets.
    fs::remove_dir_all(scratch).map_err(about(scratch))?;
    if recipes.is_empty() {
        return Err(format!("a nested cargo failed:\n{}", String::from_utf8_lossy(&output.stderr)));
    }
    Ok(recipes)
}

fn is_per_crate(name: &str) -> bool {
    let prefixes =
        ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_CRATE_", "CARGO_BIN_", "CARGO_PRIMARY_"];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
        || matches!(name, "OUT_DIR" | "CARGO_MAKEFLAGS")
}

fn write_script(path: &Path, text: &str) -> std::io::Result<()> {
    fs::write(path, text)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}

/// The folder and arguments of the nearest cargo above this process.
fn outer_command() -> Option<(PathBuf, Vec<String>)> {
    let mut process = PathBuf::from("/proc/self");
    while fs::read_link(process.join("exe")).ok()?.file_name()? != "cargo" {
        let status = fs::read_to_string(process.join("status")).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        process = Path::new("/proc").join(parent.trim());
    }
    let line = String::from_utf8_lossy(&fs::read(process.join("cmdline")).ok()?).into_owned();
    let words = line.split_terminator('\0').skip(1).map(String::from).collect();
    Some((fs::read_link(process.join("cwd")).ok()?, words))
}

/// What `name` stands for, if it is an alias.
fn alias(cargo: &Path, dir: &Path, name: &str) -> Option<Vec<String>> {
    let list =
        Command::new(cargo).current_dir(dir).args(["--list", "--color=never"]).output().ok()?;
    String::from_utf8_lossy(&list.stdout).lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == name && words.next()? == "alias:")
            .then(|| words.map(String::from).collect())
    })
}

/// A command that builds what `words` builds, and runs, publishes and changes nothing.
fn selection(words: &[String], alias: impl Fn(&str) -> Option<Vec<String>>) -> Option<Vec<String>> {
    let mut rest: Vec<_> = words.iter().rev().cloned().collect();
    let (mut command, mut flags): (Option<&[&str]>, _) = (None, Vec::new());
    while let Some(word) = rest.pop().filter(|word| word != "--") {
        let name = word.split('=').next()?;
        let joined = VALUED.iter().any(|flag| flag.len() == 2 && word.starts_with(flag));
        if VALUED.contains(&word.as_str()) {
            flags.push(word);
            flags.extend(rest.pop_if(|value| !value.starts_with('-')));
        } else if SKIPPED.contains(&word.as_str()) {
            rest.pop();
        } else if SWITCHES.contains(&name) || VALUED.contains(&name) || joined {
            flags.push(word);
        } else if word.starts_with(['-', '+']) {
            continue;
        } else if command.is_none() {
            command = match word.as_str() {
                "build" | "run" => Some(&["build"]),
                "test" => Some(&["test", "--no-run"]),
                "bench" => Some(&["bench", "--no-run"]),
                "rustc" => Some(&["rustc"]),
                "install" => Some(&["install"]),
                other => {
                    rest.extend(alias(other)?.into_iter().rev());
                    None
                }
            };
        } else if command == Some(&["install"]) {
            flags.push(word);
        } else if words.iter().any(|word| word == "run") {
            // The rest is for the program.
            break;
        }
    }
    Some(command?.iter().map(|word| word.to_string()).chain(flags).collect())
}

/// For a build whose command can't be seen: the current package, alone.
fn guessed_selection(current: &Invocation) -> Vec<String> {
    let mut words = vec!["build".to_owned(), "--no-default-features".into()];
    let features = current.values("--cfg").filter_map(|cfg| cfg.strip_prefix("feature="));
    words.extend(features.map(|feature| format!("--features={}", feature.trim_matches('"'))));
    words.extend(current.values("--target").map(|target| format!("--target={target}")));
    words.extend(env::var("CARGO_MANIFEST_PATH").map(|path| format!("--manifest-path={path}")));
    let profile = current.profile_dir().and_then(|dir| Some(dir.file_name()?.to_str()?.to_owned()));
    words.extend(profile.filter(|name| name != "debug").map(|name| format!("--profile={name}")));
    if current.is_test() || current.out_dir().ends_with("examples") {
        words.push("--all-targets".into());
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeated(line: &str) -> Option<String> {
        let split = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        let alias = |name: &str| (name == "xtask").then(|| split("run -p xtask --"));
        selection(&split(line), alias).map(|words| words.join(" "))
    }

    #[test]
    fn the_selection_is_kept_and_nothing_else() {
        for (line, expected) in [
            ("build -q --target-dir t -j 2 --features=a,b -pdemo", "build --features=a,b -pdemo"),
            ("run --release --example histogram -- --bin x", "build --release --example histogram"),
            ("run input.txt --release", "build"),
            (
                "--config a=1 test filter --workspace --doc",
                "test --no-run --config a=1 --workspace",
            ),
            ("xtask --release", "build -p xtask"),
            ("install demo --root /usr --force --locked", "install demo --locked"),
        ] {
            assert_eq!(repeated(line).as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn a_command_with_other_effects_is_not_repeated() {
        assert_eq!(repeated("publish -p demo"), None);
    }
}
