//! Plain loads and stores of memory that other threads may write. Only for the GPU.
//!
//! To LLVM a load that races gives `undef`, so each is frozen into some fixed value.

use crate::Pod;
use crate::compiler_abi::gpu;
use std::mem::MaybeUninit;

/// Runs `$access!(type, bytes)` for the widest access that `$align` allows.
macro_rules! widest {
    ($align:expr, $access:ident) => {
        if const { $align >= 16 } {
            $access!("<4 x i32>", 16)
        } else if const { $align == 8 } {
            $access!("i64", 8)
        } else if const { $align == 4 } {
            $access!("i32", 4)
        } else if const { $align == 2 } {
            $access!("i16", 2)
        } else {
            $access!("i8", 1)
        }
    };
}

/// An alignment that an address is known to have.
pub(super) trait Alignment {
    const BYTES: usize;
}

/// The alignment of `T`.
pub(super) struct Natural<T>(T);

impl<T> Alignment for Natural<T> {
    const BYTES: usize = align_of::<T>();
}

/// Loads a `T` in the widest accesses that `A` allows.
///
/// # Safety
///
/// `from` must be valid for reads. It and the size of `T` must be multiples of `A::BYTES`.
#[inline(always)]
pub(super) unsafe fn load<T: Pod, A: Alignment>(from: *const T) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    let (from, to) = (from as *const u8, &raw mut value as *mut u8);
    macro_rules! access {
        ($type:literal, $bytes:literal) => {{
            let mut at = 0;
            while at < const { size_of::<T>() } {
                gpu!((); concat!(
                    "ir %from = getelementptr inbounds i8, ptr %0, i64 %2\n",
                    "%to = getelementptr inbounds i8, ptr %1, i64 %2\n",
                    "%raced = load ", $type, ", ptr %from, align ", $bytes, "\n",
                    "%value = freeze ", $type, " %raced\n",
                    "store ", $type, " %value, ptr %to, align 1\n",
                    "ret void"
                ), from, to, at);
                at = at.wrapping_add($bytes);
            }
        }};
    }
    // SAFETY: the accesses cover the value, and any bytes make a `T`.
    unsafe {
        widest!(A::BYTES, access);
        value.assume_init()
    }
}

/// Stores a `T` in the widest accesses that `A` allows.
///
/// # Safety
///
/// `to` must be valid for writes. It and the size of `T` must be multiples of `A::BYTES`.
#[inline(always)]
pub(super) unsafe fn store<T: Pod, A: Alignment>(to: *mut T, value: T) {
    let (from, to) = (&raw const value as *const u8, to as *mut u8);
    macro_rules! access {
        ($type:literal, $bytes:literal) => {{
            let mut at = 0;
            while at < const { size_of::<T>() } {
                gpu!((); concat!(
                    "ir %from = getelementptr inbounds i8, ptr %0, i64 %2\n",
                    "%to = getelementptr inbounds i8, ptr %1, i64 %2\n",
                    "%value = load ", $type, ", ptr %from, align 1\n",
                    "store ", $type, " %value, ptr %to, align ", $bytes, "\n",
                    "ret void"
                ), from, to, at);
                at = at.wrapping_add($bytes);
            }
        }};
    }
    // SAFETY: the accesses cover the value, which has no padding.
    unsafe { widest!(A::BYTES, access) }
}
