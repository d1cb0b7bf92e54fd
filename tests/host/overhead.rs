//! What the host does not spend.

use crate::common::*;
use kernel_runtime::prelude::*;
use kernel_tests::{on_both, on_gpu};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    /// This thread's allocations, and the bytes that it has allocated less those it has freed.
    static COUNTS: Cell<(usize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

// SAFETY: forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    // Large simulated buffers rely on the system's lazy zeroing.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, -(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn count(calls: usize, bytes: isize) {
    let (all_calls, all_bytes) = COUNTS.get();
    COUNTS.set((all_calls + calls, all_bytes.wrapping_add(bytes)));
}

pub fn allocated_bytes() -> isize {
    COUNTS.get().1
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[derive(Params)]
struct Four<'a> {
    inputs: [&'a [u32]; 3],
    output: &'a [Slot<u32>],
}

#[kernel]
fn add_three(Four { inputs: [a, b, c], output }: Four<'_>) {
    output[0].set(a[0] + b[0] + c[0]);
}

on_gpu! {
    fn launches_replays_and_waits_allocate_nothing(device) {
        let (mut x, mut y) = (device.zeros::<u32>(64)?, device.zeros::<u32>(64)?);
        let graph = device.record(|stream| stream.launch(64, add(0, 1, &x, &mut y)))?;
        let mut sum = device.zeros(1)?;
        let mut rounds = |count: u32| {
            let before = COUNTS.get().0;
            for _ in 0..count {
                device.replay(&graph)?;
                device.launch(64, add(0, 1, &y, &mut x))?;
                device.launch(64, step(0, 1, 1, &mut x.slice_mut(..32)))?;
                device.launch(1, add_three(FourArgs { inputs: [&x, &y, &x], output: &mut sum }))?;
                kernel_runtime::Stream::synchronize(device)?;
            }
            Ok::<_, kernel_runtime::Error>(COUNTS.get().0 - before)
        };
        assert!(rounds(2)? > 0, "the first launch loads the kernel");
        device.profile(|| rounds(1).map(drop))?;
        assert_eq!(rounds(99)?, 0);
        assert_eq!(x.to_vec()?, [[306; 32], [204; 32]].concat());
    }
}

on_both! {
    fn streams_buffers_and_graphs_leave_nothing_behind(device) {
        let mut x = device.zeros::<u32>(64)?;
        let mut rounds = |count: usize| {
            for i in 0..count {
                let stream = device.stream()?;
                let mut y = stream.uninit(1)?;
                stream.replay(&stream.record(|it| it.copy(&x.slice(i % 64..).slice(..1), &mut y))?)?;
                device.copy(&y, &mut x.slice_mut(i % 64..).slice_mut(..1))?;
                device.synchronize()?;
            }
            Ok::<_, kernel_runtime::Error>(COUNTS.get().1)
        };
        let (warm, later) = (rounds(128)?, rounds(256)?);
        assert!(later - warm < 4096, "grew from {warm} to {later} bytes");
    }
}
