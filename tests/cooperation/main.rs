//! Threads that work together, and the simulator that checks them.

mod atomics;
mod barriers;
mod bugs;
mod endings;
mod indices;
mod memory;
mod panics;
mod readers;
mod simulator;
mod unwritten;
mod warps;
