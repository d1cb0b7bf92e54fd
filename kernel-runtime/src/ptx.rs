//! What [`ptx!`](crate::ptx!) takes.

use crate::compiler_abi::{gpu, on_device};
use crate::{bf16, f16};

/// Inline PTX, in the manner of `asm!`. It needs `unsafe`.
///
/// ```
/// fn swap_bytes(word: u32) -> u32 {
///     let swapped;
///     // SAFETY: it only computes.
///     unsafe {
///         kernel_runtime::ptx!(
///             "prmt.b32 {}, {}, 0, {};", out(reg) swapped, in(reg) word, const 0x0123,
///             options(pure, nomem),
///             simulator { swapped = word.swap_bytes() },
///         );
///     }
///     swapped
/// }
/// assert_eq!(swap_bytes(0x1122_3344), 0x4433_2211);
/// ```
///
/// The template is one or more string literals, or `concat!`s of them. `{}`, `{0}` and `{name}`
/// stand for operands, `{name[2]}` for one element of an array, and `{{` and `}}` for braces.
///
/// | Argument | Meaning |
/// |---|---|
/// | `in(reg) value` | An input. Its [type](crate::ptx::Operand) chooses the register. |
/// | `out(reg) place` | An output. |
/// | `inout(reg) place`, `inout(reg) value => place` | Both, in one register. |
/// | `const value` | An integer or `bool` that is known at build time, written as a number. |
/// | `options(nomem)`, `options(readonly)` | It reaches no memory, or only reads. |
/// | `options(pure, ..)` | It has no effect but its outputs, and needs no other lane. |
/// | `simulator { .. }` | What runs anywhere but on a GPU. Without it, that is a panic. |
///
/// # Safety
///
/// The PTX must write every output and no input, keep to its options, and reach memory only as
/// Rust code could through the same pointers.
#[doc(alias = "asm")]
#[macro_export]
macro_rules! ptx {
    ($($arguments:tt)*) => {
        $crate::__private::ptx!($crate $($arguments)*)
    };
}

/// A type that fits a PTX register, or an array of such, which is written `{a, b, ..}`.
///
/// | Types | Register |
/// |---|---|
/// | `bool` | `.pred` |
/// | `u16`, `i16`, `f16`, `bf16` | `.b16` |
/// | `u32`, `i32`, `F16x2`, `Bf16x2`, `Tf32` | `.b32` |
/// | `u64`, `i64`, `usize`, `isize`, raw pointers | `.b64` |
/// | `f32`, `f64` | `.f32`, `.f64` |
#[diagnostic::on_unimplemented(
    message = "PTX has no register for `{Self}`",
    note = "use `bool`, a number of 16 to 64 bits, a raw pointer, or an array of one of those"
)]
pub trait Operand: Copy + sealed::Sealed {
    /// The register class in the low byte, and an array's length in the bits above.
    #[doc(hidden)]
    const __SHAPE: u64;
}

pub(crate) mod sealed {
    pub trait Sealed {}

    #[diagnostic::on_unimplemented(
        message = "a constant in PTX must be an integer or a `bool`, not `{Self}`"
    )]
    pub trait Immediate {}
}

macro_rules! operands {
    ($($class:literal: $($(<$target:ident>)? ($type:ty))*;)*) => {$($(
        impl<$($target)?> $crate::ptx::sealed::Sealed for $type {}

        impl<$($target)?> $crate::ptx::Operand for $type {
            const __SHAPE: u64 = $class as u64;
        }
    )*)*};
}
pub(crate) use operands;

operands! {
    b'b': (bool);
    b'h': (u16) (i16) (f16) (bf16);
    b'r': (u32) (i32);
    b'l': (u64) (i64) (usize) (isize);
    b'p': <T> (*const T) <T> (*mut T);
    b'f': (f32);
    b'd': (f64);
}

impl<T: Operand, const N: usize> sealed::Sealed for [T; N] {}

impl<T: Operand, const N: usize> Operand for [T; N] {
    const __SHAPE: u64 = {
        assert!(
            N > 0 && T::__SHAPE >> 8 == 0,
            "an array in PTX must have one dimension, and must not be empty"
        );
        T::__SHAPE | (N as u64) << 8
    };
}

macro_rules! immediates {
    ($($type:ty)*) => {$(impl sealed::Immediate for $type {})*};
}
immediates!(bool u8 i8 u16 i16 u32 i32 u64 i64 usize isize);

#[doc(hidden)]
pub const fn immediate<T: sealed::Immediate>(value: T) -> T {
    value
}

#[doc(hidden)]
#[track_caller]
pub fn no_simulator_body() -> ! {
    panic!("this `ptx!` runs only on a GPU; give it a `simulator {{ .. }}` body")
}

/// The address that PTX's `.shared` instructions take for a pointer into shared memory. It means
/// nothing for any other pointer, or on the simulator.
#[doc(alias = "__cvta_generic_to_shared")]
#[inline(always)]
pub fn shared_address<T>(pointer: *const T) -> u32 {
    const CAST: &str = "ir %shared = addrspacecast ptr %0 to ptr addrspace(3)
        %address = ptrtoint ptr addrspace(3) %shared to i32
        ret i32 %address";
    if on_device() {
        // SAFETY: a cast, which touches no memory.
        unsafe { gpu!(u32; CAST, pointer as *const u8) }
    } else {
        pointer.addr() as u32
    }
}
