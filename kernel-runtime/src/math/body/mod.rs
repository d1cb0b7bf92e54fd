//! The algorithms behind the portable bodies, where the `libm` crate has none that fits.
//!
//! Apart from those of `hardware`, they use only operations that IEEE 754 defines to the bit, so a
//! CPU and a GPU agree. They must not use std's transcendental methods or `%` on floats, which the
//! compiler sends back here.

#[rustfmt::skip]
mod coefficients;
pub(super) mod directed;
pub(super) mod elementary;
pub(super) mod error;
pub(super) mod hardware;
pub(super) mod norm;
pub(super) mod parts;
pub(super) mod series;

use std::ops::{Add, Div, Mul, Neg, Sub};

/// `f32` or `f64`.
pub(super) trait Float:
    Copy
    + PartialOrd
    + Into<f64>
    + From<f32>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    fn is_negative(self) -> bool;
    fn is_nan(self) -> bool;
    fn is_finite(self) -> bool;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn mul_add(self, y: Self, z: Self) -> Self;
    /// The float that is `steps` further from zero.
    fn outward(self, steps: i8) -> Self;
}

macro_rules! floats {
    ($($float:ident)*) => {$(
        impl Float for $float {
            fn is_negative(self) -> bool {
                self.is_sign_negative()
            }

            fn is_nan(self) -> bool {
                self.is_nan()
            }

            fn is_finite(self) -> bool {
                self.is_finite()
            }

            fn abs(self) -> Self {
                self.abs()
            }

            fn sqrt(self) -> Self {
                self.sqrt()
            }

            fn mul_add(self, y: Self, z: Self) -> Self {
                self.mul_add(y, z)
            }

            fn outward(self, steps: i8) -> Self {
                Self::from_bits(self.to_bits().wrapping_add_signed(steps.into()))
            }
        }
    )*};
}

floats!(f32 f64);

/// A polynomial fitted over an interval, in powers of the distance from `centre`.
struct Polynomial<F, const N: usize> {
    centre: F,
    /// From the highest power down.
    coefficients: [F; N],
}

impl<F: Float, const N: usize> Polynomial<F, N> {
    #[inline(always)]
    fn at(&self, x: F) -> F {
        let x = x - self.centre;
        self.coefficients[1..].iter().fold(self.coefficients[0], |sum, &next| sum.mul_add(x, next))
    }
}
