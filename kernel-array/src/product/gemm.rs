//! Products by GEMM.
//!
//! Each pair of transposes builds its own kernels. Two transposed operands give the transpose of an
//! untransposed product, so three pairs are enough.

use super::operands::Operands;
use super::scalar::MultiplyAdd;
use crate::elementwise::copy::in_c_order;
use crate::error::Result;
use crate::layout::Layout;
use crate::offset::{IterAxis, OffsetCalculator, coalesce};
use crate::raw::{RawArray, allocate};
use kernel_algorithms::gemm::{Element, Matrix, gemm};

/// The most rows, columns or matrices that GEMM takes.
const MAX_DIMENSION: usize = (1 << 31) - 1024;

/// Up to this many rows or columns, the time is that of reading the other operand. GEMM does so at
/// the speed of memory if that has at least this many stored rows, of at least this many bytes.
const THIN: usize = 4;
const MIN_ROWS: usize = 8;
const MIN_ROW_BYTES: usize = 256;

/// A batch that GEMM can't take at once is several launches if they are this few, or each has this
/// many multiplications. Otherwise its operands are copied.
const FEW_LAUNCHES: u64 = 8;
const LARGE_LAUNCH: f64 = 1e8;

/// How a type reaches GEMM. The impls are generic, so that only a program that takes a product builds
/// its kernels.
pub trait Gemm<T: MultiplyAdd> {
    /// Whether GEMM is expected to beat the direct kernel. The operands must not be empty.
    fn suits(operands: &Operands<'_>) -> bool;

    /// Sets `c` to `alpha × a × b + beta × c`.
    ///
    /// # Safety
    ///
    /// All three must hold `T`s. `c` must be writable, have the result's shape, and be row-major or
    /// column-major with no overlap. Its bounds must not meet those of the operands.
    unsafe fn queue(operands: Operands<'_>, scales: [T::Sum; 2], c: RawArray<'_>) -> Result<()>;
}

#[derive(Debug)]
pub struct NoGemm;

impl<T: MultiplyAdd> Gemm<T> for NoGemm {
    fn suits(_: &Operands<'_>) -> bool {
        false
    }

    unsafe fn queue(_: Operands<'_>, _: [T::Sum; 2], _: RawArray<'_>) -> Result<()> {
        unreachable!("GEMM suits no product of this type")
    }
}

#[derive(Debug)]
pub struct WithGemm;

impl<T: MultiplyAdd + Element<Accumulator = T::Sum>> Gemm<T> for WithGemm {
    fn suits(operands: &Operands<'_>) -> bool {
        suits(operands)
    }

    unsafe fn queue(operands: Operands<'_>, scales: [T::Sum; 2], c: RawArray<'_>) -> Result<()> {
        let [alpha, beta] = scales;
        let stream = operands.stream;
        arrange(operands, c, allocate::<T>, &|[a, b, c]| {
            // SAFETY: the caller's promise. GEMM writes only the elements of `c`, and any bits in the
            // gaps between rows are a valid `T`.
            let (x, y, mut z) = unsafe {
                let [x, y] = [a, b].map(|it| it.raw.access().as_slice::<T>());
                (x, y, c.raw.access().as_slice_mut::<T>())
            };
            let (x, y, z) = (a.matrix(&x), b.matrix(&y), c.matrix(&mut z));
            Ok(match (a.is_transposed, b.is_transposed) {
                (false, false) => gemm(stream, alpha, x, y, beta, z),
                (false, true) => gemm(stream, alpha, x, y.t(), beta, z),
                (true, false) => gemm(stream, alpha, x.t(), y, beta, z),
                (true, true) => unreachable!("one would have been copied"),
            }?)
        })
    }
}

fn suits(operands: &Operands<'_>) -> bool {
    let ([m, n, k], wide) = (operands.size(), operands.wide());
    if m.max(n).max(k).max(wide.batch_shape().iter().product()) > MAX_DIMENSION {
        return false;
    }
    if m.min(n) <= THIN {
        return [wide, wide.matrix_transpose()].iter().any(|stored| {
            let [rows, columns] = stored.matrix_shape();
            stored.leading_dimension().is_some()
                && rows >= MIN_ROWS
                && columns * wide.size >= MIN_ROW_BYTES
        });
    }
    // Each kernel pads the result to whole tiles, and a tile costs as much as some more steps of K.
    let cost = |tile: usize, steps: usize| {
        m.next_multiple_of(tile) as f64 * n.next_multiple_of(tile) as f64 * (k + steps) as f64
    };
    let (tile, steps, speedup) = match wide.size {
        2 => (64, 48, 32.0),
        4 => (32, 24, 4.0),
        _ => (64, 48, 4.0),
    };
    cost(tile, steps) < speedup * cost(4, 6)
}

/// Whether GEMM can take `layout` only as a transpose.
pub(super) fn is_column_major(layout: &Layout) -> bool {
    layout.leading_dimension().is_none() && layout.matrix_transpose().leading_dimension().is_some()
}

/// Whether GEMM can take `layout` with no copy.
pub(super) fn can_take(layout: &Layout) -> bool {
    layout.leading_dimension().is_some() || is_column_major(layout)
}

/// One argument of a call of GEMM.
#[derive(Clone, Copy)]
struct Argument<'a> {
    /// Row-major matrices along one batch axis.
    raw: RawArray<'a>,
    is_transposed: bool,
}

impl Argument<'_> {
    fn matrix<B>(&self, buffer: B) -> Matrix<B> {
        self.raw.layout.as_gemm_matrix(buffer).expect("it was arranged to be row-major")
    }
}

/// Copies what GEMM can't take, and calls `launch` with `a`, `b` and `c` for each part of the batch.
fn arrange(
    mut operands: Operands<'_>,
    mut c: RawArray<'_>,
    allocate: crate::raw::Allocate,
    launch: &dyn Fn([Argument<'_>; 3]) -> Result<()>,
) -> Result<()> {
    let are_both_transposed =
        |it: &Operands<'_>| is_column_major(&it.a.layout) && is_column_major(&it.b.layout);
    let can_transpose = c.layout.matrix_transpose().leading_dimension().is_some();
    if is_column_major(&c.layout) || can_transpose && are_both_transposed(&operands) {
        (operands, c) = (operands.transposed(), c.with(c.layout.matrix_transpose()));
    }
    let (Operands { stream, a, b }, [m, n, k]) = (operands, operands.size());
    let again_with_copy = |is_a: bool, part: Layout| {
        let old = if is_a { a } else { b };
        let copy = in_c_order(stream, &old.with(part), allocate)?;
        let new = copy.raw(stream).with(copy.layout.broadcast(old.layout.shape())?);
        let (a, b) = if is_a { (new, b) } else { (a, new) };
        arrange(Operands { stream, a, b }, c, allocate, launch)
    };
    let [x, y] = [a, b].map(|it| it.layout.distinct_matrices());
    if !can_take(&x) || are_both_transposed(&operands) && x.len() <= y.len() {
        return again_with_copy(true, x);
    }
    if !can_take(&y) || are_both_transposed(&operands) {
        return again_with_copy(false, y);
    }

    let all = [a, b, c];
    let along = |(axis, &len): (usize, &usize)| IterAxis {
        len: len as u64,
        strides: all.map(|it| it.layout.byte_stride(axis) as i64),
    };
    let mut axes: Vec<_> = c.layout.batch_shape().iter().enumerate().map(along).collect();
    let mut starts = all.map(|it| it.layout.offset as u64);
    coalesce(&mut axes, &mut starts, 2);
    axes.sort_by_key(|axis| axis.len);
    let (batch, parts) = (axes.pop().unwrap_or(IterAxis::SINGLE), OffsetCalculator::new(&axes));
    let work = [m, n, k, batch.len as usize].iter().map(|&len| len as f64).product::<f64>();
    if parts.len > FEW_LAUNCHES && work < LARGE_LAUNCH {
        let is_batch = |layout: &Layout| {
            let count = layout.batch_shape().iter().product();
            let batch = layout.select(0..layout.ndim() - 2);
            matches!(batch.reshape(&[count], ndarray::Order::C), Ok(Some(_)))
        };
        if let Some(at) = [a, b].iter().position(|it| !is_batch(&it.layout)) {
            return again_with_copy(at == 0, all[at].layout);
        }
    }
    (0..parts.len).try_for_each(|part| {
        let offsets = parts.locate(starts, part);
        let argument = |at: usize| -> Result<Argument<'_>> {
            let (whole, is_transposed) = (all[at].layout, is_column_major(&all[at].layout));
            let stored = if is_transposed { whole.matrix_transpose() } else { whole };
            let ([rows, columns], [down, across]) =
                (stored.matrix_shape(), stored.matrix_strides());
            let apart = batch.strides[at] as isize / whole.size as isize;
            let shape = [batch.len as usize, rows, columns];
            let mut layout = Layout::new(&shape, &[apart, down, across], whole.size)?;
            layout.offset = offsets[at] as usize;
            Ok(Argument { raw: all[at].with(layout), is_transposed })
        };
        launch([argument(0)?, argument(1)?, argument(2)?])
    })
}
