//! From another library's array to a tensor.

use crate::capsule;
use crate::error::exception;
use crate::protocol::{LEGACY_STREAM, typestr};
use kernel_runtime::dlpack::sys::{CPU, CUDA, CUDA_MANAGED, DLDevice};
use kernel_runtime::dlpack::{Dtype, Tensor};
use kernel_runtime::{DevicePtr, Stream};
use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// Imports an array that has `__dlpack__` or `__cuda_array_interface__`, with no copy.
///
/// Work on the tensor is ordered after the work that the array's library has queued. Dropping the
/// tensor waits for its last use, so the library's later work sees the result.
///
/// # Errors
///
/// `TypeError` if the object is not an array or has the wrong dtype, and `ValueError` for a wrong
/// device or layout.
///
/// # Safety
///
/// The object must follow its protocol, and its elements must be valid values of `T`. While the
/// tensor lives, Python code must not write the array, nor read it if the tensor is written.
#[doc(alias("from_dlpack", "as_cuda_array"))]
pub unsafe fn import<T: Dtype>(stream: &Stream, array: &Bound<'_, PyAny>) -> PyResult<Tensor<T>> {
    if array.hasattr("__dlpack__")? {
        // SAFETY: the caller's promise.
        return unsafe { by_dlpack(stream, array) };
    }
    let Some(interface) = array.getattr_opt("__cuda_array_interface__")? else {
        return Err(PyTypeError::new_err(format!(
            "a `{}` is not an array: it has no `__dlpack__` and no `__cuda_array_interface__`",
            array.get_type().name()?
        )));
    };
    // SAFETY: the caller's promise.
    unsafe { by_interface(stream, array, interface.cast()?) }
}

/// # Safety
///
/// As for [`import`].
unsafe fn by_dlpack<T: Dtype>(stream: &Stream, array: &Bound<'_, PyAny>) -> PyResult<Tensor<T>> {
    let (device_type, device_id) = array.call_method0("__dlpack_device__")?.extract()?;
    // CPU memory may be pinned, and so usable by a GPU. Only its address tells, so it is checked
    // later.
    if device_type != CPU {
        DLDevice { device_type, device_id }.check_reached_by(stream.info()).map_err(exception)?;
    }
    let options = PyDict::new(array.py());
    let has_streams = [CUDA, CUDA_MANAGED].contains(&device_type);
    if !has_streams && stream.as_raw().is_some() {
        // SAFETY: every context has that stream. The producer may have a copy in flight on it.
        unsafe { stream.follow_raw(LEGACY_STREAM) }.map_err(exception)?;
    }
    options.set_item("stream", stream.as_raw().filter(|_| has_streams))?;
    options.set_item("max_version", (1, 0))?;
    let export = || array.call_method("__dlpack__", (), Some(&options));
    let capsule = match export() {
        // A producer from before DLPack 1.0 rejects `max_version` with a `TypeError`.
        Err(error) if error.is_instance_of::<PyTypeError>(array.py()) => {
            options.del_item("max_version").and_then(|()| export())
        }
        exported => exported,
    }?;
    // SAFETY: the caller's promise, and the producer has been told the stream.
    unsafe { Tensor::import(stream, capsule::consume(&capsule)?) }.map_err(exception)
}

/// A key's value, unless it is absent or `None`.
fn optional<'py, V: FromPyObjectOwned<'py>>(
    interface: &Bound<'py, PyDict>,
    key: &str,
) -> PyResult<Option<V>> {
    let value = interface.get_item(key)?.filter(|value| !value.is_none());
    let read = |value: Bound<'py, PyAny>| {
        value.extract().map_err(|_| {
            PyValueError::new_err(format!("`__cuda_array_interface__` has a bad `{key}`: {value}"))
        })
    };
    value.map(read).transpose()
}

fn required<'py, V: FromPyObjectOwned<'py>>(
    interface: &Bound<'py, PyDict>,
    key: &str,
) -> PyResult<V> {
    optional(interface, key)?
        .ok_or_else(|| PyValueError::new_err(format!("`__cuda_array_interface__` has no `{key}`")))
}

/// # Safety
///
/// As for [`import`].
unsafe fn by_interface<T: Dtype>(
    stream: &Stream,
    array: &Bound<'_, PyAny>,
    interface: &Bound<'_, PyDict>,
) -> PyResult<Tensor<T>> {
    let invalid = |why: String| Err(PyValueError::new_err(why));
    if let version @ 4.. = required::<u32>(interface, "version")? {
        return invalid(format!(
            "`__cuda_array_interface__` has version {version}, but must have 3 or lower"
        ));
    }
    let given: String = required(interface, "typestr")?;
    if given
        .strip_prefix(['<', '|', '='])
        .is_none_or(|given| Some(given) != typestr(T::DTYPE).as_deref())
    {
        let why = format!("wrong dtype: the array holds `{given}`, but must hold {}", T::DTYPE);
        return Err(PyTypeError::new_err(why));
    }
    if optional::<Bound<'_, PyAny>>(interface, "mask")?.is_some() {
        return invalid("wrong layout: the array must not have a mask".into());
    }
    let (size, bytes) = (size_of::<T>() as isize, optional::<Vec<isize>>(interface, "strides")?);
    if let Some(bytes) = bytes.as_ref().filter(|bytes| bytes.iter().any(|step| step % size != 0)) {
        return invalid(format!(
            "wrong layout: the strides of {bytes:?} bytes must be multiples of {size}"
        ));
    }
    let strides = bytes.map(|bytes| Vec::from_iter(bytes.iter().map(|step| step / size)));
    let shape: Vec<usize> = required(interface, "shape")?;
    let (address, is_read_only): (u64, bool) = required(interface, "data")?;
    // For work on the default stream, Numba and PyTorch give no `stream` and do not synchronize
    // either.
    let producer = optional(interface, "stream")?.unwrap_or(LEGACY_STREAM);
    if producer == 0 {
        return invalid("`__cuda_array_interface__` must not have stream 0".into());
    }
    if stream.as_raw().is_none() {
        return invalid(format!(
            "wrong device: the array is on a GPU, but was given to {}",
            stream.info()
        ));
    }
    let (first, owner) = (DevicePtr::new(address), array.clone().unbind());
    // SAFETY: the caller's promise. The array keeps its memory and its stream alive.
    unsafe {
        stream.follow_raw(producer).and_then(|()| {
            Tensor::from_raw_parts(stream, first, &shape, strides.as_deref(), !is_read_only, owner)
        })
    }
    .map_err(exception)
}
