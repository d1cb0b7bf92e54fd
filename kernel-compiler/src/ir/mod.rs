//! What the passes share: analyses and small edits of a kernel's IR, and its marker functions.

pub mod address_space;
pub mod cfg;
pub mod declaration;
pub mod effects;
pub mod entry;
pub mod flow;
pub mod fmt;
pub mod markers;
pub mod operations;
pub mod parameters;
pub mod patterns;
