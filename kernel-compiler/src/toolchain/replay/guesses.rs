//! The cargo commands that may have started a build whose own command can't be seen.

use super::{Selection, ask};
use crate::toolchain::command::RustcCommand;
use serde::Deserialize;
use std::env;
use std::path::{Path, PathBuf};

/// Each replay takes a moment, and a build that fails should say so soon.
const MAX_GUESSES: usize = 24;

#[derive(Deserialize)]
struct Workspace {
    workspace_root: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
}

/// The likeliest come first.
pub fn all(current: &RustcCommand) -> Vec<Selection> {
    let invocation = &current.invocation;
    let profile_dir = invocation.profile_dir().unwrap_or_default();
    let mut common =
        Vec::from_iter(invocation.values("--target").map(|it| format!("--target={it}")));
    let profile = profile_dir.file_name().filter(|&name| name != "debug");
    common.extend(profile.map(|name| format!("--profile={}", name.display())));

    let features = invocation.values("--cfg").filter_map(|cfg| cfg.strip_prefix("feature="));
    let features = Vec::from_iter(features.map(|feature| feature.trim_matches('"'))).join(",");
    let manifest = env::var_os("CARGO_MANIFEST_PATH").map(PathBuf::from);
    let mut commands: [&[&str]; 2] = [&["build"], &["test", "--no-run"]];
    if invocation.has_dev_dependencies() {
        commands.reverse();
    }

    // A registry's crate is compiled in its own folder, which says nothing of the workspace.
    let shell = env::var_os("PWD").map(PathBuf::from);
    let starts = [current.dir.clone(), profile_dir.clone()].into_iter().chain(shell);
    let (mut roots, mut guesses) = (Vec::new(), Vec::new());
    for Workspace { workspace_root, packages } in starts.filter_map(|dir| workspace(&dir)) {
        if roots.contains(&workspace_root) {
            continue;
        }
        let (own, others): (Vec<_>, Vec<_>) =
            packages.iter().partition(|package| Some(&package.manifest_path) == manifest.as_ref());
        let alone = |package: &Package| format!("--package={}", package.name);
        let mut scopes = Vec::new();
        for package in own {
            scopes.push(vec![
                alone(package),
                "--no-default-features".into(),
                format!("--features={features}"),
            ]);
            scopes.push(vec![
                "--workspace".into(),
                format!("--features={}", qualified(package, &features)),
            ]);
        }
        scopes.extend([vec![], vec!["--workspace".into(), "--all-features".into()]]);
        scopes.extend(others.into_iter().map(|package| vec![alone(package)]));
        for (rank, scope) in scopes.iter().enumerate() {
            for command in commands {
                let command = command.iter().map(|word| word.to_string());
                // A guess must not change the lock file.
                let words =
                    command.chain(["--locked".into()]).chain(scope.clone()).chain(common.clone());
                guesses.push((
                    rank,
                    Selection { dir: workspace_root.clone(), words: words.collect() },
                ));
            }
        }
        roots.push(workspace_root);
    }
    guesses.sort_by_key(|&(rank, _)| rank);
    guesses.into_iter().map(|(_, selection)| selection).take(MAX_GUESSES).collect()
}

/// `app/a,app/b` for the features `a,b`.
fn qualified(package: &Package, features: &str) -> String {
    let features =
        features.split_terminator(',').map(|feature| format!("{}/{feature}", package.name));
    Vec::from_iter(features).join(",")
}

fn workspace(dir: &Path) -> Option<Workspace> {
    serde_json::from_str(&ask(dir, &["metadata", "--no-deps", "--offline", "--format-version=1"])?)
        .ok()
}
