//! Threads that work together, and the simulator that checks them.

mod atomics;
mod barriers;
mod bugs;
mod indices;
mod memory;
mod panics;
mod simulator;
mod warps;
