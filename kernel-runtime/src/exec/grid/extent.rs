//! The types that give a size in one to three dimensions.

use crate::Dim3;

/// A size in one to three dimensions: an integer, a pair or a triple of integers, or a [`Dim3`].
pub trait Extent: Copy + sealed::Sizes {}

pub(crate) mod sealed {
    pub trait Sizes {
        /// Wide and signed, so that a bad size reaches the launch and becomes its error.
        fn sizes(self) -> [i64; 3];
    }

    pub trait Size: Copy {
        fn size(self) -> i64;
    }
}
use sealed::{Size, Sizes};

impl<E: Copy + Sizes> Extent for E {}

macro_rules! sizes {
    ($($integer:ty),*) => {$(
        impl Size for $integer {
            #[inline]
            fn size(self) -> i64 {
                i128::min(self as i128, i64::MAX.into()) as i64
            }
        }

        impl Sizes for $integer {
            #[inline]
            fn sizes(self) -> [i64; 3] {
                [self.size(), 1, 1]
            }
        }
    )*};
}
sizes!(i32, u32, u64, usize);

impl<X: Size, Y: Size> Sizes for (X, Y) {
    #[inline]
    fn sizes(self) -> [i64; 3] {
        [self.0.size(), self.1.size(), 1]
    }
}

impl<X: Size, Y: Size, Z: Size> Sizes for (X, Y, Z) {
    #[inline]
    fn sizes(self) -> [i64; 3] {
        [self.0.size(), self.1.size(), self.2.size()]
    }
}

impl Sizes for Dim3 {
    #[inline]
    fn sizes(self) -> [i64; 3] {
        (self.x, self.y, self.z).sizes()
    }
}
