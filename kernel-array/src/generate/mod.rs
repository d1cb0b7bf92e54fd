//! Arrays that the device computes from a few numbers.

mod matrices;
mod random;
mod ranges;
