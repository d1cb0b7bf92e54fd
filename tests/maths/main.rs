//! Maths functions, halves and vectors.

mod constants;
mod exact;
mod halves;
mod libdevice;
mod methods;
mod ptx;
mod reference;
mod rounding;
mod vectors;
