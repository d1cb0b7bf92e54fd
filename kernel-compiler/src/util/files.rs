//! Small file operations whose errors name the file.

use crate::error::{Error, Result};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Turns an I/O error into one that names the file.
pub fn about(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::environment(format!("{}: {error}", path.display()))
}

/// Makes `dir` exist and be empty.
pub fn fresh_dir(dir: &Path) -> Result<()> {
    if dir.exists() {
        fs::remove_dir_all(dir).map_err(about(dir))?;
    }
    fs::create_dir_all(dir).map_err(about(dir))
}

/// The entries of `dir`, sorted. A folder that can't be read has none.
pub fn entries(dir: &Path) -> Vec<PathBuf> {
    let listing = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

/// Leaves a file that has not changed alone, so that `make` does too.
pub fn update(file: &Path, text: &str) -> Result<()> {
    if fs::read(file).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    file.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(file, text))
        .map_err(about(file))
}

/// Makes `dir`, and keeps other builds out of it until the result is dropped.
///
/// A network file system may have no locks, and then the result is `None`. The builds then share
/// the folder, so each must rename whole files into place, and do other work in a [`Scratch`].
pub fn lock(dir: &Path) -> Result<Option<File>> {
    fs::create_dir_all(dir).map_err(about(dir))?;
    let file = File::create(dir.join("lock")).map_err(about(dir))?;
    Ok(file.lock().is_ok().then_some(file))
}

/// An empty folder for this process alone, which is removed with its contents.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn new(parent: &Path, name: &str) -> Result<Self> {
        let dir = parent.join(format!("{name}-{}", std::process::id()));
        let dir = std::path::absolute(&dir).map_err(about(&dir))?;
        fresh_dir(&dir).map(|()| Self(dir))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}
