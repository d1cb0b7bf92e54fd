//! Inline PTX, and the units of the chip that only it reaches.

pub mod cluster;
mod matrices;
pub(crate) mod mbarrier;
pub mod mma;
mod number;
pub(crate) mod tile;
pub mod tma;
pub mod warpgroup;
pub mod wgmma;

use crate::compiler_abi::{gpu, on_device};
use crate::sim;

/// Panics unless `place` is in this block's shared memory. That costs nothing on a GPU wherever
/// the reference's origin is in sight.
#[inline(always)]
#[track_caller]
fn assert_shared<P>(place: *const P) {
    let shared = if on_device() {
        // SAFETY: it only looks at the address.
        unsafe { gpu!(bool; "call llvm.nvvm.isspacep.shared", place as *const u8) }
    } else {
        sim::is_shared(place.addr())
    };
    assert!(shared, "this needs a place in the block's own shared memory");
}

/// `&*place`, without the checks that a dev build would put at every use.
///
/// # Safety
///
/// As for `&*place`.
#[inline(always)]
#[allow(clippy::transmute_ptr_to_ref)]
unsafe fn lend<'a, P>(place: *const P) -> &'a P {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute(place) }
}
