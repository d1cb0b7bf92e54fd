//! A Python module whose kernels work in place on the arrays of PyTorch, CuPy and their like.
//! `in_place.py` and `torch_operator.py` use it.

use kernel_python::{Array, exception, import, torch};
use kernel_runtime::{Error, prelude::*};
use pyo3::prelude::*;
use std::sync::LazyLock;

static DEVICE: LazyLock<Result<Device, Error>> = LazyLock::new(Device::auto);

fn device() -> PyResult<&'static Device> {
    DEVICE.as_ref().map_err(|error| exception(error.clone()))
}

#[kernel]
fn scale_and_add(a: f32, x: &[f32], y: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < y.len() {
        y[i].set(a * x[i] + y[i].get());
    }
}

#[kernel]
fn count_up(output: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < output.len() {
        output[i].set(i as f32);
    }
}

/// Adds `a * x` to `y`. Both are contiguous arrays of float32.
#[pyfunction]
fn saxpy(a: f32, x: &Bound<'_, PyAny>, y: &Bound<'_, PyAny>) -> PyResult<()> {
    let (py, device) = (x.py(), device()?);
    // SAFETY: this function is done with both arrays when it returns, and its caller keeps other
    // threads from them until then.
    let (x, mut y) = unsafe { (import::<f32>(device, x)?, import::<f32>(device, y)?) };
    let run = || {
        let mut y = y.contiguous_mut()?;
        device.launch(y.len(), scale_and_add(a, &x.contiguous()?, &mut y))?;
        device.synchronize()
    };
    py.detach(run).map_err(exception)
}

/// The numbers from 0 up to `len` as float32, for `from_dlpack` or `asarray` of any library.
#[pyfunction]
fn arange(len: usize) -> PyResult<Array> {
    let device = device()?;
    let mut numbers = device.zeros(len).map_err(exception)?;
    device.launch(len, count_up(&mut numbers)).map_err(exception)?;
    device.synchronize().map_err(exception)?;
    Array::new(device, numbers)
}

fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

#[kernel]
fn gated(gate: &[f32], up: &[f32], output: &mut Exclusive<f32>) {
    for (i, output) in output.iter_mut() {
        *output = gate[i] * sigmoid(gate[i]) * up[i];
    }
}

#[kernel]
fn gated_gradients(
    grad: &[f32],
    gate: &[f32],
    up: &[f32],
    grad_gate: &mut Exclusive<f32>,
    grad_up: &mut Exclusive<f32>,
) {
    for ((i, grad_gate), (_, grad_up)) in grad_gate.iter_mut().zip(grad_up.iter_mut()) {
        let s = sigmoid(gate[i]);
        *grad_gate = grad[i] * up[i] * s * (1.0 + gate[i] * (1.0 - s));
        *grad_up = grad[i] * gate[i] * s;
    }
}

/// Queues `output = silu(gate) * up` on PyTorch's current stream.
#[pyfunction]
fn swiglu(tensors: [Bound<'_, PyAny>; 3]) -> PyResult<()> {
    // SAFETY: the stream and the tensors are used only in this call, as an operator's are.
    let (stream, [gate, up, mut output]) = unsafe { torch::arguments::<f32, _>(&tensors) }?;
    let mut run = || {
        let mut output = output.contiguous_mut()?;
        stream.launch(output.len(), gated(&gate.contiguous()?, &up.contiguous()?, &mut output))
    };
    run().map_err(exception)
}

/// Queues the gradients of `swiglu`'s inputs, given that of its output.
#[pyfunction]
fn swiglu_backward(tensors: [Bound<'_, PyAny>; 5]) -> PyResult<()> {
    // SAFETY: as above.
    let (stream, [grad, gate, up, mut grad_gate, mut grad_up]) =
        unsafe { torch::arguments::<f32, _>(&tensors) }?;
    let mut run = || {
        let (grad, gate, up) = (grad.contiguous()?, gate.contiguous()?, up.contiguous()?);
        let (mut grad_gate, mut grad_up) = (grad_gate.contiguous_mut()?, grad_up.contiguous_mut()?);
        stream.launch(grad.len(), gated_gradients(&grad, &gate, &up, &mut grad_gate, &mut grad_up))
    };
    run().map_err(exception)
}

#[pymodule]
mod rust_kernels {
    #[pymodule_export]
    use super::{arange, saxpy, swiglu, swiglu_backward};
    #[pymodule_export]
    use kernel_python::torch::synchronize;
}
