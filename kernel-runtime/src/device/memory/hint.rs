//! Loads and stores that tell the caches what to expect.

use super::{Source, Target, address, is_global};
use crate::compiler_abi::{gpu, on_device};
use bytemuck::Zeroable;

/// How a [`load`] uses the caches. No hint makes a race safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Load {
    /// Keep it at every level: `ld.ca`.
    CacheAll,
    /// Keep it in L2 but not L1: `ld.cg`.
    CacheGlobal,
    /// It is probably read once: `ld.cs`.
    Streaming,
    /// It will not be read again: `ld.lu`.
    LastUse,
    /// Fetch it afresh: `ld.cv`.
    Uncached,
}

/// How a [`store`] uses the caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Store {
    /// Keep it at every coherent level: `st.wb`.
    WriteBack,
    /// Keep it in L2 but not L1: `st.cg`.
    CacheGlobal,
    /// It is probably not read soon: `st.cs`.
    Streaming,
    /// Write through L2 to system memory: `st.wt`.
    WriteThrough,
}

/// Runs `$piece!(hint, bytes, ..)` over the whole of a `P`, in the widest pieces that it allows.
/// `$global` is the place's address, and `$local` the value's.
macro_rules! pieces {
    ($piece:ident, $hint:literal, $global:expr, $local:expr) => {{
        let mut at = 0;
        while at < const { size_of::<P>() } {
            macro_rules! emit {
                            ($body:expr) => {
                                gpu!((); concat!(
                                    "ir %generic = getelementptr inbounds i8, ptr %0, i64 %2\n",
                                    "%global = addrspacecast ptr %generic to ptr addrspace(1)\n",
                                    "%local = getelementptr inbounds i8, ptr %1, i64 %2\n",
                                    $body, "\nret void"
                                ), $global, $local, at)
                            };
                        }
            if const { P::ALIGN >= 16 } {
                emit!($piece!($hint))
            } else if const { P::ALIGN == 8 } {
                emit!($piece!($hint, "i64", ".b64", "l"))
            } else if const { P::ALIGN == 4 } {
                emit!($piece!($hint, "i32", ".b32", "r"))
            } else if const { P::ALIGN == 2 } {
                emit!($piece!($hint, "i16", ".b16", "h"))
            } else {
                emit!($piece!($hint, "i8", ".u8", "h"))
            }
            at = at.wrapping_add(const { if P::ALIGN > 16 { 16 } else { P::ALIGN } });
        }
    }};
}

macro_rules! load_piece {
    ($hint:literal) => {
        concat!(
            "%value = call { i64, i64 } asm sideeffect \"ld.global",
            $hint,
            ".v2.b64 {$0, $1}, [$2];\", \"=l,=l,l,~{memory}\"(ptr addrspace(1) %global)\n",
            "store { i64, i64 } %value, ptr %local, align 1"
        )
    };
    ($hint:literal, $type:literal, $ptx:literal, $register:literal) => {
        concat!(
            "%value = call ",
            $type,
            " asm sideeffect \"ld.global",
            $hint,
            $ptx,
            " $0, [$1];\", \"=",
            $register,
            ",l,~{memory}\"(ptr addrspace(1) %global)\n",
            "store ",
            $type,
            " %value, ptr %local, align 1"
        )
    };
}

macro_rules! store_piece {
    ($hint:literal) => {
        concat!(
            "%value = load { i64, i64 }, ptr %local, align 1\n",
            "%low = extractvalue { i64, i64 } %value, 0\n",
            "%high = extractvalue { i64, i64 } %value, 1\n",
            "call void asm sideeffect \"st.global",
            $hint,
            ".v2.b64 [$0], {$1, $2};\", ",
            "\"l,l,l,~{memory}\"(ptr addrspace(1) %global, i64 %low, i64 %high)"
        )
    };
    ($hint:literal, $type:literal, $ptx:literal, $register:literal) => {
        concat!(
            "%value = load ",
            $type,
            ", ptr %local, align 1\n",
            "call void asm sideeffect \"st.global",
            $hint,
            $ptx,
            " [$0], $1;\", \"l,",
            $register,
            ",~{memory}\"(ptr addrspace(1) %global, ",
            $type,
            " %value)"
        )
    };
}

/// Reads `place` with a hint, which matters only in global memory.
#[inline(always)]
#[track_caller]
pub fn load<P: Source>(place: &P, hint: Load) -> P::Value {
    if !on_device() || !is_global(place) {
        return place.__read();
    }
    let mut value = P::Value::zeroed();
    let (from, to) = (address(place), &raw mut value as *mut u8);
    // SAFETY: the place is aligned, in global memory, and has the layout of its value.
    unsafe {
        match hint {
            Load::CacheAll => pieces!(load_piece, ".ca", from, to),
            Load::CacheGlobal => pieces!(load_piece, ".cg", from, to),
            Load::Streaming => pieces!(load_piece, ".cs", from, to),
            Load::LastUse => pieces!(load_piece, ".lu", from, to),
            Load::Uncached => pieces!(load_piece, ".cv", from, to),
        }
    }
    value
}

/// Writes `place` with a hint, which matters only in global memory.
#[inline(always)]
#[track_caller]
pub fn store<P: Target>(place: &P, value: P::Value, hint: Store) {
    if !on_device() || !is_global(place) {
        return place.__write(value);
    }
    let (from, to) = (address(&value), address(place));
    // SAFETY: as in `load`, and the place is made of slots.
    unsafe {
        match hint {
            Store::WriteBack => pieces!(store_piece, ".wb", to, from),
            Store::CacheGlobal => pieces!(store_piece, ".cg", to, from),
            Store::Streaming => pieces!(store_piece, ".cs", to, from),
            Store::WriteThrough => pieces!(store_piece, ".wt", to, from),
        }
    }
}
