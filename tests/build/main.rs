//! What happens when users run cargo. Each test builds a crate of its own, with no GPU.

mod distribution;
#[cfg(target_os = "linux")]
mod driver;
mod groups;
mod interop;
mod layers;
mod maths;
mod project;
mod rebuilds;
mod same_program;
mod settings;
mod setups;
mod ui;
mod workflow;
