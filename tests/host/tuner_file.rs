//! A tuner's file, as crashes and editors leave it.

use kernel_runtime::{Device, Tuner};
use kernel_tests::Outcome;
use std::fs;
use std::path::Path;

/// As 841db93 writes it.
fn line(index: usize, label: &str) -> String {
    format!("{index} (\"simulator\", 90, 4, {label:?}, \"[10, 20, 30]\")")
}

/// The candidate that the file has for `label`. If it has none, one is tuned and added.
fn stored(path: &Path, label: &str) -> Result<Option<u32>, kernel_runtime::Error> {
    let mut was_tuned = false;
    let best = Tuner::with_file(path)?.best(&Device::simulator(), label, &[10, 20, 30], |_| {
        was_tuned = true;
        Ok(())
    })?;
    Ok((!was_tuned).then_some(*best))
}

#[test]
fn a_last_line_may_be_cut_anywhere() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, last) = (folder.path().join("tuned"), line(2, "größe \"a\")"));
    for len in 0..=last.len() {
        fs::write(&path, [line(1, "first").as_bytes(), b"\n", &last.as_bytes()[..len]].concat())?;
        assert_eq!(stored(&path, "new")?, None);
        assert!(stored(&path, "new")?.is_some(), "the result was lost behind {len} bytes");
        assert_eq!(stored(&path, "first")?, Some(20));
        assert_eq!(stored(&path, "größe \"a\")")?, (len == last.len()).then_some(30));
    }
    Ok(())
}

#[test]
fn joined_lines_and_an_editors_marks_lose_nothing() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, [a, b, c]) =
        (folder.path().join("tuned"), [line(0, "a"), line(1, "b"), line(2, "c")]);
    fs::write(&path, format!("\u{feff}{a}{b}\r\n\r\n 1 (\"simul{a}\n\t{c} "))?;
    assert_eq!(
        [stored(&path, "a")?, stored(&path, "b")?, stored(&path, "c")?],
        [10, 20, 30].map(Some)
    );
    Ok(())
}
