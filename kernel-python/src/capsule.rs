//! DLPack's `PyCapsule`s. A capsule owns its tensor until a consumer takes it, and renames the
//! capsule to say so.

use kernel_runtime::dlpack::Managed;
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

/// The names of a fresh and of a used capsule.
const VERSIONED: [&CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];
const LEGACY: [&CStr; 2] = [c"dltensor", c"used_dltensor"];

/// Takes the tensor of a fresh capsule, and marks the capsule as used.
///
/// # Safety
///
/// The thread must be attached to the interpreter. If `object` is a fresh capsule, it must hold a
/// valid tensor.
unsafe fn take(object: *mut ffi::PyObject) -> Option<Managed> {
    // SAFETY: the caller's promise. The names are static, as a capsule needs.
    unsafe {
        let claim = |[fresh, used]: [&'static CStr; 2]| {
            (ffi::PyCapsule_IsValid(object, fresh.as_ptr()) != 0).then_some(())?;
            let tensor = ffi::PyCapsule_GetPointer(object, fresh.as_ptr());
            ffi::PyCapsule_SetName(object, used.as_ptr());
            NonNull::new(tensor)
        };
        let versioned = claim(VERSIONED).map(|tensor| Managed::from_raw(tensor.cast()));
        versioned.or_else(|| claim(LEGACY).map(|tensor| Managed::from_legacy(tensor.cast())))
    }
}

/// # Safety
///
/// If `capsule` is a fresh DLPack capsule, it must hold a valid tensor.
pub unsafe fn consume(capsule: &Bound<'_, PyAny>) -> PyResult<Managed> {
    // SAFETY: the caller's promise.
    let managed = unsafe { take(capsule.as_ptr()) };
    managed
        .ok_or_else(|| PyValueError::new_err("`__dlpack__` gave no DLPack capsule, or a used one"))
}

pub fn wrap(py: Python<'_>, managed: Managed, is_versioned: bool) -> PyResult<Bound<'_, PyAny>> {
    /// # Safety
    ///
    /// Only Python may call this, as the destructor of a capsule that `wrap` made.
    unsafe extern "C" fn destroy(capsule: *mut ffi::PyObject) {
        // SAFETY: the caller's promise.
        drop(unsafe { take(capsule) });
    }
    let (tensor, [name, _]): (NonNull<c_void>, _) = if is_versioned {
        (managed.into_raw().cast(), VERSIONED)
    } else {
        let refused = |error: kernel_runtime::Error| PyBufferError::new_err(error.to_string());
        (managed.into_legacy().map_err(refused)?.cast(), LEGACY)
    };
    // SAFETY: the name is static, and the result is a new reference or an error.
    unsafe {
        let capsule = ffi::PyCapsule_New(tensor.as_ptr(), name.as_ptr(), Some(destroy));
        Bound::from_owned_ptr_or_err(py, capsule)
    }
}
