//! Maths functions, halves and vectors.

mod accuracy;
mod constants;
mod exact;
mod fast;
mod halves;
mod libdevice;
mod methods;
mod ptx;
mod reference;
mod rounding;
mod vectors;
