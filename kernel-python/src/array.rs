//! From a tensor to other libraries' arrays.

use crate::capsule;
use crate::error::exception;
use crate::protocol::{LEGACY_STREAM, typestr};
use kernel_runtime::dlpack::sys::{DLDataType, DLDevice};
use kernel_runtime::dlpack::{Dtype, Managed, Tensor};
use kernel_runtime::{Error, Stream};
use pyo3::exceptions::{PyAttributeError, PyBufferError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use std::sync::{Arc, OnceLock};

/// A tensor that Python owns. `torch.from_dlpack`, `cupy.asarray` and the like share its memory,
/// which lives until the last of them drops it.
#[doc(alias = "to_dlpack")]
#[pyclass(frozen, module = "kernel_python")]
pub struct Array {
    /// The export behind `__cuda_array_interface__`. Its deleter waits for the consumers' work.
    exported: OnceLock<Managed>,
    export: Box<dyn Fn(Option<usize>) -> Result<Managed, Error> + Send + Sync>,
    stream: Stream,
    device: DLDevice,
    dtype: DLDataType,
    shape: Vec<usize>,
    /// In bytes.
    strides: Vec<isize>,
    is_read_only: bool,
}

impl Array {
    /// Gives a tensor to Python. Consumers are ordered after the work that is still queued on it.
    /// Those that use the CUDA Array Interface are told to wait for `stream`.
    ///
    /// A kernel's panic is reported only by a wait for its stream. To raise it in Python,
    /// synchronize first.
    ///
    /// # Errors
    ///
    /// `ValueError` if `stream` is on a device that can't access the tensor.
    pub fn new<T: Dtype>(stream: &Stream, tensor: impl Into<Tensor<T>>) -> PyResult<Self> {
        let tensor = Arc::new(tensor.into());
        tensor.device().check_reached_by(stream.info()).map_err(exception)?;
        let in_bytes = |step: &isize| step.saturating_mul(size_of::<T>() as isize);
        Ok(Self {
            exported: OnceLock::new(),
            stream: stream.clone(),
            device: tensor.device(),
            dtype: T::DTYPE,
            shape: tensor.shape().into(),
            strides: tensor.strides().iter().map(in_bytes).collect(),
            is_read_only: tensor.is_read_only(),
            // SAFETY: Rust no longer uses the tensor, and DLPack requires a consumer to pass a live
            // stream.
            export: Box::new(move |consumer| unsafe { tensor.export(consumer) }),
        })
    }
}

#[pymethods]
impl Array {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    fn __repr__(&self) -> String {
        format!("Array({:?} of {} on {})", self.shape, self.dtype, self.device)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        (self.device.device_type, self.device.device_id)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(true) || dl_device.is_some_and(|it| it != self.__dlpack_device__()) {
            let why = format!(
                "the array is on {}, and can't be copied or moved to another device",
                self.device
            );
            return Err(PyBufferError::new_err(why));
        }
        let consumer = match (self.stream.as_raw(), stream) {
            (None, None) => None,
            (Some(_), None) => Some(LEGACY_STREAM),
            // The consumer asks for no ordering.
            (Some(own), Some(-1)) => Some(own),
            (Some(_), Some(stream @ 1..)) => Some(stream as usize),
            (_, Some(stream)) => {
                return Err(PyValueError::new_err(format!(
                    "{stream} is not a valid stream for an array on {}",
                    self.device
                )));
            }
        };
        let managed = py.detach(|| (self.export)(consumer)).map_err(exception)?;
        capsule::wrap(py, managed, max_version.is_some_and(|(major, _)| major >= 1))
    }

    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (Some(stream), Some(typestr)) = (self.stream.as_raw(), typestr(self.dtype)) else {
            let why = format!("the CUDA Array Interface can't describe {}", self.__repr__());
            return Err(PyAttributeError::new_err(why));
        };
        let exported = match self.exported.get() {
            Some(exported) => exported,
            None => {
                let managed = (self.export)(Some(stream)).map_err(exception)?;
                self.exported.get_or_init(|| managed)
            }
        };
        let address = exported.tensor().map_err(exception)?.data.addr();
        let order = if self.dtype.bits == 8 { '|' } else { '<' };
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", self.shape(py)?)?;
        interface.set_item("strides", PyTuple::new(py, &self.strides)?)?;
        interface.set_item("typestr", format!("{order}{typestr}"))?;
        interface.set_item("data", (address, self.is_read_only))?;
        interface.set_item("stream", stream)?;
        Ok(interface)
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.__repr__())
    }
}
