//! Streams and memory that other libraries see too.
//!
//! A stream's number is its handle, with 1 for the legacy default stream and 2 for the calling
//! thread's, as the driver, DLPack and the CUDA Array Interface all count.

use super::{CAPTURE, Context, Event, Stream, call, sys};
use crate::base::lock;
use crate::error::Result;
use std::ptr;

/// Who destroys a stream, and who else refers to it.
#[derive(Default)]
pub(super) struct Ownership {
    /// Another library destroys it.
    pub adopted: bool,
    /// The same stream as cudarc's type, which may outlive ours.
    #[cfg(feature = "cudarc")]
    pub wrapper: std::sync::OnceLock<std::sync::Arc<cudarc::driver::CudaStream>>,
}

impl Ownership {
    /// Lets go of the stream, and says whether the caller must destroy it.
    pub fn release(&mut self) -> bool {
        #[cfg(feature = "cudarc")]
        if let Some(wrapper) = self.wrapper.take().filter(|_| !self.adopted) {
            super::bridge::destroy_when_unused(wrapper);
            return false;
        }
        !self.adopted
    }
}

impl Stream {
    /// # Safety
    ///
    /// `number` is a stream of `context` that outlives the result.
    pub unsafe fn adopt(context: Context, number: usize) -> Self {
        let ownership = Ownership {
            adopted: true,
            #[cfg(feature = "cudarc")]
            wrapper: Default::default(),
        };
        Self { context, raw: ptr::with_exposed_provenance_mut(number), ownership }
    }

    pub fn number(&self) -> usize {
        self.raw.expose_provenance().max(1)
    }

    /// Whether another library owns it.
    pub fn is_adopted(&self) -> bool {
        self.ownership.adopted
    }

    /// Whether the library that owns it is capturing its work into a graph.
    pub fn is_captured(&self) -> Result<bool> {
        let mut status = sys::CU_STREAM_CAPTURE_STATUS_NONE;
        if self.is_adopted() {
            // SAFETY: the handle is alive.
            unsafe { call!(cuStreamIsCapturing(*self.bound()?, &mut status)) }?;
        }
        Ok(status != sys::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// Makes later work here wait for the work so far on `other`.
    pub fn follow(&self, other: &Self) -> Result<()> {
        if self.number() == other.number() {
            return Ok(());
        }
        let event = Event::new(other.context, false)?;
        other.record(&event).and_then(|()| self.wait(&event))
    }

    /// # Safety
    ///
    /// `number` is a stream of this one's context that outlives the result.
    pub unsafe fn sibling(&self, number: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::adopt(self.context, number) }
    }
}

/// Lets `work` allocate, and wait for streams of our own, while another library captures a graph.
/// By default the driver refuses such calls on every thread, and fails the capture.
pub(crate) fn despite_capture<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(u32);

    fn exchange(mut mode: u32) -> Result<u32> {
        // SAFETY: the driver is started, and the mode is one of its own.
        unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode)) }.map(|()| mode)
    }

    impl Drop for Restore {
        fn drop(&mut self) {
            let _ = exchange(self.0);
        }
    }

    // If the driver is absent or fails, `work` finds that too, and says so better.
    let is_started = matches!(super::version(), Ok(Some(_)));
    let _restore = is_started.then(|| exchange(sys::CU_STREAM_CAPTURE_MODE_RELAXED).map(Restore));
    work()
}

impl Context {
    /// Waits for every stream, other libraries' too.
    pub fn synchronize(self) -> Result<()> {
        let _no_capture = lock(&CAPTURE);
        let _current = self.bind()?;
        // SAFETY: the context is current.
        unsafe { call!(cuCtxSynchronize()) }
    }

    /// Where the memory at `address` is.
    #[cfg_attr(not(feature = "dlpack"), expect(dead_code))]
    pub fn locate(self, address: u64) -> Result<MemoryLocation> {
        let _current = self.bind()?;
        let (mut kind, mut managed, mut ordinal) = (0_u32, 0_u32, 0_u32);
        let mut keys = [
            sys::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            sys::CU_POINTER_ATTRIBUTE_IS_MANAGED,
            sys::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        ];
        let mut values = [&raw mut kind, &raw mut managed, &raw mut ordinal].map(|at| at.cast());
        // SAFETY: each value has room for its attribute. An unknown address gives zeros.
        unsafe {
            call!(cuPointerGetAttributes(3, keys.as_mut_ptr(), values.as_mut_ptr(), address))
        }?;
        Ok(match kind {
            0 => MemoryLocation::Unknown,
            _ if managed != 0 || kind == sys::CU_MEMORYTYPE_HOST => MemoryLocation::Host,
            _ => MemoryLocation::Gpu(ordinal as usize),
        })
    }
}

#[cfg_attr(not(feature = "dlpack"), expect(dead_code))]
pub(crate) enum MemoryLocation {
    Unknown,
    /// Pinned or managed, so that the host and every GPU reach it.
    Host,
    Gpu(usize),
}
