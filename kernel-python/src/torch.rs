//! The body of a PyTorch operator: kernels on the caller's stream and tensors, with no wait.
//!
//! Such an operator works under `torch.compile` and in CUDA graphs. A kernel's panic is raised by
//! the first operator that is called after it, or by [`synchronize`]. Until then, later Rust kernels
//! of its stream are skipped, and their outputs are not written.
//!
//! Any array that is not a CUDA tensor is [imported](crate::import) on [`Device::auto`], and waited
//! for. So with `KERNEL_DEVICE=sim` an operator takes NumPy's arrays, and its tests need no GPU.

use crate::capsule;
use crate::error::exception;
use crate::import::import;
use kernel_runtime::dlpack::{Dtype, Tensor};
use kernel_runtime::interop::synchronize_external;
use kernel_runtime::{Device, Error, Stream};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use std::sync::OnceLock;

/// The device for arrays that are not CUDA tensors.
static FALLBACK: OnceLock<Result<Device, Error>> = OnceLock::new();

/// Calls [`current_stream`] for the first of `tensors`, and then [`borrow`] for each.
///
/// # Errors
///
/// As for those two.
///
/// # Safety
///
/// As for those two.
pub unsafe fn arguments<T: Dtype, const N: usize>(
    tensors: &[Bound<'_, PyAny>; N],
) -> PyResult<(Device, [Tensor<T>; N])> {
    const { assert!(N > 0, "an operator must have a tensor, which gives its GPU") };
    // SAFETY: the caller's promise.
    let stream = unsafe { current_stream(&tensors[0]) }?;
    // SAFETY: the caller's promise.
    let each = tensors.iter().map(|tensor| unsafe { borrow(&stream, tensor) });
    let all: Vec<_> = each.collect::<PyResult<_>>()?;
    Ok((stream, all.try_into().expect("there is one for each")))
}

/// The GPU of `tensor`, with PyTorch's current stream there as its default stream.
///
/// # Errors
///
/// `RuntimeError` if an earlier operator's kernel has panicked.
///
/// # Safety
///
/// As for [`Device::external`]. It is enough to use the result only within the operator's call, on
/// borrowed tensors and on buffers that the call makes and drops, with no `grid::sync`.
#[doc(alias = "getCurrentCUDAStream")]
pub unsafe fn current_stream(tensor: &Bound<'_, PyAny>) -> PyResult<Device> {
    // What PyTorch's own compiled kernels call.
    static RAW_STREAM: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = tensor.py();
    if !is_cuda(tensor)? {
        let device = FALLBACK.get_or_init(Device::auto).clone().map_err(exception)?;
        return py.detach(|| device.synchronize()).map(|()| device).map_err(exception);
    }
    let ordinal: usize = tensor.call_method0(intern!(py, "get_device"))?.extract()?;
    let raw_stream = RAW_STREAM.import(py, "torch._C", "_cuda_getCurrentRawStream")?;
    let stream = raw_stream.call1((ordinal,))?.extract()?;
    // SAFETY: the caller's promise, and PyTorch uses the primary context.
    unsafe { Device::external(ordinal, stream) }.map_err(exception)
}

/// A tensor's memory, with no copy. Dropping the result does not wait. Autograd does not see what
/// is done with it, and it may require a gradient.
///
/// # Errors
///
/// As for [`import`].
///
/// # Safety
///
/// As for [`import`]. `stream` is PyTorch's [current one](current_stream) until the result is
/// dropped.
pub unsafe fn borrow<T: Dtype>(stream: &Stream, tensor: &Bound<'_, PyAny>) -> PyResult<Tensor<T>> {
    // Unlike `__dlpack__`, it records no event, and takes a tensor of any GPU.
    static TO_DLPACK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = tensor.py();
    if !is_cuda(tensor)? {
        // SAFETY: the caller's promise.
        return unsafe { import(stream, tensor) };
    }
    for lazy in [intern!(py, "is_conj"), intern!(py, "is_neg")] {
        if tensor.call_method0(lazy)?.is_truthy()? {
            return Err(PyValueError::new_err(format!(
                "wrong layout: the tensor's `{lazy}()` must be false; call `resolve_conj()` and \
                 `resolve_neg()` first"
            )));
        }
    }
    let capsule = TO_DLPACK.import(py, "torch.utils.dlpack", "to_dlpack")?.call1((tensor,))?;
    // SAFETY: the caller's promise. PyTorch orders a tensor's uses, and its memory's reuse, by the
    // current stream.
    unsafe { Tensor::borrow(stream, capsule::consume(&capsule)?) }.map_err(exception)
}

/// Waits for the GPU, and raises the panic of any operator's kernel, even one in a CUDA graph.
///
/// # Errors
///
/// `RuntimeError` for the panic, after which the operators work again.
#[pyfunction]
pub fn synchronize(py: Python<'_>) -> PyResult<()> {
    let fallback = FALLBACK.get().and_then(|device| device.as_ref().ok());
    py.detach(|| fallback.map_or(Ok(()), Device::synchronize).and_then(|()| synchronize_external()))
        .map_err(exception)
}

fn is_cuda(array: &Bound<'_, PyAny>) -> PyResult<bool> {
    array.getattr_opt(intern!(array.py(), "is_cuda"))?.map_or(Ok(false), |flag| flag.is_truthy())
}
