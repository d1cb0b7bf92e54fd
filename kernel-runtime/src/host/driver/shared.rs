//! Streams and memory that other libraries see too.
//!
//! A stream's number is its handle, with 1 for the legacy default stream and 2 for the calling
//! thread's, as the driver, DLPack and the CUDA Array Interface all count.

use super::{CAPTURE, Context, Event, Result, Stream, call, lock};
use cudarc::driver::{CudaEvent, CudaStream, SyncOnDrop, sys};
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock};

/// Who else knows a stream.
#[derive(Default)]
pub(super) struct Tenure {
    /// Another library destroys it.
    pub adopted: bool,
    /// The same stream as cudarc's type, which may outlive ours.
    pub twin: OnceLock<Arc<CudaStream>>,
}

/// Our streams that only cudarc still uses.
static ORPHANS: Mutex<Vec<Arc<CudaStream>>> = Mutex::new(Vec::new());

impl Tenure {
    /// Lets go of the stream, and says whether the caller must destroy it.
    pub fn release(&mut self) -> bool {
        let Some(twin) = self.twin.take().filter(|_| !self.adopted) else { return !self.adopted };
        let mut orphans = lock(&ORPHANS);
        orphans.push(twin);
        for unused in orphans.extract_if(.., |twin| Arc::get_mut(twin).is_some()) {
            // SAFETY: we made the stream, and nothing refers to it any more. A failure means that
            // the context is dead.
            let _ = unsafe { call!(cuStreamDestroy_v2(unused.cu_stream())) };
        }
        false
    }
}

impl Stream {
    /// # Safety
    ///
    /// `number` is a stream of `context` that outlives the result.
    pub unsafe fn adopt(context: Context, number: usize) -> Self {
        let tenure = Tenure { adopted: true, twin: OnceLock::new() };
        Self { context, raw: ptr::with_exposed_provenance_mut(number), tenure }
    }

    pub fn number(&self) -> usize {
        self.raw.expose_provenance().max(1)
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

#[cfg_attr(not(feature = "dlpack"), expect(dead_code))]
impl Context {
    /// Waits for every stream, other libraries' too.
    pub fn synchronize(self) -> Result<()> {
        let _no_capture = lock(&CAPTURE);
        self.bind()?;
        // SAFETY: the context is current.
        unsafe { call!(cuCtxSynchronize()) }
    }

    /// Where the memory at `address` is.
    pub fn locate(self, address: u64) -> Result<Whereabouts> {
        use sys::CUpointer_attribute as Attribute;
        self.bind()?;
        let (mut kind, mut managed, mut ordinal) = (0_u32, 0_u32, 0_u32);
        let mut keys = [
            Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED,
            Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        ];
        let mut values = [&raw mut kind, &raw mut managed, &raw mut ordinal].map(|at| at.cast());
        // SAFETY: each value has room for its attribute. An unknown address gives zeros.
        unsafe {
            call!(cuPointerGetAttributes(3, keys.as_mut_ptr(), values.as_mut_ptr(), address))
        }?;
        Ok(match kind {
            0 => Whereabouts::Unknown,
            _ if managed != 0 || kind == sys::CUmemorytype::CU_MEMORYTYPE_HOST as u32 => {
                Whereabouts::Everywhere
            }
            _ => Whereabouts::Gpu(ordinal as usize),
        })
    }
}

#[cfg_attr(not(feature = "dlpack"), expect(dead_code))]
pub(in crate::host) enum Whereabouts {
    Unknown,
    /// Pinned or managed.
    Everywhere,
    Gpu(usize),
}

/// An argument that cudarc owns.
///
/// Its `stream` already follows the uses that conflict. So a launch goes between the work there so
/// far and the work to come, and then records the `event` that cudarc's other streams wait for.
#[derive(Clone, Copy)]
pub(in crate::host) struct Guest<'a> {
    pub stream: &'a CudaStream,
    pub event: Option<&'a CudaEvent>,
}

impl Guest<'_> {
    pub fn ordinal(self) -> usize {
        self.stream.context().ordinal()
    }

    /// Its stream, unless that is of another context than `host`.
    pub fn stream_beside(self, host: &Stream) -> Option<Stream> {
        let number = self.stream.cu_stream().expose_provenance();
        // SAFETY: the contexts are the same, and callers keep the result within the borrow.
        (self.stream.context().cu_ctx() == host.context.raw)
            .then(|| unsafe { host.sibling(number) })
    }

    /// Its stream has reached the end of the use.
    pub fn leave(self) {
        drop(SyncOnDrop::Record(self.event.map(|event| (event, self.stream))));
    }
}
