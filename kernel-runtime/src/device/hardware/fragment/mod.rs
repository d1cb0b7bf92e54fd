//! A warp's matrix in registers, and the operations on its elements and rows.

mod matrix;
mod product;
mod rows;
mod store;
mod tiles;
mod value;

pub use matrix::Matrix;
pub use rows::PerRow;
pub use tiles::Tiles;
pub use value::{Half, Value};

use crate::{mma, unroll};
use bytemuck::Zeroable;
use std::ptr::{slice_from_raw_parts, slice_from_raw_parts_mut};

/// A matrix of 16 rows and `COLUMNS` columns, spread over the registers of a warp's lanes.
///
/// With `f32` it holds accumulators, and `COLUMNS` must be a multiple of 8. With `f16` or `bf16` it is
/// a product's A operand, and `COLUMNS` must be a multiple of 16. All 32 lanes must make each call
/// together. A closure is called only for the lane's own elements.
#[doc(alias = "fragment", alias = "register tile")]
#[derive(Clone, Copy)]
#[repr(C, align(4))]
pub struct Fragment<T: Value, const COLUMNS: usize> {
    /// The [registers](Self::registers), as an array whose length stable Rust can write.
    bytes: [T::HalfElement; COLUMNS],
}

impl<T: Value, const COLUMNS: usize> Fragment<T, COLUMNS> {
    /// How many elements each lane holds.
    const LEN: usize = {
        assert!(
            COLUMNS > 0 && (COLUMNS * size_of::<T>()).is_multiple_of(32),
            "a fragment's columns must be a multiple of 8 for `f32`, or of 16 for 16-bit floats"
        );
        COLUMNS / 2
    };

    /// All zeros.
    #[inline(always)]
    pub fn zeros() -> Self {
        const { assert!(Self::LEN > 0) };
        Self { bytes: Zeroable::zeroed() }
    }

    const REGISTERS: usize = Self::LEN * size_of::<T>() / 4;

    /// In the order of [`mma::position`], with two 16-bit elements in each.
    #[inline(always)]
    fn registers(&self) -> &[T::Register] {
        // SAFETY: the bytes are aligned, and just as many as the registers have. Any make a register.
        unsafe {
            &*(slice_from_raw_parts(self.bytes.as_ptr().cast::<T::Register>(), Self::REGISTERS))
        }
    }

    #[inline(always)]
    fn registers_mut(&mut self) -> &mut [T::Register] {
        // SAFETY: as above.
        unsafe {
            &mut *(slice_from_raw_parts_mut(
                self.bytes.as_mut_ptr().cast::<T::Register>(),
                Self::REGISTERS,
            ))
        }
    }

    /// Sets each register from its index.
    #[inline(always)]
    #[track_caller]
    fn from_registers(mut register: impl FnMut(usize) -> T::Register) -> Self {
        let mut fragment = Self::zeros();
        for index in 0..Self::REGISTERS {
            unroll!();
            fragment.registers_mut()[index] = register(index);
        }
        fragment
    }
}

impl<const COLUMNS: usize> Fragment<f32, COLUMNS> {
    /// Sets each element to `element(row, column)`.
    #[inline(always)]
    #[track_caller]
    pub fn from_fn(mut element: impl FnMut(usize, usize) -> f32) -> Self {
        Self::zeros().map_indexed(
            #[inline(always)]
            |_, row, column| element(row, column),
        )
    }

    /// Replaces each element by `f(element)`.
    #[inline(always)]
    #[must_use]
    pub fn map(&self, mut f: impl FnMut(f32) -> f32) -> Self {
        Self::from_registers(
            #[inline(always)]
            |index| f(self.registers()[index]),
        )
    }

    /// Replaces each element by `f(element, row, column)`.
    #[inline(always)]
    #[must_use]
    #[track_caller]
    pub fn map_indexed(&self, mut f: impl FnMut(f32, usize, usize) -> f32) -> Self {
        let (top, left) = mma::position(0);
        Self::from_registers(
            #[inline(always)]
            |index| {
                f(
                    self.registers()[index],
                    top | (index & 2) << 2,
                    left | (index >> 2) << 3 | index & 1,
                )
            },
        )
    }

    /// Replaces each element by `f` of it and of `other`'s at the same position.
    #[inline(always)]
    #[must_use]
    pub fn zip(&self, other: &Self, mut f: impl FnMut(f32, f32) -> f32) -> Self {
        Self::from_registers(
            #[inline(always)]
            |index| f(self.registers()[index], other.registers()[index]),
        )
    }

    /// Rounds each element to nearest even. The result can be the next product's A operand.
    #[inline(always)]
    pub fn cast<T: Half>(&self) -> Fragment<T, COLUMNS> {
        let pairs = self.registers().as_chunks::<2>().0;
        Fragment::from_registers(
            #[inline(always)]
            |index| T::pack(pairs[index]),
        )
    }

    #[inline(always)]
    pub(super) fn from_accumulators<const N: usize>(accumulators: &[f32; N]) -> Self {
        const { Self::check_accumulators(N) };
        Self::from_registers(
            #[inline(always)]
            |index| accumulators[index],
        )
    }

    #[inline(always)]
    pub(super) fn to_accumulators<const N: usize>(self) -> [f32; N] {
        const { Self::check_accumulators(N) };
        self.registers().as_chunks().0[0]
    }

    const fn check_accumulators(len: usize) {
        assert!(len == Self::LEN, "a fragment's `COLUMNS` must be twice its accumulator's `N`");
    }
}

impl<T: Value, const COLUMNS: usize> std::fmt::Debug for Fragment<T, COLUMNS> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fragment").field("columns", &COLUMNS).finish_non_exhaustive()
    }
}
