//! The state of the simulated hardware, as plain data. The scheduler owns it, and operations change
//! it.

mod barrier;
mod in_flight;
mod mbarrier;
mod multiprocessor;
mod rendezvous;
mod tensor_tile;
mod warp;

pub(crate) use barrier::Barrier;
pub(crate) use in_flight::{InFlight, PendingCopy, SharedRead, TmaWrite};
pub(crate) use mbarrier::Mbarrier;
pub(crate) use multiprocessor::{MULTIPROCESSORS, Multiprocessor};
pub(crate) use rendezvous::{Operands, Rendezvous};
pub(crate) use tensor_tile::TensorTile;
pub(crate) use warp::{Collective, CollectiveOperands, Reduction, Shuffle, Warp};
