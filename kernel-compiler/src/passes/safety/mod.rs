//! Passes that keep a kernel from undefined behaviour, a hang or a lost CUDA context.

pub mod aligned_calls;
mod dependent_launch;
pub mod exit_protocol;
mod liveness;
pub mod skip_after_panic;
pub mod stack;
pub mod validate;
pub mod whole_warp;
