//! The few calls of cuBLAS that the benchmark needs. cuBLAS is column-major, so it gets the
//! transposed product.

use crate::cases::Case;
use crate::number::Number;
use kernel_runtime::prelude::*;
use libloading::Library;
use std::error::Error;
use std::ptr::null;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Calls the library's function `$name`, and checks its status.
macro_rules! call {
    ($library:expr, $name:literal ($($value:expr => $type:ty),* $(,)?)) => {
        match $library.get::<unsafe extern "C" fn($($type),*) -> i32>($name)?($($value),*) {
            0 => {}
            status => return Err(format!("{} failed with status {status}", $name).into()),
        }
    };
}

const WORKSPACE: usize = 32 << 20;

pub struct Cublas {
    handle: usize,
    stream: usize,
    workspace: Buffer<u8>,
    library: Library,
    lt: Library,
}

impl Cublas {
    /// Queues its work on the device's own stream. This thread must have used the device.
    pub fn on(device: &Device) -> Result<Self> {
        let stream = device.as_raw().ok_or("this benchmark needs a GPU")?;
        let (mut handle, workspace) = (0, device.zeros(WORKSPACE)?);
        // SAFETY: the types are those of cuBLAS's header, and the stream outlives the benchmark.
        unsafe {
            let (library, lt) = (Library::new("libcublas.so")?, Library::new("libcublasLt.so")?);
            call!(library, "cublasCreate_v2"(&mut handle => *mut usize));
            call!(library, "cublasSetStream_v2"(handle => usize, stream => usize));
            let first = workspace.as_device_ptr().address();
            call!(library, "cublasSetWorkspace_v2"(handle => usize, first => u64, WORKSPACE => usize));
            Ok(Self { handle, stream, workspace, library, lt })
        }
    }

    /// `c = a × b + beta × c`, with sums in `f32` or `f64` and no tf32.
    pub fn multiply<T: Number>(
        &self,
        case: Case,
        [a, b]: [&Buffer<T>; 2],
        c: &mut Buffer<T::Result>,
    ) -> Result<()> {
        let Case { batches, size: [m, n, k], transposed: [ta, tb], beta } = case;
        assert!([a.len(), b.len(), c.len()] == [m * k, k * n, m * n].map(|len| batches * len));
        let [a, b, c] =
            [a.as_device_ptr().address(), b.as_device_ptr().address(), c.as_device_ptr().address()];
        let scales = [1.0, beta].map(T::Accumulator::from);
        let [alpha, beta] = scales.each_ref().map(|scale| std::ptr::from_ref(scale).addr());
        let (compute, [operands, result]) =
            (if size_of::<T>() == 8 { 70 } else { 68 }, T::CUDA_TYPES);
        if size_of::<T>() == 1 {
            assert!(batches == 1 && !ta && tb, "cuBLAS takes fp8 only with rows along K");
            // SAFETY: the buffers are long enough.
            return unsafe {
                self.multiply_fp8([m, n, k], [a, b, c], [alpha, beta], T::CUDA_TYPES)
            };
        }
        let [lda, ldb] = [if ta { m } else { k }, if tb { k } else { n }].map(|it| it as i32);
        let [a_len, b_len, c_len] = [m * k, k * n, m * n];
        let [m, n, k, batches] = [m, n, k, batches].map(|size| size as i32);
        let (handle, [ta, tb]) = (self.handle, [ta, tb].map(i32::from));
        // SAFETY: the buffers are long enough, and their other uses are on the same stream.
        unsafe {
            if batches == 1 {
                call!(self.library, "cublasGemmEx"(
                    handle => usize, tb => i32, ta => i32, n => i32, m => i32, k => i32, alpha => usize,
                    b => u64, operands => i32, ldb => i32, a => u64, operands => i32, lda => i32,
                    beta => usize, c => u64, result => i32, n => i32, compute => i32, -1 => i32,
                ));
            } else {
                call!(self.library, "cublasGemmStridedBatchedEx"(
                    handle => usize, tb => i32, ta => i32, n => i32, m => i32, k => i32, alpha => usize,
                    b => u64, operands => i32, ldb => i32, b_len => usize,
                    a => u64, operands => i32, lda => i32, a_len => usize, beta => usize,
                    c => u64, result => i32, n => i32, c_len => usize, batches => i32, compute => i32, -1 => i32,
                ));
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The addresses must be those of the whole matrices, and of two `f32` on the host.
    unsafe fn multiply_fp8(
        &self,
        [m, n, k]: [usize; 3],
        [a, b, c]: [u64; 3],
        [alpha, beta]: [usize; 2],
        [operands, result]: [i32; 2],
    ) -> Result<()> {
        const TRANSA: i32 = 3;
        let (mut product, mut layouts, lt) = (0, [0; 3], &self.lt);
        // SAFETY: the caller's promise, and the types are those of the header. A handle of cuBLAS is
        // one of cuBLASLt too.
        unsafe {
            call!(lt, "cublasLtMatmulDescCreate"(&mut product => *mut usize, 68 => i32, 0 => i32));
            call!(lt, "cublasLtMatmulDescSetAttribute"(product => usize, TRANSA => i32, &1 => *const i32, 4 => usize));
            for (layout, (ty, rows, columns)) in
                layouts.iter_mut().zip([(operands, k, n), (operands, k, m), (result, n, m)])
            {
                call!(lt, "cublasLtMatrixLayoutCreate"(
                    layout => *mut usize, ty => i32, rows => usize, columns => usize, rows => usize,
                ));
            }
            let workspace = self.workspace.as_device_ptr().address();
            call!(lt, "cublasLtMatmul"(
                self.handle => usize, product => usize, alpha => usize, b => u64, layouts[0] => usize,
                a => u64, layouts[1] => usize, beta => usize, c => u64, layouts[2] => usize,
                c => u64, layouts[2] => usize, null() => *const u8, workspace => u64, WORKSPACE => usize,
                self.stream => usize,
            ));
            for layout in layouts {
                call!(lt, "cublasLtMatrixLayoutDestroy"(layout => usize));
            }
            call!(lt, "cublasLtMatmulDescDestroy"(product => usize));
        }
        Ok(())
    }
}
