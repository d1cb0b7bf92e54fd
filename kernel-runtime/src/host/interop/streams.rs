//! Ordering work against streams that other libraries own.

use crate::host::allocation::Access;
use crate::host::backend::Origin;
use crate::host::device::in_context;
use crate::host::error::Located;
use crate::host::{Device, Error, Result, Stream, driver};

/// The number that stands for a different stream on each thread.
const PER_THREAD: usize = 2;

impl Device {
    /// A GPU whose default stream is another library's, such as PyTorch's current one. `stream` is
    /// a `CUstream` as an integer. 0 and 1 are the legacy default stream.
    ///
    /// # Safety
    ///
    /// The stream is of that GPU's primary context. It outlives this device, and each buffer that
    /// was used on it.
    #[track_caller]
    pub unsafe fn from_raw_stream(ordinal: usize, stream: usize) -> Result<Self> {
        check_adoptable(stream)?;
        let (backend, library) = in_context(ordinal, 0, driver::Context::primary).located()?;
        let context = backend.gpu().expect("it has a context").context;
        // SAFETY: the caller's promise.
        let stream = unsafe { driver::Stream::adopt(context, stream) };
        Self::on(&backend, library, Origin::Adopted(stream)).located()
    }
}

pub(super) fn check_adoptable(stream: usize) -> Result<()> {
    if stream != PER_THREAD {
        return Ok(());
    }
    let why = "can't adopt the per-thread default stream: it is another stream on each thread";
    Err(Error::Invalid(why.into()))
}

impl Stream {
    /// The `CUstream` as an integer, or `None` on a simulator. It is valid while this stream lives.
    pub fn as_raw(&self) -> Option<usize> {
        self.queue().lane.gpu().map(|lane| lane.stream.number())
    }

    /// Makes later work here wait for the work so far on another library's stream.
    ///
    /// # Safety
    ///
    /// `other` is a `CUstream` of this stream's context, or 1 or 2 for the default streams.
    #[track_caller]
    pub unsafe fn follow_raw(&self, other: usize) -> Result<()> {
        let own = self.driver("wait for a CUDA stream")?;
        // SAFETY: the caller's promise.
        own.follow(&unsafe { own.sibling(other) }).located()
    }

    /// Makes later work on another library's stream wait for the work so far here.
    ///
    /// # Safety
    ///
    /// As for [`follow_raw`](Self::follow_raw).
    #[track_caller]
    pub unsafe fn precede_raw(&self, other: usize) -> Result<()> {
        let own = self.driver("hold up a CUDA stream")?;
        // SAFETY: the caller's promise.
        unsafe { own.sibling(other) }.follow(own).located()
    }

    /// The driver's stream, for something that neither a simulator nor a graph can do.
    pub(super) fn driver(&self, action: &str) -> Result<&driver::Stream> {
        let no_gpu = || Error::Unsupported(format!("the simulator can't {action}"));
        Ok(&self.queue_to(action)?.lane.gpu().ok_or_else(no_gpu)?.stream)
    }

    /// Has `launch` queue work on the `arguments` that are this device's, in order with the streams
    /// of those that are cudarc's. Any other is an error, in which `name` names it by its index.
    pub(in crate::host) fn hosting(
        &self,
        arguments: &[Access<'_>],
        name: impl Fn(usize) -> String,
        launch: impl FnOnce(&[Access<'_>]) -> Result<()>,
    ) -> Result<()> {
        let (mut own, mut guests) = (Vec::new(), Vec::new());
        for (index, &access) in arguments.iter().enumerate() {
            let Some(guest) = access.guest else {
                self.check_owns(&name(index), access)?;
                own.push(access);
                continue;
            };
            let here = self.driver("take a slice of cudarc's")?;
            let there = guest.stream_beside(here).ok_or_else(|| {
                let (name, ordinal, device) = (name(index), guest.ordinal(), self.info());
                Error::WrongDevice(format!(
                    "{name} belongs to a context on GPU {ordinal} that {device} does not use; \
                     `Device::from_cudarc` gives a device that does"
                ))
            })?;
            guests.push((guest, here, there));
        }
        guests.iter().try_for_each(|(_, here, there)| here.follow(there))?;
        let launched = launch(&own);
        for (guest, here, there) in guests {
            // The slice may be freed as soon as this returns.
            there.follow(here).or_else(|_| here.synchronize())?;
            guest.leave(here);
        }
        launched
    }
}
