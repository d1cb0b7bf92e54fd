//! NumPy's file format.

use super::file::{Cause, Replacement, at};
use super::{Array, ArrayBase};
use crate::bits::Item;
use crate::error::Result;
use crate::number::Cast;
use crate::storage::Data;
use kernel_runtime::{Stream, f16};
use ndarray::{Dimension, ShapeBuilder};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyExt, ReadableElement, WritableElement, WriteNpyExt};
use std::path::Path;

impl<T: Item + ReadableElement, D: Dimension> Array<T, D> {
    /// Reads a `.npy` file, in C or Fortran order and of either endianness.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if the file can't be read, or has another element type or number of axes.
    #[doc(alias = "load")]
    pub fn read_npy(stream: &Stream, path: impl AsRef<Path>) -> Result<Self> {
        Self::from_ndarray(stream, &read(path.as_ref(), parse)?)
    }
}

fn header(reader: &mut impl std::io::Read) -> std::result::Result<Header, Cause> {
    // The parser's message goes on for several lines, to point at the error.
    Header::from_reader(reader)
        .map_err(|error| error.to_string().lines().next().unwrap_or_default().into())
}

fn read<A>(path: &Path, decode: fn(&[u8]) -> std::result::Result<A, Cause>) -> Result<A> {
    decode(&std::fs::read(path).map_err(at(path))?).map_err(at(path))
}

/// Decodes a file of `T`s.
pub(super) fn parse<T: ReadableElement, D: Dimension>(
    bytes: &[u8],
) -> std::result::Result<ndarray::Array<T, D>, Cause> {
    // `ndarray_npy` allocates all that the header claims before it reads any data, so check the
    // claim first.
    let mut data = bytes;
    let shape = header(&mut data)?.shape;
    if shape.iter().copied().fold(1, usize::saturating_mul) > data.len() {
        return Err(format!("{} bytes are too few for shape {shape:?}", data.len()).into());
    }
    Ok(ndarray::Array::read_npy(bytes)?)
}

impl<T: Item, D: Dimension> Array<T, D>
where
    f64: Cast<T>,
    i64: Cast<T>,
    u64: Cast<T>,
{
    /// Like [`read_npy`](Self::read_npy), for a file of any floats, integers or booleans. Each is
    /// converted on the host, as [`Cast`] says: NumPy's `load(path).astype(T)`.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if the file can't be read, holds another kind of element, or has another
    /// number of axes.
    pub fn read_npy_as(stream: &Stream, path: impl AsRef<Path>) -> Result<Self> {
        Self::from_ndarray(stream, &read(path.as_ref(), convert)?)
    }
}

/// Decodes a file of any real numbers.
pub(super) fn convert<T, D: Dimension>(
    mut data: &[u8],
) -> std::result::Result<ndarray::Array<T, D>, Cause>
where
    f64: Cast<T>,
    i64: Cast<T>,
    u64: Cast<T>,
{
    let Header { type_descriptor, layout, shape } = header(&mut data)?;
    let text = type_descriptor.as_string().map_or("", String::as_str);
    let (size, value): (usize, fn(u64) -> T) = match text.trim_start_matches(['<', '>', '|']) {
        "f2" => (2, |bits| f16::from_bits(bits as u16).to_f64().cast()),
        "f4" => (4, |bits| f64::from(f32::from_bits(bits as u32)).cast()),
        "f8" => (8, |bits| f64::from_bits(bits).cast()),
        "i1" => (1, |bits| i64::from(bits as i8).cast()),
        "i2" => (2, |bits| i64::from(bits as i16).cast()),
        "i4" => (4, |bits| i64::from(bits as i32).cast()),
        "i8" => (8, |bits| (bits as i64).cast()),
        "u1" | "b1" => (1, u64::cast),
        "u2" => (2, u64::cast),
        "u4" => (4, u64::cast),
        "u8" => (8, u64::cast),
        _ => {
            return Err(format!(
                "its dtype must be a float, an integer or a boolean, but is {type_descriptor}"
            )
            .into());
        }
    };
    if let Some(axes) = D::NDIM.filter(|&axes| axes != shape.len()) {
        return Err(format!("it must have {axes} axes, but its shape is {shape:?}").into());
    }
    if shape.iter().copied().fold(size, usize::saturating_mul) != data.len() {
        return Err(
            format!("{} bytes of data do not match shape {shape:?} of {text}", data.len()).into()
        );
    }
    let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
    let values = data.chunks(size).map(|bytes| match text.starts_with('>') {
        true => value(bytes.iter().fold(0, append)),
        false => value(bytes.iter().rfold(0, append)),
    });
    let shape = shape.set_f(layout.is_fortran());
    Ok(ndarray::Array::from_shape_vec(shape, values.collect())?.into_dimensionality()?)
}

impl<T: Item + WritableElement, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// Writes a `.npy` file. It waits for the elements, and replaces an old file only once the new one
    /// is complete.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if the file or its folder can't be written.
    #[doc(alias = "save")]
    pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, array) = (path.as_ref(), self.to_savable()?);
        let (replacement, file) = Replacement::new(path).map_err(at(path))?;
        array.write_npy(&file).map_err(at(path))?;
        replacement.commit(file).map_err(at(path))
    }

    /// The array on the host in C or Fortran order, in which its elements take a single write.
    pub(super) fn to_savable(&self) -> Result<ndarray::Array<T, D>> {
        if self.is_standard_layout() || self.t().is_standard_layout() {
            return self.to_ndarray();
        }
        self.copied_in_c_order()?.to_ndarray()
    }
}
