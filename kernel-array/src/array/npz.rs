//! NumPy's archives: ZIP files of `.npy` files.

use super::file::{Cause, Replacement, at};
use super::npy::{convert, parse};
use super::{Array, ArrayBase};
use crate::bits::Item;
use crate::error::{Result, bail};
use crate::number::Cast;
use crate::storage::Data;
use kernel_runtime::Stream;
use ndarray::Dimension;
use ndarray_npy::{ReadableElement, WritableElement, WriteNpyExt};
use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, BufWriter, Read};
use std::path::{Path, PathBuf};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

const EXTENSION: &str = ".npy";

/// Reads the arrays of a `.npz` file, as NumPy's `savez` and `savez_compressed` write them.
#[derive(Debug)]
#[doc(alias("load", "NpzFile"))]
pub struct NpzReader {
    path: PathBuf,
    archive: ZipArchive<BufReader<File>>,
    names: Vec<String>,
}

impl NpzReader {
    /// Reads the file's list of arrays.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if the file can't be read, or is not a ZIP file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = BufReader::new(File::open(path).map_err(at(path))?);
        let archive = ZipArchive::new(file).map_err(at(path))?;
        let mut names = Vec::new();
        for name in archive.file_names() {
            let name = name.map_err(at(path))?;
            names.push(name.strip_suffix(EXTENSION).unwrap_or(&name).into());
        }
        Ok(Self { path: path.into(), archive, names })
    }

    /// The arrays' names, in the file's order. NumPy calls those without a name `arr_0`, `arr_1` and
    /// so on.
    #[doc(alias = "files")]
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Reads one array, like [`Array::read_npy`].
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if there is no such array, it is damaged, or it has another
    /// element type or number of axes.
    pub fn by_name<T: Item + ReadableElement, D: Dimension>(
        &mut self,
        stream: &Stream,
        name: &str,
    ) -> Result<Array<T, D>> {
        Array::from_ndarray(stream, &self.read(name, parse)?)
    }

    /// Reads one array and converts its elements, like [`Array::read_npy_as`].
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if there is no such array, it is damaged, its elements are
    /// not real numbers, or it has another number of axes.
    pub fn by_name_as<T: Item, D: Dimension>(
        &mut self,
        stream: &Stream,
        name: &str,
    ) -> Result<Array<T, D>>
    where
        f64: Cast<T>,
        i64: Cast<T>,
        u64: Cast<T>,
    {
        Array::from_ndarray(stream, &self.read(name, convert)?)
    }

    fn read<A>(
        &mut self,
        name: &str,
        decode: fn(&[u8]) -> std::result::Result<A, Cause>,
    ) -> Result<A> {
        let find = |name: &str| self.archive.index_for_name(name);
        let Some(index) = find(&format!("{name}{EXTENSION}")).or_else(|| find(name)) else {
            return Err(at(&self.path)(format!("it has no array `{name}`, only {:?}", self.names)));
        };
        let mut read = || {
            // Reading to the end checks the CRC, and trusts no size that the file claims.
            let mut bytes = Vec::new();
            self.archive.by_index(index)?.read_to_end(&mut bytes)?;
            decode(&bytes)
        };
        read().map_err(|cause| at(&self.path)(format!("array `{name}`: {cause}")))
    }
}

/// Writes a `.npz` file, which NumPy's `load` reads.
///
/// The arrays go to a temporary file, and [`finish`](Self::finish) moves that into place. Until then
/// an old file stays as it was.
#[derive(Debug)]
#[doc(alias("savez", "savez_compressed"))]
#[must_use = "the file appears only when `finish` is called"]
pub struct NpzWriter {
    path: PathBuf,
    archive: ZipWriter<BufWriter<File>>,
    replacement: Replacement,
    method: CompressionMethod,
    names: HashSet<String>,
    /// Whether an array was written only in part.
    is_damaged: bool,
}

impl NpzWriter {
    /// Starts a file whose arrays are stored as they are.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if the file or its folder can't be written.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::with_method(path.as_ref(), CompressionMethod::Stored)
    }

    /// Starts a file whose arrays are compressed with Deflate.
    ///
    /// # Errors
    ///
    /// As for [`create`](Self::create).
    pub fn create_compressed(path: impl AsRef<Path>) -> Result<Self> {
        Self::with_method(path.as_ref(), CompressionMethod::Deflated)
    }

    fn with_method(path: &Path, method: CompressionMethod) -> Result<Self> {
        let (replacement, file) = Replacement::new(path).map_err(at(path))?;
        let (archive, names) = (ZipWriter::new(BufWriter::new(file)), HashSet::new());
        Ok(Self { path: path.into(), archive, replacement, method, names, is_damaged: false })
    }

    /// Waits for the elements of `array`, and writes them under `name`.
    ///
    /// # Errors
    ///
    /// If the name is taken. [`Error::File`](crate::Error::File) if the write fails, and then
    /// [`finish`](Self::finish) fails too.
    pub fn add_array<T: Item + WritableElement, D: Dimension>(
        &mut self,
        name: &str,
        array: &ArrayBase<T, D, impl Data>,
    ) -> Result<()> {
        if self.names.contains(name) {
            bail!("{} already has an array `{name}`", self.path.display());
        }
        let array = array.to_savable()?;
        // As in NumPy, every entry has ZIP64's sizes, so it may pass 4 GiB.
        let options = SimpleFileOptions::default().compression_method(self.method).large_file(true);
        let was_damaged = std::mem::replace(&mut self.is_damaged, true);
        self.archive.start_file(format!("{name}{EXTENSION}"), options).map_err(at(&self.path))?;
        array.write_npy(&mut self.archive).map_err(at(&self.path))?;
        self.is_damaged = was_damaged;
        self.names.insert(name.into());
        Ok(())
    }

    /// Completes the file, and replaces any old one.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if this write or an earlier one failed. An old file is then
    /// as it was.
    pub fn finish(self) -> Result<()> {
        let Self { path, archive, replacement, is_damaged, .. } = self;
        let complete = || -> std::result::Result<(), Cause> {
            if is_damaged {
                return Err("an array could not be written, so the file was not".into());
            }
            let file = archive.finish()?.into_inner().map_err(|error| error.into_error())?;
            Ok(replacement.commit(file)?)
        };
        complete().map_err(at(&path))
    }
}
