//! The manual's pages on arrays, so that their code runs as doctests.

#[cfg(doctest)]
#[doc = include_str!("../../docs/arrays.md")]
mod arrays {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/statistics.md")]
mod statistics {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/fft.md")]
mod fft {}
