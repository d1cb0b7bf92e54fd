//! From random bits to floats.

use kernel_runtime::{Pod, math};
use rand_core::Rng;

/// `f32` or `f64`.
pub trait Float: Pod + Send + sealed::Drawn {}

pub(super) mod sealed {
    pub trait Drawn: Sized {
        fn uniform(rng: &mut impl super::Rng) -> Self;
        fn normal_pair(rng: &mut impl super::Rng) -> [Self; 2];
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
