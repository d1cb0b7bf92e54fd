//! Pairs of 16-bit floats, and the fused multiply-add that the `half` crate lacks.

use super::body::directed::{self, Toward};
use super::body::parts;
use crate::base::vector::{Lane, lanes, sealed};
use crate::compiler_abi::{gpu, on_device};
use crate::{arch, ptx};
use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use std::{fmt, ops};

lanes! {
    A4 A8 A16: F16x2, Bf16x2;
}

/// `x` × `y` + `z`, rounded to odd: its last bit is set if it is inexact. Rounding that again to a
/// shorter type gives what rounding once would.
fn fma_to_odd(x: f32, y: f32, z: f32) -> f32 {
    let below = directed::fma(x, y, z, Toward::Down);
    if below.to_bits() & 1 == 1 { below } else { directed::fma(x, y, z, Toward::Up) }
}

/// One LLVM instruction, given in pieces, on operands that it reads as the LLVM type `$float`.
/// They and the result travel as their bits, which are `$bits` in Rust and `$int` in LLVM.
macro_rules! native {
    ($bits:ty, $int:literal, $float:expr, [$($instruction:expr),*]; $($name:literal $index:literal $operand:expr),*) => {
        // SAFETY: arithmetic, which touches no memory.
        unsafe {
            gpu!($bits; concat!(
                "ir ",
                $($name, " = bitcast ", $int, " %", $index, " to ", $float, "\n",)*
                "%result = ", $($instruction,)* "\n",
                "%bits = bitcast ", $float, " %result to ", $int, "\n",
                "ret ", $int, " %bits"
            ), $($operand),*)
        }
    };
}

macro_rules! operators {
    ($pair:ident, $vector:expr, $native:expr; $($op:ident $method:ident $op_assign:ident $assign:ident $($instruction:literal)?),*) => {$(
        impl ops::$op for $pair {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                $(if $native {
                    return Self(native!(u32, "i32", $vector, [$instruction, " ", $vector, " %x, %y"];
                        "%x" 0 self.0, "%y" 1 other.0));
                })?
                // An `f32` has over twice the digits, so rounding twice is as good as once.
                self.in_f32(other, f32::$method)
            }
        }

        impl ops::$op_assign for $pair {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = ops::$op::$method(*self, other);
            }
        }
    )*};
}

macro_rules! halves {
    ($(#[$doc:meta])* $pair:ident, $half:ident, $fma:ident, $llvm:literal, $vector:literal, $native:expr) => {
        /// `x` × `y` + `z`, rounded once.
        #[doc(alias = "__hfma")]
        #[inline(always)]
        pub fn $fma(x: $half, y: $half, z: $half) -> $half {
            if $native {
                return $half::from_bits(native!(u16, "i16", $llvm,
                    ["call ", $llvm, " @llvm.fma.", stringify!($half), "(", $llvm, " %x, ", $llvm, " %y, ", $llvm, " %z)"];
                    "%x" 0 x.to_bits(), "%y" 1 y.to_bits(), "%z" 2 z.to_bits()));
            }
            $half::from_f32(fma_to_odd(x.to_f32(), y.to_f32(), z.to_f32()))
        }

        $(#[$doc])*
        ///
        /// Its operators work lane by lane and round to nearest even. The first lane is the low 16 bits.
        #[doc(alias = "__hadd2", alias = "__hsub2", alias = "__hmul2")]
        #[doc(alias = "__h2div", alias = "__hneg2")]
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $pair(u32);

        // SAFETY: it is a `u32`.
        unsafe impl Zeroable for $pair {}

        // SAFETY: it is a `u32`.
        unsafe impl Pod for $pair {}

        impl $pair {
            /// The pair with these lanes.
            #[doc(alias = "__halves2half2", alias = "__halves2bfloat162")]
            #[inline(always)]
            pub const fn new(first: $half, second: $half) -> Self {
                Self(first.to_bits() as u32 | ((second.to_bits() as u32) << 16))
            }

            /// The pair with `value` in both lanes.
            #[doc(alias = "__half2half2", alias = "__bfloat162bfloat162")]
            #[inline(always)]
            pub const fn splat(value: $half) -> Self {
                Self::new(value, value)
            }

            /// The pair with these bits.
            #[inline(always)]
            pub const fn from_bits(bits: u32) -> Self {
                Self(bits)
            }

            /// The bits of the pair.
            #[inline(always)]
            pub const fn to_bits(self) -> u32 {
                self.0
            }

            /// The lanes, in order.
            #[inline(always)]
            pub const fn to_array(self) -> [$half; 2] {
                [$half::from_bits(self.0 as u16), $half::from_bits((self.0 >> 16) as u16)]
            }

            /// The pair nearest to these values, with ties to even.
            #[doc(alias = "__float22half2_rn", alias = "__float22bfloat162_rn")]
            #[inline(always)]
            pub fn from_f32([first, second]: [f32; 2]) -> Self {
                if $native {
                    // The fences keep LLVM from ignoring the overflow of a converted integer.
                    const PACK: &str = concat!(
                        "ir %x = call float @llvm.arithmetic.fence.f32(float %0)
                        %y = call float @llvm.arithmetic.fence.f32(float %1)
                        %first = insertelement <2 x float> poison, float %x, i32 0
                        %both = insertelement <2 x float> %first, float %y, i32 1
                        %result = fptrunc <2 x float> %both to ", $vector, "
                        %bits = bitcast ", $vector, " %result to i32
                        ret i32 %bits"
                    );
                    // SAFETY: arithmetic, which touches no memory.
                    return Self(unsafe { gpu!(u32; PACK, first, second) });
                }
                Self::new($half::from_f32(first), $half::from_f32(second))
            }

            /// The lanes, in order and exactly.
            #[doc(alias = "__half22float2", alias = "__bfloat1622float2")]
            #[inline(always)]
            pub fn to_f32(self) -> [f32; 2] {
                let [first, second] = self.to_array();
                [first.to_f32(), second.to_f32()]
            }

            /// `self` × `y` + `z` in each lane, rounded once.
            #[doc(alias = "__hfma2")]
            #[inline(always)]
            pub fn mul_add(self, y: Self, z: Self) -> Self {
                if $native {
                    return Self(native!(u32, "i32", $vector,
                        ["call ", $vector, " @llvm.fma.v2", stringify!($half), "(", $vector, " %x, ", $vector, " %y, ", $vector, " %z)"];
                        "%x" 0 self.0, "%y" 1 y.0, "%z" 2 z.0));
                }
                let (x, y, z) = (self.to_array(), y.to_array(), z.to_array());
                Self::new($fma(x[0], y[0], z[0]), $fma(x[1], y[1], z[1]))
            }

            /// The magnitude of each lane.
            #[doc(alias = "__habs2")]
            #[inline(always)]
            pub fn abs(self) -> Self {
                if $native {
                    return Self(native!(u32, "i32", $vector,
                        ["call ", $vector, " @llvm.fabs.v2", stringify!($half), "(", $vector, " %x)"];
                        "%x" 0 self.0));
                }
                Self(self.0 & !SIGNS)
            }

            /// The lesser in each lane. It ignores a NaN, and -0 is less than +0.
            #[doc(alias = "__hmin2")]
            #[inline(always)]
            pub fn min(self, other: Self) -> Self {
                if from_sm_80() {
                    const MIN: &str = concat!("pure min.", stringify!($half), "x2 $0, $1, $2;");
                    // SAFETY: arithmetic, which touches no memory.
                    return Self(unsafe { gpu!(u32; MIN, self.0, other.0) });
                }
                self.in_f32(other, parts::min)
            }

            /// The greater in each lane. It ignores a NaN, and +0 is greater than -0.
            #[doc(alias = "__hmax2")]
            #[inline(always)]
            pub fn max(self, other: Self) -> Self {
                if from_sm_80() {
                    const MAX: &str = concat!("pure max.", stringify!($half), "x2 $0, $1, $2;");
                    // SAFETY: arithmetic, which touches no memory.
                    return Self(unsafe { gpu!(u32; MAX, self.0, other.0) });
                }
                self.in_f32(other, parts::max)
            }

            #[inline(always)]
            fn in_f32(self, other: Self, operation: impl Fn(f32, f32) -> f32) -> Self {
                let (x, y) = (self.to_f32(), other.to_f32());
                Self::from_f32([operation(x[0], y[0]), operation(x[1], y[1])])
            }
        }

        operators!($pair, $vector, $native;
            Add add AddAssign add_assign "fadd",
            Sub sub SubAssign sub_assign "fsub",
            Mul mul MulAssign mul_assign "fmul",
            Div div DivAssign div_assign
        );

        impl ops::Neg for $pair {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                if $native {
                    return Self(native!(u32, "i32", $vector, ["fneg ", $vector, " %x"]; "%x" 0 self.0));
                }
                Self(self.0 ^ SIGNS)
            }
        }

        impl PartialEq for $pair {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                let (x, y) = (self.to_array(), other.to_array());
                x[0] == y[0] && x[1] == y[1]
            }
        }

        impl From<[$half; 2]> for $pair {
            #[inline(always)]
            fn from([first, second]: [$half; 2]) -> Self {
                Self::new(first, second)
            }
        }

        impl From<$pair> for [$half; 2] {
            #[inline(always)]
            fn from(pair: $pair) -> Self {
                pair.to_array()
            }
        }

        impl fmt::Debug for $pair {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let [first, second] = self.to_array();
                f.debug_tuple(stringify!($pair)).field(&first).field(&second).finish()
            }
        }
    };
}

const SIGNS: u32 = 0x8000_8000;

#[inline(always)]
fn from_sm_80() -> bool {
    on_device() && arch::at_least::<80>()
}

halves! {
    /// Two `f16`s in one register, which one instruction adds or multiplies.
    #[doc(alias = "__half2")]
    F16x2, f16, fma_f16, "half", "<2 x half>", on_device()
}

halves! {
    /// Two `bf16`s in one register, which one instruction adds or multiplies from sm_80 on.
    #[doc(alias = "__nv_bfloat162")]
    Bf16x2, bf16, fma_bf16, "bfloat", "<2 x bfloat>", from_sm_80()
}

ptx::operands! { b'r': (F16x2) (Bf16x2); }
