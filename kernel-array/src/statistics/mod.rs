//! Scans, sorts, variances, quantiles, distinct values and sums by group.
//!
//! Except for the variance, which is a reduction, their kernels work on [`dense`] buffers.

// Layers: dense, variance, scan, sort, quantile, unique, group

mod dense;
mod group;
mod quantile;
mod scan;
mod sort;
mod unique;
mod variance;

pub use group::Label;
pub use scan::Factor;
