//! The compiler's dealings with rustc, cargo and the CUDA toolkit.

pub mod bitcode;
pub mod cargo;
pub mod child;
pub mod dependencies;
pub mod invocation;
pub mod nvidia;
pub mod toolkit;

use std::path::Path;

/// Turns an I/O error into a message that names the file.
pub fn about(path: &Path) -> impl Fn(std::io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}

/// Makes `dir` exist and be empty.
pub fn fresh_dir(dir: &Path) -> Result<(), String> {
    if dir.exists() {
        std::fs::remove_dir_all(dir).map_err(about(dir))?;
    }
    std::fs::create_dir_all(dir).map_err(about(dir))
}

/// The entries of `dir`, sorted. A folder that can't be read has none.
pub fn entries(dir: &Path) -> Vec<std::path::PathBuf> {
    let listing = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Keeps other builds out of `dir` until the result is dropped.
pub fn lock(dir: &Path) -> Result<std::fs::File, String> {
    std::fs::create_dir_all(dir).map_err(about(dir))?;
    let file = std::fs::File::create(dir.join("lock")).map_err(about(dir))?;
    file.lock().map_err(about(dir))?;
    Ok(file)
}
