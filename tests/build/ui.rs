//! Each file of `tests/ui` fails to build, with the errors in the `.stderr` file beside it.
//!
//! `BLESS=1` writes those files anew.

use crate::project::{Project, repository};
use std::fs;

/// Each error's text, place and notes, without the excerpts and hints that rustc adds.
fn essentials(output: &str) -> String {
    let (mut kept, mut in_text) = (String::new(), false);
    for line in output.lines() {
        let trimmed = line.trim_start();
        let is_place = trimmed.starts_with("--> ");
        let is_note = trimmed.starts_with("= note:") && !trimmed.contains("originates in");
        if line.starts_with("error") || (in_text && !is_place) {
            in_text = true;
            kept += &format!("{line}\n");
        } else if (in_text && is_place) || is_note {
            in_text = false;
            kept += &format!("  {trimmed}\n");
        }
    }
    kept
}

#[test]
fn build_errors_match_their_snapshots() {
    let project = Project::new("ui", "");
    let files =
        fs::read_dir(repository().join("tests/ui")).unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<_> = files.filter(|path| path.extension().unwrap() == "rs").collect();
    assert!(!sources.is_empty());

    let mut changed = String::new();
    for source in sources {
        project.write("src/main.rs", &fs::read_to_string(&source).unwrap());
        let errors = essentials(&project.errors("build", &[]));
        let snapshot = source.with_extension("stderr");
        if std::env::var_os("BLESS").is_some() {
            fs::write(snapshot, errors).unwrap();
        } else if fs::read_to_string(&snapshot).ok().as_ref() != Some(&errors) {
            changed += &format!("{} is now:\n{errors}\n", snapshot.display());
        }
    }
    assert!(changed.is_empty(), "{changed}");
}
