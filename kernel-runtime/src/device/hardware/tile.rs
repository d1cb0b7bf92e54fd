//! Matrices in shared memory, laid out for TMA and the tensor cores.

use super::deref_unchecked;
use crate::base::swizzle::offset;
use crate::memory::Run;
use crate::{Pod, Slot};

/// A matrix in shared memory, from [`DynamicShared::tiles`](crate::DynamicShared::tiles).
///
/// A row must be a multiple of 16 bytes. Rows of 32, 64 or 128 bytes are swizzled: their 16-byte
/// chunks are permuted, so that reading a column causes no bank conflicts. The accessors, TMA and
/// the tensor cores all take the layout from the tile's type, so they always agree.
#[derive(Debug)]
#[repr(C, align(1024))]
pub struct Tile<T, const ROWS: usize, const COLUMNS: usize>([[Slot<T>; COLUMNS]; ROWS]);

impl<T: Pod, const ROWS: usize, const COLUMNS: usize> Tile<T, ROWS, COLUMNS> {
    /// The bytes that a copy of the tile moves.
    pub const BYTES: u32 = (ROWS * Self::ROW_BYTES) as u32;

    pub(crate) const ROW_BYTES: usize = {
        assert!(
            matches!(size_of::<T>(), 1 | 2 | 4 | 8),
            "a tile's element must be 1, 2, 4 or 8 bytes"
        );
        assert!(ROWS > 0 && COLUMNS > 0, "a tile must not be empty");
        let bytes = COLUMNS * size_of::<T>();
        assert!(bytes.is_multiple_of(16), "a tile's row must be a multiple of 16 bytes");
        bytes
    };

    /// One element.
    ///
    /// # Panics
    ///
    /// If it is outside the tile.
    #[inline(always)]
    #[track_caller]
    pub fn at(&self, row: usize, column: usize) -> &Slot<T> {
        // SAFETY: the address is an element's.
        unsafe { deref_unchecked(self.address_of(row, column, 1).cast()) }
    }

    /// The `N` elements from `column` on, which must make 1, 2, 4, 8 or 16 bytes.
    ///
    /// # Panics
    ///
    /// If they are outside the tile, or `column` is not a multiple of `N`.
    #[inline(always)]
    #[track_caller]
    pub fn run<const N: usize>(&self, row: usize, column: usize) -> &Run<Slot<T>, N> {
        const {
            assert!(
                N.is_power_of_two() && N * size_of::<T>() <= 16,
                "a run in a tile must be 1, 2, 4, 8 or 16 bytes"
            )
        };
        // SAFETY: the run is aligned to its size, and so within one chunk.
        unsafe { deref_unchecked(self.address_of(row, column, N).cast()) }
    }

    /// The 16-byte chunk that starts at `column`.
    #[inline(always)]
    #[track_caller]
    pub(super) fn chunk(&self, row: usize, column: usize) -> &Run<Slot<u32>, 4> {
        // SAFETY: the chunk is aligned, and any bytes make either type.
        unsafe {
            deref_unchecked(self.address_of(row, column, const { 16 / size_of::<T>() }).cast())
        }
    }

    /// The swizzled address of `len` elements. `len` must be a power of two.
    #[inline(always)]
    #[track_caller]
    fn address_of(&self, row: usize, column: usize, len: usize) -> *const u8 {
        assert!(
            (row < ROWS) & (column < COLUMNS) & (column & len.wrapping_sub(1) == 0),
            "row {row}, column {column} is outside the tile, or not aligned for the run"
        );
        let byte = column.wrapping_mul(size_of::<T>());
        self.as_ptr().cast::<u8>().wrapping_add(offset(row, byte, Self::ROW_BYTES))
    }

    /// The tile's address, which is a multiple of 1,024.
    #[inline(always)]
    pub const fn as_ptr(&self) -> *mut T {
        self as *const Self as *mut T
    }
}
