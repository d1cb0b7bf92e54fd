//! The race checker: finds data races and reads of unwritten memory.
//!
//! It is a happens-before detector with shadow memory, like ThreadSanitizer, for PTX's memory
//! model. Two accesses race if they share a byte, at least one writes, they are not both atomic at
//! a scope that includes the other's thread, and neither happens before the other.
//!
//! - [`order`] keeps a logical time and vector clocks, and says whether an earlier access happens
//!   before the running thread's next step.
//! - [`shadow`] keeps a few *stamps* for each 4-byte word. A stamp records one access: its bytes,
//!   thread, [site] and time.
//! - [`record`] compares a new access with its word's stamps, and decides which to keep.
//!
//! # The states of a recorded access
//!
//! | State | Meaning | Checked against |
//! |---|---|---|
//! | In the shadow | It is one of its word's stamps | Every access to the word |
//! | In flight | The stamp starts an asynchronous write | The same; all but that write's end race with it |
//! | [Evicted](evicted) | Two other stamps of its kind represent it | Conflicting accesses, once ordering is fine-grained |
//! | Forgotten | It can cause no race that a kept access would not | Nothing |
//!
//! Ordering is *fine-grained* from the launch's first release, or barrier of part of a warp.
//!
//! # Invariants
//!
//! - A checked launch has one worker, so the checker sees all accesses in one total order.
//! - Time never goes back, and only one block runs at each time. So a stamp need not name its
//!   block.
//! - An access is forgotten only if whatever would race with it also races with one that is kept.
//! - A read of unwritten memory stops its thread but is not reported at once. If another thread
//!   then writes those bytes, the race is reported instead, as that is the cause.
//! - Only accesses through slots, atomics and asynchronous operations are seen. Rust's borrow rules
//!   keep `&[T]` and `&mut T` free of races.

mod access;
mod checker;
mod clock;
mod evicted;
mod order;
mod record;
mod region;
mod shadow;
mod site;

pub(crate) use access::{AccessKind, AtomicOp};
pub(crate) use checker::{Access, Checker, GlobalRead};
pub(crate) use clock::VectorClock;
pub(crate) use order::HappensBefore;
pub(crate) use region::{Origin, Region};
