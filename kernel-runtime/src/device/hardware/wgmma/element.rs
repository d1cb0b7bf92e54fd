//! The `wgmma.mma_async` instruction for each operand type.

use super::super::number::{AccumulatorType, OperandType};
use super::Factor;
use crate::{F8E4M3, F8E5M2, Tf32, bf16, f16, ptx};

/// An operand type of `wgmma`: `f16`, `bf16`, [`Tf32`], [`F8E4M3`] or [`F8E5M2`] with `f32`
/// accumulators, and `i8` or `u8` with `i32` accumulators, which wrap.
pub trait Element: OperandType {
    /// The type of the accumulators.
    type Sum: AccumulatorType;

    #[doc(hidden)]
    const __FLOAT: bool;

    /// Issues one instruction, with both operands in shared memory. Unless `accumulate` (PTX's
    /// `scale-d`) is true, the result replaces the accumulators.
    ///
    /// # Safety
    ///
    /// `a` and `b` must be the matrix descriptors of one K step of an `A` and a `B`. The whole
    /// warpgroup must call this together, after a `wgmma.fence`, and nothing else may touch the
    /// accumulators until a `wgmma.wait_group` has covered the instruction.
    #[doc(hidden)]
    unsafe fn __from_shared<const N: usize, A: Factor<Self>, B: Factor<Self>>(
        accumulators: &mut [Self::Sum; N],
        a: u64,
        b: u64,
        accumulate: bool,
    );

    /// Issues one instruction, with the A operand's fragment in registers.
    ///
    /// # Safety
    ///
    /// As for `__from_shared`. The registers of `a` must not change before that wait either.
    #[doc(hidden)]
    unsafe fn __from_registers<const N: usize, B: Factor<Self>>(
        accumulators: &mut [Self::Sum; N],
        a: [u32; 4],
        b: u64,
    );
}

/// Only floats take the `imm-scale` operands, and only 16-bit floats the `imm-trans` ones. `ptx!`
/// rejects an unused operand, so the other types put theirs in a PTX comment.
macro_rules! elements {
    ($($type:ty, $accumulator:ty: $types:literal, $float:literal, $shared:literal, $registers:literal;)*) => {$(
        impl Element for $type {
            type Sum = $accumulator;

            const __FLOAT: bool = $float;

            #[inline(always)]
            unsafe fn __from_shared<const N: usize, A: Factor<Self>, B: Factor<Self>>(
                accumulators: &mut [$accumulator; N],
                a: u64,
                b: u64,
                accumulate: bool,
            ) {
                // SAFETY: the caller's promise.
                unsafe {
                    ptx!(
                        concat!(
                            "wgmma.mma_async.sync.aligned.m64n{}k{}", $types, " {}, {}, {}, {}",
                            $shared, ";"
                        ),
                        const 2 * N, const 32 / size_of::<Self>(), inout(reg) *accumulators,
                        in(reg) a, in(reg) b, in(reg) accumulate,
                        const A::LAYOUT.transposed, const B::LAYOUT.transposed,
                    );
                }
            }

            #[inline(always)]
            unsafe fn __from_registers<const N: usize, B: Factor<Self>>(
                accumulators: &mut [$accumulator; N],
                a: [u32; 4],
                b: u64,
            ) {
                // SAFETY: the caller's promise.
                unsafe {
                    ptx!(
                        concat!(
                            "wgmma.mma_async.sync.aligned.m64n{}k{}", $types, " {}, {}, {}, {}",
                            $registers, ";"
                        ),
                        const 2 * N, const 32 / size_of::<Self>(), inout(reg) *accumulators,
                        in(reg) a, in(reg) b, in(reg) true,
                        const B::LAYOUT.transposed,
                    );
                }
            }
        }
    )*};
}

elements! {
    f16, f32: ".f32.f16.f16", true, ", 1, 1, {}, {}", ", 1, 1, {}";
    bf16, f32: ".f32.bf16.bf16", true, ", 1, 1, {}, {}", ", 1, 1, {}";
    Tf32, f32: ".f32.tf32.tf32", true, ", 1, 1 /* {} {} */", ", 1, 1 /* {} */";
    F8E4M3, f32: ".f32.e4m3.e4m3", true, ", 1, 1 /* {} {} */", ", 1, 1 /* {} */";
    F8E5M2, f32: ".f32.e5m2.e5m2", true, ", 1, 1 /* {} {} */", ", 1, 1 /* {} */";
    i8, i32: ".s32.s8.s8", false, " /* {} {} */", " /* {} */";
    u8, i32: ".s32.u8.u8", false, " /* {} {} */", " /* {} */";
}
