//! The few calls of cuBLAS that the benchmark needs.

use kernel_runtime::prelude::*;
use std::error::Error;
use std::ffi::c_void;

type Handle = *mut c_void;
type Scale = *const f32;
#[rustfmt::skip]
type GemmEx = unsafe extern "C" fn(
    Handle, i32, i32, i32, i32, i32, Scale, u64, i32, i32, u64, i32, i32, Scale, u64, i32, i32, i32, i32,
) -> i32;

pub struct Cublas {
    handle: Handle,
    gemm: GemmEx,
    _library: libloading::Library,
}

fn check(status: i32) -> Result<(), String> {
    if status == 0 { Ok(()) } else { Err(format!("cuBLAS failed with status {status}")) }
}

impl Cublas {
    /// Queues its work on the device's own stream. This thread must have used the device.
    pub fn on(device: &Device) -> Result<Self, Box<dyn Error>> {
        let stream = device.as_raw().ok_or("this benchmark needs a GPU")?;
        // SAFETY: the types are those of cuBLAS's header, and the stream outlives the benchmark.
        unsafe {
            let library = libloading::Library::new("libcublas.so")?;
            let mut handle = std::ptr::null_mut();
            check(library.get::<unsafe extern "C" fn(*mut Handle) -> i32>("cublasCreate_v2")?(
                &mut handle,
            ))?;
            check(library
                .get::<unsafe extern "C" fn(Handle, usize) -> i32>("cublasSetStream_v2")?(
                handle, stream,
            ))?;
            Ok(Self { handle, gemm: *library.get("cublasGemmEx")?, _library: library })
        }
    }

    /// `c = a × b` for row-major `f32` or `bf16`, with `f32` sums and no tf32.
    pub fn multiply<T>(
        &self,
        [m, n, k]: [usize; 3],
        (a, b): (&Buffer<T>, &Buffer<T>),
        b_transposed: bool,
        c: &mut Buffer<T>,
    ) {
        const COMPUTE_32F: i32 = 68;
        assert!(a.len() >= m * k && b.len() >= k * n && c.len() >= m * n);
        let ty = if size_of::<T>() == 4 { 0 } else { 14 };
        let [m, n, k] = [m, n, k].map(|size| size as i32);
        let [a, b, c] = [a, b, c].map(|buffer| buffer.as_device_ptr().address());
        let (op, ldb) = if b_transposed { (1, k) } else { (0, n) };
        // SAFETY: the buffers are long enough, and their other uses are on the same stream. cuBLAS
        // is column-major, so it gets the transposed product.
        let status = unsafe {
            (self.gemm)(
                self.handle,
                op,
                0,
                n,
                m,
                k,
                &1.0,
                b,
                ty,
                ldb,
                a,
                ty,
                k,
                &0.0,
                c,
                ty,
                n,
                COMPUTE_32F,
                -1,
            )
        };
        check(status).expect("the product is valid");
    }
}
