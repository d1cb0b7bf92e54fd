//! Tiles as the tensor cores see them.

use crate::base::swizzle::is_swizzled;
use crate::ptx::shared_address;
use crate::{Pod, Tile};

/// A factor in shared memory: a `&Tile`, a `&[Tile; N]`, or one of those [`transposed`].
///
/// A tile's rows have 32, 64 or 128 bytes, and run along the shared dimension. So they are the
/// rows of a left factor, and the columns of a right one. An array's tiles span more of those.
pub trait Factor<T>: Copy + Tiles<T> {}

impl<T, F: Copy + Tiles<T>> Factor<T> for F {}

pub trait Tiles<T> {
    const LAYOUT: Layout;

    fn first(&self) -> *const u8;
}

/// A factor whose tiles have a row for each step of the shared dimension. For 16-bit elements.
#[derive(Clone, Copy, Debug)]
pub struct Transposed<F, const REALLY: bool = true>(F);

/// Marks a factor as [`Transposed`].
#[inline(always)]
pub fn transposed<F>(factor: F) -> Transposed<F> {
    Transposed(factor)
}

/// [`transposed`] or not, for code that is generic over that.
#[inline(always)]
pub fn transposed_if<const REALLY: bool, F>(factor: F) -> Transposed<F, REALLY> {
    Transposed(factor)
}

impl<T: Pod, const R: usize, const C: usize> Tiles<T> for &Tile<T, R, C> {
    const LAYOUT: Layout = Layout {
        tiles: 1,
        rows: R,
        columns: C,
        row_bytes: Tile::<T, R, C>::ROW_BYTES,
        transposed: false,
    };

    #[inline(always)]
    fn first(&self) -> *const u8 {
        Tile::as_ptr(self).cast()
    }
}

impl<T: Pod, const R: usize, const C: usize, const N: usize> Tiles<T> for &[Tile<T, R, C>; N] {
    const LAYOUT: Layout = Layout { tiles: N, ..<&Tile<T, R, C>>::LAYOUT };

    #[inline(always)]
    fn first(&self) -> *const u8 {
        self.as_ptr().cast()
    }
}

impl<T, F: Tiles<T>, const REALLY: bool> Tiles<T> for Transposed<F, REALLY> {
    const LAYOUT: Layout = Layout { transposed: F::LAYOUT.transposed != REALLY, ..F::LAYOUT };

    #[inline(always)]
    fn first(&self) -> *const u8 {
        self.0.first()
    }
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub tiles: usize,
    pub rows: usize,
    pub columns: usize,
    pub row_bytes: usize,
    pub transposed: bool,
}

impl Layout {
    pub const fn check<T>(self) {
        assert!(is_swizzled(self.row_bytes), "`wgmma` takes rows of 32, 64 or 128 bytes");
        assert!(
            self.tiles == 1 || self.tile_bytes().is_multiple_of(1024),
            "each tile of an array for `wgmma` has a multiple of 1,024 bytes"
        );
        assert!(
            !self.transposed || (size_of::<T>() == 2 && self.rows.is_multiple_of(16)),
            "a transposed factor has 16-bit elements, and a multiple of 16 rows"
        );
    }

    #[inline(always)]
    pub const fn tile_bytes(self) -> usize {
        self.rows * self.row_bytes
    }

    /// The rows or columns of the product that it covers.
    pub const fn span(self) -> usize {
        self.tiles * if self.transposed { self.columns } else { self.rows }
    }

    /// How many instructions it takes, each of which goes 32 bytes deep.
    pub const fn steps(self) -> usize {
        if self.transposed { self.rows / 16 } else { self.row_bytes / 32 }
    }

    /// The matrix descriptor of one step. Its addresses and distances count 16 bytes.
    #[inline(always)]
    pub fn descriptor(self, first: *const u8, step: usize) -> u64 {
        let (advance, next_tile) = match self.transposed {
            true => (self.row_bytes, self.tile_bytes() / 16),
            false => (2, 1),
        };
        let start = (shared_address(first) >> 4) & 0x3FFF;
        let low = start.wrapping_add(((step * advance) | (next_tile << 16)) as u32);
        let (next_eight_rows, swizzle) = (self.row_bytes / 2, 8 - self.row_bytes.trailing_zeros());
        u64::from(low) | ((next_eight_rows as u64) << 32) | (u64::from(swizzle) << 62)
    }
}
