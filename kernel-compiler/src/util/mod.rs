//! Files, hashes, threads, processes and graphs. Nothing here knows of LLVM or of GPUs.

pub mod files;
pub mod graph;
pub mod jobs;
pub mod rustc;
pub mod store;
