//! The manual's page, whose code needs this package's features.

#[cfg(all(doctest, feature = "toolkit"))]
#[doc = include_str!("../../docs/interop.md")]
mod interop {}
