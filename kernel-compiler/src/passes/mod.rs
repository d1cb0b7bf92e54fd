//! The passes over one kernel's IR. `pipeline` gives their order.

// Layers: lower, optimise, safety

pub mod lower;
pub mod optimise;
pub mod safety;
