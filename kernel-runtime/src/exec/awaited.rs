//! Wakes the tasks that await a queue's events.

use super::backend::BackendEvent;
use super::queue::{EventPoint, Queue, SequenceNumber};
use crate::base::lock;
use crate::error::{Error, Result};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::task::Waker;

pub(crate) enum Signal {
    Waiting(Waker),
    Reached(Result<()>),
}

/// The events of one queue that are being awaited. A thread serves them while there are any.
///
/// A driver callback could do without the thread, but a waker may run any code, and a callback
/// that reaches the driver can deadlock. It would also stall the stream.
#[derive(Default)]
pub(crate) struct Awaited {
    /// Oldest first.
    events: VecDeque<(SequenceNumber, BackendEvent, Arc<Mutex<Signal>>)>,
    served: bool,
}

/// Has `waker` woken when `queue` reaches `point`.
pub(crate) fn watch(
    queue: &Arc<Queue>,
    point: &EventPoint,
    waker: &Waker,
) -> Result<Arc<Mutex<Signal>>> {
    let signal = Arc::new(Mutex::new(Signal::Waiting(waker.clone())));
    let mut awaited = lock(&queue.awaited);
    if !awaited.served {
        let queue = queue.clone();
        let thread = std::thread::Builder::new().name("kernel-events".into());
        thread.spawn(move || serve(&queue)).map_err(|error| {
            Error::Unsupported(format!("can't start a thread to await an event: {error}"))
        })?;
        awaited.served = true;
    }
    let index = awaited.events.partition_point(|&(other, ..)| other <= point.sequence);
    awaited.events.insert(index, (point.sequence, point.event.clone(), signal.clone()));
    Ok(signal)
}

fn serve(queue: &Queue) {
    loop {
        let mut awaited = lock(&queue.awaited);
        let Some((_, event, signal)) = awaited.events.pop_front() else {
            awaited.served = false;
            return;
        };
        drop(awaited);
        let reached = Signal::Reached(event.synchronize());
        let before = std::mem::replace(&mut *lock(&signal), reached);
        if let Signal::Waiting(waker) = before {
            waker.wake();
        }
    }
}
