//! Ranges for NVIDIA's tools.

use std::fmt::Display;

/// The top of the thread's stack of NVTX ranges. Dropping it pops it.
pub(super) struct PushedRange(());

impl PushedRange {
    pub fn new(name: &dyn Display) -> Self {
        // NVTX takes a C string.
        ::nvtx::range_push!("{}", name.to_string().replace('\0', "\\0"));
        Self(())
    }
}

impl Drop for PushedRange {
    fn drop(&mut self) {
        ::nvtx::range_pop!();
    }
}
