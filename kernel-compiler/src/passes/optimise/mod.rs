//! Optimisations that LLVM lacks: for bounds checks, aliasing, index width and unrolling.

pub mod addresses;
pub mod aliasing;
pub mod checks;
pub mod optional;
mod prover;
pub mod unroll;
pub mod versioning;
