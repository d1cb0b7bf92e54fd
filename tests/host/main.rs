//! Devices, memory, streams, graphs and statics, on both back ends.

mod common;
mod devices;
mod extents;
mod failures;
mod graphs;
mod groups;
mod many_streams;
mod memory;
mod ordering;
mod overhead;
mod profiles;
mod shapes;
mod soundness;
mod statics;
mod streams;
mod tuner_file;
