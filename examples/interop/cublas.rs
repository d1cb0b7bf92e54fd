//! Our kernel, then cuBLAS, then our kernel, on one stream and with no copy. It needs a GPU.

use kernel_runtime::interop::cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use kernel_runtime::interop::cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use kernel_runtime::prelude::*;

const N: usize = 192;

/// Small integers, so that every sum is exact in any order.
fn element(i: usize, seed: usize) -> f32 {
    ((i * seed) % 17) as f32 - 8.0
}

#[kernel]
fn generate(a: &[Slot<f32>], b: &[Slot<f32>]) {
    let i = thread::global_index();
    if i < a.len() {
        a[i].set(element(i, 3));
        b[i].set(element(i, 5));
    }
}

#[kernel]
fn relu(x: &[Slot<f32>]) {
    if let Some(x) = x.get(thread::global_index()) {
        x.set(x.get().max(0.0));
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::from_args()?;
    let stream = device.to_cudarc()?;
    let blas = CudaBlas::new(stream.clone())?;
    // `a` and `c` are our buffers, and `b` is a slice of cudarc's.
    let (mut a, mut c) = (device.zeros::<f32>(N * N)?, device.zeros::<f32>(N * N)?);
    let mut b = stream.alloc_zeros::<f32>(N * N)?;

    device.launch(N * N, generate(&mut a, &mut b))?;
    let (n, transa, transb) = (N as i32, CUBLAS_OP_N, CUBLAS_OP_N);
    let shape =
        GemmConfig { transa, transb, m: n, n, k: n, alpha: 1.0, lda: n, ldb: n, beta: 0.0, ldc: n };
    // SAFETY: each matrix has the size that `shape` gives.
    unsafe { blas.gemm(shape, &device.lend(&a)?, &b, &mut device.lend_mut(&mut c)?) }?;
    device.launch(N * N, relu(&mut c))?;

    // cuBLAS lays a matrix out column by column.
    for (i, found) in c.to_vec()?.into_iter().enumerate() {
        let terms = (0..N).map(|k| element(k * N + i % N, 3) * element(i / N * N + k, 5));
        assert_eq!(found, terms.sum::<f32>().max(0.0), "element {i}");
    }
    println!("relu(a b) is right for {N} by {N} on {device}");
    Ok(())
}
