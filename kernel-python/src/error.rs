//! From our errors to Python's exceptions.

use kernel_runtime::Error;
use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};

/// The exception for an error: `TypeError` for a wrong dtype, `ValueError` for a wrong device,
/// layout or argument, `MemoryError`, and `RuntimeError` for the rest, such as a kernel's panic.
pub fn exception(error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Invalid(_) if text.starts_with("wrong dtype") => PyTypeError::new_err(text),
        Error::Invalid(_) | Error::WrongDevice(_) | Error::Launch(_) => PyValueError::new_err(text),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(text),
        _ => PyRuntimeError::new_err(text),
    }
}
