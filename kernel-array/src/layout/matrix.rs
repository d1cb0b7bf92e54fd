//! Layouts of at least two axes, as batches of matrices.

use super::Layout;
use kernel_algorithms::gemm::Matrix;

impl Layout {
    /// The lengths of all axes but the last two.
    pub(crate) fn batch_shape(&self) -> &[usize] {
        &self.shape[..self.ndim - 2]
    }

    /// The rows and the columns of each matrix.
    pub(crate) fn matrix_shape(&self) -> [usize; 2] {
        [self.shape[self.ndim - 2], self.shape[self.ndim - 1]]
    }

    /// The strides between rows and between columns.
    pub(crate) fn matrix_strides(&self) -> [isize; 2] {
        [self.strides[self.ndim - 2], self.strides[self.ndim - 1]]
    }

    /// Each matrix transposed.
    pub(crate) fn matrix_transpose(mut self) -> Self {
        self.shape.swap(self.ndim - 2, self.ndim - 1);
        self.strides.swap(self.ndim - 2, self.ndim - 1);
        self
    }

    /// The stride between rows, if GEMM can take the matrices as row-major: each row is contiguous
    /// and follows the one before, and no batch axis is reversed.
    pub(crate) fn leading_dimension(&self) -> Option<usize> {
        let ([rows, columns], [down, across]) = (self.matrix_shape(), self.matrix_strides());
        let stride = if rows > 1 { down as usize } else { columns };
        let is_forward = self.axes().all(|(len, stride)| len == 1 || stride >= 0);
        (is_forward && (columns == 1 || across == 1) && stride >= columns).then_some(stride)
    }

    /// Two or three axes as an argument of GEMM, if they are row-major. `buffer` is the span.
    pub(crate) fn as_gemm_matrix<B>(&self, buffer: B) -> Option<Matrix<B>> {
        let [rows, columns] = self.matrix_shape();
        let matrix = Matrix::new(buffer, rows, columns);
        let matrix = matrix.batched(self.batch_shape().iter().product());
        if self.is_empty() {
            return Some(matrix);
        }
        let matrix = matrix.with_stride(self.leading_dimension()?);
        Some(match self.batch_shape() {
            [count] if *count > 1 => matrix.with_batch_stride(self.strides[0] as usize),
            _ => matrix,
        })
    }

    /// Undoes the broadcasting of the batch axes.
    pub(crate) fn distinct_matrices(self) -> Self {
        let mut distinct = self.without_repeats();
        distinct.shape[self.ndim - 2..self.ndim].copy_from_slice(&self.matrix_shape());
        distinct
    }
}
