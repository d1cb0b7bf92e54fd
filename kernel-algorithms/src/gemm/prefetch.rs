//! Prefetches, so that a kernel need not wait for its operands or its epilogue for a bias.

use kernel_runtime::prelude::*;
use kernel_runtime::{Access, DevicePtr, ptx};

/// Starts to bring the line at `address`, which must be in a buffer, into the L2 cache.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    // SAFETY: a hint.
    unsafe { ptx!("prefetch.global.L2 [{}];", in(reg) address, simulator {}) }
}

/// One of the epilogue's buffers that has an element for each column, or else nothing.
#[derive(Clone, Copy)]
pub(super) struct Bias {
    first: DevicePtr<u8>,
    /// The bytes of an element, or 0 if there is no such buffer.
    element: usize,
}

impl Bias {
    /// The launch that takes the result must also take `buffers`.
    pub fn among(buffers: &[Access<'_>], columns: u32) -> Self {
        let bias = buffers.iter().find(|buffer| buffer.elements().1 == columns as usize);
        bias.map_or(Self { first: DevicePtr::new(0), element: 0 }, |bias| Self {
            first: bias.as_device_ptr(),
            element: bias.elements().0,
        })
    }

    /// Starts to bring a column's element into the L2 cache.
    #[inline(always)]
    pub fn prefetch_element(self, column: u32) {
        if self.element > 0 {
            prefetch(
                self.first.as_ptr().wrapping_add((column as usize).wrapping_mul(self.element)),
            );
        }
    }

    /// Brings the elements from column `left` on into the L1 cache.
    #[inline(always)]
    pub fn prefetch(self, columns: u32, left: u32) {
        let at = left as usize + 8 * (warp::lane() as usize % 32);
        if self.element > 0 && at < columns as usize {
            // Unless something depends on the byte, ptxas drops its load.
            // SAFETY: it reads the first byte of an element of one of the launch's buffers.
            unsafe {
                ptx!(
                    "{{ .reg .u32 %byte; .reg .pred %rare; ld.global.u8 %byte, [{}];",
                    "setp.eq.u32 %rare, %byte, 0xA5; @%rare nanosleep.u32 0; }}",
                    in(reg) self.first.as_ptr().wrapping_add(at.wrapping_mul(self.element)),
                    options(readonly),
                    simulator {},
                );
            }
        }
    }
}
