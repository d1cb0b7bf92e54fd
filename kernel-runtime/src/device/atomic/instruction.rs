//! The GPU's atomic instructions.
//!
//! LLVM infers the address space of its own atomics, but for a read-modify-write it drops the
//! ordering and the scope. So the relaxed ones are LLVM's, and the others are inline PTX.

use super::value::{Summable, bits, class, from_bits};
use super::{Ordering, Scope};
use crate::compiler_abi::gpu;
use crate::{Pod, Slot, arch};

/// The read-modify-write operations. They are const generic arguments, so that a kernel's code holds
/// only those that it uses.
pub(super) mod op {
    pub const ADD: u8 = 0;
    pub const MIN: u8 = 1;
    pub const MAX: u8 = 2;
    pub const MIN_NUMBER: u8 = 3;
    pub const MAX_NUMBER: u8 = 4;
    pub const AND: u8 = 5;
    pub const OR: u8 = 6;
    pub const XOR: u8 = 7;
    pub const INC: u8 = 8;
    pub const DEC: u8 = 9;
    pub const SWAP: u8 = 10;
    pub const SIGNED_MIN: u8 = 11;
    pub const SIGNED_MAX: u8 = 12;
    pub const FLOAT_ADD: u8 = 13;
    pub const BFLOAT_ADD: u8 = 14;
}

/// An ordering and a scope.
pub(super) trait Mode: Copy {
    /// Whether it is statically relaxed and of device scope, so that no other case need be compiled.
    const IS_RELAXED_DEVICE: bool;
    fn explicit(self) -> Explicit;
    fn relaxed(self) -> Self;
}

/// The mode of `Slot::atomic_add` and its kin.
#[derive(Clone, Copy)]
pub(super) struct RelaxedDevice;

/// The mode that [`Slot::atomic`] is given.
#[derive(Clone, Copy, Debug)]
pub(super) struct Explicit(pub Ordering, pub Scope);

impl Mode for RelaxedDevice {
    const IS_RELAXED_DEVICE: bool = true;

    #[inline(always)]
    fn explicit(self) -> Explicit {
        Explicit(Ordering::Relaxed, Scope::Device)
    }

    #[inline(always)]
    fn relaxed(self) -> Self {
        self
    }
}

impl Mode for Explicit {
    const IS_RELAXED_DEVICE: bool = false;

    #[inline(always)]
    fn explicit(self) -> Self {
        self
    }

    #[inline(always)]
    fn relaxed(self) -> Self {
        Self(Ordering::Relaxed, self.1)
    }
}

/// Expands `$then!(args.., PTX scope, LLVM scope)` for the scope at hand.
macro_rules! scoped {
    ($scope:expr, $then:ident!($($arg:tt)*)) => {
        match $scope {
            Scope::Block => $then!($($arg)* ".cta", " syncscope(\"block\") "),
            Scope::Device => $then!($($arg)* ".gpu", " syncscope(\"device\") "),
            Scope::System => $then!($($arg)* ".sys", " "),
        }
    };
}

#[inline(always)]
pub(super) fn fence(ordering: Ordering, scope: Scope) {
    macro_rules! emit {
        ($kind:literal, $scope:literal, $_:literal) => {
            // SAFETY: a fence touches no memory.
            unsafe { gpu!((); concat!("asm fence", $kind, $scope, ";")) }
        };
    }
    match ordering {
        Ordering::Relaxed => {}
        Ordering::SeqCst => scoped!(scope, emit!(".sc",)),
        _ => scoped!(scope, emit!(".acq_rel",)),
    }
}

/// Expands `$then!(Rust type, LLVM type, bytes)` for the size of `T`.
macro_rules! sized {
    ($then:ident) => {
        if const { size_of::<T>() == 1 } {
            $then!(u8, "i8", 1)
        } else if const { size_of::<T>() == 2 } {
            $then!(u16, "i16", 2)
        } else if const { size_of::<T>() == 4 } {
            $then!(u32, "i32", 4)
        } else {
            $then!(u64, "i64", 8)
        }
    };
}

/// Expands `$emit!(args.., LLVM ordering, scopes)` for a load, where `$half` is `Acquire`, or for
/// a store, where it is `Release`.
macro_rules! load_or_store {
    ($mode:expr, $half:ident $name:literal, $emit:ident!($($arg:tt)*)) => {
        if M::IS_RELAXED_DEVICE {
            $emit!($($arg)* "monotonic", ".gpu", " syncscope(\"device\") ")
        } else {
            let Explicit(ordering, scope) = $mode.explicit();
            match ordering {
                Ordering::SeqCst => scoped!(scope, $emit!($($arg)* "seq_cst",)),
                Ordering::$half | Ordering::AcqRel => scoped!(scope, $emit!($($arg)* $name,)),
                _ => scoped!(scope, $emit!($($arg)* "monotonic",)),
            }
        }
    };
}

#[inline(always)]
pub(super) fn load<T: Pod, M: Mode>(slot: &Slot<T>, mode: M) -> T {
    macro_rules! emit {
        ($int:ty, $type:literal, $bytes:literal, $ordering:literal, $_:literal, $scope:literal) => {
            gpu!($int; concat!(
                "ir %raced = load atomic ", $type, ", ptr %0", $scope, $ordering, ", align ", $bytes,
                "\n%value = freeze ", $type, " %raced\nret ", $type, " %value"
            ), slot.as_ptr()) as u64
        };
    }
    macro_rules! of {
        ($($size:tt)*) => { load_or_store!(mode, Acquire "acquire", emit!($($size)*,)) };
    }
    // SAFETY: the slot has this size, and the simulator's arm asserts its alignment.
    from_bits(unsafe { sized!(of) })
}

#[inline(always)]
pub(super) fn store<T: Pod, M: Mode>(slot: &Slot<T>, mode: M, value: T) {
    let value = bits(value);
    macro_rules! emit {
        ($int:ty, $type:literal, $bytes:literal, $ordering:literal, $_:literal, $scope:literal) => {
            gpu!((); concat!(
                "ir store atomic ", $type, " %1, ptr %0", $scope, $ordering, ", align ", $bytes,
                "\nret void"
            ), slot.as_ptr(), value as $int)
        };
    }
    macro_rules! of {
        ($($size:tt)*) => { load_or_store!(mode, Release "release", emit!($($size)*,)) };
    }
    // SAFETY: as in `load`.
    unsafe { sized!(of) }
}

/// A read-modify-write: `$ir` where it is relaxed within the device, and otherwise `atom` with `$ptx`.
macro_rules! update {
    ($mode:expr, $int:ty, $ir:expr, $ptx:expr, $($operand:expr),+) => {{
        macro_rules! atom {
            ($ordering:literal, $scope:literal, $_:literal) => {
                gpu!($int; concat!("asm atom", $ordering, $scope, ".", $ptx, ";"), $($operand),+)
            };
        }
        let old = if M::IS_RELAXED_DEVICE {
            gpu!($int; $ir, $($operand),+)
        } else {
            match $mode.explicit() {
                Explicit(Ordering::Relaxed, Scope::System) => atom!(".relaxed", ".sys", ""),
                Explicit(Ordering::Relaxed, _) => gpu!($int; $ir, $($operand),+),
                Explicit(Ordering::Acquire, scope) => scoped!(scope, atom!(".acquire",)),
                Explicit(Ordering::Release, scope) => scoped!(scope, atom!(".release",)),
                Explicit(ordering, scope) => {
                    if matches!(ordering, Ordering::SeqCst) {
                        fence(ordering, scope);
                    }
                    scoped!(scope, atom!(".acq_rel",))
                }
            }
        };
        from_bits(old as u64)
    }};
}

#[inline(always)]
pub(super) fn compare_and_swap<T: Pod, M: Mode>(slot: &Slot<T>, mode: M, current: T, new: T) -> T {
    let (cell, current, new) = (slot.as_ptr(), bits(current), bits(new));
    macro_rules! of {
        (u8, $($_:tt)*) => {
            // No caller passes single bytes.
            from_bits(0)
        };
        ($int:ty, $type:literal, $bytes:tt) => {
            update!(mode, $int, concat!(
                "ir %pair = cmpxchg ptr %0, ", $type, " %1, ", $type,
                " %2 syncscope(\"device\") monotonic monotonic\n",
                "%old = extractvalue { ", $type, ", i1 } %pair, 0\nret ", $type, " %old"
            ), concat!("cas.b", of!(@bits $bytes), " $0, [$1], $2, $3"), cell, current as $int, new as $int)
        };
        (@bits 2) => { 16 };
        (@bits 4) => { 32 };
        (@bits 8) => { 64 };
    }
    // SAFETY: as in `load`.
    unsafe { sized!(of) }
}

macro_rules! updates {
    ($($op:ident $int:ident $type:literal: $llvm:literal $as:literal, $ptx:literal;)*) => {
        /// A read-modify-write that is one instruction.
        #[inline(always)]
        pub(super) fn modify<T: Pod, const OP: u8, M: Mode>(slot: &Slot<T>, mode: M, value: T) -> T {
            let (cell, operand) = (slot.as_ptr(), bits(value));
            $(if const { OP == op::$op && size_of::<T>() == size_of::<$int>() } {
                // SAFETY: as in `load`.
                return unsafe {
                    update!(mode, $int, concat!(
                        "ir %value = bitcast ", $type, " %1 to ", $as, "\n",
                        "%old = atomicrmw ", $llvm, " ptr %0, ", $as,
                        " %value syncscope(\"device\") monotonic\n",
                        "%bits = bitcast ", $as, " %old to ", $type, "\nret ", $type, " %bits"
                    ), concat!($ptx, " $0, [$1], $2"), cell, operand as $int)
                };
            })*
            unreachable!("the hardware has no such atomic operation")
        }
    };
}

updates! {
    ADD u32 "i32": "add" "i32", "add.u32";
    ADD u64 "i64": "add" "i64", "add.u64";
    MIN u32 "i32": "umin" "i32", "min.u32";
    MIN u64 "i64": "umin" "i64", "min.u64";
    MAX u32 "i32": "umax" "i32", "max.u32";
    MAX u64 "i64": "umax" "i64", "max.u64";
    SIGNED_MIN u32 "i32": "min" "i32", "min.s32";
    SIGNED_MIN u64 "i64": "min" "i64", "min.s64";
    SIGNED_MAX u32 "i32": "max" "i32", "max.s32";
    SIGNED_MAX u64 "i64": "max" "i64", "max.s64";
    AND u32 "i32": "and" "i32", "and.b32";
    AND u64 "i64": "and" "i64", "and.b64";
    OR u32 "i32": "or" "i32", "or.b32";
    OR u64 "i64": "or" "i64", "or.b64";
    XOR u32 "i32": "xor" "i32", "xor.b32";
    XOR u64 "i64": "xor" "i64", "xor.b64";
    SWAP u32 "i32": "xchg" "i32", "exch.b32";
    SWAP u64 "i64": "xchg" "i64", "exch.b64";
    INC u32 "i32": "uinc_wrap" "i32", "inc.u32";
    DEC u32 "i32": "udec_wrap" "i32", "dec.u32";
    FLOAT_ADD u16 "i16": "fadd" "half", "add.noftz.f16";
    FLOAT_ADD u32 "i32": "fadd" "float", "add.f32";
    FLOAT_ADD u64 "i64": "fadd" "double", "add.f64";
    BFLOAT_ADD u16 "i16": "fadd" "bfloat", "add.noftz.bf16";
}

/// Whether the GPU has an instruction for `OP` on `T`. Otherwise it takes a compare-and-swap loop.
#[inline(always)]
pub(super) fn is_native<T: Summable, const OP: u8>() -> bool {
    if const { T::CLASS == class::BFLOAT } {
        arch::at_least::<90>()
    } else if const { T::CLASS == class::FLOAT } {
        OP == op::ADD
    } else {
        size_of::<T>() == 4 || (OP != op::INC && OP != op::DEC)
    }
}

/// Picks the instruction for this type.
#[inline(always)]
pub(super) fn arithmetic<T: Summable, const OP: u8>(
    slot: &Slot<T>,
    mode: impl Mode,
    value: T,
) -> T {
    macro_rules! choose {
        ($($class:pat, $asked:pat => $op:ident;)*) => {
            $(if const { matches!((T::CLASS, OP), ($class, $asked)) } {
                modify::<T, { op::$op }, _>(slot, mode, value)
            } else)* {
                modify::<T, OP, _>(slot, mode, value)
            }
        };
    }
    choose! {
        class::FLOAT, op::ADD => FLOAT_ADD;
        class::BFLOAT, op::ADD => BFLOAT_ADD;
        class::SIGNED, op::MIN | op::MIN_NUMBER => SIGNED_MIN;
        class::SIGNED, op::MAX | op::MAX_NUMBER => SIGNED_MAX;
        class::UNSIGNED, op::MIN_NUMBER => MIN;
        class::UNSIGNED, op::MAX_NUMBER => MAX;
    }
}
