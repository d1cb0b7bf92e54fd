//! `kernel-array` against `ndarray` and brute force.
//!
//! Each closure and each pair of a type and a reduction is one more kernel to build, so the tests
//! share a few.

mod api;
mod cases;
mod elementwise;
mod exchange;
mod fft;
mod field;
mod generate;
mod join;
mod kernels;
mod lend;
mod masks;
mod npz;
mod overlap;
mod parts;
mod product;
mod reduce;
mod select;
mod soundness;
mod statistics;
mod ufuncs;
mod views;
