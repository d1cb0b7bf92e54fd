//! The two back ends, the GPU and the simulator, behind the few operations that the rest is built from.
//!
//! Nothing here orders work or keeps GPU memory alive. The methods of a [`BackendStream`] are sound
//! because its queue passes it only accesses that the hazard tracker has entered for that queue.

mod gate;
mod gpu;
mod record;
mod simulated;

pub(crate) use gpu::Gpu;
pub(crate) use simulated::SimulatedDevice;

use super::allocation::Access;
use super::launch::Launch;
use super::queue::Queue;
use crate::base::DeviceInfo;
use crate::error::{Error, Result};
use crate::{driver, sim};
use std::alloc::Layout;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// What both back ends align every allocation to.
pub(crate) const ALIGN: usize = 256;

/// One GPU or one simulator.
pub(crate) struct Backend {
    pub info: DeviceInfo,
    pub kind: Kind,
}

pub(crate) enum Kind {
    Gpu(Arc<Gpu>),
    Simulated(Arc<SimulatedDevice>),
}

/// Where an allocation lives.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Placement {
    Device,
    Pinned,
    Managed,
}

/// What must be done to free an allocation.
pub(crate) enum Backing {
    /// Nothing: it is empty, or someone else owns it.
    Borrowed,
    /// The address that a GPU's pool gave.
    Pooled(u64),
    Host(#[expect(dead_code, reason = "dropping it frees the memory")] driver::HostMemory),
    Simulated(Arc<sim::Memory>),
    /// Another library's, which dropping `owner` hands back. A simulator has its record of it.
    #[cfg_attr(not(any(feature = "dlpack", feature = "cudarc")), expect(dead_code))]
    Foreign {
        simulated: Option<Arc<sim::Memory>>,
        /// The queue in whose order the owner reuses the memory, if it does.
        lender: Option<Arc<Queue>>,
        _owner: std::panic::AssertUnwindSafe<Box<dyn Send + Sync>>,
    },
}

impl Backing {
    pub fn simulated(&self) -> Option<&Arc<sim::Memory>> {
        match self {
            Self::Simulated(memory) => Some(memory),
            Self::Foreign { simulated, .. } => simulated.as_ref(),
            _ => None,
        }
    }
}

/// Whether a back-end stream is made here or is another library's.
pub(crate) enum Origin {
    /// A new one, with this priority.
    New(u8),
    Adopted(driver::Stream),
}

impl Backend {
    pub fn gpu(&self) -> Option<&Gpu> {
        match &self.kind {
            Kind::Gpu(gpu) => Some(gpu),
            Kind::Simulated(_) => None,
        }
    }

    /// Whether a stream of one can reach the memory and the events of the other.
    pub fn reaches(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.gpu().is_some() && other.gpu().is_some()
    }

    pub fn status(&self) -> Result<Arc<Status>> {
        Ok(Arc::new(match &self.kind {
            Kind::Gpu(gpu) => Status::Gpu(record::Record::new(gpu.context)?),
            Kind::Simulated(_) => Status::Simulated(OnceLock::new()),
        }))
    }

    pub fn new_stream(&self, origin: Origin, status: &Arc<Status>) -> Result<BackendStream> {
        Ok(match &self.kind {
            Kind::Gpu(gpu) => BackendStream::Gpu(gpu::GpuStream::new(gpu, origin, status)?),
            Kind::Simulated(simulated) => {
                BackendStream::Simulated(simulated::SimulatedStream::new(simulated, status))
            }
        })
    }

    pub fn free_memory(&self) -> Result<usize> {
        match &self.kind {
            Kind::Gpu(gpu) => gpu.context.free_memory(),
            Kind::Simulated(simulated) => Ok(simulated.free_memory()),
        }
    }

    /// The memory and its first aligned address. The layout is not empty.
    pub fn allocate(
        &self,
        stream: &BackendStream,
        layout: Layout,
        at: Placement,
    ) -> Result<(Backing, u64)> {
        if at == Placement::Managed && !self.info.managed_memory {
            return Err(Error::Unsupported(format!(
                "{} can't share managed memory with the host while it runs; use pinned memory",
                self.info
            )));
        }
        let found = match stream {
            _ if at == Placement::Device && layout.size() > self.info.memory => None,
            BackendStream::Gpu(stream) => stream.allocate(layout, at)?,
            BackendStream::Simulated(stream) => stream.allocate(layout),
        };
        match found {
            Some(found) => Ok(found),
            None if at == Placement::Pinned => Err(Error::out_of_memory(layout.size(), None)),
            None => Err(Error::out_of_memory(layout.size(), Some(self.free_memory()?))),
        }
    }
}

/// Holds a stream's first failure. Once set, it stays set.
pub(crate) enum Status {
    Gpu(record::Record),
    Simulated(OnceLock<Error>),
}

impl Status {
    pub fn has_failed(&self) -> bool {
        match self {
            Self::Gpu(record) => record.is_ready(),
            Self::Simulated(error) => error.get().is_some(),
        }
    }

    pub fn failure(&self) -> Option<Error> {
        match self {
            Self::Gpu(record) => record.failure(),
            Self::Simulated(error) => error.get().cloned(),
        }
    }
}

/// A CUDA event, or the simulator's: a point in a stream.
#[derive(Clone)]
pub(crate) enum BackendEvent {
    Gpu(Arc<driver::Event>),
    Simulated(simulated::SimulatedEvent),
}

impl BackendEvent {
    /// Blocks until the stream has passed it.
    pub fn synchronize(&self) -> Result<()> {
        match self {
            Self::Gpu(event) => event.synchronize()?,
            Self::Simulated(event) => event.synchronize(),
        }
        Ok(())
    }

    pub fn is_done(&self) -> Result<bool> {
        match self {
            Self::Gpu(event) => event.is_done(),
            Self::Simulated(event) => Ok(event.poll()),
        }
    }

    /// Both are timed, reached, and of one back end.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        match (self, earlier) {
            (Self::Gpu(later), Self::Gpu(earlier)) => later.since(earlier),
            (Self::Simulated(later), Self::Simulated(earlier)) => Ok(later.since(earlier)),
            _ => unreachable!("the caller compared the back ends"),
        }
    }
}

/// A CUDA stream, or the simulator's. It runs work in the order given.
pub(crate) enum BackendStream {
    Gpu(gpu::GpuStream),
    Simulated(Arc<simulated::SimulatedStream>),
}

/// Methods that both kinds of stream have.
macro_rules! forward {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        impl BackendStream {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(&self $(, $argument: $type)*) -> $result {
                match self {
                    Self::Gpu(stream) => stream.$name($($argument),*),
                    Self::Simulated(stream) => stream.$name($($argument),*),
                }
            }
        )*}
    };
}

forward! {
    fn launch(launch: &Launch<'_>) -> Result<()>;
    /// The lengths are equal, and the bytes do not overlap.
    fn copy(from: Access<'_>, to: Access<'_>) -> Result<()>;
    /// Repeats the first `width` bytes of `pattern`. The width is 1, 2 or 4, and `to` is aligned.
    fn set(to: Access<'_>, pattern: [u8; 4], width: usize) -> Result<()>;
    /// `from` may be reused as soon as this returns.
    fn upload(from: &[u8], to: Access<'_>) -> Result<()>;
    /// Returns when the bytes have arrived.
    fn download(from: Access<'_>, to: &mut [std::mem::MaybeUninit<u8>]) -> Result<()>;
    fn free(backing: Backing, bytes: usize) -> Result<()>;
    /// Records an event. It may reuse `spare`, whose clones then refer to the new point too.
    fn record_event(spare: Option<BackendEvent>) -> Result<BackendEvent>;
    fn record_timed_event() -> Result<BackendEvent>;
    /// A timed event for a profile, on which no thread needs to sleep.
    fn record_timestamp() -> Result<BackendEvent>;
    /// Makes later work wait for an event of a back end that this one [reaches](Backend::reaches).
    fn wait(event: &BackendEvent) -> Result<()>;
    /// Queues a test of another stream's `status`. A failure there becomes this stream's too, so that
    /// its later kernels are skipped.
    fn relay(status: &Arc<Status>) -> Result<()>;
    /// Blocks until all work so far is done.
    fn synchronize() -> Result<()>;
    /// Lets kernels run again after a failure. The stream must be idle.
    fn restart(status: &Arc<Status>) -> Result<()>;
}

impl BackendStream {
    #[inline]
    pub fn gpu(&self) -> Option<&gpu::GpuStream> {
        match self {
            Self::Gpu(stream) => Some(stream),
            Self::Simulated(_) => None,
        }
    }

    /// Whether another library is capturing its work into a graph.
    pub fn is_captured(&self) -> Result<bool> {
        self.gpu().map_or(Ok(false), |stream| stream.handle.is_captured())
    }

    /// Whether a kernel may have printed. Simulated kernels print as they run.
    pub fn has_output(&self) -> bool {
        self.gpu().is_some_and(gpu::GpuStream::has_output)
    }

    /// The stream must be idle.
    pub fn flush_output(&self) -> Result<()> {
        self.gpu().map_or(Ok(()), gpu::GpuStream::flush_output)
    }
}
