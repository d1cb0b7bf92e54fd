//! Maths functions.
