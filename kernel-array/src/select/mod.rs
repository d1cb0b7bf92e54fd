//! Selection by indices and by masks. Unlike slicing, it copies.

mod bitmap;
mod indices;
mod mask;
mod visitors;

pub use indices::Indices;
