//! Points in a stream, to wait for, to await and to time.

use super::Stream;
use crate::base::lock;
use crate::error::{Error, Located, Result};
use crate::exec::awaited::{self, Signal};
use crate::exec::queue::{EventPoint, Queue};
use std::panic::Location;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

/// The point in a stream after the work that was queued when [`Stream::event`] made it.
///
/// It is a future, under any executor: `stream.event()?.await?` is
/// [`synchronize`](Self::synchronize) without blocking the thread.
#[doc(alias("cudaEvent_t", "CUevent"))]
pub struct Event {
    queue: Arc<Queue>,
    point: EventPoint,
    caller: &'static Location<'static>,
    /// Set by the first poll.
    signal: Option<Arc<Mutex<Signal>>>,
}

impl Stream {
    /// Marks the end of the work queued so far.
    ///
    /// # Errors
    ///
    /// If a graph is being recorded, or the driver fails.
    #[doc(alias = "cudaEventRecord")]
    #[track_caller]
    pub fn event(&self) -> Result<Event> {
        let queue = self.live_queue_for("make an event")?.clone();
        let point = queue.record_event().located()?;
        Ok(Event { queue, point, caller: Location::caller(), signal: None })
    }

    /// Makes later work on this stream wait for `event`, without blocking the host. If a kernel
    /// before the event fails, later kernels here are skipped too.
    ///
    /// Buffers order their own uses. This is for memory behind raw pointers, and for scheduling.
    ///
    /// # Errors
    ///
    /// If a graph is being recorded, or the event is a simulator's and this stream is not of that
    /// simulator, or the reverse.
    #[doc(alias = "cudaStreamWaitEvent")]
    #[track_caller]
    pub fn wait(&self, event: &Event) -> Result<()> {
        let queue = self.live_queue_for("wait for an event")?;
        if !queue.backend.reaches(&event.queue.backend) {
            return Err(self.wrong_device("the event", &event.queue.backend));
        }
        queue.follow_event(&event.queue, &event.point).located()
    }

    /// How long the device takes over the work that `queue` puts on this stream. It waits for it.
    ///
    /// # Errors
    ///
    /// The error of `queue`, or a kernel's failure. It is also an error while a graph is being
    /// recorded.
    #[track_caller]
    pub fn time<E: From<Error>>(
        &self,
        queue: impl FnOnce() -> Result<(), E>,
    ) -> Result<Duration, E> {
        let start = self.event()?;
        queue()?;
        Ok(self.event()?.duration_since(&start)?)
    }
}

impl Event {
    /// Blocks until the stream has reached the event.
    ///
    /// # Errors
    ///
    /// The failure of a kernel before the event.
    #[doc(alias = "cudaEventSynchronize")]
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.point
            .event
            .synchronize()
            .and_then(|()| self.queue.check_through(self.point.sequence))
            .located()
    }

    /// Whether the stream has reached the event. If it has, this counts as a wait.
    ///
    /// # Errors
    ///
    /// The failure of a kernel before the event, once the stream has reached it.
    #[doc(alias = "cudaEventQuery")]
    #[track_caller]
    pub fn is_done(&self) -> Result<bool> {
        let done = self.point.event.is_done().located()?;
        if done {
            self.queue.check_through(self.point.sequence).located()?;
        }
        Ok(done)
    }

    /// The time on the device from `earlier` to this event, or zero if that one came later. It
    /// waits for both, which may be on different streams of one device.
    ///
    /// # Errors
    ///
    /// If the events are of different devices, or a kernel before either has failed.
    #[doc(alias = "cudaEventElapsedTime")]
    #[track_caller]
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        let (here, there) = (&self.queue.backend, &earlier.queue.backend);
        if !Arc::ptr_eq(here, there) {
            let (here, there) = (&here.info, &there.info);
            let why = format!("can't time between two devices: {there} and {here}");
            return Err(Error::WrongDevice(why));
        }
        earlier.synchronize()?;
        self.synchronize()?;
        self.point.event.since(&earlier.point.event).located()
    }
}

impl Future for Event {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(signal) = &self.signal else {
            self.signal = Some(awaited::watch(&self.queue, &self.point, context.waker())?);
            return Poll::Pending;
        };
        let reached = match &mut *lock(signal) {
            Signal::Waiting(waker) => {
                waker.clone_from(context.waker());
                return Poll::Pending;
            }
            Signal::Reached(reached) => reached.clone(),
        };
        // The failure is taken only here, so that a future dropped early loses nothing.
        let result = reached.and_then(|()| self.queue.check_through(self.point.sequence));
        Poll::Ready(result.map_err(|error| error.at(self.caller)))
    }
}

impl std::fmt::Debug for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Event({})", self.queue.backend.info)
    }
}
