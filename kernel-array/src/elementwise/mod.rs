//! Runs a closure over strided operands in one kernel, like PyTorch's `TensorIterator`.
//!
//! 1. `prepare` broadcasts the operands, and copies any input that an output would overwrite.
//! 2. `plan` assigns the elements to threads.
//! 3. `kernel` loads and stores them, through one `accessor` for each operand.
//!
//! `launch` drives these steps. Rank and layout are run-time data in the plan, so each closure adds
//! only one kernel to the build.

pub(crate) mod accessor;
pub(crate) mod copy;
pub(crate) mod gather;
mod kernel;
mod launch;
mod plan;
mod prepare;

pub use accessor::FixedRank;
pub(crate) use launch::{Launch, offsets};
pub(crate) use prepare::{OperandInfo, Role, layout_for, shape_of};
