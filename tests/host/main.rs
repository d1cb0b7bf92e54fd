//! Devices, memory, streams, graphs and statics, on both back ends.

mod common;
mod devices;
mod failures;
mod graphs;
mod memory;
mod ordering;
mod overhead;
mod shapes;
mod soundness;
mod statics;
mod streams;
