//! Threads that work together, and the simulator that checks them.

mod atomics;
mod barriers;
mod bugs;
mod endings;
mod fields;
mod indices;
mod memory;
mod panics;
mod partitions;
mod readers;
mod simulator;
mod unwritten;
mod warps;
