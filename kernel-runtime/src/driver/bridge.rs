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
    fn as_cudarc(
        self,
        first: impl FnOnce() -> Result<Arc<CudaContext>>,
    ) -> Result<Arc<CudaContext>> {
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
    pub fn id_of(self, context: &CudaContext) -> u64 {
        if context.cu_ctx().cast() == self.raw { 0 } else { context.cu_ctx().addr() as u64 }
    }

    /// Another context on the same GPU, which shares this one's pool. It is never destroyed.
    pub fn for_cudarc(self, context: &Arc<CudaContext>) -> Result<Self> {
        let beside = Self { raw: context.cu_ctx().cast(), is_default: false, ..self };
        beside.as_cudarc(|| Ok(context.clone())).map(|_| beside)
    }
}

impl Stream {
    /// `stream` is one of `context`.
    pub fn from_cudarc(context: Context, stream: &Arc<CudaStream>) -> Self {
        // SAFETY: the wrapper keeps the stream alive.
        let adopted = unsafe { Self::adopt(context, stream.cu_stream().expose_provenance()) };
        adopted.ownership.wrapper.get_or_init(|| stream.clone());
        adopted
    }

    /// `ordinal` is that of the stream's GPU.
    pub fn as_cudarc(&self, ordinal: usize) -> Result<&Arc<CudaStream>> {
        if let Some(wrapper) = self.ownership.wrapper.get() {
            return Ok(wrapper);
        }
        let primary = || CudaContext::new(ordinal).map_err(named("cuDevicePrimaryCtxRetain"));
        // SAFETY: the stream is of this context, and is not destroyed before the wrapper is dropped.
        let wrapper =
            unsafe { self.context.as_cudarc(primary)?.wrap_borrowed_stream(self.raw.cast()) };
        Ok(self.ownership.wrapper.get_or_init(|| wrapper))
    }
}

/// Our streams that only cudarc still uses.
static ORPHANS: Mutex<Vec<Arc<CudaStream>>> = Mutex::new(Vec::new());

/// `wrapper` stands for a stream that we made, and have let go of.
pub(super) fn destroy_when_unused(wrapper: Arc<CudaStream>) {
    let mut orphans = lock(&ORPHANS);
    orphans.push(wrapper);
    for unused in orphans.extract_if(.., |wrapper| Arc::get_mut(wrapper).is_some()) {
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
pub(crate) struct CudarcArg<'a> {
    pub stream: &'a CudaStream,
    pub event: Option<&'a CudaEvent>,
}

impl CudarcArg<'_> {
    pub fn ordinal(self) -> usize {
        self.stream.context().ordinal()
    }

    /// Its stream, or `None` if that is in another context than `host`.
    pub fn stream_in_context_of(self, host: &Stream) -> Option<Stream> {
        let number = self.stream.cu_stream().expose_provenance();
        // SAFETY: the contexts are the same, and callers keep the result within the borrow.
        (self.stream.context().cu_ctx().cast() == host.context.raw)
            .then(|| unsafe { host.sibling(number) })
    }

    /// Tells cudarc's other streams that the use has ended. Its stream must already follow `host`.
    pub fn record_end_of_use(self, host: &Stream) {
        let _current = host.context.bind();
        drop(SyncOnDrop::Record(self.event.map(|event| (event, self.stream))));
    }
}
