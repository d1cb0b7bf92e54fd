//! What runs on the host.
//!
//! The public types queue work on a `queue`, which orders it by what `track` knows and hands it
//! to a lane of one `backend`.

mod allocation;
mod backend;
mod buffer;
mod choice;
mod device;
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod driver;
mod error;
mod event;
mod exit;
mod function;
mod graph;
mod grid;
mod health;
mod host_buffer;
pub mod interop;
mod kernel_info;
mod launch;
mod queue;
mod rebuild;
mod recording;
mod settings;
mod simulator;
mod stack;
pub(crate) mod statics;
pub mod storage;
mod stream;
pub(crate) mod tiled;
mod track;
mod transfer;
mod tune;
mod uses;

pub use allocation::Access;
pub use buffer::{Buffer, Slice, SliceMut};
pub use choice::DeviceChoice;
pub use device::{Device, DeviceInfo};
pub use error::{DriverError, Error};
pub use event::Event;
pub use graph::Graph;
pub use grid::{Extent, Grid};
pub use host_buffer::HostBuffer;
pub use kernel_info::{KernelInfo, Occupancy};
pub use simulator::Simulator;
pub use statics::{Constant, Global, Symbol};
pub use stream::Stream;
pub use tune::Tuner;

use error::Result;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

pub(crate) mod prelude {
    pub use super::{Buffer, Device, Grid, Stream};
    pub use crate::device_static;
}

/// No lock here guards data that a panic could leave half changed.
#[inline]
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Adds to a list, and drops its dead entries seldom enough that this takes constant time.
fn push_weak<T>(list: &mut Vec<Weak<T>>, item: &Arc<T>) {
    if list.len() == list.capacity() {
        list.retain(|it| it.strong_count() > 0);
        list.reserve(list.len());
    }
    list.push(Arc::downgrade(item));
}
