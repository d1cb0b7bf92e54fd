//! From random bits to floats.

use super::box_muller;
use kernel_runtime::{Bf16x2, F16x2, Pod, bf16, f16};
use rand_core::Rng;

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
    ($($float:ident $bits:ident $next:ident $transform:ident $angle:path;)*) => {$(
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
                box_muller::$transform(rng.$next(), $angle(rng))
            }
        }
    )*};
}

floats! {
    f32 u32 next_u32 single Rng::next_u32;
    f64 u64 next_u64 double Self::uniform;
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
                $pair::from_f32(box_muller::coarse(rng.next_u32())).to_array()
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
