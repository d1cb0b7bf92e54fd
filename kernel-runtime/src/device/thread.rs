//! The running thread: its index, spin waits and clocks.

use super::{block, special_dim3};
use crate::compiler_abi::{gpu, on_device, spec};
use crate::{Dim3, sim};
use kernel_image::contract::abi::Context;

/// The thread's index in its block: CUDA's `threadIdx`.
#[doc(alias = "threadIdx", alias = "tid")]
#[inline(always)]
#[track_caller]
pub fn idx() -> Dim3 {
    special_dim3!("tid", sim::current_thread().thread.get().idx())
}

/// The thread's index in its block as one number, with `x` varying fastest.
#[doc(alias = "thread_rank")]
#[inline(always)]
#[track_caller]
pub fn rank() -> u32 {
    if on_device() {
        let (idx, dim) = (idx(), block::dim());
        idx.z.wrapping_mul(dim.y).wrapping_add(idx.y).wrapping_mul(dim.x).wrapping_add(idx.x)
    } else {
        sim::current_thread().thread.get().rank as u32
    }
}

#[inline(always)]
fn along(block: u32, size: u32, thread: u32) -> usize {
    (block as usize).wrapping_mul(size as usize).wrapping_add(thread as usize)
}

/// The thread's index in the grid, along `x`. It does not wrap at 2³².
#[inline(always)]
#[track_caller]
pub fn global_index() -> usize {
    if on_device() { along(block::idx().x, block::dim().x, idx().x) } else { simulated_index() }
}

#[inline]
#[track_caller]
fn simulated_index() -> usize {
    let current = sim::current_thread();
    along(current.block.get().x, current.block_dim.get().x, current.thread.get().x as u32)
}

/// The thread's index in the grid, as `(x, y)`.
#[inline]
#[track_caller]
pub fn global_index_2d() -> (usize, usize) {
    (global_index(), along(block::idx().y, block::dim().y, idx().y))
}

/// The thread's index in the grid, as `(x, y, z)`.
#[inline]
#[track_caller]
pub fn global_index_3d() -> (usize, usize, usize) {
    let (x, y) = global_index_2d();
    (x, y, along(block::idx().z, block::dim().z, idx().z))
}

/// Waits until `done` returns true. It should load what it tests atomically.
///
/// Prefer this to a bare loop: if another thread panics, this thread ends too, where a bare loop
/// would wait for ever.
#[inline(always)]
#[track_caller]
pub fn spin_until(mut done: impl FnMut() -> bool) {
    let mut polls = 0_u32;
    while !done() {
        if !on_device() {
            // Don't count polls here: the simulator detects a deadlock as a state that repeats.
            sim::pause();
            continue;
        }
        polls = polls.wrapping_add(1);
        if polls.is_multiple_of(8) {
            // The check costs as much as a poll, so making it every time would double the latency.
            exit_if_failed();
        }
    }
}

/// The stream's state. Only for the GPU.
#[inline(always)]
pub(super) fn context() -> *mut Context {
    // SAFETY: it only gives the kernel's first parameter.
    unsafe { gpu!(*mut Context; spec::CONTEXT) }
}

/// Ends the thread if any thread of the launch has panicked. Only for the GPU.
#[inline(always)]
pub(super) fn exit_if_failed() {
    const CODE: &str = "ir %code = load atomic i64, ptr %0 syncscope(\"device\") monotonic, align 8
        ret i64 %code";
    // SAFETY: the context outlives the kernel, and a thread may end at any point after a panic.
    unsafe {
        if gpu!(u64; CODE, &raw const (*context()).code) != 0 {
            gpu!((); "asm exit;");
        }
    }
}

/// Pauses the thread for about this long: at most twice as long, and at most a millisecond.
#[doc(alias = "__nanosleep")]
#[inline(always)]
#[track_caller]
pub fn nanosleep(nanoseconds: u32) {
    if on_device() {
        // SAFETY: it only passes time.
        unsafe { gpu!((); "asm nanosleep.u32 $0;", nanoseconds) }
    } else {
        sim::sleep(nanoseconds.min(1_000_000));
    }
}

/// The cycle counter of the thread's multiprocessor. Only differences within a thread mean anything.
#[doc(alias = "clock64")]
#[inline(always)]
#[track_caller]
pub fn clock() -> u64 {
    // SAFETY: it reads a special register.
    if on_device() { unsafe { gpu!(u64; "asm mov.u64 $0, %clock64;") } } else { sim::clock() }
}

/// The device's clock in nanoseconds. It may advance in steps of a microsecond.
#[doc(alias = "globaltimer")]
#[inline(always)]
#[track_caller]
pub fn nanoseconds() -> u64 {
    // SAFETY: it reads a special register.
    if on_device() { unsafe { gpu!(u64; "asm mov.u64 $0, %globaltimer;") } } else { sim::clock() }
}
