//! What happens when users run cargo. Each test builds a crate of its own, with no GPU.

mod distribution;
mod interop;
mod project;
mod settings;
mod ui;
mod workflow;
