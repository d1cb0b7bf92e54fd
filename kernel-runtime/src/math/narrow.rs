//! TF32 and fp8: the floats that only the tensor cores compute with.

use crate::compiler_abi::on_device;
use crate::{F16x2, arch, f16, ptx};
use bytemuck::{Pod, Zeroable};
use std::fmt;

macro_rules! narrow {
    ($(#[$doc:meta])* $name:ident($bits:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name($bits);

        // SAFETY: it is an integer.
        unsafe impl Zeroable for $name {}

        // SAFETY: it is an integer.
        unsafe impl Pod for $name {}

        impl $name {
            /// The number with these bits.
            #[inline(always)]
            pub const fn from_bits(bits: $bits) -> Self {
                Self(bits)
            }

            /// The number's bits.
            #[inline(always)]
            pub const fn to_bits(self) -> $bits {
                self.0
            }
        }

        impl From<$name> for f32 {
            #[inline(always)]
            fn from(number: $name) -> f32 {
                number.to_f32()
            }
        }

        impl PartialEq for $name {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_f32().fmt(f)
            }
        }
    };
}

narrow! {
    /// An `f32` of whose fraction only the first 10 bits count.
    #[doc(alias = "precision::tf32")]
    Tf32(u32)
}

ptx::operands! { b'r': (Tf32); }

impl Tf32 {
    const KEPT: u32 = !0x1FFF;

    /// The nearest number, with ties away from zero.
    #[doc(alias = "__float_to_tf32")]
    #[inline(always)]
    pub const fn from_f32(x: f32) -> Self {
        Self(if x.is_nan() { u32::MAX >> 1 } else { x.to_bits().wrapping_add(0x1000) } & Self::KEPT)
    }

    /// The value, exactly.
    #[inline(always)]
    pub const fn to_f32(self) -> f32 {
        f32::from_bits(self.0 & Self::KEPT)
    }
}

/// Rounds to a float of 8 bits with this fraction and exponent bias, and saturates at `max_code`.
#[inline]
fn to_byte(x: f32, fraction: u32, bias: u32, max_code: u32) -> u8 {
    let (magnitude, dropped) = (x.abs().to_bits(), 23 - fraction);
    let code = if x.is_nan() {
        return 0x7F;
    } else if magnitude < (128 - bias) << 23 {
        // The sum's last bit is worth one subnormal step, so adding rounds.
        let floor = f32::from_bits((128 - bias + dropped) << 23);
        (x.abs() + floor).to_bits() - floor.to_bits()
    } else {
        let rounded = magnitude + (1 << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
        (rounded >> dropped) - ((127 - bias) << fraction)
    };
    code.min(max_code) as u8 | u8::from(x.is_sign_negative()) << 7
}

macro_rules! bytes {
    ($($(#[$doc:meta])* $name:ident $ptx:literal ($($format:literal),*) |$bits:ident| $widen:expr;)*) => {$(
        narrow! {
            $(#[$doc])*
            ///
            /// On sm_89 and later, one instruction converts a pair.
            $name(u8)
        }

        impl $name {
            /// The nearest finite number, with ties to even. NaN stays NaN.
            #[doc(alias = "__nv_cvt_float_to_fp8")]
            #[inline(always)]
            pub fn from_f32(x: f32) -> Self {
                Self::from_pair([x, 0.0])[0]
            }

            /// The value, exactly.
            #[doc(alias = "__nv_cvt_fp8_to_halfraw")]
            #[inline(always)]
            pub fn to_f32(self) -> f32 {
                Self::to_pair([self, Self(0)])[0]
            }

            /// [`from_f32`](Self::from_f32) of two.
            #[doc(alias = "__nv_cvt_float2_to_fp8x2")]
            #[inline(always)]
            pub fn from_pair([x, y]: [f32; 2]) -> [Self; 2] {
                if !(on_device() && arch::at_least::<89>()) {
                    return [Self(to_byte(x, $($format),*)), Self(to_byte(y, $($format),*))];
                }
                let both: u16;
                // SAFETY: it only computes.
                unsafe {
                    ptx!(
                        concat!("cvt.rn.satfinite.", $ptx, ".f32 {}, {}, {};"),
                        out(reg) both, in(reg) y, in(reg) x, options(pure, nomem),
                    );
                }
                [Self(both as u8), Self((both >> 8) as u8)]
            }

            /// [`to_f32`](Self::to_f32) of two.
            #[doc(alias = "__nv_cvt_fp8x2_to_halfraw2")]
            #[inline(always)]
            pub fn to_pair([x, y]: [Self; 2]) -> [f32; 2] {
                if !(on_device() && arch::at_least::<89>()) {
                    let widen = |$bits: u16| $widen;
                    return [widen(x.0.into()), widen(y.0.into())];
                }
                let both: F16x2;
                // SAFETY: it only computes.
                unsafe {
                    ptx!(
                        concat!("cvt.rn.f16x2.", $ptx, " {}, {};"),
                        out(reg) both, in(reg) u16::from_le_bytes([x.0, y.0]), options(pure, nomem),
                    );
                }
                let [x, y] = both.to_array();
                [x.to_f32(), y.to_f32()]
            }
        }
    )*};
}

bytes! {
    /// A float of 8 bits, 4 of exponent and 3 of fraction. It reaches 448, and has no infinity.
    #[doc(alias = "__nv_fp8_e4m3")]
    F8E4M3 "e4m3x2" (3, 7, 0x7E) |bits| match bits & 0x7F {
        0x7F => f32::NAN,
        magnitude => f16::from_bits((bits & 0x80) << 8 | magnitude << 7).to_f32() * 256.0,
    };
    /// A float of 8 bits, 5 of exponent and 2 of fraction. It reaches 57,344.
    #[doc(alias = "__nv_fp8_e5m2")]
    F8E5M2 "e5m2x2" (2, 15, 0x7B) |bits| f16::from_bits(bits << 8).to_f32();
}
