//! The types through which a program uses a device.

pub(crate) mod device;
mod event;
mod graph;
pub(crate) mod launch;
pub(crate) mod memory;
pub mod profile;
mod slow_path;
pub(crate) mod statics;
mod stream;

pub use device::Device;
pub use device::choice::DeviceChoice;
pub use device::simulator::Simulator;
pub use event::Event;
pub use graph::Graph;
pub use launch::arg::{Arg, ArgMut};
pub use launch::args::{AnyArgs, Args, ParamsStruct};
pub use launch::call::Call;
pub use launch::kernel_info::{KernelInfo, Occupancy};
pub use launch::tune::Tuner;
pub use memory::buffer::{Buffer, Slice, SliceMut};
pub use memory::host_buffer::HostBuffer;
pub use statics::{Constant, Global, Symbol};
pub use stream::Stream;
