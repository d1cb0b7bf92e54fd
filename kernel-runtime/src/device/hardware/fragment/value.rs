//! The element types of a fragment.

use crate::{Bf16x2, F16x2, Pod, bf16, f16, mma};

/// An element of a [`Fragment`](super::Fragment): `f32`, `f16` or `bf16`.
pub trait Value: Pod + Sealed {}

/// `f16` or `bf16`.
pub trait Half: Value + Sealed<Register = u32> + Pair + mma::Element<Sum = f32> {}

pub trait Sealed {
    type Register: Pod;
    /// Half as large as an element, since a lane has half as many elements as its fragment has columns.
    type HalfElement: Pod;
}

pub trait Pair {
    /// Rounds two neighbours into one register.
    fn pack(pair: [f32; 2]) -> u32;
}

impl Value for f32 {}

impl Sealed for f32 {
    type Register = f32;
    type HalfElement = u16;
}

macro_rules! halves {
    ($($half:ident $pair:ident;)*) => {$(
        impl Value for $half {}

        impl Half for $half {}

        impl Sealed for $half {
            type Register = u32;
            type HalfElement = u8;
        }

        impl Pair for $half {
            #[inline(always)]
            fn pack(pair: [f32; 2]) -> u32 {
                $pair::from_f32(pair).to_bits()
            }
        }
    )*};
}

halves! {
    f16 F16x2;
    bf16 Bf16x2;
}
