//! The running thread's block, and its barriers.
//!
//! A barrier waits for every thread of the block that has not returned. They must all reach the
//! same one. Their writes before it, to shared or global memory, are visible to all of them after it.

use super::{grid, special_dim3, thread};
use crate::Dim3;
use crate::compiler_abi::{gpu, on_device};
use crate::sim::{self, Barrier};

/// The block's index in the grid: CUDA's `blockIdx`.
#[doc(alias = "blockIdx", alias = "ctaid")]
#[inline(always)]
#[track_caller]
pub fn idx() -> Dim3 {
    special_dim3!("ctaid", sim::current_thread().block.get())
}

/// The block's size in threads: CUDA's `blockDim`.
#[doc(alias = "blockDim", alias = "ntid")]
#[inline(always)]
#[track_caller]
pub fn dim() -> Dim3 {
    special_dim3!("ntid", sim::current_thread().block_dim.get())
}

/// How many threads the block has.
#[doc(alias = "num_threads")]
#[inline]
#[track_caller]
pub fn size() -> u32 {
    let dim = dim();
    dim.x.wrapping_mul(dim.y).wrapping_mul(dim.z)
}

/// The block's index in the grid as one number, with `x` varying fastest.
#[doc(alias = "block_rank")]
#[inline]
#[track_caller]
pub fn rank() -> usize {
    let (idx, dim) = (idx(), grid::dim());
    let row = (idx.z as usize).wrapping_mul(dim.y as usize).wrapping_add(idx.y as usize);
    row.wrapping_mul(dim.x as usize).wrapping_add(idx.x as usize)
}

/// This thread's share of `0..len`: its [`thread::rank`], and then every [`size`]th index.
///
/// Together the threads of each block visit each index once, whatever the block's shape.
#[inline]
#[track_caller]
pub fn stride(len: usize) -> grid::Stride {
    grid::Stride::new(thread::rank() as usize, size() as usize, len)
}

// These barriers are not `.aligned`, because rustc may copy one call into both arms of a branch.

/// Waits for the block's other threads: CUDA's `__syncthreads`.
#[doc(alias = "__syncthreads", alias = "barrier.sync")]
#[inline(always)]
#[track_caller]
pub fn sync() {
    if on_device() {
        // SAFETY: a barrier touches no memory.
        unsafe { gpu!((); "call llvm.nvvm.barrier.cta.sync.all", 0_u32) }
    } else {
        sim::barrier(Barrier::Sync, false);
    }
}

/// Like [`sync`], and counts the threads whose `predicate` is true.
#[doc(alias = "__syncthreads_count")]
#[inline(always)]
#[track_caller]
pub fn sync_count(predicate: bool) -> u32 {
    const COUNT: &str =
        "asm { .reg .pred p; setp.ne.u32 p, $1, 0; barrier.red.popc.u32 $0, 0, p; }";
    if on_device() {
        // SAFETY: a barrier touches no memory.
        unsafe { gpu!(u32; COUNT, predicate as u32) }
    } else {
        sim::barrier(Barrier::Count, predicate)
    }
}

macro_rules! vote {
    ($op:literal, $predicate:expr) => {
        // SAFETY: a barrier touches no memory.
        0 != unsafe {
            gpu!(u32; concat!(
                "asm { .reg .pred p; setp.ne.u32 p, $1, 0; barrier.red.", $op,
                ".pred p, 0, p; selp.u32 $0, 1, 0, p; }"
            ), $predicate as u32)
        }
    };
}

/// Like [`sync`], and says whether `predicate` is true in every thread.
#[doc(alias = "__syncthreads_and")]
#[inline(always)]
#[track_caller]
pub fn sync_and(predicate: bool) -> bool {
    if on_device() { vote!("and", predicate) } else { sim::barrier(Barrier::And, !predicate) == 0 }
}

/// Like [`sync`], and says whether `predicate` is true in any thread.
#[doc(alias = "__syncthreads_or")]
#[inline(always)]
#[track_caller]
pub fn sync_or(predicate: bool) -> bool {
    if on_device() { vote!("or", predicate) } else { sim::barrier(Barrier::Or, predicate) != 0 }
}
