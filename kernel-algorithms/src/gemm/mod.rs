//! Matrix multiplication (GEMM), with a closure as its fused epilogue.
//!
//! ```no_run
//! use kernel_algorithms::gemm::{Matrix, gemm};
//! # fn main() -> Result<(), kernel_runtime::Error> {
//! let device = kernel_runtime::Device::auto()?;
//! let a = device.upload(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let mut c = device.uninit::<f32>(4)?;
//! let a = Matrix::new(&a, 2, 3);
//! gemm(&device, 1.0, a, a.t(), 0.0, Matrix::new(&mut c, 2, 2))?;
//! assert_eq!(c.to_vec()?, [14.0, 32.0, 32.0, 77.0]);
//! # Ok(()) }
//! ```
//!
//! Each call builds kernels for its own types, transposes and closure, in the caller's crate.

mod ampere;
mod bias;
mod epilogue;
mod hopper;
mod matrix;
mod problem;
mod scalar;
mod simt;

pub use matrix::Matrix;
pub use scalar::Scalar;

use crate::Result;
use epilogue::Epilogue;
use kernel_runtime::storage::{Storage, StorageMut};
use kernel_runtime::{AnyArgs, Args, Buffer, Error, SharedParams, Stream};
use problem::{Params, Problem};

/// Sets `c` to `alpha × a × b + beta × c`.
///
/// The accumulators are `f32`, and are rounded once to `c`'s type. `f32` operands are never rounded
/// to tf32. If `beta` is zero, `c` is not read. If `alpha` is zero, `a` and `b` do not affect the
/// result.
///
/// # Errors
///
/// `Error::Invalid` if the shapes do not agree, a matrix does not fit its buffer, a stride is
/// shorter than a row, or a dimension is more than 2³¹ − 1024. See also
/// [the common errors](crate#errors).
#[doc(alias("cublasGemmEx", "cublasSgemm", "matmul"))]
pub fn gemm<T: Scalar, O: Scalar, const TA: bool, const TB: bool>(
    stream: &Stream,
    alpha: f32,
    a: Matrix<&Buffer<T, impl Storage>, TA>,
    b: Matrix<&Buffer<T, impl Storage>, TB>,
    beta: f32,
    c: Matrix<&mut Buffer<O, impl StorageMut>>,
) -> Result<()> {
    #[inline(always)]
    fn unchanged(value: f32, _: usize, _: usize, (): ()) -> f32 {
        value
    }
    gemm_with(stream, alpha, a, b, beta, c, (), unchanged)
}

/// Like [`gemm`], and passes each result through `epilogue(value, row, column, extra)` before it is
/// rounded. `extra` is a buffer for the closure, such as a bias, or [several](Args), such as
/// `(&bias, &residual)`. The closure runs once for each element.
///
/// If the closure panics, `c` is left partly written.
///
/// # Errors
///
/// Those of [`gemm`].
#[doc(alias = "cublasLtMatmul")]
pub fn gemm_with<T: Scalar, O: Scalar, X: SharedParams, const TA: bool, const TB: bool>(
    stream: &Stream,
    alpha: f32,
    a: Matrix<&Buffer<T, impl Storage>, TA>,
    b: Matrix<&Buffer<T, impl Storage>, TB>,
    beta: f32,
    c: Matrix<&mut Buffer<O, impl StorageMut>>,
    extra: impl Args<Params = X>,
    epilogue: impl Fn(f32, usize, usize, X::InKernel<'_>) -> f32 + Copy + Send + 'static,
) -> Result<()> {
    let [m, k] = a.checked("a", a.buffer.len())?;
    let [b_rows, n] = b.checked("b", b.buffer.len())?;
    let [rows, columns] = c.checked("c", c.buffer.len())?;
    if (k, m, n) != (b_rows, rows, columns) {
        return Err(Error::Invalid(format!(
            "can't multiply {m}×{k} by {b_rows}×{n} into {rows}×{columns}"
        )));
    } else if m == 0 || n == 0 {
        return Ok(());
    }
    let (alpha, k) = if alpha == 0.0 || k == 0 { (0.0, 0) } else { (alpha, k) };
    let params = Params { m, n, k, stride: c.stride, alpha, beta, epilogue };
    let (a, b, c) = (a.operand(), b.operand(), c.buffer.slice_mut(..));
    T::launch::<O, X, _, TA, TB>(Problem { stream, a, b, c, extra: AnyArgs::new(extra), params })
}

/// Takes the fastest path that the device has for 16-bit operands.
fn launch_halves<T, O, X, F, const TA: bool, const TB: bool>(
    problem: Problem<'_, T, O, X, F>,
) -> Result<()>
where
    T: scalar::Half,
    O: Scalar,
    X: SharedParams,
    F: Epilogue<X>,
{
    match problem.stream.info().arch {
        90 if hopper::supports(&problem) => hopper::launch::<T, O, X, F, TA, TB>(problem),
        80.. => ampere::launch::<T, O, X, F, TA, TB>(problem),
        _ => simt::launch::<T, O, X, F, TA, TB, 2, 1>(problem),
    }
}
