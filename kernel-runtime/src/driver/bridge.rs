//! Our contexts and streams as cudarc's, and the reverse.

use super::context::Current;
use super::{CAPTURE, Context, Stream, call, failure, sys};
use crate::base::lock;
use crate::error::Result;
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DriverError, SyncOnDrop};
use std::sync::{Arc, Mutex};

/// A stream in each context that has met cudarc. It keeps the context alive, and makes cudarc
/// track its slices across streams, which a borrowed stream alone does not.
static ANCHORS: Mutex<Vec<Arc<CudaStream>>> = Mutex::new(Vec::new());

fn named(operation: &'static str) -> impl Fn(DriverError) -> super::Error {
    move |error| failure(error.0 as u32, operation)
}

impl Context {
    /// cudarc's type for this context. `first` gives it, unless that has happened before.
    fn twin(self, first: impl FnOnce() -> Result<Arc<CudaContext>>) -> Result<Arc<CudaContext>> {
        let mut anchors = lock(&ANCHORS);
        if let Some(anchor) = anchors.iter().find(|it| it.context().cu_ctx().cast() == self.raw) {
            return Ok(anchor.context().clone());
        }
        let _current = self.bind()?;
        let context = first()?;
        // cudarc waits for the whole context before its first stream.
        let _no_capture = lock(&CAPTURE);
        anchors.push(context.new_stream().map_err(named("cuStreamCreate"))?);
        Ok(context)
    }

    /// A number for `context` that is 0 if it is this one.
    pub fn tell_apart(self, context: &CudaContext) -> u64 {
        if context.cu_ctx().cast() == self.raw { 0 } else { context.cu_ctx().addr() as u64 }
    }

    /// Another context on the same GPU, which shares this one's pool. It is never destroyed.
    pub fn beside(self, context: &Arc<CudaContext>) -> Result<Self> {
        let beside = Self { raw: context.cu_ctx().cast(), is_default: false, ..self };
        beside.twin(|| Ok(context.clone())).map(|_| beside)
    }
}

impl Stream {
    /// `stream` is one of `context`.
    pub fn of_twin(context: Context, stream: &Arc<CudaStream>) -> Self {
        // SAFETY: the twin keeps the stream alive.
        let adopted = unsafe { Self::adopt(context, stream.cu_stream().expose_provenance()) };
        adopted.tenure.twin.get_or_init(|| stream.clone());
        adopted
    }

    /// `ordinal` is that of the stream's GPU.
    pub fn twin(&self, ordinal: usize) -> Result<&Arc<CudaStream>> {
        if let Some(twin) = self.tenure.twin.get() {
            return Ok(twin);
        }
        let primary = || CudaContext::new(ordinal).map_err(named("cuDevicePrimaryCtxRetain"));
        // SAFETY: the stream is of this context, and its tenure keeps it until the twin is dropped.
        let twin = unsafe { self.context.twin(primary)?.wrap_borrowed_stream(self.raw.cast()) };
        Ok(self.tenure.twin.get_or_init(|| twin))
    }
}

/// Our streams that only cudarc still uses.
static ORPHANS: Mutex<Vec<Arc<CudaStream>>> = Mutex::new(Vec::new());

/// `twin` stands for a stream that we made, and have let go of.
pub(super) fn destroy_when_unused(twin: Arc<CudaStream>) {
    let mut orphans = lock(&ORPHANS);
    orphans.push(twin);
    for unused in orphans.extract_if(.., |twin| Arc::get_mut(twin).is_some()) {
        // cudarc makes a stream's context current as it drops it.
        let _current = Current::keep();
        // SAFETY: we made the stream, and nothing refers to it any more. A failure means that the
        // context is dead.
        let _ = unsafe { call!(cuStreamDestroy_v2(unused.cu_stream().cast())) };
        drop(unused);
    }
}

/// An argument that cudarc owns.
///
/// Its `stream` already follows the uses that conflict. So a launch goes between the work there so
/// far and the work to come, and then records the `event` that cudarc's other streams wait for.
#[derive(Clone, Copy)]
pub(crate) struct Guest<'a> {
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
        (self.stream.context().cu_ctx().cast() == host.context.raw)
            .then(|| unsafe { host.sibling(number) })
    }

    /// Its stream, which is beside `host`, has reached the end of the use.
    pub fn leave(self, host: &Stream) {
        let _current = host.context.bind();
        drop(SyncOnDrop::Record(self.event.map(|event| (event, self.stream))));
    }
}
