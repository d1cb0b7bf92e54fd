//! Products of a fragment and tiles, by `ldmatrix` and `mma.sync`.

use super::{Fragment, Half, Tiles};
use crate::device::hardware::ldmatrix;
use crate::{mma, unroll, warp};

/// One `ldmatrix.x4` of 16 × 16 elements, from `origin + offset` on. The second matrix lies below the
/// first if `DOWN`, and otherwise beside it.
#[inline(always)]
#[track_caller]
fn load_block<T: Half, const DOWN: bool, const TRANSPOSE: bool>(
    tiles: &impl Tiles<T>,
    origin: [usize; 2],
    offset: [usize; 2],
) -> [u32; 4] {
    let lane = warp::lane() as usize & 31;
    let (second, third) = (lane & 8, lane >> 1 & 8);
    let (below, beside) = if DOWN { (second, third) } else { (third, second) };
    let row = origin[0].saturating_add(offset[0] | below | lane & 7);
    ldmatrix::load::<4, TRANSPOSE>(tiles.chunk(row, origin[1].saturating_add(offset[1] | beside)))
}

impl<T: Half, const K: usize> Fragment<T, K> {
    /// Loads the elements from the row and column `origin` on.
    ///
    /// # Panics
    ///
    /// If they are not all in `tiles`, or the column is not a multiple of 8.
    #[doc(alias = "ldmatrix", alias = "load_matrix_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn load(tiles: &impl Tiles<T>, origin: [usize; 2]) -> Self {
        let mut fragment = Self::zeros();
        for step in 0..const { K / 16 } {
            unroll!();
            fragment.registers_mut().as_chunks_mut().0[step] =
                load_block::<T, true, false>(tiles, origin, [0, step << 4]);
        }
        fragment
    }

    /// The 16 columns from `16 * step` on, as an operand of [`mma::multiply`].
    ///
    /// # Panics
    ///
    /// If there are not that many.
    #[inline(always)]
    #[track_caller]
    pub fn operand(&self, step: usize) -> mma::A<T> {
        mma::A::from_registers(self.registers().as_chunks().0[step])
    }

    /// Each [`operand`](Self::operand), and then zeros.
    #[inline(always)]
    pub(in crate::device::hardware) fn to_operands<const N: usize>(self) -> [mma::A<T>; N] {
        let mut operands = [const { mma::A::from_registers([0; 4]) }; N];
        for step in 0..const { K / 16 } {
            unroll!();
            operands[step] = self.operand(step);
        }
        operands
    }
}

impl<const COLUMNS: usize> Fragment<f32, COLUMNS> {
    /// Adds `a × b`, where B is the K × `COLUMNS` elements of `b` from the row and column `origin` on.
    /// `COLUMNS` must be a multiple of 16. For sm_80 and later.
    ///
    /// # Panics
    ///
    /// If the elements are not all in `b`, or the column is not a multiple of 8.
    #[doc(alias = "mma.sync", alias = "mma_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn add_product<T: Half, const K: usize>(
        &mut self,
        a: &Fragment<T, K>,
        b: &impl Tiles<T>,
        origin: [usize; 2],
    ) {
        self.accumulate::<T, K, false>(a, b, origin);
    }

    /// Like [`add_product`](Self::add_product), where B is the transpose of `COLUMNS` × K elements.
    ///
    /// # Panics
    ///
    /// As `add_product` does.
    #[doc(alias = "mma.sync", alias = "mma_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn add_product_transposed<T: Half, const K: usize>(
        &mut self,
        a: &Fragment<T, K>,
        b: &impl Tiles<T>,
        origin: [usize; 2],
    ) {
        self.accumulate::<T, K, true>(a, b, origin);
    }

    #[inline(always)]
    #[track_caller]
    fn accumulate<T: Half, const K: usize, const IS_K_MAJOR: bool>(
        &mut self,
        a: &Fragment<T, K>,
        b: &impl Tiles<T>,
        origin: [usize; 2],
    ) {
        const { assert!(COLUMNS.is_multiple_of(16), "a product's columns must be a multiple of 16") };
        let sums = self.registers_mut().as_chunks_mut::<4>().0;
        for step in 0..const { K / 16 } {
            unroll!();
            for block in 0..const { COLUMNS / 16 } {
                unroll!();
                let [w, x, y, z] = if IS_K_MAJOR {
                    load_block::<T, false, false>(b, origin, [block << 4, step << 4])
                } else {
                    load_block::<T, true, true>(b, origin, [step << 4, block << 4])
                };
                let (a, left, right) = (a.operand(step), block << 1, block << 1 | 1);
                sums[left] = mma::multiply(a, mma::B::from_registers([w, x]), sums[left]);
                sums[right] = mma::multiply(a, mma::B::from_registers([y, z]), sums[right]);
            }
        }
    }
}
