//! The instruction for each type.

use super::super::number::{Number, Sum};
use super::Factor;
use crate::{F8E4M3, F8E5M2, Tf32, bf16, f16, ptx};

/// A type that an [`Accumulator`](super::Accumulator) multiplies: `f16`, `bf16`, [`Tf32`],
/// [`F8E4M3`] or [`F8E5M2`] with `f32` sums, and `i8` or `u8` with `i32` sums, which wrap.
pub trait Element: Number {
    /// The type of the sums.
    type Sum: Sum;

    #[doc(hidden)]
    const __FLOAT: bool;

    /// One step, from two descriptors of these factors. The sums are unreadable until a wait.
    #[doc(hidden)]
    unsafe fn __from_shared<const N: usize, A: Factor<Self>, B: Factor<Self>>(
        sums: &mut [Self::Sum; N],
        a: u64,
        b: u64,
        keep: bool,
    );

    /// The same, with a fragment on the left.
    #[doc(hidden)]
    unsafe fn __from_registers<const N: usize, B: Factor<Self>>(
        sums: &mut [Self::Sum; N],
        a: [u32; 4],
        b: u64,
    );
}

/// Only floats take signs, and only those of 16 bits can be transposed. A comment hides the rest.
macro_rules! elements {
    ($($type:ty, $sum:ty: $types:literal, $float:literal, $shared:literal, $registers:literal;)*) => {$(
        impl Element for $type {
            type Sum = $sum;

            const __FLOAT: bool = $float;

            #[inline(always)]
            unsafe fn __from_shared<const N: usize, A: Factor<Self>, B: Factor<Self>>(
                sums: &mut [$sum; N],
                a: u64,
                b: u64,
                keep: bool,
            ) {
                // SAFETY: the caller's promise.
                unsafe {
                    ptx!(
                        concat!(
                            "wgmma.mma_async.sync.aligned.m64n{}k{}", $types, " {}, {}, {}, {}",
                            $shared, ";"
                        ),
                        const 2 * N, const 32 / size_of::<Self>(), inout(reg) *sums, in(reg) a,
                        in(reg) b, in(reg) keep, const A::LAYOUT.transposed, const B::LAYOUT.transposed,
                    );
                }
            }

            #[inline(always)]
            unsafe fn __from_registers<const N: usize, B: Factor<Self>>(
                sums: &mut [$sum; N],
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
                        const 2 * N, const 32 / size_of::<Self>(), inout(reg) *sums, in(reg) a,
                        in(reg) b, in(reg) true, const B::LAYOUT.transposed,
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
