//! `kernel-algorithms` against the standard library.
//!
//! Each pair of a type and an operator is one more kernel to build, so the tests share a few.

mod by_key;
mod cases;
mod collectives;
mod counted;
mod gather;
mod histogram;
mod huge;
mod misuse;
mod random;
mod reduce;
mod scan;
mod search;
mod segmented_sort;
mod select;
mod sort;
mod streams;
mod top_k;
