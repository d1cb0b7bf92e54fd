//! Loads and stores with cache hints (PTX's cache operators).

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

/// Runs `$access!(hint, bytes, ..)` over the whole of a `P`, in the widest accesses that it allows.
/// `$global` is the location's address, and `$local` the value's.
macro_rules! accesses {
    ($access:ident, $hint:literal, $global:expr, $local:expr) => {{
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
                emit!($access!($hint))
            } else if const { P::ALIGN == 8 } {
                emit!($access!($hint, "i64", ".b64", "l"))
            } else if const { P::ALIGN == 4 } {
                emit!($access!($hint, "i32", ".b32", "r"))
            } else if const { P::ALIGN == 2 } {
                emit!($access!($hint, "i16", ".b16", "h"))
            } else {
                emit!($access!($hint, "i8", ".u8", "h"))
            }
            at = at.wrapping_add(const { if P::ALIGN > 16 { 16 } else { P::ALIGN } });
        }
    }};
}

macro_rules! load_access {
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

macro_rules! store_access {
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

/// Reads `location` with a hint, which matters only in global memory.
#[doc(alias = "__ldca", alias = "__ldcg", alias = "__ldcs", alias = "__ldlu", alias = "__ldcv")]
#[inline(always)]
#[track_caller]
pub fn load<P: Source>(location: &P, hint: Load) -> P::Value {
    if !on_device() || !is_global(location) {
        return location.__read();
    }
    let mut value = P::Value::zeroed();
    let (from, to) = (address(location), &raw mut value as *mut u8);
    // SAFETY: the location is aligned, in global memory, and has the layout of its value.
    unsafe {
        match hint {
            Load::CacheAll => accesses!(load_access, ".ca", from, to),
            Load::CacheGlobal => accesses!(load_access, ".cg", from, to),
            Load::Streaming => accesses!(load_access, ".cs", from, to),
            Load::LastUse => accesses!(load_access, ".lu", from, to),
            Load::Uncached => accesses!(load_access, ".cv", from, to),
        }
    }
    value
}

/// Writes `location` with a hint, which matters only in global memory.
#[doc(alias = "__stwb", alias = "__stcg", alias = "__stcs", alias = "__stwt")]
#[inline(always)]
#[track_caller]
pub fn store<P: Target>(location: &P, value: P::Value, hint: Store) {
    if !on_device() || !is_global(location) {
        return location.__write(value);
    }
    let (from, to) = (address(&value), address(location));
    // SAFETY: as in `load`, and the location is made of slots.
    unsafe {
        match hint {
            Store::WriteBack => accesses!(store_access, ".wb", to, from),
            Store::CacheGlobal => accesses!(store_access, ".cg", to, from),
            Store::Streaming => accesses!(store_access, ".cs", to, from),
            Store::WriteThrough => accesses!(store_access, ".wt", to, from),
        }
    }
}
