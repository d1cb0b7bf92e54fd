//! The elementary functions, written for a GPU: a reduction of the argument, then a polynomial.
//!
//! `libm`'s versions divide, branch often and do `f32` in `f64`. These are short runs of
//! multiply-adds, with selections in place of branches, and may start from the hardware's
//! approximations. Their integer arithmetic wraps, so that a dev build adds no checks.
//!
//! The folder `shared` is compiled twice, as part of [`single`] and of [`double`]. Each of those
//! names its float type `F`, and holds the algorithms that differ with the width.

#![allow(clippy::duplicate_mod)]
// A negated comparison is how a NaN picks its arm.
#![allow(clippy::neg_cmp_op_on_partial_ord)]

#[rustfmt::skip]
mod coefficients;
pub mod double;
mod payne_hanek;
pub mod single;
#[cfg(test)]
mod tests;
