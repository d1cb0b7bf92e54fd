//! Lowering: replaces what only Rust or the runtime understands by what NVPTX can compile.

pub mod atomics;
pub mod entry_point;
pub mod extent;
mod inline_ptx;
pub mod intrinsics;
pub mod maths;
pub mod message;
pub mod parameter_address;
pub mod statics;
