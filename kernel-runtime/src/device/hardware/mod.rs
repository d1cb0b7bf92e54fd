//! Typed wrappers of the PTX for tensor cores, TMA, mbarriers and thread block clusters.

#![allow(clippy::needless_range_loop, reason = "constant indices keep arrays in registers")]

pub mod cluster;
pub(crate) mod fragment;
mod ldmatrix;
pub(crate) mod mbarrier;
pub mod mma;
mod number;
pub(crate) mod tile;
pub mod tma;
pub mod warpgroup;
pub mod wgmma;

use crate::compiler_abi::{gpu, on_device};
use crate::sim;

/// Panics unless `pointer` is in this block's shared memory. On a GPU the check folds away wherever
/// LLVM can infer the address space.
#[inline(always)]
#[track_caller]
fn assert_shared<P>(pointer: *const P) {
    let shared = if on_device() {
        // SAFETY: it only looks at the address.
        unsafe { gpu!(bool; "call llvm.nvvm.isspacep.shared", pointer as *const u8) }
    } else {
        sim::is_shared(pointer.addr())
    };
    assert!(shared, "the address must be in the block's own shared memory");
}

/// `&*pointer`, without the checks that a dev build would put at every use.
///
/// # Safety
///
/// `pointer` must be aligned, and point to a valid `P` for all of `'a`.
#[inline(always)]
#[allow(clippy::transmute_ptr_to_ref)]
unsafe fn deref_unchecked<'a, P>(pointer: *const P) -> &'a P {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute(pointer) }
}
