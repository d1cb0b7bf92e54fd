//! Writes that replace a file only once they are complete.

use crate::error::Error;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use tempfile::TempPath;

pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Makes an [`Error::File`] of a cause.
pub(super) fn at<C: Into<Cause>>(path: &Path) -> impl Fn(C) -> Error {
    move |cause| Error::File { path: path.into(), cause: cause.into() }
}

/// A temporary file beside its destination. Dropping it removes that file.
#[derive(Debug)]
pub(super) struct Replacement {
    /// `None` for a pipe or a device, which is written directly.
    temporary: Option<TempPath>,
    destination: PathBuf,
}

impl Replacement {
    /// Like `File::create`, it follows links, keeps an old file's permissions, and fails if that is
    /// read-only.
    pub fn new(path: &Path) -> io::Result<(Self, File)> {
        let (destination, permissions) = match File::options().write(true).open(path) {
            Ok(old) if !old.metadata()?.is_file() => {
                return Ok((Self { temporary: None, destination: path.into() }, old));
            }
            Ok(old) => (fs::canonicalize(path)?, Some(old.metadata()?.permissions())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                (std::path::absolute(path)?, None)
            }
            Err(error) => return Err(error),
        };
        let folder = destination.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let (file, temporary) =
            tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?.into_parts();
        permissions.map(|permissions| file.set_permissions(permissions)).transpose()?;
        Ok((Self { temporary: Some(temporary), destination }, file))
    }

    /// Moves the file into place, once its contents are on the disk.
    pub fn commit(self, file: File) -> io::Result<()> {
        let Some(temporary) = self.temporary else { return Ok(()) };
        file.sync_all()?;
        drop(file);
        Ok(temporary.persist(self.destination)?)
    }
}
