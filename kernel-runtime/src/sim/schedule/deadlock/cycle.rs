//! Proves that spinning threads will never end.
//!
//! A thread's whole state is on its stack when it pauses. If that stack is ever the same as at an
//! earlier pause, the thread has gone round a cycle, and only a change in memory or in another
//! thread can end it. A loop with a counter never looks the same twice.
//!
//! The simulator's own counters must not show on those stacks. So during a probe its work runs on
//! the scheduler's stack.

use crate::sim::memory::atomic_copy_from;
use crate::sim::schedule::current::current;
use crate::sim::schedule::worker::{YieldReason, switch_now};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::ptr::with_exposed_provenance as pointer;

/// Runs `work` on the scheduler's stack.
#[cold]
#[inline(never)]
pub(crate) fn on_scheduler_stack<R>(work: impl FnOnce() -> R) -> R {
    struct Local<F>(F);
    // SAFETY: it stays on this thread. The bound is there to keep the yielder from being used on
    // the other stack, and the simulator's work never switches.
    unsafe impl<F> Send for Local<F> {}

    let work = Local(work);
    // SAFETY: kernels run only on fibers, each of which sets this whenever it resumes.
    unsafe { &*current().yielder.get() }.on_parent_stack(move || { work }.0())
}

/// Yields, and tells the scheduler which part of the stack holds the thread's state. It is never
/// inlined, so that the caller's registers are saved there too.
#[cold]
#[inline(never)]
pub(crate) fn switch_probed(reason: YieldReason) -> bool {
    /// Zeroes the stack that the switch's own frames will use, and returns its lowest address.
    #[inline(never)]
    fn clear() -> usize {
        let room = [0_u8; 2048];
        std::hint::black_box(&room).as_ptr().expose_provenance()
    }
    if !matches!(reason, YieldReason::Idle | YieldReason::Abandoned) {
        // The yielder lies above all the frames.
        current().paused_stack.set(Some([clear(), current().yielder.get().expose_provenance()]));
    }
    switch_now(reason)
}

/// Brent's search for a cycle in one thread's states.
#[derive(Default)]
struct Search {
    saved: Vec<u8>,
    steps: u64,
    is_closed: bool,
}

/// The searches of the threads that have run, by their fibers.
#[derive(Default)]
pub(crate) struct Cycles {
    threads: HashMap<u16, Search>,
    open: usize,
}

impl Cycles {
    /// The fiber has just paused, with its state between these addresses.
    pub fn observe(&mut self, fiber: u16, [low, high]: [usize; 2]) {
        // SAFETY: the fiber has touched all these pages, and does not run meanwhile.
        let stack = unsafe { std::slice::from_raw_parts(pointer(low), high - low) };
        let search = self.threads.entry(fiber).or_default();
        self.open += usize::from(search.steps == 0);
        search.steps += 1;
        if search.is_closed {
        } else if search.saved == stack {
            (search.saved, search.is_closed) = (Vec::new(), true);
            self.open -= 1;
        } else if search.steps.is_power_of_two() {
            stack.clone_into(&mut search.saved);
        }
    }

    /// Whether these `fibers`, and all that have run, have each gone round a cycle.
    pub fn are_closed(&self, mut fibers: impl Iterator<Item = u16>) -> bool {
        self.open == 0 && fibers.all(|fiber| self.threads.contains_key(&fiber))
    }
}

/// A hash of the memory at these addresses, which shows the writes that the simulator does not see.
pub(crate) fn fingerprint(regions: impl Iterator<Item = Range<usize>>) -> u64 {
    let (mut hasher, mut piece) = (DefaultHasher::new(), [0_u64; 512]);
    for Range { start, end } in regions {
        let align = 1 << (start | end | 8).trailing_zeros();
        for at in (start..end).step_by(size_of_val(&piece)) {
            let len = size_of_val(&piece).min(end - at);
            // SAFETY: the launch can reach the region, and both sides are aligned.
            unsafe { atomic_copy_from(pointer(at), piece.as_mut_ptr().cast(), len, align) };
            hasher.write(&bytemuck::bytes_of(&piece)[..len]);
        }
    }
    hasher.finish()
}
