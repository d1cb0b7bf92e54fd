//! Warp-level matrix multiply-accumulate (MMA) on the tensor cores: `mma.sync`, for sm_80 and later.
//!
//! [`multiply`] multiplies a 16 × K operand [`A`] by a K × 8 operand [`B`], and adds the result to
//! 16 × 8 accumulators. K is [`Element::DEPTH`] elements, which make 32 bytes. Each lane holds a
//! fragment of each matrix. All 32 lanes must make each call here together, from the same line.

use super::number::{AccumulatorType, OperandType, dot, widen_all};
use crate::compiler_abi::on_device;
use crate::{Pod, Tf32, Tile, arch, bf16, f16, ptx, sim, unroll, warp};
use std::marker::PhantomData;

pub use super::ldmatrix::{load_matrices, load_matrices_transposed, store_matrices};

/// An operand type of [`multiply`]: `f16`, `bf16` or [`Tf32`] with `f32` accumulators, and `i8` or
/// `u8` with `i32` accumulators, which wrap.
pub trait Element: OperandType {
    /// The type of the accumulators.
    type Sum: AccumulatorType;

    /// K: the number of columns of an [`A`], and of rows of a [`B`].
    const DEPTH: usize = 32 / size_of::<Self>();

    #[doc(hidden)]
    #[track_caller]
    fn __mma(a: [u32; 4], b: [u32; 2], accumulators: [Self::Sum; 4]) -> [Self::Sum; 4];
}

macro_rules! elements {
    ($($type:ty, $accumulator:ty: $name:literal $accumulator_name:literal;)*) => {$(
        impl Element for $type {
            type Sum = $accumulator;

            #[inline(always)]
            fn __mma(
                a: [u32; 4],
                b: [u32; 2],
                mut accumulators: [$accumulator; 4],
            ) -> [$accumulator; 4] {
                // SAFETY: it only computes.
                unsafe {
                    ptx!(
                        concat!(
                            "mma.sync.aligned.m16n8k{0}.row.col", $accumulator_name, $name, $name,
                            $accumulator_name, " {1}, {2}, {3}, {1};"
                        ),
                        const Self::DEPTH, inout(reg) accumulators, in(reg) a, in(reg) b,
                        options(nomem),
                        simulator { simulate::<Self>(a, b, &mut accumulators) },
                    );
                }
                accumulators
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

/// `accumulators + a × b`. [`position`] tells which four accumulators this lane holds.
#[doc(alias = "mma.sync", alias = "mma_sync", alias = "wmma")]
#[inline(always)]
#[track_caller]
pub fn multiply<T: Element>(a: A<T>, b: B<T>, accumulators: [T::Sum; 4]) -> [T::Sum; 4] {
    arch::require::<80>();
    T::__mma(a.registers, b.registers, accumulators)
}

/// `accumulators + a × b` in `f64`, with a K of 8.
///
/// Lane `l` gives the elements at the K indices `l % 4` and `l % 4 + 4`: a pair for each of A's rows
/// `l / 4` and `l / 4 + 8`, and one for B's column `l / 4`. [`position`] tells which four accumulators
/// it holds.
#[doc(alias = "mma.sync", alias = "DMMA")]
#[inline(always)]
#[track_caller]
pub fn multiply_f64(a: [[f64; 2]; 2], b: [f64; 2], mut accumulators: [f64; 4]) -> [f64; 4] {
    arch::require::<80>();
    if on_device() && arch::at_least::<90>() {
        // SAFETY: it only computes.
        unsafe {
            ptx!(
                "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {0}, {1}, {2}, {0};",
                inout(reg) accumulators, in(reg) [a[0][0], a[1][0], a[0][1], a[1][1]], in(reg) b,
                options(nomem),
            );
        }
        return accumulators;
    }
    for at in 0..4 {
        unroll!();
        let (half, step) = (at % 2, at / 2);
        let (a, b, sums) = (a[half][step], b[step], &mut accumulators.as_chunks_mut::<2>().0[half]);
        // SAFETY: it only computes.
        unsafe {
            ptx!(
                "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {0}, {1}, {2}, {0};",
                inout(reg) *sums, in(reg) [a], in(reg) [b], options(nomem),
                simulator { simulate_f64(a, b, sums) },
            );
        }
    }
    accumulators
}

/// One `m8n8k4`.
#[track_caller]
fn simulate_f64(a: f64, b: f64, accumulators: &mut [f64; 2]) {
    let rendezvous = sim::rendezvous(32, "mma::multiply_f64", bytemuck::cast([a, b, 0.0]));
    let lanes = rendezvous.operands();
    let operands = |mn: usize, k: usize| bytemuck::cast::<_, [f64; 3]>(lanes[4 * mn + k]);
    for (index, sum) in accumulators.iter_mut().enumerate() {
        let (row, column) = position(index);
        (0..4).for_each(|k| *sum = operands(row, k)[0].mul_add(operands(column, k)[1], *sum));
    }
}

/// The row and column of this lane's accumulator number `index`. Numbers 4 to 7 are those of the
/// next 8 columns, and so on.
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

/// The K elements of row `mn` of an `A` or column `mn` of a `B`. Four lanes hold them, in these two
/// registers each.
pub(super) fn k_vector<T: OperandType>(
    lanes: &[sim::Operands],
    mn: usize,
    registers: [usize; 2],
) -> Vec<f64> {
    let words = registers.map(|register| [0, 1, 2, 3].map(|part| lanes[4 * mn + part][register]));
    widen_all::<T>(bytemuck::bytes_of(&words)).collect()
}

#[track_caller]
fn simulate<T: Element>(a: [u32; 4], b: [u32; 2], accumulators: &mut [T::Sum; 4]) {
    let rendezvous = sim::rendezvous(32, "mma::multiply", [a[0], a[1], a[2], a[3], b[0], b[1]]);
    let dot_products = rendezvous.once(|lanes| {
        let columns: Vec<_> = (0..8).map(|column| k_vector::<T>(lanes, column, [4, 5])).collect();
        let rows = (0..16).map(|row| k_vector::<T>(lanes, row % 8, [row / 8, row / 8 + 2]));
        rows.flat_map(|row| columns.iter().map(move |column| dot(&row, column))).collect()
    });
    for (index, accumulator) in accumulators.iter_mut().enumerate() {
        let (row, column) = position(index);
        *accumulator = accumulator.accumulate(dot_products[row * 8 + column]);
    }
}

macro_rules! fragments {
    ($($(#[$doc:meta])* $name:ident $len:literal, |$register:ident| $position:expr;)*) => {$(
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
                let per_register = const {
                    assert!(matches!(size_of::<T>(), 1 | 2 | 4), "an element must be 1, 2 or 4 bytes");
                    4 / size_of::<T>()
                };
                let (lane, mut registers) = (lane(), [0; $len]);
                for (index, to) in bytemuck::cast_slice_mut::<u32, T>(&mut registers).iter_mut().enumerate() {
                    unroll!();
                    let $register = index / per_register;
                    let (mn_half, k_half, is_a): (usize, usize, bool) = $position;
                    let mn = lane / 4 + 8 * mn_half;
                    let k = (lane % 4 + 4 * k_half) * per_register + index % per_register;
                    *to = if is_a { element(mn, k) } else { element(k, mn) };
                }
                Self::from_registers(registers)
            }
        }
    )*};
}

fragments! {
    /// A lane's fragment of the A operand, which is 16 × K.
    #[doc(alias = "fragment", alias = "matrix_a")]
    A 4, |register| (register % 2, register / 2, true);
    /// A lane's fragment of the B operand, which is K × 8.
    #[doc(alias = "fragment", alias = "matrix_b")]
    B 2, |register| (0, register, false);
}

/// One `ldmatrix.x4` of the 16 rows and 32 bytes at `row` and `column`. The second matrix lies below
/// the first if `DOWN`, and otherwise beside it.
#[inline(always)]
#[track_caller]
fn load_x4<T: Pod, const R: usize, const C: usize, const DOWN: bool, const TRANSPOSE: bool>(
    tile: &Tile<T, R, C>,
    row: usize,
    column: usize,
) -> [u32; 4] {
    const {
        assert!(!TRANSPOSE || size_of::<T>() == 2, "a transposed operand must have 16-bit elements")
    };
    let lane = lane();
    let (second, third) = (lane >> 3 & 1, lane >> 4);
    let (below, beside) = if DOWN { (second, third) } else { (third, second) };
    let row = row.saturating_add(lane & 7 | below << 3);
    let column = column.saturating_add(beside * const { 16 / size_of::<T>() });
    super::ldmatrix::load::<4, TRANSPOSE>(tile.chunk(row, column))
}

impl<T: Pod> A<T> {
    /// Loads the 16 × K operand whose first element is at `row` and `column`.
    ///
    /// # Panics
    ///
    /// If the elements are not all in the tile, or `column` is not at a multiple of 16 bytes.
    #[doc(alias = "ldmatrix", alias = "load_matrix_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn load<const R: usize, const C: usize>(
        tile: &Tile<T, R, C>,
        row: usize,
        column: usize,
    ) -> Self {
        Self::from_registers(load_x4::<T, R, C, true, false>(tile, row, column))
    }

    /// Like [`load`](Self::load), from a tile that holds the transpose. For 16-bit elements.
    ///
    /// # Panics
    ///
    /// As `load` does.
    #[doc(alias = "ldmatrix.trans")]
    #[inline(always)]
    #[track_caller]
    pub fn load_transposed<const R: usize, const C: usize>(
        tile: &Tile<T, R, C>,
        row: usize,
        column: usize,
    ) -> Self {
        Self::from_registers(load_x4::<T, R, C, false, true>(tile, row, column))
    }
}

impl<T: Pod> B<T> {
    /// Loads the two operands that cover 16 columns of B, from a tile that holds B as N × K: each
    /// of its rows is a column of B. The first element is at `row` and `column` of the tile.
    ///
    /// # Panics
    ///
    /// If the elements are not all in the tile, or `column` is not at a multiple of 16 bytes.
    #[doc(alias = "ldmatrix", alias = "load_matrix_sync")]
    #[inline(always)]
    #[track_caller]
    pub fn load<const R: usize, const C: usize>(
        tile: &Tile<T, R, C>,
        row: usize,
        column: usize,
    ) -> [Self; 2] {
        Self::pair(load_x4::<T, R, C, false, false>(tile, row, column))
    }

    /// Like [`load`](Self::load), from a tile that holds B as K × N. For 16-bit elements.
    ///
    /// # Panics
    ///
    /// As `load` does.
    #[doc(alias = "ldmatrix.trans")]
    #[inline(always)]
    #[track_caller]
    pub fn load_transposed<const R: usize, const C: usize>(
        tile: &Tile<T, R, C>,
        row: usize,
        column: usize,
    ) -> [Self; 2] {
        Self::pair(load_x4::<T, R, C, true, true>(tile, row, column))
    }

    #[inline(always)]
    fn pair([a, b, c, d]: [u32; 4]) -> [Self; 2] {
        [Self::from_registers([a, b]), Self::from_registers([c, d])]
    }
}
