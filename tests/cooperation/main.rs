//! Threads that work together, and the simulator that checks them.

mod bugs;
