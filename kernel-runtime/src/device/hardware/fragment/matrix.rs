//! A slice as a matrix, and asynchronous copies of its tiles.

use super::Tiles;
use crate::device::hardware::deref_unchecked;
use crate::memory::{self, Run, Source};
use crate::{Slot, block, thread, unroll};

/// A slice as a row-major matrix, which a kernel loads and stores by tiles.
///
/// As with slices, a `Matrix<T>` only reads, and a `Matrix<Slot<T>>` writes too. A tile may lie
/// partly or wholly outside: there a load gives zeros, and a store does nothing. Any alignment works.
/// Copies move 16 bytes at a time if each row of the tile starts at a multiple of that.
#[derive(Debug)]
pub struct Matrix<'a, E> {
    elements: &'a [E],
    shape: [usize; 2],
    stride: usize,
}

impl<E> Clone for Matrix<'_, E> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Matrix<'_, E> {}

impl<'a, E> Matrix<'a, E> {
    /// The matrix of this many rows and columns, whose rows start `stride` elements apart.
    ///
    /// # Panics
    ///
    /// If it does not fit in `elements`.
    #[inline(always)]
    #[track_caller]
    pub fn new(elements: &'a [E], shape @ [rows, columns]: [usize; 2], stride: usize) -> Self {
        let len = elements.len();
        match Self::try_new(elements, shape, stride) {
            Some(matrix) => matrix,
            None => panic!("{rows}×{columns} with a stride of {stride} must fit in {len} elements"),
        }
    }

    /// Like [`new`](Self::new), but gives `None` if it does not fit.
    #[inline(always)]
    pub fn try_new(elements: &'a [E], shape: [usize; 2], stride: usize) -> Option<Self> {
        let [rows, columns] = shape;
        let last = (rows.wrapping_sub(1) as u128).wrapping_mul(stride as u128);
        let fits = last.wrapping_add(columns as u128) <= elements.len() as u128;
        (fits | (rows == 0) | (columns == 0)).then_some(Self { elements, shape, stride })
    }

    /// Its rows and columns.
    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The rows and columns from `origin` on.
    #[inline(always)]
    pub(super) fn rest(&self, [top, left]: [usize; 2]) -> Window<'a, E> {
        let first =
            self.elements.as_ptr().wrapping_add(top.wrapping_mul(self.stride).wrapping_add(left));
        let [rows, columns] = self.shape;
        Window {
            first,
            rows: rows.saturating_sub(top).min(u32::MAX as usize) as u32,
            columns: columns.saturating_sub(left).min(u32::MAX as usize) as u32,
            stride: self.stride,
            elements: std::marker::PhantomData,
        }
    }
}

impl<E: Source> Matrix<'_, E> {
    /// Starts to copy the tile whose first row and column are `origin` into `to`.
    ///
    /// All the block's threads must call it, as each copies a share. The tile is ready once they
    /// have [waited](memory::wait_copies) for their copies and then passed a barrier.
    #[doc(alias = "cp.async", alias = "memcpy_async")]
    #[inline(always)]
    #[track_caller]
    pub fn load_async<S: Tiles<E::Value>>(&self, to: &S, origin: [usize; 2]) {
        let width = const { 16 / size_of::<E>() };
        let (per_row, chunks) = const {
            let per_row = S::COLUMNS * size_of::<E>() / 16;
            (per_row as u32, (S::ROWS * per_row) as u32)
        };
        let (from, rank, threads) = (self.rest(origin), thread::rank(), block::size());
        let position = |chunk: u32| {
            ((chunk / per_row) as usize, ((chunk % per_row) as usize).wrapping_mul(width))
        };
        let (is_aligned, step) =
            (from.has_whole_chunks(S::COLUMNS), (threads / per_row).max(1) as usize);
        // In the usual case each thread goes down one column of chunks, and tests none of them.
        let is_regular =
            (step * per_row as usize == threads as usize) & S::ROWS.is_multiple_of(step);
        if is_regular & is_aligned & from.covers([S::ROWS, S::COLUMNS]) {
            let (top, column) = position(rank % threads.max(1));
            let mut first = from.address(top, column);
            for pass in 0..S::ROWS / step {
                unroll!(8);
                // SAFETY: the chunk is aligned, and inside the matrix.
                unsafe {
                    copy_chunk(
                        to.chunk(pass.wrapping_mul(step).wrapping_add(top) % S::ROWS, column),
                        first,
                    )
                };
                first = first.wrapping_add(step.wrapping_mul(self.stride));
            }
            return;
        }
        let mut chunk = rank;
        while chunk < chunks {
            unroll!(1);
            let (row, column) = position(chunk);
            let to = to.chunk(row % S::ROWS, column);
            match from.get(row, column) {
                // SAFETY: as above.
                Some(first) if is_aligned => unsafe { copy_chunk(to, first) },
                Some(_) => to.set(from.gather(row, column)),
                None => to.set([0; 4]),
            }
            chunk = chunk.wrapping_add(threads);
        }
    }
}

/// # Safety
///
/// `first` must start 16 aligned bytes of its slice.
#[inline(always)]
#[track_caller]
unsafe fn copy_chunk<E: Source>(to: &Run<Slot<u32>, 4>, first: *const E) {
    /// # Safety
    ///
    /// As above, and `N` elements must make 16 bytes.
    #[inline(always)]
    #[track_caller]
    unsafe fn of<E: Source, const N: usize>(to: &Run<Slot<u32>, 4>, first: *const E) {
        // SAFETY: the caller's promise, and both runs of slots have the same size.
        let (to, from) = unsafe {
            (
                deref_unchecked::<Run<Slot<E::Value>, N>>(std::ptr::from_ref(to).cast()),
                deref_unchecked::<Run<E, N>>(first.cast()),
            )
        };
        memory::copy_async(to, from);
    }
    // SAFETY: the caller's promise. A tile's element has 1, 2, 4 or 8 bytes.
    unsafe {
        match const { size_of::<E>() } {
            1 => of::<E, 16>(to, first),
            2 => of::<E, 8>(to, first),
            4 => of::<E, 4>(to, first),
            _ => of::<E, 2>(to, first),
        }
    }
}

/// The part of a matrix from a tile's first element on.
pub(super) struct Window<'a, E> {
    /// Outside the slice if there are no rows or no columns.
    first: *const E,
    rows: u32,
    columns: u32,
    stride: usize,
    elements: std::marker::PhantomData<&'a [E]>,
}

impl<E> Window<'_, E> {
    /// Whether each 16 bytes of a tile of this many columns are aligned, and wholly inside or outside.
    #[inline(always)]
    pub fn has_whole_chunks(&self, columns: usize) -> bool {
        let bytes = (self.stride | columns.min(self.columns as usize)).wrapping_mul(size_of::<E>());
        (self.first.addr() | bytes).is_multiple_of(16)
    }

    /// Whether a tile of this many rows and columns is wholly inside.
    #[inline(always)]
    fn covers(&self, [rows, columns]: [usize; 2]) -> bool {
        (rows <= self.rows as usize) & (columns <= self.columns as usize)
    }

    #[inline(always)]
    fn address(&self, row: usize, column: usize) -> *const E {
        self.first.wrapping_add(row.wrapping_mul(self.stride)).wrapping_add(column)
    }

    /// The address of an element, if it is inside the matrix. `row` and `column` must fit a `u32`.
    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> Option<*const E> {
        (((row as u32) < self.rows) & ((column as u32) < self.columns))
            .then_some(self.address(row, column))
    }
}

impl<E: Source> Window<'_, E> {
    /// Reads a chunk element by element, with zeros outside.
    #[inline(always)]
    #[track_caller]
    fn gather(&self, row: usize, column: usize) -> [u32; 4] {
        let mut chunk = [0_u64; 2];
        for (at, value) in bytemuck::cast_slice_mut(&mut chunk).iter_mut().enumerate() {
            unroll!();
            if let Some(element) = self.get(row, column | at) {
                // SAFETY: it is inside the matrix.
                *value = unsafe { deref_unchecked(element) }.__read();
            }
        }
        bytemuck::cast(chunk)
    }
}
