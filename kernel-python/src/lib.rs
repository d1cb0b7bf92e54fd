//! Shares arrays between `kernel-runtime` and Python, with no copy, in a PyO3 module.
//!
//! [`import`] takes an array of PyTorch, CuPy, JAX or Numba, and [`Array`] gives them one. Both
//! speak DLPack and the CUDA Array Interface. On the simulator the arrays are the host's, such as
//! NumPy's, so a module's tests need no GPU.

mod array;
mod capsule;
mod import;

pub use array::Array;
pub use import::import;

use kernel_runtime::Error;
use kernel_runtime::dlpack::sys::DLDataType;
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

/// A type as the CUDA Array Interface spells it after the byte order, such as `f4`.
fn typestr(dtype: DLDataType) -> Option<String> {
    let kinds = [(0, 'i'), (1, 'u'), (2, 'f'), (5, 'c'), (6, 'b')];
    let (_, kind) = kinds.into_iter().find(|kind| kind.0 == dtype.code && dtype.lanes == 1)?;
    Some(format!("{kind}{}", dtype.bits / 8))
}

/// The legacy default stream, as DLPack and the CUDA Array Interface number it.
const LEGACY_STREAM: usize = 1;
