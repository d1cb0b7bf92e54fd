//! The operands of `wgmma` in shared memory: their layouts and matrix descriptors.

use crate::base::swizzle::is_swizzled;
use crate::ptx::shared_address;
use crate::{Pod, Tile};

/// A `wgmma` operand in shared memory: a `&Tile`, a `&[Tile; N]`, or one of those [`transposed`].
///
/// A tile's rows must have 32, 64 or 128 bytes, and run along K (the operand is K-major). So they are
/// the rows of the A operand, and the columns of the B operand. An array's tiles follow one another
/// along M or N.
#[doc(alias = "operand")]
pub trait Factor<T>: Copy + SharedOperand<T> {}

impl<T, F: Copy + SharedOperand<T>> Factor<T> for F {}

/// The sealed part of [`Factor`].
pub trait SharedOperand<T> {
    const LAYOUT: Layout;

    /// The address of the first tile.
    fn base(&self) -> *const u8;
}

/// An MN-major operand: its tiles have one row for each index along K. For 16-bit elements.
#[derive(Clone, Copy, Debug)]
pub struct Transposed<F, const TRANSPOSE: bool = true>(F);

/// Marks an operand as [`Transposed`].
#[inline(always)]
pub fn transposed<F>(operand: F) -> Transposed<F> {
    Transposed(operand)
}

/// [`transposed`] or not, for code that is generic over that.
#[inline(always)]
pub fn transposed_if<const TRANSPOSE: bool, F>(operand: F) -> Transposed<F, TRANSPOSE> {
    Transposed(operand)
}

impl<T: Pod, const R: usize, const C: usize> SharedOperand<T> for &Tile<T, R, C> {
    const LAYOUT: Layout = Layout {
        tiles: 1,
        rows: R,
        columns: C,
        row_bytes: Tile::<T, R, C>::ROW_BYTES,
        transposed: false,
    };

    #[inline(always)]
    fn base(&self) -> *const u8 {
        Tile::as_ptr(self).cast()
    }
}

impl<T: Pod, const R: usize, const C: usize, const N: usize> SharedOperand<T>
    for &[Tile<T, R, C>; N]
{
    const LAYOUT: Layout = Layout { tiles: N, ..<&Tile<T, R, C>>::LAYOUT };

    #[inline(always)]
    fn base(&self) -> *const u8 {
        self.as_ptr().cast()
    }
}

impl<T, F: SharedOperand<T>, const TRANSPOSE: bool> SharedOperand<T> for Transposed<F, TRANSPOSE> {
    const LAYOUT: Layout = Layout { transposed: F::LAYOUT.transposed != TRANSPOSE, ..F::LAYOUT };

    #[inline(always)]
    fn base(&self) -> *const u8 {
        self.0.base()
    }
}

/// The shape of an operand. `rows`, `columns` and `row_bytes` are those of each of its `tiles`.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub tiles: usize,
    pub rows: usize,
    pub columns: usize,
    pub row_bytes: usize,
    pub transposed: bool,
}

impl Layout {
    pub const fn check<T>(self) {
        assert!(
            is_swizzled(self.row_bytes),
            "an operand of `wgmma` must have rows of 32, 64 or 128 bytes"
        );
        assert!(
            self.tiles == 1 || self.tile_bytes().is_multiple_of(1024),
            "each tile of an array for `wgmma` must be a multiple of 1,024 bytes"
        );
        assert!(
            !self.transposed || (size_of::<T>() == 2 && self.rows.is_multiple_of(16)),
            "a transposed operand must have 16-bit elements, and a multiple of 16 rows"
        );
    }

    #[inline(always)]
    pub const fn tile_bytes(self) -> usize {
        self.rows * self.row_bytes
    }

    /// M for an A operand, and N for a B operand.
    pub const fn mn_extent(self) -> usize {
        self.tiles * if self.transposed { self.columns } else { self.rows }
    }

    /// How many instructions cover K, at 32 bytes each.
    pub const fn k_steps(self) -> usize {
        if self.transposed { self.rows / 16 } else { self.row_bytes / 32 }
    }

    /// The matrix descriptor of one K step. Its address and offsets are in units of 16 bytes.
    #[inline(always)]
    pub fn descriptor(self, base: *const u8, step: usize) -> u64 {
        let (advance, leading_offset) = match self.transposed {
            true => (self.row_bytes, self.tile_bytes() / 16),
            false => (2, 1),
        };
        let start = (shared_address(base) >> 4) & 0x3FFF;
        let low = start.wrapping_add(((step * advance) | (leading_offset << 16)) as u32);
        let (stride_offset, swizzle) = (self.row_bytes / 2, 8 - self.row_bytes.trailing_zeros());
        u64::from(low) | ((stride_offset as u64) << 32) | (u64::from(swizzle) << 62)
    }
}
