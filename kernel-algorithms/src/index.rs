//! The integers that hold positions and counts.

use crate::Result;
use kernel_runtime::{Error, atomic};

/// An integer that holds a position or a count: `u32`, `i32`, `u64`, `i64`, `usize` or `isize`.
///
/// A call whose results might not fit the type is an error.
pub trait Index: atomic::Integer + Send + sealed::Converts {}

pub(crate) mod sealed {
    pub trait Converts: std::fmt::Display {
        const IS_SIGNED: bool;
        const LARGEST: usize;
        fn from_usize(value: usize) -> Self;
        /// A negative value becomes one that is past the end of any buffer.
        fn to_usize(self) -> usize;
    }
}

macro_rules! indices {
    ($($type:ty),*) => {$(
        impl Index for $type {}

        impl sealed::Converts for $type {
            const IS_SIGNED: bool = <$type>::MIN != 0;
            const LARGEST: usize = <$type>::MAX as usize;

            #[inline(always)]
            fn from_usize(value: usize) -> Self {
                value as Self
            }

            #[inline(always)]
            fn to_usize(self) -> usize {
                self as usize
            }
        }
    )*};
}

indices!(u32, i32, u64, i64, usize, isize);

/// Returns an error unless `largest`, the greatest value that `what` can have, fits an `I`.
pub(crate) fn check_fits<I: Index>(what: &str, largest: usize) -> Result<()> {
    if largest <= I::LARGEST {
        return Ok(());
    }
    let name = std::any::type_name::<I>();
    Err(Error::Invalid(format!(
        "{what} could reach {largest}, so the index type must be wider than `{name}`"
    )))
}
