//! The whole launch: its size, grid-stride loops and the grid-wide barrier.

use super::atomic::{Ordering, Scope};
use super::{block, special_dim3, thread};
use crate::compiler_abi::{gpu, on_device, spec};
use crate::{Dim3, Slot, sim};

/// The grid's size in blocks: CUDA's `gridDim`.
#[doc(alias = "gridDim", alias = "nctaid")]
#[inline(always)]
#[track_caller]
pub fn dim() -> Dim3 {
    special_dim3!("nctaid", sim::current_thread().grid_dim.get())
}

#[inline(always)]
fn along(blocks: u32, threads: u32) -> usize {
    (blocks as usize).wrapping_mul(threads as usize)
}

/// The grid's size in threads, along `x`.
#[inline]
#[track_caller]
pub fn size() -> usize {
    along(dim().x, block::dim().x)
}

/// The grid's size in threads, as `(x, y)`.
#[inline]
#[track_caller]
pub fn size_2d() -> (usize, usize) {
    (size(), along(dim().y, block::dim().y))
}

/// The grid's size in threads, as `(x, y, z)`.
#[inline]
#[track_caller]
pub fn size_3d() -> (usize, usize, usize) {
    let (x, y) = size_2d();
    (x, y, along(dim().z, block::dim().z))
}

/// This thread's share of `0..len`: its [`thread::global_index`], and then every [`size`]th index.
///
/// Together the threads along `x` visit each index once, whatever the grid's size.
#[inline]
#[track_caller]
pub fn stride(len: usize) -> Stride {
    Stride::new(thread::global_index(), size(), len)
}

/// The iterator that [`stride`] and [`block::stride`] give.
#[derive(Clone, Debug)]
pub struct Stride {
    next: usize,
    step: usize,
    end: usize,
}

impl Stride {
    #[inline(always)]
    pub(super) fn new(next: usize, step: usize, end: usize) -> Self {
        Self { next, step, end }
    }
}

impl Iterator for Stride {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let index = self.next;
        if index >= self.end {
            return None;
        }
        // It could wrap only in a launch that visits nearly 2^64 indices.
        self.next = index.wrapping_add(self.step);
        Some(index)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.end.saturating_sub(self.next).div_ceil(self.step);
        (len, Some(len))
    }
}

impl ExactSizeIterator for Stride {}
impl std::iter::FusedIterator for Stride {}

/// Waits for every thread of the launch. Writes before it are visible to all of them after it.
///
/// Every thread must reach it. A kernel that calls it is launched cooperatively, so all its blocks
/// must fit on the device at once; otherwise the launch is an error that names the largest grid.
#[doc(alias = "grid_group::sync", alias = "this_grid")]
#[inline(always)]
#[track_caller]
pub fn sync() {
    if on_device() { sync_on_device() } else { sim::grid_sync() }
}

#[inline]
fn sync_on_device() {
    /// The bit of the counter that changes when the last block arrives.
    const PHASE: u32 = 1 << 31;
    // SAFETY: a marker for the compiler.
    unsafe { gpu!((); spec::COOPERATIVE) };
    block::sync();
    if thread::rank() == 0 {
        // SAFETY: the context outlives the kernel, and only this function touches the counter.
        let counter: &Slot<u32> =
            unsafe { &*(&raw const (*thread::context()).grid_barrier).cast() };
        // The blocks' increments add up to `PHASE`, so the other bits are zero for the next barrier.
        let others = dim().x.wrapping_mul(dim().y).wrapping_mul(dim().z).wrapping_sub(1);
        let increment = if block::rank() == 0 { PHASE.wrapping_sub(others) } else { 1 };
        let before = counter.atomic(Ordering::Release, Scope::Device).add(increment);
        let counter = counter.atomic(Ordering::Acquire, Scope::Device);
        thread::spin_until(|| (counter.load() ^ before) & PHASE != 0);
    }
    // If the first thread has exited because of a panic, no vote is true and the rest exit too.
    if !block::sync_or(thread::rank() == 0) {
        thread::exit_if_failed();
    }
}
