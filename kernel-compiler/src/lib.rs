//! Rust to PTX.
