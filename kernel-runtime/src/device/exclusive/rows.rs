//! Output that threads own row by row, with a width that the host chooses.

use super::{borrow, owned};
use crate::{DevicePtr, Element, Param, ParamMut};
use std::marker::PhantomData;

/// A row-major matrix of which each thread may write only its own rows. A kernel takes it as
/// `&mut ExclusiveRows<T>`, and the host passes [`&mut buffer.by_rows(width)?`](crate::Buffer::by_rows).
///
/// It is an [`Exclusive`](crate::Exclusive) whose chunks have a size that is known only at run time.
/// Thread `i` of a launch of `n` owns the rows `i`, `i + n` and so on.
///
/// ```
/// use kernel_runtime::prelude::*;
///
/// #[kernel]
/// fn running_sums(out: &mut ExclusiveRows<u32>) {
///     for (_, row) in out.rows_mut() {
///         for column in 1..row.len() {
///             row[column] += row[column - 1];
///         }
///     }
/// }
///
/// fn main() -> Result<(), kernel_runtime::Error> {
///     let device = Device::auto()?;
///     let mut out = device.upload(&[1, 2, 3, 4, 5, 6])?;
///     device.launch(2, running_sums(&mut out.by_rows(3)?))?;
///     assert_eq!(out.to_vec()?, [1, 3, 6, 4, 9, 15]);
///     Ok(())
/// }
/// ```
///
/// Rows of different widths would overlap, so a thread can't choose the width:
///
/// ```compile_fail,E0061
/// fn choose(out: &mut kernel_runtime::ExclusiveRows<u32>, width: usize) {
///     out.row_mut(width);
/// }
/// ```
///
/// It can't hold a row twice:
///
/// ```compile_fail,E0499
/// fn twice(out: &mut kernel_runtime::ExclusiveRows<u32>) {
///     let (a, b) = (out.row_mut(), out.row_mut());
///     drop((a, b));
/// }
/// ```
///
/// And it can't copy the handle:
///
/// ```compile_fail,E0507
/// fn copy(out: &mut kernel_runtime::ExclusiveRows<u32>) {
///     let second = *out;
/// }
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct ExclusiveRows<T> {
    raw: RawMatrix<T>,
    /// Makes it `!Send`: the handle is valid only in the thread that it was made for.
    thread: PhantomData<*mut T>,
}

/// What is sent to the device for a matrix that threads own parts of.
#[derive(Clone, Copy, Debug)]
pub struct RawMatrix<T> {
    pub(super) first: DevicePtr<T>,
    /// The buffer has at least `rows * columns` elements.
    pub(super) rows: usize,
    pub(super) columns: usize,
}

impl<T> RawMatrix<T> {
    /// As many whole rows as the buffer has.
    #[inline]
    pub(crate) fn new((first, len): (DevicePtr<T>, usize), columns: usize) -> Self {
        Self { first, rows: len.checked_div(columns).unwrap_or(0), columns }
    }
}

impl<T: Element> ExclusiveRows<T> {
    /// The rows and columns of the whole matrix.
    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        [self.raw.rows, self.raw.columns]
    }

    /// This thread's first row, or `None` if it owns none.
    #[inline]
    #[track_caller]
    pub fn row_mut(&mut self) -> Option<&mut [T]> {
        self.rows_mut().next().map(|(_, row)| row)
    }

    /// All this thread's rows, each with its number.
    #[inline]
    #[track_caller]
    pub fn rows_mut(&mut self) -> impl Iterator<Item = (usize, &mut [T])> {
        let RawMatrix { first, rows, columns } = self.raw;
        // SAFETY: it is the argument's address, from a mutable borrow.
        let first = unsafe { first.restrict() };
        owned(rows).map(move |row| {
            // SAFETY: the row is in the buffer, no other thread has this number, and the iterator
            // borrows the thread's one handle and gives each row once.
            (row, unsafe {
                borrow(first.as_ptr().wrapping_add(row.wrapping_mul(columns)), columns)
            })
        })
    }
}

// SAFETY: a shared borrow reaches no element.
unsafe impl<T: Element> Param for ExclusiveRows<T> {
    type Raw = RawMatrix<T>;

    #[inline(always)]
    unsafe fn from_raw(raw: &Self::Raw) -> &Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { &*std::ptr::from_ref(raw).cast() }
    }
}

// SAFETY: each row has one owner, because the width and the extent are the same for all threads.
unsafe impl<T: Element> ParamMut for ExclusiveRows<T> {
    #[inline(always)]
    unsafe fn from_raw_mut(raw: &mut Self::Raw) -> &mut Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { &mut *std::ptr::from_mut(raw).cast() }
    }
}
