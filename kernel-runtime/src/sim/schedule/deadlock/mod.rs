//! Deadlock detection. Threads can be stuck in two ways.
//!
//! # Blocked threads
//!
//! If a worker has live threads and none is ready, it has [stalled](stall). It tries to open a
//! cluster's barrier, to start another cluster or to pass the grid's barrier. If the threads wait
//! for something that none of these can bring, it reports what they wait for.
//!
//! # Spinning threads
//!
//! Reads burn fuel, and a thread that runs out is preempted. That ends its *turn*. A *round* is a
//! turn for each ready thread. At the end of each turn, the worker moves between these
//! [states](progress):
//!
//! | State | The worker | Goes on to |
//! |---|---|---|
//! | Normal | Only counts turns | Watching, after a round in which no thread ends |
//! | Watching | Sees every access | Probing, after a round with no progress, unless another cluster can start |
//! | Probing | Looks for a [cycle] in each thread's stack | Stuck, if all cycle twice and memory is the same after both |
//! | Stuck | Has reported so, and keeps running | A deadlock report, if it is the last worker to be stuck |
//!
//! *Progress* is a thread's end, a write that changes memory, a wake-up, a read of the clock, or
//! reads of more addresses than a wait would poll. It returns the worker to the normal state. So
//! does a probe that proves nothing, after which the next one comes later and lasts twice as long.
//!
//! Another worker may be about to end the wait. So the launch has an *epoch*: a worker bumps it
//! when it starts to watch, makes progress while watching, reaches the grid's barrier, fails or
//! exits. That cancels all earlier reports of being stuck, and restarts the other workers' watches.
//!
//! # Invariants
//!
//! - A spin is reported only with proof, never after a timeout. A loop that counts its polls never
//!   repeats a state, so it gets only a note on stderr.
//! - A worker counts as stuck at most once in an epoch, and a report needs all workers in one
//!   epoch.
//! - While a worker watches, `Current::slow_path` is set.
//! - While it probes, the simulator's own work stays off the threads' stacks.

pub(super) mod cycle;
pub(super) mod progress;
pub(super) mod stall;
