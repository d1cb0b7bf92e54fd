//! The operands of a product as two batches of matrices.

use crate::error::{Result, bail};
use crate::layout::{Layout, common_shape};
use crate::raw::RawArray;
use kernel_runtime::Stream;

/// `a` has the shape `[batch.., M, K]` and `b` has `[batch.., K, N]`.
#[derive(Clone, Copy, Debug)]
pub struct Operands<'a> {
    pub(super) stream: &'a Stream,
    pub(super) a: RawArray<'a>,
    pub(super) b: RawArray<'a>,
}

impl<'a> Operands<'a> {
    /// Follows the rules of NumPy's `matmul`. Also gives the shape of its result.
    pub(super) fn new(a: RawArray<'a>, b: RawArray<'a>) -> Result<(Self, Vec<usize>)> {
        let (left, right) = (a.layout.shape(), b.layout.shape());
        let fail = |why: &str| bail!("can't multiply shape {left:?} by shape {right:?}: {why}");
        if left.is_empty() || right.is_empty() {
            return fail("each must have an axis");
        }
        let x = if left.len() == 1 { a.layout.insert_axis(0)? } else { a.layout };
        let y = if right.len() == 1 { b.layout.insert_axis(1)? } else { b.layout };
        let ([m, k], [rows, n]) = (x.matrix_shape(), y.matrix_shape());
        if k != rows {
            return fail(&format!("the inner lengths {k} and {rows} must be equal"));
        }
        let Ok(mut shape) = common_shape(x.batch_shape(), y.batch_shape()) else {
            return fail("the axes before the last two must broadcast");
        };
        let x = x.broadcast(&[&shape[..], &[m, k]].concat())?;
        let y = y.broadcast(&[&shape[..], &[k, n]].concat())?;
        shape.extend((left.len() > 1).then_some(m));
        shape.extend((right.len() > 1).then_some(n));
        Ok((Self { stream: a.storage.stream, a: a.with(x), b: b.with(y) }, shape))
    }

    /// M, N and K.
    pub(super) fn size(&self) -> [usize; 3] {
        let ([m, k], [_, n]) = (self.a.layout.matrix_shape(), self.b.layout.matrix_shape());
        [m, n, k]
    }

    /// `[batch.., M, N]`.
    pub(super) fn result_shape(&self) -> Vec<usize> {
        [self.a.layout.batch_shape(), &self.size()[..2]].concat()
    }

    /// The operands of the result's transpose.
    pub(super) fn transposed(&self) -> Self {
        let [a, b] = [self.b, self.a].map(|it| it.with(it.layout.matrix_transpose()));
        Self { a, b, ..*self }
    }

    /// The larger operand, with K as its last axis.
    pub(super) fn wide(&self) -> Layout {
        let [m, n, _] = self.size();
        if m >= n { self.a.layout } else { self.b.layout.matrix_transpose() }
    }

    /// If one `b` serves a whole batch whose rows are evenly spaced, the same product with those rows
    /// as one matrix. Its result has the same elements in C order.
    pub(super) fn folded(self) -> Result<Self> {
        let (a, b, [m, n, k]) = (self.a.layout, self.b.layout, self.size());
        let batch = a.batch_shape();
        if batch.is_empty() || b.without_repeats().batch_shape().iter().any(|&len| len != 1) {
            return Ok(self);
        }
        let order = ndarray::Order::C;
        let Some(rows) = a.reshape(&[batch.iter().product::<usize>() * m, k], order)? else {
            return Ok(self);
        };
        let matrix = b.select(batch.len()..b.ndim());
        debug_assert_eq!(matrix.shape(), [k, n]);
        Ok(Self { a: self.a.with(rows), b: self.b.with(matrix), ..self })
    }
}
