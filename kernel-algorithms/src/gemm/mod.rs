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
mod dispatch;
mod double;
mod element;
pub(crate) mod epilogue;
mod hopper;
mod matrix;
mod operand;
pub(crate) mod plan;
mod prefetch;
mod problem;
mod simt;
mod split;
mod thin;

pub use element::{Element, Scalar};
pub use matrix::Matrix;

use crate::Result;
use element::Real;
use kernel_runtime::storage::{Storage, StorageMut};
use kernel_runtime::{AnyArgs, Args, Buffer, Error, SharedParams, Stream};
use plan::Plan;
use problem::{Params, Problem};

/// Sets `c` to `alpha × a × b + beta × c`, for one matrix or for [a batch](Matrix::batched).
///
/// The [accumulators](Element::Accumulator) are rounded once to `c`'s type. `f32` operands are never
/// rounded to tf32. If `beta` is zero, `c` is not read. If `alpha` is zero, `a` and `b` do not affect
/// the result. The same arguments give the same bits each time on one model of GPU.
///
/// # Errors
///
/// `Error::Invalid` if the shapes or batches do not agree, a matrix does not fit its buffer, a stride
/// is shorter than a row, the results of a batch overlap, or a dimension is more than 2³¹ − 1024. See
/// also [the common errors](crate#errors).
#[doc(alias("cublasGemmEx", "cublasSgemm", "cublasDgemm", "cublasGemmStridedBatchedEx"))]
#[doc(alias("matmul", "gemv", "bmm"))]
pub fn gemm<
    T: Element,
    O: Element<Accumulator = T::Accumulator>,
    const TA: bool,
    const TB: bool,
>(
    stream: &Stream,
    alpha: T::Accumulator,
    a: Matrix<&Buffer<T, impl Storage>, TA>,
    b: Matrix<&Buffer<T, impl Storage>, TB>,
    beta: T::Accumulator,
    c: Matrix<&mut Buffer<O, impl StorageMut>>,
) -> Result<()> {
    queue(stream, None, alpha, a, b, beta, c, (), unchanged)
}

/// The epilogue of [`gemm`].
#[inline(always)]
pub(crate) fn unchanged<A>(value: A, _: usize, _: usize, (): ()) -> A {
    value
}

/// Like [`gemm`], and passes each result through `epilogue(value, row, column, extra)` before it is
/// rounded. `extra` is a buffer for the closure, such as a bias, or [several](Args), such as
/// `(&bias, &residual)`. The closure runs once for each element. In a batch, `row` counts on through
/// the matrices: the second starts at M.
///
/// If the closure panics, `c` is left partly written.
///
/// # Errors
///
/// Those of [`gemm`].
#[doc(alias = "cublasLtMatmul")]
pub fn gemm_with<T, O, X, const TA: bool, const TB: bool>(
    stream: &Stream,
    alpha: T::Accumulator,
    a: Matrix<&Buffer<T, impl Storage>, TA>,
    b: Matrix<&Buffer<T, impl Storage>, TB>,
    beta: T::Accumulator,
    c: Matrix<&mut Buffer<O, impl StorageMut>>,
    extra: impl Args<Params = X>,
    epilogue: impl Fn(T::Accumulator, usize, usize, X::InKernel<'_>) -> T::Accumulator
    + Copy
    + Send
    + 'static,
) -> Result<()>
where
    T: Element,
    O: Element<Accumulator = T::Accumulator>,
    X: SharedParams,
{
    queue(stream, None, alpha, a, b, beta, c, extra, epilogue)
}

/// Sets `c` to the product of quantised operands, such as fp8, and their scales.
///
/// `a_scales` has one scale for all of `a`, or one for each row of the result, counted on through a
/// batch. `b_scales` has one for all of `b`, or one for each column. For a bias or an activation too,
/// apply the scales in the closure of [`gemm_with`].
///
/// # Errors
///
/// Those of [`gemm`], and `Error::Invalid` for any other number of scales.
#[doc(alias("_scaled_mm", "CUBLASLT_MATMUL_DESC_A_SCALE_POINTER"))]
pub fn gemm_scaled<T: Scalar, O: Scalar, const TA: bool, const TB: bool>(
    stream: &Stream,
    a: Matrix<&Buffer<T, impl Storage>, TA>,
    a_scales: &Buffer<f32, impl Storage>,
    b: Matrix<&Buffer<T, impl Storage>, TB>,
    b_scales: &Buffer<f32, impl Storage>,
    c: Matrix<&mut Buffer<O, impl StorageMut>>,
) -> Result<()> {
    #[inline(always)]
    fn scaled(value: f32, row: usize, column: usize, (a, b): (&[f32], &[f32])) -> f32 {
        let scale = |all: &[f32], at: usize| all[at.min(all.len().wrapping_sub(1))];
        value * scale(a, row) * scale(b, column)
    }
    let [batches, rows, columns] = c.checked("c", c.buffer.len())?.map(|size| size as usize);
    for (name, len, each, what) in [
        ("a_scales", a_scales.len(), batches * rows, "row"),
        ("b_scales", b_scales.len(), columns, "column"),
    ] {
        if len != 1 && len != each {
            return Err(Error::Invalid(format!(
                "`{name}` has {len} elements, but it must have 1, or {each} for one to each {what}"
            )));
        }
    }
    queue(stream, None, 1.0, a, b, 0.0, c, (a_scales, b_scales), scaled)
}

/// Checks a product and queues it, by `plan` if there is one.
pub(crate) fn queue<T, O, X, F, const TA: bool, const TB: bool>(
    stream: &Stream,
    plan: Option<Plan>,
    alpha: T::Accumulator,
    a: Matrix<&Buffer<T, impl Storage>, TA>,
    b: Matrix<&Buffer<T, impl Storage>, TB>,
    beta: T::Accumulator,
    c: Matrix<&mut Buffer<O, impl StorageMut>>,
    extra: impl Args<Params = X>,
    epilogue: F,
) -> Result<()>
where
    T: Element,
    O: Element<Accumulator = T::Accumulator>,
    X: SharedParams,
    F: epilogue::Epilogue<T::Accumulator, X>,
{
    let result = c.checked("c", c.buffer.len())?;
    let [batches, m, n, k] =
        matrix::agree(a.checked("a", a.buffer.len())?, b.checked("b", b.buffer.len())?, result)?;
    if result.contains(&0) {
        return Ok(());
    }
    let [batch_stride, stride] = c.result_strides()?;
    let k = if alpha == Real::ZERO { 0 } else { k };
    let (a, b, c, extra) = (a.operand(), b.operand(), c.buffer.slice_mut(..), AnyArgs::new(extra));
    let params = Params {
        batches,
        is_shared: [a.matrices == 1, b.matrices == 1],
        m,
        n,
        k,
        splits: 1,
        split_len: k,
        batch_stride,
        stride,
        alpha,
        beta,
        epilogue,
    };
    T::launch::<O, X, F, TA, TB>(Problem { stream, plan, a, b, c, extra, params })
}
