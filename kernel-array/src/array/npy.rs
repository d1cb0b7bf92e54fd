//! NumPy's file format.

use super::{Array, ArrayBase};
use crate::storage::Data;
use crate::{Error, Item, Result};
use kernel_runtime::Stream;
use ndarray::Dimension;
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyExt, ReadableElement, WritableElement};
use std::path::Path;

type Cause = Box<dyn std::error::Error + Send + Sync>;

impl<T: Item + ReadableElement, D: Dimension> Array<T, D> {
    /// Reads a `.npy` file in either order of axes and of bytes. It is an error if its element type
    /// or number of axes is another.
    pub fn read_npy(stream: &Stream, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let array = read(path).map_err(|cause| Error::File { path: path.into(), cause })?;
        Self::from_ndarray(stream, &array)
    }
}

fn read<T: ReadableElement, D: Dimension>(
    path: &Path,
) -> std::result::Result<ndarray::Array<T, D>, Cause> {
    let bytes = std::fs::read(path)?;
    // The library makes room for all that the header claims, before it reads any.
    let mut data = &bytes[..];
    let shape = Header::from_reader(&mut data)?.shape;
    if shape.iter().copied().fold(1, usize::saturating_mul) > data.len() {
        return Err(format!("{} bytes are too few for shape {shape:?}", data.len()).into());
    }
    Ok(ndarray::Array::read_npy(&bytes[..])?)
}

impl<T: Item + WritableElement, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// Writes a `.npy` file. It waits for the elements first, so a kernel's failure leaves an old
    /// file as it was.
    pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        ndarray_npy::write_npy(path, &self.to_ndarray()?)
            .map_err(|cause| Error::File { path: path.into(), cause: cause.into() })
    }
}
