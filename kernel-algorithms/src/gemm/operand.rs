//! A checked operand, and the copies that give it the layout that a kernel needs.

use super::problem::Work;
use crate::Result;
use crate::common::host::is_aligned;
use kernel_runtime::Slice;
use kernel_runtime::prelude::*;

/// How the matrices of an operand are stored.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub rows: u32,
    pub columns: u32,
    pub stride: usize,
    /// Zero if every product of a batch takes the same matrix.
    pub batch_stride: usize,
}

impl Shape {
    /// The elements from the start of one product's matrix on.
    #[inline(always)]
    pub fn matrix<T>(self, all: &[T], batch: u32) -> &[T] {
        &all[self.batch_stride.wrapping_mul(batch as usize)..]
    }

    /// The elements from the first `k` of a block's work on. An operand that `is_mn_major` has one row
    /// for each `k`.
    #[inline(always)]
    pub fn share<T>(self, all: &[T], work: Work, is_mn_major: bool) -> &[T] {
        let step = if is_mn_major { self.stride } else { 1 };
        &self.matrix(all, work.batch)[step.wrapping_mul(work.k_start as usize)..]
    }
}

/// A or B, which has been checked against its buffer.
pub(super) struct Operand<'a, T> {
    elements: Elements<'a, T>,
    pub shape: Shape,
    /// How many different matrices it has.
    pub matrices: usize,
}

enum Elements<'a, T> {
    Given(Slice<'a, T>),
    Copied(Buffer<T>),
}

impl<'a, T> Operand<'a, T> {
    pub fn new(elements: Slice<'a, T>, shape: Shape, matrices: usize) -> Self {
        Self { elements: Elements::Given(elements), shape, matrices }
    }

    pub fn elements(&self) -> Slice<'_, T> {
        match &self.elements {
            Elements::Given(elements) => elements.slice(..),
            Elements::Copied(elements) => elements.slice(..),
        }
    }

    /// Whether each row starts at a multiple of `run` elements.
    pub fn starts_aligned(&self, run: usize) -> bool {
        let Shape { stride, batch_stride, .. } = self.shape;
        is_aligned(&self.elements(), run * size_of::<T>())
            && (stride | batch_stride).is_multiple_of(run)
    }
}

impl<T: Pod> Operand<'_, T> {
    /// Makes each row start at a multiple of `run` elements and, if `pad_end`, also end at one. If
    /// the rows do not already, it copies them. `run` must divide 16 bytes.
    pub fn align(&mut self, stream: &Stream, run: usize, pad_end: bool) -> Result<()> {
        let ends_aligned = (self.shape.columns as usize).is_multiple_of(run);
        if !self.starts_aligned(run) || (pad_end && !ends_aligned) {
            *self = self.copy(stream, false, std::convert::identity)?;
        }
        Ok(())
    }

    /// Gives it one row for each index along M or N, as [`align`](Self::align) would leave it with runs
    /// of 16 bytes.
    pub fn make_k_major(
        &mut self,
        stream: &Stream,
        is_mn_major: bool,
        pad_end: bool,
    ) -> Result<()> {
        self.transpose_if(stream, is_mn_major)?;
        self.align(stream, 16 / size_of::<T>(), pad_end)
    }

    /// The same with any alignment.
    pub fn transpose_if(&mut self, stream: &Stream, is_mn_major: bool) -> Result<()> {
        let (run, Shape { rows, columns, stride, .. }) = (16 / size_of::<T>(), self.shape);
        if is_mn_major && columns == 1 && stride == 1 {
            let stride = (rows as usize).next_multiple_of(run);
            self.shape = Shape { rows: 1, columns: rows, stride, ..self.shape };
        } else if is_mn_major {
            *self = self.copy(stream, true, std::convert::identity)?;
        }
        Ok(())
    }

    /// A copy, or a transposed one, whose rows are padded with zeros to multiples of 16 bytes.
    pub fn copy<'b, U: Pod>(
        &self,
        stream: &Stream,
        transpose: bool,
        convert: impl Fn(T) -> U + Copy + Send + 'static,
    ) -> Result<Operand<'b, U>> {
        let (Shape { rows, columns, .. }, matrices) = (self.shape, self.matrices);
        let [rows, columns] = if transpose { [columns, rows] } else { [rows, columns] };
        let runs = columns.div_ceil(16 / size_of::<U>() as u32);
        let stride = runs as usize * 16 / size_of::<U>();
        let len = rows as usize * stride;
        let mut copy = stream.uninit::<U>(matrices * len)?;
        let threads = matrices * rows as usize * runs as usize;
        let (from, mut to) = (self.elements(), copy.cast_mut()?);
        stream.launch(
            threads,
            gemm_repack(&from, self.shape, transpose, &mut to, [rows, runs], convert),
        )?;
        let batch_stride = if matrices > 1 { len } else { 0 };
        let shape = Shape { rows, columns: stride as u32, stride, batch_stride };
        Ok(Operand { elements: Elements::Copied(copy), shape, matrices })
    }
}

/// Each thread writes 16 bytes of `to`, whose matrices have `size` rows and such runs. Neighbouring
/// threads read along the rows of `from`.
#[kernel(dependent_launch)]
fn gemm_repack<T: Pod, U: Pod>(
    from: &[T],
    shape: Shape,
    transpose: bool,
    to: &[Slot<[u32; 4]>],
    size: [u32; 2],
    convert: impl Fn(T) -> U,
) {
    let (to, at) = (memory::runs::<1, _>(to).0, thread::global_index());
    if at >= to.len() {
        return;
    }
    let ([rows, runs], width) = (size.map(|size| size as usize), 16 / size_of::<U>());
    let [inner, outer] = if transpose { [rows, runs] } else { [runs, rows] };
    let (minor, major, batch) = (at % inner, at / inner % outer, at / inner / outer);
    let (row, run) = if transpose { (minor, major) } else { (major, minor) };
    let (row_step, step, len) =
        if transpose { (1, shape.stride, shape.rows) } else { (shape.stride, 1, shape.columns) };
    let first = batch * shape.batch_stride + row * row_step + run * width * step;
    let (valid, mut words) = (len as usize - run * width, [0_u64; 2]);
    for (at, value) in bytemuck::cast_slice_mut(&mut words).iter_mut().enumerate() {
        unroll!();
        let element = from.get(first.wrapping_add(at.wrapping_mul(step))).filter(|_| at < valid);
        *value = convert(element.map_or(T::zeroed(), |element| *element));
    }
    to[(batch * rows + row) * runs + run].set([bytemuck::cast(words)]);
}
