//! Asynchronous copies from global to shared memory: `cp.async`.

use super::{Source, Target, address, is_global};
use crate::compiler_abi::{gpu, on_device};
use crate::{arch, sim};

/// Starts to copy `from` into `to`. Nothing may touch `to` or write `from` until this thread has
/// waited for the copy, and other threads need a barrier after that.
///
/// The copy is asynchronous on sm_80 and later, from global to shared memory, for locations aligned
/// to 4 bytes or more. Otherwise it is an ordinary copy. Locations aligned to 16 are the fastest.
#[doc(alias = "cp.async", alias = "__pipeline_memcpy_async", alias = "memcpy_async")]
#[inline(always)]
#[track_caller]
pub fn copy_async<T: Target, S: Source<Value = T::Value>>(to: &T, from: &S) {
    if !on_device() {
        let value = from.__read();
        if !sim::is_shared(address(to).addr()) {
            return to.__write(value);
        }
        // SAFETY: the target is made of slots, as long as the value, and in shared memory.
        return unsafe {
            sim::start_async_copy(address(to), address(from).addr(), bytemuck::bytes_of(&value))
        };
    }
    // SAFETY: it only looks at the address.
    let to_shared = unsafe { gpu!(bool; "call llvm.nvvm.isspacep.shared", address(to)) };
    if !(const { T::ALIGN >= 4 && S::ALIGN >= 4 }
        && arch::at_least::<80>()
        && to_shared
        && is_global(from))
    {
        return to.__write(from.__read());
    }
    macro_rules! copies {
        ($cache:literal, $bytes:literal) => {{
            let mut at = 0;
            while at < const { size_of::<T>() } {
                // SAFETY: both locations are aligned for the copy and in the right memory. A copy
                // that is not waited for only leaves some value in slots.
                unsafe {
                    gpu!((); concat!(
                        "ir %to = getelementptr inbounds i8, ptr %0, i64 %2\n",
                        "%from = getelementptr inbounds i8, ptr %1, i64 %2\n",
                        "%shared = addrspacecast ptr %to to ptr addrspace(3)\n",
                        "%global = addrspacecast ptr %from to ptr addrspace(1)\n",
                        "call void @llvm.nvvm.cp.async.", $cache, ".shared.global.", $bytes,
                        "(ptr addrspace(3) %shared, ptr addrspace(1) %global)\nret void"
                    ), address(to), address(from), at)
                };
                at = at.wrapping_add($bytes);
            }
        }};
    }
    if const { T::ALIGN >= 16 && S::ALIGN >= 16 } {
        copies!("cg", 16)
    } else if const { T::ALIGN >= 8 && S::ALIGN >= 8 } {
        copies!("ca", 8)
    } else {
        copies!("ca", 4)
    }
}

/// Commits the copies that this thread has started since its last commit, as one group.
#[doc(alias = "cp.async.commit_group", alias = "__pipeline_commit")]
#[inline(always)]
#[track_caller]
pub fn commit_copies() {
    if !on_device() {
        sim::complete_async_copies(true, u32::MAX);
    } else if arch::at_least::<80>() {
        // SAFETY: it only groups copies.
        unsafe { gpu!((); "asm cp.async.commit_group;") }
    }
}

/// Waits for all this thread's committed groups but the last `PENDING`.
#[doc(alias = "cp.async.wait_group", alias = "__pipeline_wait_prior")]
#[inline(always)]
#[track_caller]
pub fn wait_copies<const PENDING: u32>() {
    if !on_device() {
        sim::complete_async_copies(false, PENDING);
    } else if arch::at_least::<80>() {
        // SAFETY: it only waits.
        unsafe { gpu!((); "asm cp.async.wait_group #0;", PENDING) }
    }
}

/// Waits for every copy that this thread has started, committed or not.
#[doc(alias = "cp.async.wait_all")]
#[inline(always)]
#[track_caller]
pub fn wait_all_copies() {
    commit_copies();
    wait_copies::<0>();
}
