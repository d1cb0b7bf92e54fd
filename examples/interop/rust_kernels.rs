//! A Python module whose kernels work in place on the arrays of PyTorch, CuPy and their like.
//! `in_place.py` uses it.

use kernel_python::{Array, exception, import};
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

#[pymodule]
mod rust_kernels {
    #[pymodule_export]
    use super::{arange, saxpy};
}
