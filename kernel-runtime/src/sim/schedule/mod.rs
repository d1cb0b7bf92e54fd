//! The scheduler: runs a launch's threads as fibers (stackful coroutines) on a few host threads.
//!
//! Each host thread is a *worker*. Workers share one [launch state](launch::LaunchState), from
//! which they claim clusters; without the cluster option, each block is a cluster. A worker has its
//! own [`State`], and runs one thread at a time until that thread returns, waits or is preempted.
//!
//! # A thread's states
//!
//! | State | Recorded in | Leaves it when |
//! |---|---|---|
//! | Not started | `State::order`, from `Current::started` on | A fiber reaches it |
//! | Running, untracked | `Current` only | It returns, or first calls `State::track_thread` |
//! | Running, tracked | `Current`, with `is_tracked` set | It returns, waits or is preempted |
//! | Ready | `State::ready` | It reaches the front of the queue |
//! | At the block's barrier | `Block::at_barrier` | All the block's live threads have arrived |
//! | In a warp collective | `Warp::waiting` | All the live lanes of its mask have arrived |
//! | At the grid's barrier | `Block::at_grid` | All the launch's threads have arrived |
//! | [Parked](park) | `AsyncState::parked` | An operation wakes its [`ParkReason`] |
//! | Stopped at an unwritten read | No queue | The launch fails |
//! | Ended | A clear bit in `Warp::live` | Never |
//!
//! A thread that never waits stays untracked, so it costs no context switch and no stack of its
//! own. Such threads are marked as ended in batches, before the next thread is tracked.
//!
//! # Invariants
//!
//! - A cluster's blocks all run on one worker, so shared memory needs no lock.
//! - All the threads of a new cluster start before any waiting thread resumes.
//! - A thread that has waited keeps its fiber until it ends.
//! - `Worker::state` is never borrowed across a switch of fibers.
//! - A worker starts a further cluster only when its threads are blocked or [seem to
//!   spin](deadlock), and only if that cluster would fit on the device.
//! - With checks on there is one worker, so the seed alone decides the schedule.
//! - The first failure is the one reported. After it no thread starts, and waiting threads unwind.

mod barrier;
mod checks;
mod cluster;
mod current;
mod deadlock;
mod failure;
mod in_flight;
mod job;
mod launch;
mod park;
mod stack;
mod state;
mod warp;
mod worker;

pub(crate) use current::{current, current_thread};
pub(crate) use deadlock::progress::{POLL_FUEL, burn_fuel, end_turn};
pub(crate) use deadlock::stall::MUST_CONVERGE;
pub(crate) use job::{Failure, Job, Program, Settings};
pub(crate) use launch::execute;
pub(crate) use park::ParkReason;
pub(crate) use state::{State, Wait};
pub(crate) use worker::{Arrival, YieldReason, suspend, yield_to_scheduler};
