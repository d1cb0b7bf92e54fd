//! The handle through which a program queues work.

use super::graph::recording::{self, Recording};
use super::slow_path;
use crate::base::{DeviceInfo, lock};
use crate::driver;
use crate::error::{Error, Located, Result};
use crate::exec::allocation::Access;
use crate::exec::backend::{Backend, Origin};
use crate::exec::command::Command;
use crate::exec::exit;
use crate::exec::function::Library;
use crate::exec::queue::Queue;
use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex};

/// A queue of launches and copies that run in order, and at the same time as other streams' work.
///
/// A [`Device`](crate::Device) is its own default stream, and makes others. Work that conflicts
/// with another stream's over a buffer waits for it, without being asked.
///
/// Clones share the queue. Dropping the last waits for its work, and prints on stderr a failure
/// that no call has returned.
#[doc(alias("cudaStream_t", "CUstream"))]
#[derive(Clone)]
pub struct Stream(Arc<Handle>);

struct Handle {
    queue: Arc<Queue>,
    library: Arc<Library>,
    /// Set in the stream that stands in for another while a graph is recorded.
    recording: Option<(Stream, Recording)>,
    locals: Mutex<Vec<Box<dyn Any + Send>>>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.recording.is_none() {
            exit::closed(&self.queue);
            if let Err(error) = self.queue.close() {
                eprintln!("{}: {error}", exit::UNREPORTED);
            }
        }
    }
}

impl Stream {
    pub(crate) fn new(
        backend: &Arc<Backend>,
        library: Arc<Library>,
        origin: Origin,
    ) -> Result<Self> {
        let queue = Queue::new(backend, origin)?;
        exit::opened(&queue);
        Ok(Self(Arc::new(Handle { queue, library, recording: None, locals: Mutex::default() })))
    }

    /// A stream that records its work. What can't be put off, such as allocating, runs on `self`.
    pub(crate) fn new_recorder(&self) -> Self {
        let (queue, library) = (self.0.queue.clone(), self.0.library.clone());
        let recording = Some((self.live().clone(), Recording::new()));
        Self(Arc::new(Handle { queue, library, recording, locals: Mutex::default() }))
    }

    #[inline]
    pub(crate) fn queue(&self) -> &Arc<Queue> {
        &self.0.queue
    }

    pub(crate) fn library(&self) -> &Arc<Library> {
        &self.0.library
    }

    pub(crate) fn recording(&self) -> Option<&Recording> {
        self.0.recording.as_ref().map(|(_, recording)| recording)
    }

    /// This stream, or the one that it stands in for.
    pub(crate) fn live(&self) -> &Self {
        self.0.recording.as_ref().map_or(self, |(live, _)| live)
    }

    /// The recorder that takes the work that this thread queues here: this stream, or its stand-in.
    #[inline]
    fn recorder(&self) -> Option<Self> {
        if self.0.recording.is_some() {
            return Some(self.clone());
        }
        recording::active().filter(|recorder| Arc::ptr_eq(recorder.queue(), self.queue()))
    }

    /// Whether the work that this thread queues on this stream goes into a graph, to run later.
    #[doc(alias = "cudaStreamIsCapturing")]
    #[inline]
    pub fn is_recording(&self) -> bool {
        self.recorder().is_some()
    }

    /// Whether no recording or profile concerns this stream or this thread. If one may, use
    /// [`Self::run`].
    #[inline]
    pub(crate) fn runs_at_once(&self) -> bool {
        self.0.recording.is_none() && !slow_path::is_forced()
    }

    /// Refuses work that would run now, while this thread records a graph on another stream.
    pub(crate) fn check_not_missed(&self) -> Result<()> {
        if !recording::is_active() || self.is_recording() {
            return Ok(());
        }
        Err(Error::Invalid(
            "can't queue work on another stream while recording a graph, whose replays would miss \
             it; use the stream that is being recorded, as with an array's `view().on(stream)`"
                .into(),
        ))
    }

    /// Lends `work` a `T` that this stream keeps between calls, such as a library's scratch buffers.
    ///
    /// It starts as `T::default()` and is dropped with the stream. No two calls have the same one at
    /// once: a call that overlaps another gets one more. A graph's recording has its own, and so
    /// has each call that another library captures.
    pub fn with_local<T: Default + Send + 'static, R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let recorder = self.recorder();
        // If the driver fails here, it fails in `work` too.
        if recorder.is_none() && self.queue().stream.is_captured().unwrap_or(false) {
            return work(&mut T::default());
        }
        let owner = &recorder.as_ref().unwrap_or(self).0;
        let mut locals = lock(&owner.locals);
        let kept = locals.iter().position(|local| local.is::<T>()).map(|at| locals.swap_remove(at));
        drop(locals);
        let mut local = kept.and_then(|local| local.downcast::<T>().ok()).unwrap_or_default();
        let result = work(&mut local);
        lock(&owner.locals).push(local);
        result
    }

    /// The device's name and limits.
    #[inline]
    pub fn info(&self) -> &DeviceInfo {
        &self.0.queue.backend.info
    }

    /// Waits for all work on this stream, and prints what its kernels printed.
    ///
    /// # Errors
    ///
    /// A kernel's failure, after which the stream works again. It is also an error while a graph is
    /// being recorded.
    #[doc(alias = "cudaStreamSynchronize")]
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.live_queue_for("wait")?.wait().located()
    }

    /// Sets the room for what this stream's kernels print between two waits, after waiting for
    /// it. The default is `KERNEL_PRINT_BUFFER`, or 1 MiB. The simulator has no limit.
    ///
    /// # Errors
    ///
    /// As for [`synchronize`](Self::synchronize).
    #[doc(alias = "cudaLimitPrintfFifoSize")]
    #[track_caller]
    pub fn set_print_buffer(&self, bytes: usize) -> Result<()> {
        self.synchronize()?;
        let queue = self.queue();
        let _submitter = queue.submitter();
        let Some(stream) = queue.stream.gpu() else { return Ok(()) };
        // Another thread may have launched since the wait.
        stream.synchronize().and_then(|()| stream.flush_output()).located()?;
        stream.set_print_buffer(bytes).located()
    }

    /// The queue, for something that a graph can't hold.
    pub(crate) fn live_queue_for(&self, action: &str) -> Result<&Arc<Queue>> {
        if self.is_recording() {
            return Err(Error::Invalid(format!(
                "can't {action} while recording a graph: its work runs only when it is replayed"
            )));
        }
        Ok(self.queue())
    }

    /// The driver's stream, for something that neither a simulator nor a graph can do.
    pub(crate) fn driver(&self, action: &str) -> Result<&driver::Stream> {
        let no_gpu = || Error::Unsupported(format!("the simulator can't {action}"));
        Ok(&self.live_queue_for(action)?.stream.gpu().ok_or_else(no_gpu)?.handle)
    }

    /// Queues or records `command`.
    pub(crate) fn run(&self, command: Command) -> Result<()> {
        if let Some(recording) = self.recorder().as_ref().and_then(Self::recording) {
            return recording.push(command);
        }
        self.check_not_missed()?;
        if let Command::Launch(launch) = &command {
            launch.function.statics.iter().try_for_each(|used| used.refresh(self.queue()))?;
        }
        command.submit(self.queue())
    }

    pub(crate) fn check_owns(&self, what: &str, access: Access<'_>) -> Result<()> {
        let owner = &access.allocation.backend;
        let owned = Arc::ptr_eq(owner, &self.queue().backend);
        if owned { Ok(()) } else { Err(self.wrong_device(what, owner)) }
    }

    pub(crate) fn wrong_device(&self, what: &str, owner: &Backend) -> Error {
        let (owner, here) = (&owner.info, self.info());
        let another = if owner.ordinal == here.ordinal { "another " } else { "" };
        Error::WrongDevice(format!("{what} belongs to {another}{owner}, but was given to {here}"))
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({})", self.info())
    }
}
