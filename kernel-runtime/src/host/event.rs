//! Points in a stream, to wait for, to await and to time.

use super::backend::Fence;
use super::error::Located;
use super::queue::{Queue, Ticket};
use super::{Error, Result, Stream, lock};
use std::collections::VecDeque;
use std::panic::Location;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// The point in a stream after the work that was queued when [`Stream::event`] made it.
///
/// It is a future, under any executor: `stream.event()?.await?` is
/// [`synchronize`](Self::synchronize) without blocking the thread.
pub struct Event {
    queue: Arc<Queue>,
    place: (Ticket, bool, Fence),
    caller: &'static Location<'static>,
    /// Set by the first poll.
    signal: Option<Arc<Mutex<Signal>>>,
}

enum Signal {
    Waiting(Waker),
    Reached(Result<()>),
}

/// The events of one queue that are being awaited. A thread serves them while there are any.
///
/// A driver callback could do without the thread, but a waker may run any code, and a callback
/// that reaches the driver can deadlock. It would also stall the stream.
#[derive(Default)]
pub(super) struct Awaited {
    /// Oldest first.
    events: VecDeque<(Ticket, Fence, Arc<Mutex<Signal>>)>,
    served: bool,
}

impl Stream {
    /// Marks the end of the work queued so far.
    #[track_caller]
    pub fn event(&self) -> Result<Event> {
        let queue = self.queue_to("make an event")?.clone();
        let place = queue.place_event().located()?;
        Ok(Event { queue, place, caller: Location::caller(), signal: None })
    }

    /// Makes later work on this stream wait for `event`, without blocking the host. If a kernel
    /// before the event fails, later kernels here are skipped too.
    ///
    /// Buffers order their own uses. This is for memory behind raw pointers, and for scheduling.
    #[track_caller]
    pub fn wait(&self, event: &Event) -> Result<()> {
        let queue = self.queue_to("wait for an event")?;
        if !queue.backend.reaches(&event.queue.backend) {
            return Err(self.wrong_device("the event", &event.queue.backend));
        }
        queue.follow_event(&event.queue, &event.place).located()
    }

    /// How long the device takes over the work that `queue` puts on this stream. It waits for it.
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
    /// Blocks until the stream has reached the event. Like any wait, it reports a failure there.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.place.2.reach().and_then(|()| self.queue.settle(self.place.0)).located()
    }

    /// Whether the stream has reached the event. If it has, this counts as a wait.
    #[track_caller]
    pub fn is_done(&self) -> Result<bool> {
        let done = self.place.2.is_reached().located()?;
        if done {
            self.queue.settle(self.place.0).located()?;
        }
        Ok(done)
    }

    /// The time on the device from `earlier` to this event, or zero if that one came later. It
    /// waits for both, which may be on different streams of one device.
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
        self.place.2.since(&earlier.place.2).located()
    }

    fn start_waiting(&self, waker: &Waker) -> Result<Arc<Mutex<Signal>>> {
        let signal = Arc::new(Mutex::new(Signal::Waiting(waker.clone())));
        let mut awaited = lock(&self.queue.awaited);
        if !awaited.served {
            let queue = self.queue.clone();
            let thread = std::thread::Builder::new().name("kernel-events".into());
            thread.spawn(move || serve(&queue)).map_err(|error| {
                Error::Unsupported(format!("can't start a thread to await an event: {error}"))
            })?;
            awaited.served = true;
        }
        let (ticket, _, fence) = self.place.clone();
        let index = awaited.events.partition_point(|&(other, ..)| other <= ticket);
        awaited.events.insert(index, (ticket, fence, signal.clone()));
        Ok(signal)
    }
}

fn serve(queue: &Queue) {
    loop {
        let mut awaited = lock(&queue.awaited);
        let Some((_, fence, signal)) = awaited.events.pop_front() else {
            awaited.served = false;
            return;
        };
        drop(awaited);
        let reached = Signal::Reached(fence.reach());
        let before = std::mem::replace(&mut *lock(&signal), reached);
        if let Signal::Waiting(waker) = before {
            waker.wake();
        }
    }
}

impl Future for Event {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(signal) = &self.signal else {
            self.signal = Some(self.start_waiting(context.waker())?);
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
        let result = reached.and_then(|()| self.queue.settle(self.place.0));
        Poll::Ready(result.map_err(|error| error.at(self.caller)))
    }
}

impl std::fmt::Debug for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Event({})", self.queue.backend.info)
    }
}
