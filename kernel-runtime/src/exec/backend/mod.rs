//! The two back ends, behind the few operations that the rest of the host side is built from.
//!
//! Nothing here orders work or keeps GPU memory alive. A caller gives a lane only accesses that
//! the tracker has entered for that lane's queue, and that is why these methods are sound.

mod gpu;
mod record;
mod simulated;

pub(crate) use gpu::Gpu;
pub(crate) use simulated::Simulated;

use super::allocation::Access;
use super::launch::Launch;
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
    Simulated(Arc<Simulated>),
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

/// Where a lane's stream comes from.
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

    /// Whether a lane of one can reach the memory and the fences of the other.
    pub fn reaches(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.gpu().is_some() && other.gpu().is_some()
    }

    pub fn status(&self) -> Result<Arc<Status>> {
        Ok(Arc::new(match &self.kind {
            Kind::Gpu(gpu) => Status::Gpu(record::Record::new(gpu.context)?),
            Kind::Simulated(_) => Status::Simulated(OnceLock::new()),
        }))
    }

    pub fn lane(&self, origin: Origin, status: &Arc<Status>) -> Result<Lane> {
        Ok(match &self.kind {
            Kind::Gpu(gpu) => Lane::Gpu(gpu::Lane::new(gpu, origin, status)?),
            Kind::Simulated(simulated) => Lane::Simulated(simulated::Lane::new(simulated, status)),
        })
    }

    pub fn free_memory(&self) -> Result<usize> {
        match &self.kind {
            Kind::Gpu(gpu) => gpu.context.free_memory(),
            Kind::Simulated(simulated) => Ok(simulated.free_memory()),
        }
    }

    /// The memory and its first aligned address. The layout is not empty.
    pub fn allocate(&self, lane: &Lane, layout: Layout, at: Placement) -> Result<(Backing, u64)> {
        if at == Placement::Managed && !self.info.managed_memory {
            return Err(Error::Unsupported(format!(
                "{} can't share managed memory with the host while it runs; use pinned memory",
                self.info
            )));
        }
        let found = match lane {
            _ if at == Placement::Device && layout.size() > self.info.memory => None,
            Lane::Gpu(lane) => lane.allocate(layout, at)?,
            Lane::Simulated(lane) => lane.allocate(layout),
        };
        match found {
            Some(found) => Ok(found),
            None if at == Placement::Pinned => Err(Error::out_of_memory(layout.size(), None)),
            None => Err(Error::out_of_memory(layout.size(), Some(self.free_memory()?))),
        }
    }
}

/// Where a lane leaves its first failure. Once set, it stays set.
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

/// A point in a lane.
#[derive(Clone)]
pub(crate) enum Fence {
    Gpu(Arc<driver::Event>),
    Simulated(simulated::Fence),
}

impl Fence {
    /// Blocks until the lane has passed it.
    pub fn reach(&self) -> Result<()> {
        match self {
            Self::Gpu(event) => event.synchronize()?,
            Self::Simulated(fence) => fence.reach(),
        }
        Ok(())
    }

    pub fn is_reached(&self) -> Result<bool> {
        match self {
            Self::Gpu(event) => event.is_done(),
            Self::Simulated(fence) => Ok(fence.poll()),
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

/// Runs work in the order given.
pub(crate) enum Lane {
    Gpu(gpu::Lane),
    Simulated(Arc<simulated::Lane>),
}

/// Methods that both kinds of lane have.
macro_rules! forward {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        impl Lane {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(&self $(, $argument: $type)*) -> $result {
                match self {
                    Self::Gpu(lane) => lane.$name($($argument),*),
                    Self::Simulated(lane) => lane.$name($($argument),*),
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
    /// A fence here. It may be made from `spare`, which then stands here too.
    fn fence(spare: Option<Fence>) -> Result<Fence>;
    fn timed_fence() -> Result<Fence>;
    /// Makes later work wait for a fence that this lane reaches.
    fn wait(fence: &Fence) -> Result<()>;
    /// If `status` is a failure by then, makes it this lane's too, so that later kernels are skipped.
    fn relay(status: &Arc<Status>) -> Result<()>;
    /// Blocks until all work so far is done.
    fn drain() -> Result<()>;
    /// Lets kernels run again after a failure. The lane is drained.
    fn restart(status: &Arc<Status>) -> Result<()>;
}

impl Lane {
    #[inline]
    pub fn gpu(&self) -> Option<&gpu::Lane> {
        match self {
            Self::Gpu(lane) => Some(lane),
            Self::Simulated(_) => None,
        }
    }

    /// Whether a kernel may have printed. Simulated kernels print as they run.
    pub fn has_output(&self) -> bool {
        self.gpu().is_some_and(gpu::Lane::has_output)
    }

    /// The lane is drained.
    pub fn flush_output(&self) -> Result<()> {
        self.gpu().map_or(Ok(()), gpu::Lane::flush_output)
    }
}
