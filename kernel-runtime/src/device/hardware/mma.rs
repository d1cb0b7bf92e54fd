//! A warp's matrix product on the tensor cores: `mma.sync`, for sm_80 and later.
//!
//! [`multiply`] adds the product of an [`A`] of 16 rows and a [`B`] of 8 columns to 16 by 8 sums.
//! The shared dimension has 32 bytes: [`Element::DEPTH`] elements. Each lane holds a part of each
//! matrix. All 32 lanes must make each call here together, from the same line.

use super::number::{Number, Sum, dot, widen_all};
use crate::{Pod, Tf32, Tile, arch, bf16, f16, ptx, sim, unroll, warp};
use std::marker::PhantomData;

pub use super::matrices::{load_matrices, load_matrices_transposed, store_matrices};

/// A type that [`multiply`] takes: `f16`, `bf16` or [`Tf32`] with `f32` sums, and `i8` or `u8` with
/// `i32` sums, which wrap.
pub trait Element: Number {
    /// The type of the sums.
    type Sum: Sum;

    /// The columns of an [`A`], which are as many as the rows of a [`B`].
    const DEPTH: usize = 32 / size_of::<Self>();

    #[doc(hidden)]
    #[track_caller]
    fn __multiply(a: [u32; 4], b: [u32; 2], sums: [Self::Sum; 4]) -> [Self::Sum; 4];
}

macro_rules! elements {
    ($($type:ty, $sum:ty: $name:literal $sum_name:literal;)*) => {$(
        impl Element for $type {
            type Sum = $sum;

            #[inline(always)]
            fn __multiply(a: [u32; 4], b: [u32; 2], mut sums: [$sum; 4]) -> [$sum; 4] {
                // SAFETY: it only computes.
                unsafe {
                    ptx!(
                        concat!(
                            "mma.sync.aligned.m16n8k{0}.row.col", $sum_name, $name, $name,
                            $sum_name, " {1}, {2}, {3}, {1};"
                        ),
                        const Self::DEPTH, inout(reg) sums, in(reg) a, in(reg) b,
                        options(nomem),
                        simulator { simulate::<Self>(a, b, &mut sums) },
                    );
                }
                sums
            }
        }
    )*};
}

elements! {
    f16, f32: ".f16" ".f32";
    bf16, f32: ".bf16" ".f32";
    Tf32, f32: ".tf32" ".f32";
    i8, i32: ".s8" ".s32";
    u8, i32: ".u8" ".s32";
}

/// `sums + a × b`. [`position`] tells which four sums are this lane's.
#[inline(always)]
#[track_caller]
pub fn multiply<T: Element>(a: A<T>, b: B<T>, sums: [T::Sum; 4]) -> [T::Sum; 4] {
    arch::require::<80>();
    T::__multiply(a.registers, b.registers, sums)
}

/// The row and column of this lane's sum number `index`. Sums 4 to 7 are those of the next 8
/// columns, and so on.
#[inline(always)]
#[track_caller]
pub fn position(index: usize) -> (usize, usize) {
    let lane = lane();
    ((lane >> 2) | ((index & 2) << 2), ((index >> 2) << 3) | ((lane & 3) << 1) | (index & 1))
}

#[inline(always)]
#[track_caller]
fn lane() -> usize {
    warp::lane() as usize & 31
}

/// One row of an `A` or column of a `B`, from two of each lane's registers.
pub(super) fn line<T: Number>(lanes: &[sim::Gift], line: usize, registers: [usize; 2]) -> Vec<f64> {
    let words = registers.map(|register| [0, 1, 2, 3].map(|part| lanes[4 * line + part][register]));
    widen_all::<T>(bytemuck::bytes_of(&words)).collect()
}

#[track_caller]
fn simulate<T: Element>(a: [u32; 4], b: [u32; 2], sums: &mut [T::Sum; 4]) {
    let party = sim::gather(32, "mma::multiply", [a[0], a[1], a[2], a[3], b[0], b[1]]);
    let products = party.once(|lanes| {
        let columns: Vec<_> = (0..8).map(|column| line::<T>(lanes, column, [4, 5])).collect();
        let rows = (0..16).map(|row| line::<T>(lanes, row % 8, [row / 8, row / 8 + 2]));
        rows.flat_map(|row| columns.iter().map(move |column| dot(&row, column))).collect()
    });
    for (index, sum) in sums.iter_mut().enumerate() {
        let (row, column) = position(index);
        *sum = sum.plus(products[row * 8 + column]);
    }
}

macro_rules! fragments {
    ($($(#[$doc:meta])* $name:ident $len:literal, |$register:ident| $place:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<T> {
            registers: [u32; $len],
            element: PhantomData<T>,
        }

        impl<T: Pod> $name<T> {
            /// Takes this lane's registers, in the order that PTX gives them.
            #[inline(always)]
            pub const fn from_registers(registers: [u32; $len]) -> Self {
                Self { registers, element: PhantomData }
            }

            /// This lane's registers.
            #[inline(always)]
            pub const fn registers(self) -> [u32; $len] {
                self.registers
            }

            /// Asks `element(row, column)` for this lane's elements.
            #[inline(always)]
            #[track_caller]
            pub fn from_fn(mut element: impl FnMut(usize, usize) -> T) -> Self {
                let each = const {
                    assert!(matches!(size_of::<T>(), 1 | 2 | 4), "an element has 1, 2 or 4 bytes");
                    4 / size_of::<T>()
                };
                let (lane, mut registers) = (lane(), [0; $len]);
                for (index, to) in bytemuck::cast_slice_mut::<u32, T>(&mut registers).iter_mut().enumerate() {
                    unroll!();
                    let $register = index / each;
                    let (lower, deeper, by_rows): (usize, usize, bool) = $place;
                    let line = lane / 4 + 8 * lower;
                    let depth = (lane % 4 + 4 * deeper) * each + index % each;
                    *to = if by_rows { element(line, depth) } else { element(depth, line) };
                }
                Self::from_registers(registers)
            }
        }
    )*};
}

fragments! {
    /// A lane's part of a left factor, of 16 rows.
    A 4, |register| (register % 2, register / 2, true);
    /// A lane's part of a right factor, of 8 columns.
    B 2, |register| (0, register, false);
}

/// Four matrices from the 16 rows and 32 bytes at `row` and `column`. The second lies below the
/// first if `DOWN`, and otherwise beside it.
#[inline(always)]
#[track_caller]
fn square<T: Pod, const R: usize, const C: usize, const DOWN: bool, const TRANSPOSE: bool>(
    tile: &Tile<T, R, C>,
    row: usize,
    column: usize,
) -> [u32; 4] {
    const { assert!(!TRANSPOSE || size_of::<T>() == 2, "only 16-bit elements can be transposed") };
    let lane = lane();
    let (second, third) = (lane >> 3 & 1, lane >> 4);
    let (below, beside) = if DOWN { (second, third) } else { (third, second) };
    let row = row.saturating_add(lane & 7 | below << 3);
    let column = column.saturating_add(beside * const { 16 / size_of::<T>() });
    super::matrices::load::<4, TRANSPOSE>(tile.piece(row, column))
}

impl<T: Pod> A<T> {
    /// Loads from `row` and `column` on, which is a multiple of 16 bytes.
    #[inline(always)]
    #[track_caller]
    pub fn load<const R: usize, const C: usize>(
        tile: &Tile<T, R, C>,
        row: usize,
        column: usize,
    ) -> Self {
        Self::from_registers(square::<T, R, C, true, false>(tile, row, column))
    }

    /// Like [`load`](Self::load), from a tile that holds the transpose. For 16-bit elements.
    #[inline(always)]
    #[track_caller]
    pub fn load_transposed<const R: usize, const C: usize>(
        tile: &Tile<T, R, C>,
        row: usize,
        column: usize,
    ) -> Self {
        Self::from_registers(square::<T, R, C, false, true>(tile, row, column))
    }
}

impl<T: Pod> B<T> {
    /// Loads two neighbours, from a tile each of whose rows holds one of their columns. `column` is
    /// a multiple of 16 bytes.
    #[inline(always)]
    #[track_caller]
    pub fn load<const R: usize, const C: usize>(
        tile: &Tile<T, R, C>,
        row: usize,
        column: usize,
    ) -> [Self; 2] {
        Self::pair(square::<T, R, C, false, false>(tile, row, column))
    }

    /// Like [`load`](Self::load), from a tile whose rows are their rows. For 16-bit elements.
    #[inline(always)]
    #[track_caller]
    pub fn load_transposed<const R: usize, const C: usize>(
        tile: &Tile<T, R, C>,
        row: usize,
        column: usize,
    ) -> [Self; 2] {
        Self::pair(square::<T, R, C, true, true>(tile, row, column))
    }

    #[inline(always)]
    fn pair([a, b, c, d]: [u32; 4]) -> [Self; 2] {
        [Self::from_registers([a, b]), Self::from_registers([c, d])]
    }
}
