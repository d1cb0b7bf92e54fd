//! Closures over arrays, in one kernel.
//!
//! A `zip` gathers `operand`s. `prepare` broadcasts them and copies those that an output would
//! spoil, `plan` shares the elements among threads, and `kernel` moves them through `port`s.
//! Rank and layout are data in the plan, so each closure costs the build one kernel.

pub(crate) mod copy;
mod kernel;
mod methods;
mod operand;
mod operators;
mod plan;
mod port;
mod prepare;
mod zip;

pub use operand::{Operand, Subviews};
pub use port::FixedRank;
pub use zip::Zip;
pub(crate) use zip::offsets;
