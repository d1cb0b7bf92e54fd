//! Each file of `tests/ui` fails to build, with the errors in the `.stderr` file beside it.
//!
//! `BLESS=1` writes those files anew.

use crate::project::{Project, repository};
use std::fs;

#[test]
fn build_errors_match_their_snapshots() {
    let project = Project::new("ui", "");
    let files = fs::read_dir(repository().join("tests/ui")).unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<_> = files.filter(|path| path.extension().unwrap() == "rs").collect();
    assert!(!sources.is_empty());

    let mut changed = String::new();
    for source in sources {
        project.write("src/main.rs", &fs::read_to_string(&source).unwrap());
        let errors = project.errors("build", &[]).replace(repository().to_str().unwrap(), "$REPOSITORY");
        let snapshot = source.with_extension("stderr");
        if std::env::var_os("BLESS").is_some() {
            fs::write(snapshot, errors).unwrap();
        } else if fs::read_to_string(&snapshot).ok().as_ref() != Some(&errors) {
            changed += &format!("{} is now:\n{errors}\n", snapshot.display());
        }
    }
    assert!(changed.is_empty(), "{changed}");
}
