//! Output whose rows belong to blocks, and whose columns to the threads of each.

use super::{RawMatrix, borrow};
use crate::device::block;
use crate::device::grid::{self, Stride};
use crate::{Element, Param, ParamMut};
use std::marker::PhantomData;

/// A row-major matrix of which each block may write only its own rows, and each of its threads only
/// its own columns. A kernel takes it as `&mut ExclusiveBlockRows<T>`, and the host passes
/// [`&mut buffer.by_rows(width)?`](crate::Buffer::by_rows).
///
/// Block `b` of a grid of `n` owns the rows `b`, `b + n` and so on, and a thread owns the columns of
/// [`block::stride`]. So accesses coalesce, which those of an [`ExclusiveRows`](crate::ExclusiveRows)
/// do not. All threads of a block get the same rows, so the loop over them may hold barriers.
///
/// ```
/// use kernel_runtime::prelude::*;
///
/// #[kernel]
/// fn scale_rows(factors: &[f32], out: &mut ExclusiveBlockRows<f32>) {
///     for (row, mut own) in out.rows_mut() {
///         own.iter_mut().for_each(|(_, x)| *x *= factors[row]);
///     }
/// }
///
/// fn main() -> Result<(), kernel_runtime::Error> {
///     let device = Device::auto()?;
///     let (factors, mut out) = (device.upload(&[2.0, 10.0])?, device.filled(6, 1.0)?);
///     device.launch(Grid::new(2, 32), scale_rows(&factors, &mut out.by_rows(3)?))?;
///     assert_eq!(out.to_vec()?, [2.0, 2.0, 2.0, 10.0, 10.0, 10.0]);
///     Ok(())
/// }
/// ```
///
/// A thread can't hold its columns twice:
///
/// ```compile_fail,E0499
/// fn twice(mut own: kernel_runtime::ColumnsMut<'_, u32>) {
///     let (a, b) = (own.iter_mut(), own.iter_mut());
///     drop((a, b));
/// }
/// ```
///
/// And it can't pick another thread's column:
///
/// ```compile_fail,E0608
/// fn pick(mut own: kernel_runtime::ColumnsMut<'_, u32>) {
///     own[0] = 1;
/// }
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct ExclusiveBlockRows<T> {
    raw: RawMatrix<T>,
    /// Makes it `!Send`: the handle is valid only in the thread that it was made for.
    thread: PhantomData<*mut T>,
}

impl<T: Element> ExclusiveBlockRows<T> {
    /// The rows and columns of the whole matrix.
    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        [self.raw.rows, self.raw.columns]
    }

    /// This thread's columns of the block's first row, or `None` if the block owns no row.
    #[inline]
    #[track_caller]
    pub fn row_mut(&mut self) -> Option<ColumnsMut<'_, T>> {
        self.rows_mut().next().map(|(_, own)| own)
    }

    /// All the block's rows, each as its number and this thread's columns of it.
    #[inline]
    #[track_caller]
    pub fn rows_mut(&mut self) -> impl Iterator<Item = (usize, ColumnsMut<'_, T>)> {
        let (RawMatrix { first, rows, columns }, grid) = (self.raw, grid::dim());
        // SAFETY: it is the argument's address, from a mutable borrow.
        let first = unsafe { first.restrict() };
        let blocks = (grid.x as usize).wrapping_mul(grid.y as usize).wrapping_mul(grid.z as usize);
        Stride::new(block::rank(), blocks, rows).map(move |row| {
            let first = first.as_ptr().wrapping_add(row.wrapping_mul(columns));
            (row, ColumnsMut { first, columns, elements: PhantomData })
        })
    }
}

/// One thread's elements in one row of an [`ExclusiveBlockRows`].
#[derive(Debug)]
pub struct ColumnsMut<'a, T> {
    /// The start of the whole row, which is the running block's.
    first: *mut T,
    columns: usize,
    elements: PhantomData<&'a mut T>,
}

impl<T: Element> ColumnsMut<'_, T> {
    /// The elements, each with its column. Every call gives the same ones.
    #[inline]
    #[track_caller]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (usize, &mut T)> {
        let first = self.first;
        block::stride(self.columns).map(move |column| {
            // SAFETY: the column is in the row, no other thread of the block has it, and the
            // iterator borrows the thread's one handle to this row and gives each column once.
            (column, unsafe { &mut borrow(first.wrapping_add(column), 1)[0] })
        })
    }
}

// SAFETY: a shared borrow reaches no element.
unsafe impl<T: Element> Param for ExclusiveBlockRows<T> {
    type Raw = RawMatrix<T>;

    #[inline(always)]
    unsafe fn from_raw(raw: &Self::Raw) -> &Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { &*std::ptr::from_ref(raw).cast() }
    }
}

// SAFETY: each element has one owner, because the width and the grid are the same for all threads.
unsafe impl<T: Element> ParamMut for ExclusiveBlockRows<T> {
    #[inline(always)]
    unsafe fn from_raw_mut(raw: &mut Self::Raw) -> &mut Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { &mut *std::ptr::from_mut(raw).cast() }
    }
}
