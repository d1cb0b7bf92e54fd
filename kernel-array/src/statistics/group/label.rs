//! The integers that name groups.

use kernel_runtime::Pod;
use std::fmt::Display;

/// An integer that names a group: any of up to 64 bits, signed or not.
pub trait Label: Pod + Send + Display + sealed::Widen {}

mod sealed {
    pub trait Widen {
        const IS_SIGNED: bool;

        /// A negative label becomes one that is past any number of groups.
        fn to_group(self) -> usize;
    }
}

macro_rules! labels {
    ($($type:ty)*) => {$(
        impl Label for $type {}

        impl sealed::Widen for $type {
            const IS_SIGNED: bool = <$type>::MIN != 0;

            #[inline(always)]
            fn to_group(self) -> usize {
                self as usize
            }
        }
    )*};
}
labels!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// The group of the label at `index`, in a kernel.
#[inline(always)]
pub(super) fn checked<L: Label>(label: L, index: usize, groups: usize) -> usize {
    let group = label.to_group();
    assert!(group < groups, "the label at index {index} is {label}, but it must be in 0..{groups}");
    group
}
