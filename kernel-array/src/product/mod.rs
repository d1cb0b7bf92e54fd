//! Products of vectors and matrices, by [`gemm`] where that is faster and otherwise [`direct`].

mod direct;
mod gemm;
mod operands;
mod rank;
mod scalar;

pub use rank::{DotDim, MatmulDim};
pub use scalar::LinalgScalar;

use crate::array::{Array, ArrayBase, ArrayD};
use crate::elementwise::copy::in_c_order;
use crate::error::{Result, bail};
use crate::layout::Layout;
use crate::raw::{RawArray, allocate};
use crate::storage::{Data, DataMut};
use bytemuck::Zeroable;
use gemm::{Gemm, can_take, is_column_major};
use ndarray::{Dimension, Ix1, Ix2, Order};
use num_traits::One;
use operands::Operands;

/// From this many rows and columns on, the direct kernel gains from a row-major copy of `b`.
const REREAD: usize = 64;

impl<T: LinalgScalar, D: Dimension, S: Data> ArrayBase<T, D, S> {
    /// The product of two vectors, two matrices, or one of each. Neither is conjugated.
    ///
    /// Two vectors give a number, which it waits for. Any other pair queues
    /// [`matmul`](Self::matmul).
    ///
    /// # Errors
    ///
    /// If the inner lengths differ, or an array of `IxDyn` has no axes or more than two.
    #[doc(alias("inner", "gemv", "mm"))]
    #[track_caller]
    pub fn dot<E: Dimension>(&self, other: &ArrayBase<T, E, impl Data>) -> Result<D::Dot<T>>
    where
        D: DotDim<E>,
    {
        if self.ndim().max(other.ndim()) > 2 {
            let (a, b) = (self.shape(), other.shape());
            bail!("`dot` takes at most two axes, not shapes {a:?} and {b:?}; use `matmul`");
        }
        D::finish(self.matmul(other)?)
    }

    /// Queues the products of the matrices in the last two axes, and broadcasts the other axes: NumPy's
    /// `@`. A vector is a row on the left or a column on the right, and the result lacks that axis.
    ///
    /// The result is in C order, except that two column-major operands may give column-major
    /// matrices. For one pair of layouts on one device, it has the same bits on every run.
    ///
    /// ```
    /// use kernel_array::prelude::*;
    ///
    /// /// Applies one linear map to each row of each table.
    /// fn project(tables: &Array3<f32>, map: &Array2<f32>) -> Result<Array3<f32>, kernel_array::Error> {
    ///     tables.matmul(&map.t())
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If an array has no axes, the inner lengths differ, or the other axes don't broadcast.
    #[doc(alias("bmm", "matvec", "vecmat"))]
    pub fn matmul<E: Dimension>(
        &self,
        other: &ArrayBase<T, E, impl Data>,
    ) -> Result<Array<T, D::Product>>
    where
        D: MatmulDim<E>,
    {
        let (operands, shape) = Operands::new(self.raw(), other.raw())?;
        let result = if operands.a.layout.is_empty() || operands.b.layout.is_empty() {
            Array::zeros(operands.stream, &shape[..])?
        } else if const { matches!((D::NDIM, E::NDIM), (Some(1), Some(1))) } {
            // SAFETY: both hold `T`s, and neither is empty.
            unsafe { direct::product::<T, 1>(&operands)? }
        } else {
            // SAFETY: as above.
            unsafe { product(operands.folded()?)? }
        };
        result.into_shape_with_order(shape)?.into_dimensionality()
    }
}

/// # Safety
///
/// The operands must hold `T`s, and must not be empty.
unsafe fn product<T: LinalgScalar>(operands: Operands<'_>) -> Result<ArrayD<T>> {
    let (Operands { stream, a, b }, [m, n, _]) = (operands, operands.size());
    if T::Gemm::suits(&operands) {
        let in_c_order =
            |it: Operands<'_>| Layout::ordered(&it.result_shape(), Order::C, size_of::<T>());
        let layout = match is_column_major(&a.layout) && is_column_major(&b.layout) {
            true => in_c_order(operands.transposed())?.matrix_transpose(),
            false => in_c_order(operands)?,
        };
        let mut result = Array::for_output(stream, layout)?;
        // SAFETY: the caller's promise, and the result is new.
        unsafe { T::Gemm::queue(operands, [T::Sum::one(), T::Sum::zeroed()], result.raw_mut())? };
        return Ok(result);
    }
    // SAFETY: the caller's promise, and a copy has the same type and shape.
    unsafe {
        if m.max(n) == 1 {
            direct::product::<T, 1>(&operands)
        } else if m.min(n) >= REREAD && b.layout.matrix_strides()[1].unsigned_abs() > 1 {
            let copy = in_c_order(stream, &b.with(b.layout.distinct_matrices()), allocate::<T>)?;
            let b = copy.raw(stream).with(copy.layout.broadcast(b.layout.shape())?);
            direct::product::<T, 4>(&Operands { stream, a, b })
        } else {
            direct::product::<T, 4>(&operands)
        }
    }
}

/// Queues `c = alpha × a × b + beta × c` on the stream of `c`. If `beta` is zero, the old values of `c`
/// have no effect, and if `alpha` is zero, `a` and `b` have none.
///
/// # Errors
///
/// If the shapes are not M×K, K×N and M×N, or `c` overlaps itself.
#[doc(alias("gemm", "addmm"))]
pub fn general_mat_mul<T: LinalgScalar>(
    alpha: T,
    a: &ArrayBase<T, Ix2, impl Data>,
    b: &ArrayBase<T, Ix2, impl Data>,
    beta: T,
    c: &mut ArrayBase<T, Ix2, impl DataMut>,
) -> Result<()> {
    update(alpha, a.raw(), b.raw(), beta, c)
}

/// Like [`general_mat_mul`], for `y = alpha × a × x + beta × y`.
///
/// # Errors
///
/// If the shapes are not M×K, K and M, or `y` overlaps itself.
#[doc(alias("gemv", "addmv"))]
pub fn general_mat_vec_mul<T: LinalgScalar>(
    alpha: T,
    a: &ArrayBase<T, Ix2, impl Data>,
    x: &ArrayBase<T, Ix1, impl Data>,
    beta: T,
    y: &mut ArrayBase<T, Ix1, impl DataMut>,
) -> Result<()> {
    update(alpha, a.raw(), x.raw(), beta, y)
}

/// `a` and `b` hold `T`s, and have no batch axes.
fn update<T: LinalgScalar, D: Dimension>(
    alpha: T,
    a: RawArray<'_>,
    b: RawArray<'_>,
    beta: T,
    c: &mut ArrayBase<T, D, impl DataMut>,
) -> Result<()> {
    let (stream, (operands, shape)) = (c.stream().clone(), Operands::new(a, b)?);
    if shape != c.shape() {
        bail!("the product has shape {shape:?}, but its destination has {:?}", c.shape());
    }
    let operands = Operands { stream: &stream, ..operands };
    if alpha == T::zeroed() || a.layout.is_empty() || b.layout.is_empty() {
        let zero = ArrayD::zeros(&stream, &[][..])?;
        return c.zip_mut_with(&zero, scaled_add(T::zeroed(), beta));
    }
    let to = c.raw_mut();
    let to = if shape.len() == 1 { to.with(to.layout.insert_axis(1)?) } else { to };
    let is_apart = |it: RawArray<'_>| {
        it.bounds().end <= to.bounds().start || to.bounds().end <= it.bounds().start
    };
    if T::Gemm::suits(&operands) && can_take(&to.layout) && is_apart(a) && is_apart(b) {
        // SAFETY: all hold `T`s, and rows or columns that follow each other don't overlap.
        return unsafe { T::Gemm::queue(operands, [alpha.to_sum(), beta.to_sum()], to) };
    }
    // SAFETY: both hold `T`s, and neither is empty.
    let product = unsafe { product::<T>(operands)? }.into_shape_with_order(shape)?;
    c.zip_mut_with(&product, scaled_add(alpha, beta))
}

/// A closure inside [`update`] would have a type, and so a kernel, for each dimension and storage.
fn scaled_add<T: LinalgScalar>(alpha: T, beta: T) -> impl Fn(&mut T, T) + Copy + Send + 'static {
    let (keeps_old, zero) = (beta != T::zeroed(), T::Sum::zeroed());
    move |to, product| {
        let old = if keeps_old { T::multiply_add(beta.to_sum(), to.to_sum(), zero) } else { zero };
        *to = T::from_sum(T::multiply_add(alpha.to_sum(), product.to_sum(), old));
    }
}
