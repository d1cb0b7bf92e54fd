//! Ordering work against streams that other libraries own.

use crate::driver;
use crate::error::{Error, Located, Result};
use crate::exec::backend::Origin;
use crate::host::device::in_context;
use crate::host::{Device, Stream};

/// The number that stands for a different stream on each thread.
pub(super) const PER_THREAD: usize = 2;

impl Device {
    /// A GPU whose default stream is another library's, such as PyTorch's current one. `stream` is
    /// a `CUstream` as an integer. 0 and 1 are the legacy default stream.
    ///
    /// Making and dropping it both wait, so use [`external`](Self::external) for each call of an
    /// operator.
    ///
    /// # Errors
    ///
    /// If there is no such GPU, or `stream` is the per-thread default stream.
    ///
    /// # Safety
    ///
    /// The stream is of that GPU's primary context. It outlives this device, and each buffer that
    /// was used on it.
    #[doc(alias = "ExternalStream")]
    #[track_caller]
    pub unsafe fn from_raw_stream(ordinal: usize, stream: usize) -> Result<Self> {
        check_adoptable(stream)?;
        // SAFETY: the caller's promise.
        unsafe { Self::adopting(ordinal, stream) }.located()
    }

    /// # Safety
    ///
    /// `stream` is of that GPU's primary context, and is alive whenever the result uses it.
    pub(super) unsafe fn adopting(ordinal: usize, stream: usize) -> Result<Self> {
        driver::despite_capture(|| {
            let (backend, library) = in_context(ordinal, 0, driver::Context::primary)?;
            let context = backend.gpu().expect("it has a context").context;
            // SAFETY: the caller's promise.
            let stream = unsafe { driver::Stream::adopt(context, stream) };
            Self::on(&backend, library, Origin::Adopted(stream))
        })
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
        self.queue().stream.gpu().map(|stream| stream.handle.number())
    }

    /// Makes later work here wait for the work so far on another library's stream.
    ///
    /// # Errors
    ///
    /// On a simulator, and while a graph is being recorded.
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
    /// # Errors
    ///
    /// On a simulator, and while a graph is being recorded.
    ///
    /// # Safety
    ///
    /// As for [`follow_raw`](Self::follow_raw).
    #[track_caller]
    pub unsafe fn precede_raw(&self, other: usize) -> Result<()> {
        let own = self.driver("make a CUDA stream wait")?;
        // SAFETY: the caller's promise.
        unsafe { own.sibling(other) }.follow(own).located()
    }
}
