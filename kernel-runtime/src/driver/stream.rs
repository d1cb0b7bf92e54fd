//! Streams, events and graphs.
//!
//! The driver lets each be destroyed while its work is in flight. A failure to destroy one means
//! that the context is dead or the process is ending, and is ignored.

use super::context::Current;
use super::shared::Ownership;
use super::{CAPTURE, Context, call, check, fetch, sys};
use crate::base::lock;
use crate::error::Result;
use std::mem::MaybeUninit;
use std::time::Duration;

/// A handle whose context is current for as long as this lives.
pub(super) struct Bound<T> {
    raw: T,
    _current: Current,
}

impl<T> std::ops::Deref for Bound<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.raw
    }
}

macro_rules! handles {
    ($($name:ident($raw:ident $(, $ownership:ident: $type:ty)?), $destroy:ident;)*) => {$(
        pub(crate) struct $name {
            pub(super) context: Context,
            pub(super) raw: sys::$raw,
            $(pub(super) $ownership: $type,)?
        }

        // SAFETY: the driver's handles may be used from any thread. Those of graphs must not be
        // used by two at once, so their methods take `&mut self`.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                let Ok(_current) = self.context.bind() else { return };
                $(if !self.$ownership.release() {
                    return;
                })?
                // SAFETY: this owns the handle.
                let _ = unsafe { call!($destroy(self.raw)) };
            }
        }
    )*};
}

handles! {
    Stream(CUstream, ownership: Ownership), cuStreamDestroy_v2;
    Event(CUevent), cuEventDestroy_v2;
    Template(CUgraph), cuGraphDestroy;
    Graph(CUgraphExec), cuGraphExecDestroy;
}

impl Stream {
    #[inline]
    pub(super) fn bound(&self) -> Result<Bound<sys::CUstream>> {
        Ok(Bound { raw: self.raw, _current: self.context.bind()? })
    }

    /// A stream that ignores the legacy default stream, which nothing here uses.
    pub fn new(context: Context, priority: u8) -> Result<Self> {
        let _current = context.bind()?;
        let flags = sys::CU_STREAM_NON_BLOCKING;
        // SAFETY: the context is current. Lower numbers go first, and the driver clamps them.
        let raw = unsafe { fetch!(cuStreamCreateWithPriority(flags, -i32::from(priority))) }?;
        Ok(Self { context, raw, ownership: Ownership::default() })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is alive.
        unsafe { call!(cuStreamSynchronize(*self.bound()?)) }
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        unsafe { call!(cuEventRecord(event.raw, *self.bound()?)) }
    }

    /// Makes later work wait for what `event` stands for now.
    pub fn wait(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        unsafe { call!(cuStreamWaitEvent(*self.bound()?, event.raw, 0)) }
    }

    /// # Safety
    ///
    /// The graph's work is sound to run here.
    #[inline]
    pub unsafe fn replay(&self, graph: &mut Graph) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuGraphLaunch(graph.raw, *self.bound()?)) }
    }
}

impl Event {
    fn bound(&self) -> Result<Bound<sys::CUevent>> {
        Ok(Bound { raw: self.raw, _current: self.context.bind()? })
    }

    /// A `timed` event also lets a thread sleep while it waits. The other kind is faster.
    pub fn new(context: Context, timed: bool) -> Result<Self> {
        let flags = match timed {
            true => sys::CU_EVENT_BLOCKING_SYNC,
            false => sys::CU_EVENT_DISABLE_TIMING,
        };
        Self::with_flags(context, flags)
    }

    /// A timed event that a waiting thread spins on, so that it need not wake the host.
    pub fn timestamp(context: Context) -> Result<Self> {
        Self::with_flags(context, sys::CU_EVENT_DEFAULT)
    }

    fn with_flags(context: Context, flags: u32) -> Result<Self> {
        let _current = context.bind()?;
        // SAFETY: the context is current.
        Ok(Self { context, raw: unsafe { fetch!(cuEventCreate(flags)) }? })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is alive.
        unsafe { call!(cuEventSynchronize(*self.bound()?)) }
    }

    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the handle is alive.
        match unsafe { sys::cuEventQuery(*self.bound()?) } {
            sys::CUDA_ERROR_NOT_READY => Ok(false),
            result => check(result, "cuEventQuery").map(|()| true),
        }
    }

    /// Both events are timed and done. The result is zero if `earlier` is in fact later.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        // SAFETY: both handles are alive.
        let milliseconds = unsafe { fetch!(cuEventElapsedTime(earlier.raw, *self.bound()?)) }?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }
}

impl Graph {
    /// The work that `queue` puts on the stream that it is given. If `old` has the same structure
    /// it is updated, which is much cheaper and leaves its replays in flight as they were.
    pub fn capture(
        context: Context,
        old: Option<Self>,
        queue: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<Self> {
        let _current = context.bind()?;
        let stream = Stream::new(context, 0)?;
        // The relaxed mode puts no limit on what other threads do meanwhile.
        let mode = sys::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: only this thread knows the stream, and every handle is alive.
        unsafe {
            let capturing = lock(&CAPTURE);
            call!(cuStreamBeginCapture_v2(stream.raw, mode))?;
            let queued = queue(&stream);
            let mut raw = std::ptr::null_mut();
            let ended = call!(cuStreamEndCapture(stream.raw, &mut raw));
            drop(capturing);
            let template = ended.map(|()| Template { context, raw });
            queued?;
            let template = template?;
            if let Some(old) = old {
                let mut why = MaybeUninit::zeroed();
                if call!(cuGraphExecUpdate_v2(old.raw, template.raw, why.as_mut_ptr())).is_ok() {
                    return Ok(old);
                }
            }
            Ok(Self { context, raw: fetch!(cuGraphInstantiateWithFlags(template.raw, 0))? })
        }
    }
}
