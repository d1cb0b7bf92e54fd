//! From random bits to floats.

use kernel_runtime::{Bf16x2, F16x2, Pod, bf16, f16, math};
use rand_core::Rng;
use std::f32::consts::{LN_2, PI};

/// `f16`, `bf16`, `f32` or `f64`.
pub trait Float: Pod + Send + sealed::Drawn {}

pub(super) mod sealed {
    pub trait Drawn: Sized {
        fn uniform(rng: &mut impl super::Rng) -> Self;
        fn normal_pair(rng: &mut impl super::Rng) -> [Self; 2];

        #[inline(always)]
        fn uniform_pair(rng: &mut impl super::Rng) -> [Self; 2] {
            [Self::uniform(rng), Self::uniform(rng)]
        }
    }
}

macro_rules! floats {
    ($($float:ident $bits:ident $next:ident $log:ident $sincospi:ident;)*) => {$(
        impl Float for $float {}

        impl sealed::Drawn for $float {
            #[inline(always)]
            fn uniform(rng: &mut impl Rng) -> Self {
                // Only as many bits as fit, since more could round up to 1.
                const DIGITS: u32 = $float::MANTISSA_DIGITS;
                (rng.$next() >> ($bits::BITS - DIGITS)) as Self * (1.0 / (1_u64 << DIGITS) as Self)
            }

            #[inline(always)]
            fn normal_pair(rng: &mut impl Rng) -> [Self; 2] {
                // Uses all the bits, for long tails, and is never zero, whose logarithm is
                // infinite.
                let above_zero = (rng.$next() as Self + 0.5) * (1.0 / $bits::MAX as Self);
                let radius = (-2.0 * math::$log(above_zero)).sqrt();
                let (sin, cos) = math::$sincospi(2.0 * Self::uniform(rng));
                [radius * cos, radius * sin]
            }
        }
    )*};
}

floats! {
    f32 u32 next_u32 logf sincospif;
    f64 u64 next_u64 log sincospi;
}

// A pair of 16-bit floats takes one word, so a byte of them costs as many bits as one of `f32`.
macro_rules! halves {
    ($($half:ident $pair:ident),*) => {$(
        impl Float for $half {}

        impl sealed::Drawn for $half {
            #[inline(always)]
            fn uniform(rng: &mut impl Rng) -> Self {
                Self::uniform_pair(rng)[0]
            }

            #[inline(always)]
            fn uniform_pair(rng: &mut impl Rng) -> [Self; 2] {
                // Only as many bits as fit, so the conversion is exact and can't round up to 1.
                let word = rng.next_u32();
                let fraction = |bits| fraction(bits, Self::MANTISSA_DIGITS);
                $pair::from_f32([fraction(word), fraction(word << u16::BITS)]).to_array()
            }

            #[inline(always)]
            fn normal_pair(rng: &mut impl Rng) -> [Self; 2] {
                $pair::from_f32(coarse_normal_pair(rng.next_u32())).to_array()
            }
        }
    )*};
}

halves!(f16 F16x2, bf16 Bf16x2);

/// The top `digits` bits of `bits`, as a number in [0, 1). They become the mantissa of a number in
/// [1, 2), which costs less than a conversion.
#[inline(always)]
fn fraction(bits: u32, digits: u32) -> f32 {
    let mantissa = bits >> (u32::BITS - digits) << (f32::MANTISSA_DIGITS - 1 - digits);
    f32::from_bits(1.0_f32.to_bits() | mantissa) - 1.0
}

/// Near 2³² over the golden ratio. Over 2³², its continued fraction has no term above 3, so the
/// points `(word, word * LATTICE_MULTIPLIER)` cover the square evenly at every scale.
const LATTICE_MULTIPLIER: u32 = 0x9E37_7311;

/// The Box-Muller transform of one point of a rank-1 lattice, with approximate functions.
///
/// The radius and the angle each depend on all 32 bits. So the tails reach 6.7, as those of `f32`
/// do, where a radius from half of the bits would end at 4.9.
#[inline(always)]
fn coarse_normal_pair(word: u32) -> [f32; 2] {
    let above_zero = (word as f32).mul_add(1.0 / u32::MAX as f32, 0.5 / u32::MAX as f32);
    // Near 1, the approximate logarithm may be zero or have the wrong sign.
    let square = (-2.0 * LN_2 * math::fast_log2f(above_zero)).max(f32::MIN_POSITIVE);
    let radius = square * math::rsqrtf(square);
    let angle = word.wrapping_mul(LATTICE_MULTIPLIER).cast_signed() as f32 * (PI / i32::MAX as f32);
    let (sin, cos) = math::fast_sincosf(angle);
    [radius * cos, radius * sin]
}
