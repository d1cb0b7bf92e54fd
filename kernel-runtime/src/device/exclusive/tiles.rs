//! Output that threads own tile by tile, with a size that the host chooses.

use super::{RawMatrix, borrow, extent, owned};
use crate::device::thread;
use crate::{Element, Param, ParamMut};
use std::marker::PhantomData;
use std::num::NonZero;
use std::ops::{Index, IndexMut};

/// A row-major matrix of which each thread may write only its own rectangular tiles. A kernel takes
/// it as `&mut ExclusiveTiles<T>`, and the host passes
/// [`&mut buffer.by_tiles(shape, tile)?`](crate::Buffer::by_tiles).
///
/// Tiles are numbered row by row, and those at the right and bottom edges are cut short. As with an
/// [`Exclusive`](crate::Exclusive), thread `i` of a launch of `n` owns the tiles `i`, `i + n` and so
/// on. A launch over [`ByTiles::extent`](crate::ByTiles::extent) gives each thread one tile, and
/// finds it with no division.
///
/// ```
/// use kernel_runtime::prelude::*;
///
/// #[kernel]
/// fn chequer(out: &mut ExclusiveTiles<u8>) {
///     for mut tile in out.tiles_mut() {
///         let [down, across] = tile.position();
///         tile.rows_mut().for_each(|row| row.fill((down + across) as u8 % 2));
///     }
/// }
///
/// fn main() -> Result<(), kernel_runtime::Error> {
///     let device = Device::auto()?;
///     let mut out = device.zeros(9)?;
///     let mut tiles = out.by_tiles([3, 3], [2, 2])?;
///     device.launch(tiles.extent(), chequer(&mut tiles))?;
///     assert_eq!(out.to_vec()?, [0, 0, 1, 0, 0, 1, 1, 1, 0]);
///     Ok(())
/// }
/// ```
///
/// A thread can't hold a tile twice:
///
/// ```compile_fail,E0499
/// fn twice(out: &mut kernel_runtime::ExclusiveTiles<u32>) {
///     let (a, b) = (out.tile_mut(), out.tile_mut());
///     drop((a, b));
/// }
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct ExclusiveTiles<T> {
    raw: RawTiles<T>,
    /// Makes it `!Send`: the handle is valid only in the thread that it was made for.
    thread: PhantomData<*mut T>,
}

/// What is sent to the device for an [`ExclusiveTiles`].
#[derive(Clone, Copy, Debug)]
pub struct RawTiles<T> {
    matrix: RawMatrix<T>,
    tile: [usize; 2],
    /// The tiles in one row of tiles, or 1 if there are none.
    across: NonZero<usize>,
    count: usize,
}

impl<T> RawTiles<T> {
    /// # Panics
    ///
    /// If a side of `tile` is zero.
    #[inline]
    pub(crate) fn new(matrix: RawMatrix<T>, tile: [usize; 2]) -> Self {
        let (down, across) = (matrix.rows.div_ceil(tile[0]), matrix.columns.div_ceil(tile[1]));
        let count = down * across;
        Self { matrix, tile, across: NonZero::new(across).unwrap_or(NonZero::<usize>::MIN), count }
    }
}

impl<T: Element> ExclusiveTiles<T> {
    /// The rows and columns of the whole matrix.
    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        [self.raw.matrix.rows, self.raw.matrix.columns]
    }

    /// The rows and columns of a tile that no edge cuts short.
    #[inline(always)]
    pub fn tile_shape(&self) -> [usize; 2] {
        self.raw.tile
    }

    /// This thread's first tile, or `None` if it owns none.
    #[inline]
    #[track_caller]
    pub fn tile_mut(&mut self) -> Option<TileMut<'_, T>> {
        self.tiles_mut().next()
    }

    /// All this thread's tiles.
    #[inline]
    #[track_caller]
    pub fn tiles_mut(&mut self) -> impl Iterator<Item = TileMut<'_, T>> {
        let RawTiles { matrix: RawMatrix { first, rows, columns }, tile, across, count } = self.raw;
        // SAFETY: it is the argument's address, from a mutable borrow.
        let first = unsafe { first.restrict() };
        // Where a row of threads is as long as a row of tiles, a thread's position is its tile's.
        let (is_matched, (x, y, z)) = (extent::<0>() == across.get(), thread::global_index_3d());
        let mut down = z.wrapping_mul(extent::<1>()).wrapping_add(y);
        let (mut numbers, step) = (owned(count), extent::<1>().wrapping_mul(extent::<2>()));
        std::iter::from_fn(move || {
            let number = numbers.next()?;
            let position = if is_matched { [down, x] } else { [number / across, number % across] };
            down = down.wrapping_add(step);
            let (top, left) =
                (position[0].wrapping_mul(tile[0]), position[1].wrapping_mul(tile[1]));
            // The tile starts in the matrix and is cut to it, no other thread has this number, and
            // the iterator borrows the thread's one handle and gives each tile once.
            Some(TileMut {
                first: first.as_ptr().wrapping_add(top.wrapping_mul(columns).wrapping_add(left)),
                pitch: columns,
                shape: [
                    tile[0].min(rows.wrapping_sub(top)),
                    tile[1].min(columns.wrapping_sub(left)),
                ],
                origin: [top, left],
                position,
                elements: PhantomData,
            })
        })
    }
}

/// One thread's tile of an [`ExclusiveTiles`]. `tile[[row, column]]` counts from the tile's own
/// first element, and panics outside the tile.
///
/// Like a `&mut [T]`, it can't be copied:
///
/// ```compile_fail,E0382
/// fn copy(tile: kernel_runtime::TileMut<'_, u32>) {
///     let (a, b) = (tile, tile);
/// }
/// ```
#[derive(Debug)]
pub struct TileMut<'a, T> {
    first: *mut T,
    /// The elements from the start of one row to that of the next.
    pitch: usize,
    shape: [usize; 2],
    origin: [usize; 2],
    position: [usize; 2],
    elements: PhantomData<&'a mut T>,
}

impl<T: Element> TileMut<'_, T> {
    /// The tile's rows and columns, of which an edge of the matrix may leave fewer than the host
    /// asked for. Neither is zero.
    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The row and column in the matrix of the tile's first element.
    #[inline(always)]
    pub fn origin(&self) -> [usize; 2] {
        self.origin
    }

    /// The tile's row and column among the tiles.
    #[inline(always)]
    pub fn position(&self) -> [usize; 2] {
        self.position
    }

    /// One row of the tile.
    ///
    /// # Panics
    ///
    /// If the tile has no such row.
    #[inline(always)]
    #[track_caller]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        // SAFETY: the row is the tile's, which is borrowed mutably.
        unsafe { borrow(self.start_of(row), self.shape[1]) }
    }

    /// The tile's rows, from the top.
    #[inline]
    pub fn rows_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        let Self { first, pitch, shape: [rows, columns], .. } = *self;
        // SAFETY: the rows are the tile's, they do not overlap, and each is given once.
        (0..rows)
            .map(move |row| unsafe { borrow(first.wrapping_add(row.wrapping_mul(pitch)), columns) })
    }

    #[inline(always)]
    #[track_caller]
    fn start_of(&self, row: usize) -> *mut T {
        let rows = self.shape[0];
        assert!(row < rows, "row {row} is out of bounds for a tile of {rows} rows");
        self.first.wrapping_add(row.wrapping_mul(self.pitch))
    }

    #[inline(always)]
    #[track_caller]
    fn address_of(&self, [row, column]: [usize; 2]) -> *mut T {
        let (start, columns) = (self.start_of(row), self.shape[1]);
        assert!(
            column < columns,
            "column {column} is out of bounds for a tile of {columns} columns"
        );
        start.wrapping_add(column)
    }
}

impl<T: Element> Index<[usize; 2]> for TileMut<'_, T> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: [usize; 2]) -> &T {
        #[allow(clippy::transmute_ptr_to_ref, reason = "`&*` would put checks into dev builds")]
        // SAFETY: the element is the tile's.
        unsafe {
            std::mem::transmute(self.address_of(index))
        }
    }
}

impl<T: Element> IndexMut<[usize; 2]> for TileMut<'_, T> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; 2]) -> &mut T {
        // SAFETY: the element is the tile's, which is borrowed mutably.
        unsafe { &mut borrow(self.address_of(index), 1)[0] }
    }
}

// SAFETY: a shared borrow reaches no element.
unsafe impl<T: Element> Param for ExclusiveTiles<T> {
    type Raw = RawTiles<T>;

    #[inline(always)]
    unsafe fn from_raw(raw: &Self::Raw) -> &Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { &*std::ptr::from_ref(raw).cast() }
    }
}

// SAFETY: each tile has one owner, because the shapes and the extent are the same for all threads.
unsafe impl<T: Element> ParamMut for ExclusiveTiles<T> {
    #[inline(always)]
    unsafe fn from_raw_mut(raw: &mut Self::Raw) -> &mut Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { &mut *std::ptr::from_mut(raw).cast() }
    }
}
