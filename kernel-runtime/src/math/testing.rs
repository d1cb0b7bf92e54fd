//! Hooks for this project's own tests and benchmarks.

use crate::compiler_abi::{gpu, on_device, spec};

/// Makes the calling kernel use the portable bodies, even where the build has libdevice.
#[inline(always)]
pub fn portable_maths() {
    if on_device() {
        // SAFETY: it only marks the kernel.
        unsafe { gpu!((); spec::PORTABLE_MATHS) }
    }
}
