//! The manual's page on arrays, so that its code runs as doctests.

#[cfg(doctest)]
#[doc = include_str!("../../docs/arrays.md")]
mod arrays {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/statistics.md")]
mod statistics {}
