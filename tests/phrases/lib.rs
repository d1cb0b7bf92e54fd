//! Each phrase of `docs/phrases.md`, in the code above its table. The test is that this builds.

#![cfg(test)]
#![allow(
    unused,
    path_statements,
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    reason = "a phrase is not a whole program"
)]

include!(concat!(env!("OUT_DIR"), "/phrases.rs"));
